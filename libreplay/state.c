#include "libreplay/state.h"

Replayer replayer;
