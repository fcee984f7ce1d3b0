/* A breakpoint's condition, as one of gdb's agent expressions ("Bytecode Descriptions" in its
 * manual). Testing it here spares a search the trip to gdb at each hit. */
#ifndef TOOLS_REVERSE_CONDITION_H
#define TOOLS_REVERSE_CONDITION_H

#include "tools/reverse/process.h"

typedef struct {
    uint8_t *code;
    size_t size;
} Condition;

/* Also true if it cannot be worked out, since gdb tests it again at each hit that is reported. */
bool reverse_condition_holds(const Condition *condition, const Process *process);

#endif
