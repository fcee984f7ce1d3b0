#include "libreplay/search/state.h"

Search search;
_Thread_local SearchThread search_thread;
