#include "libshim/core/state.h"

Shim shim = {.status = &shim.unrecorded};
