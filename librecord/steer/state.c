#include "librecord/steer/state.h"

Steering steering;
