/* Runs a copy of the rank, which gets its events from the log (log.h). */
#ifndef TOOLS_REVERSE_COPY_H
#define TOOLS_REVERSE_COPY_H

#include "tools/reverse/process.h"

Trap reverse_copy_resume(Process *copy, Resume *resume);

#endif
