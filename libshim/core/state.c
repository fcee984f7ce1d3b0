#include "libshim/core/state.h"

Shim shim = {.status = &shim.unrecorded, .lock = PTHREAD_MUTEX_INITIALIZER};
