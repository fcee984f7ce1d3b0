/* The rows of sources.def as numbers. */
#ifndef LIBFORMAT_SOURCE_H
#define LIBFORMAT_SOURCE_H

typedef enum {
#define SOURCE(id, name, fields, unit, note) SOURCE_##id,
#define DETECTED(name, note)
#define INVISIBLE(name, note)
#include "libformat/sources.def"
#undef SOURCE
#undef DETECTED
#undef INVISIBLE
    SOURCE_COUNT
} Source;

#endif
