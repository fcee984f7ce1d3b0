/* Keeps a copy of a job's standard input.
 *
 * Invariant: a byte is in the copy before the job can read it. A pipe is read only as fast as the
 * job takes it, by a thread that nothing waits for, so it may be endless or never close.
 */
#ifndef TOOLS_LAUNCH_INPUT_H
#define TOOLS_LAUNCH_INPUT_H

#include <pthread.h>
#include <stdbool.h>

#include "libformat/input.h"

typedef struct {
    const char *kind; /* "terminal", "empty" or "kept" */
    int for_job;      /* the descriptor that the job is to read */
    InputSum sum;     /* of what was kept; final after tool_input_close */
    int error;        /* why keeping it had to stop, or 0 */
    int source, copy, feed;
    pthread_t pump;
    bool pumping;
} Input;

/* The `kind` that an Input with this source has. */
const char *tool_input_kind(int source);

/* Keeps it in the record whose folder is `dir`. `input` must stay where it is until closed. False
 * after a remark. */
bool tool_input_open(Input *input, int source, const char *dir);
void tool_input_close(Input *input);

#endif
