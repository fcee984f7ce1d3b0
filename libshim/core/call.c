#include "libshim/core/call.h"

int shim_invoke(void *function, const Word args[CALL_MAX_ARITY])
{
    const Word *a = args;
    return ((Function)function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                                a[11], a[12]);
}
