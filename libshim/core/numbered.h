/* For functions that differ only in a number.
 *
 * C has no closures, so a function that stands in for one of the program's, and is given no
 * context, finds it by its own number in a table.
 */
#ifndef LIBSHIM_CORE_NUMBERED_H
#define LIBSHIM_CORE_NUMBERED_H

enum { SHIM_NUMBERED = 32 };

/* DO(000) to DO(037): in octal, so that each can both end a name and index a table. */
#define SHIM_EACH_NUMBER(DO)                                                                       \
    SHIM_EIGHT(DO, 00) SHIM_EIGHT(DO, 01) SHIM_EIGHT(DO, 02) SHIM_EIGHT(DO, 03)
#define SHIM_EIGHT(DO, n) DO(n##0) DO(n##1) DO(n##2) DO(n##3) DO(n##4) DO(n##5) DO(n##6) DO(n##7)

#endif
