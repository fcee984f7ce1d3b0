/* Starts the live process, and takes from it the ways to learn something without an event. */
#ifndef TOOLS_REVERSE_START_H
#define TOOLS_REVERSE_START_H

#include "tools/reverse/process.h"
#include "tools/util/text.h"

typedef struct {
    Words command, variables; /* NAME=VALUE sets a variable, and NAME removes it */
    char *directory;          /* or NULL */
    const char *input;        /* a path, or NULL for the server's own */
} Launch;

/* Stopped at its first instruction. NULL after a remark. */
Process *reverse_start(const Launch *launch);

/* Makes `live` the process that its exec has just begun, with a new log. */
void reverse_start_anew(Process *live);

/* Lets go of a child that the live process has forked. */
void reverse_start_release(const Process *live, pid_t child);

/* The auxiliary vector as the program has it, and one of its values. */
const void *reverse_start_auxv(size_t *size);
uint64_t reverse_start_auxv_value(uint64_t type);

#endif
