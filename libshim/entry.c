/* The entry points of every interposed MPI function. */
#include "libshim/entry.h"

/* MPI_Wtime returns a double, so it cannot have these; clock.c has its own. */
#define NO_ENTRY_POINTS(name, arity)
#define EXCEPTION_WTIME ~, NO_ENTRY_POINTS
#define SECOND(first, second, ...) second
#define CHOOSE(...) SECOND(__VA_ARGS__)

#define CALL(name, shape, arity, roles) CHOOSE(EXCEPTION_##shape, ENTRY_POINTS, ~)(name, arity)
#define LOCAL(name)
#include "liblog/calls.def"
