#include "libformat/calls.h"

#include <string.h>

static const CallInfo table[CALL_COUNT] = {
    {"an unknown call", "", SHAPE_LOCAL, FLOW_NONE, 0},
#define CALL(name, shape, arity, roles, flow, traits)                                              \
    {#name, roles, SHAPE_##shape, FLOW_##flow, traits},
#define LOCAL(name) {#name, "", SHAPE_LOCAL, FLOW_NONE, 0},
#include "libformat/calls.def"
};

const CallInfo *format_call_info(unsigned call)
{
    return &table[call < CALL_COUNT ? call : CALL_NONE];
}

const char *format_call_name(unsigned call)
{
    return format_call_info(call)->name;
}

bool format_call_is_symbol(const char *symbol)
{
    size_t length = strlen(symbol);
    while (length && symbol[length - 1] == '_')
        length--;
    if (strncasecmp(symbol, "MPI_", strlen("MPI_")) != 0)
        return false;
    for (const CallInfo *info = table; info < table + CALL_COUNT; info++)
        if (strncasecmp(info->name, symbol, length) == 0 && !info->name[length])
            return true;
    return false;
}

uint8_t format_call_traits(unsigned call)
{
    const CallInfo *info = format_call_info(call);
    return info->traits | (strchr(info->roles, 'q') ? TRAIT_REQUEST : 0);
}
