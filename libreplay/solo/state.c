#include "libreplay/solo/state.h"

Solo solo;
