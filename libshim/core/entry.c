/* The entry points of every interposed MPI function. */
#include "libshim/core/entry.h"

/* MPI_Wtime returns a double, so it cannot have these; clock.c has its own. */
#define EXCEPTION_WTIME ~, NO_ENTRY_POINTS

#define CALL(name, shape, arity, ...) CHOOSE(EXCEPTION_##shape, ENTRY_POINTS, ~)(name, arity)
#define LOCAL(name)
#include "libformat/calls.def"
