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

uint8_t format_call_traits(unsigned call)
{
    const CallInfo *info = format_call_info(call);
    return info->traits | (strchr(info->roles, 'q') ? TRAIT_REQUEST : 0);
}
