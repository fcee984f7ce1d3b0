/* Python's interpreter lock, the GIL, as one step each time that it is taken.
 *
 * The GIL is a flag under a mutex. A thread that has waited for it for 5 ms sets a request, and the
 * holder drops it at whatever bytecode it has reached, which no replay could find again. So the
 * waiter's timeout is held back until the holder comes to a place that can be found: the end of a
 * step, or a read of the clock. The holder stays there until the request is set. A replay does the
 * same at the same place, and both then drop the GIL at the same bytecode.
 *
 * If the holder computes for 20 ms without such a place, the timeout goes through. A replay then
 * switches at the last place before, which is the same unless threads share data without a lock.
 */
#ifndef LIBSHIM_OS_GIL_H
#define LIBSHIM_OS_GIL_H

#include <pthread.h>

#include "libshim/os/hooks.h"

/* As in struct _gil_runtime_state, from Python 3.7 on. */
typedef struct {
    pthread_cond_t cond;
    pthread_mutex_t mutex;
    pthread_cond_t switch_cond;
    pthread_mutex_t switch_mutex;
} GilParts;

/* NULL unless the process has a Python. */
SHARED pthread_mutex_t *_Atomic shim_gil_mutex;

static inline bool shim_gil_has(const void *object)
{
    Word mutex = (Word)shim_gil_mutex;
    return mutex && (Word)object - (mutex - offsetof(GilParts, mutex)) < sizeof(GilParts);
}

/* For calls on its parts. */
Word shim_gil_lock(Hook *hook);
Word shim_gil_wait(Hook *hook);

/* The thread has finished what its latest step was for. */
void shim_gil_offer(void);

/* The program has come to another place that a replay can find, such as a read of a clock. */
void shim_gil_note_place(const void *caller);

#endif
