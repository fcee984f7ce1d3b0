#include "libreplay/observe/state.h"

Observing observing;
