/* How much memory the checkpoints may take, if the user does not say. */
#ifndef TOOLS_REVERSE_BUDGET_H
#define TOOLS_REVERSE_BUDGET_H

#include <stdint.h>

/* A quarter of what this process may use. */
uint64_t reverse_budget_default(void);

#endif
