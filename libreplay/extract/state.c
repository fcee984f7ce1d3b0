#include "libreplay/extract/state.h"

Extract extract;
