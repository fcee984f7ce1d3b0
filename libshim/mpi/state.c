#include "libshim/mpi/state.h"

ShimMpi shim_mpi = {
    .comms = {.recent = &shim_mpi.comms.unknown,
              .unknown = {.references = UINT64_MAX / 2},
              .next_number = COMM_ID_FIRST_CREATED},
    .requests = {.buckets = shim_mpi.first_buckets, .mask = COUNT_OF(shim_mpi.first_buckets) - 1},
};
