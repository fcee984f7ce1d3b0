/* What a rank's status says about its floating-point reductions; see libshim/mpi/reduction.h. */
#ifndef LIBFORMAT_REDUCTIONS_H
#define LIBFORMAT_REDUCTIONS_H

#include <stdint.h>

/* A result of up to this many bytes is small. */
enum { REDUCTION_SMALL = 256 };

/* As of the latest reduction that went into a running checksum. */
typedef struct {
    uint64_t count;                  /* of those reductions; 0 while the rest is being changed */
    uint32_t results, terms;         /* the two running checksums */
    uint8_t latest[REDUCTION_SMALL]; /* its result, if that is small and was not kept */
} ReductionStatus;

#endif
