#include "librecord/state.h"

Recorder recorder;
