/* The entry points of SHAPE_QUERY, for the preloads that make or serve an extract. */
#include "libshim/core/entry.h"

#define WANTED_QUERY ~, ENTRY_POINTS

#define CALL(name, shape, arity, ...) CHOOSE(WANTED_##shape, NO_ENTRY_POINTS, ~)(name, arity)
#define LOCAL(name)
#include "libformat/calls.def"
