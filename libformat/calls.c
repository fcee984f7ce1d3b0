#include "libformat/calls.h"

static const CallInfo table[CALL_COUNT] = {
    {"an unknown call", "", SHAPE_LOCAL},
#define CALL(name, shape, arity, roles) {#name, roles, SHAPE_##shape},
#define LOCAL(name) {#name, "", SHAPE_LOCAL},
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
