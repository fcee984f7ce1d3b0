/* Macros that define the entry points MPI_X and PMPI_X of a row of calls.def.
 *
 * Both names are needed: Fortran layers and other PMPI tools call PMPI_X, and in the MPI library
 * MPI_X is only an alias that does not pass through it.
 */
#ifndef LIBSHIM_CORE_ENTRY_H
#define LIBSHIM_CORE_ENTRY_H

#include "libshim/core/dispatch.h"

#define PARAMETERS_0 void
#define PARAMETERS_1 Word a0
#define PARAMETERS_2 PARAMETERS_1, Word a1
#define PARAMETERS_3 PARAMETERS_2, Word a2
#define PARAMETERS_4 PARAMETERS_3, Word a3
#define PARAMETERS_5 PARAMETERS_4, Word a4
#define PARAMETERS_6 PARAMETERS_5, Word a5
#define PARAMETERS_7 PARAMETERS_6, Word a6
#define PARAMETERS_8 PARAMETERS_7, Word a7
#define PARAMETERS_9 PARAMETERS_8, Word a8
#define PARAMETERS_10 PARAMETERS_9, Word a9
#define PARAMETERS_11 PARAMETERS_10, Word a10
#define PARAMETERS_12 PARAMETERS_11, Word a11
#define PARAMETERS_13 PARAMETERS_12, Word a12

#define STORE_0 (void)0
#define STORE_1 call.args[0] = a0
#define STORE_2 STORE_1, call.args[1] = a1
#define STORE_3 STORE_2, call.args[2] = a2
#define STORE_4 STORE_3, call.args[3] = a3
#define STORE_5 STORE_4, call.args[4] = a4
#define STORE_6 STORE_5, call.args[5] = a5
#define STORE_7 STORE_6, call.args[6] = a6
#define STORE_8 STORE_7, call.args[7] = a7
#define STORE_9 STORE_8, call.args[8] = a8
#define STORE_10 STORE_9, call.args[9] = a9
#define STORE_11 STORE_10, call.args[10] = a10
#define STORE_12 STORE_11, call.args[11] = a11
#define STORE_13 STORE_12, call.args[12] = a12

#define ENTRY_POINT(symbol, number, is_public, arity)                                              \
    EXPORTED int symbol(PARAMETERS_##arity);                                                       \
    int symbol(PARAMETERS_##arity)                                                                 \
    {                                                                                              \
        Call call;                                                                                 \
        call.id = number;                                                                          \
        call.by_public_name = is_public;                                                           \
        call.missed = false;                                                                       \
        call.caller = __builtin_return_address(0);                                                 \
        STORE_##arity;                                                                             \
        Handler shortcut = shim.shortcuts[number][is_public];                                      \
        return LIKELY(shortcut) ? shortcut(&call) : shim_dispatch(&call);                          \
    }

#define ENTRY_POINTS(name, arity)                                                                  \
    ENTRY_POINT(name, CALL_##name, true, arity)                                                    \
    ENTRY_POINT(P##name, CALL_##name, false, arity)

#define NO_ENTRY_POINTS(name, arity)

/* CHOOSE(NAME, fallback, ~) is `fallback`, unless NAME is defined as "~, choice". */
#define SECOND(first, second, ...) second
#define CHOOSE(...) SECOND(__VA_ARGS__)

#endif
