/* The Python frames of this thread.
 *
 * They are wanted in signal handlers and inside MPI calls, where the interpreter's lock is not
 * held, and their layout changes with every version of Python. Its faulthandler module has a signal
 * handler that writes them out under just those conditions. os/python.c gets hold of that handler,
 * which is then called as a function, and what it writes is read here.
 */
#ifndef LIBSHIM_CORE_PYTHON_H
#define LIBSHIM_CORE_PYTHON_H

#include "libshim/core/state.h"

/* As libformat/python.h says. */
typedef struct {
    Module module;
    uint64_t line;
} PythonPlace;

typedef void PythonVisitor(const PythonPlace *place, void *context);

static inline bool shim_python_is_present(void)
{
    return shim.python.dump;
}

/* Innermost frame first, and none if the thread is not running Python. Safe in a signal handler. */
void shim_python_visit(PythonVisitor *visit, void *context);

/* The same for the frames that an exception has left, as text in faulthandler's form. */
void shim_python_visit_text(const char *text, PythonVisitor *visit, void *context);

/* Takes what shim.python.dump writes. False if this thread is not in that function. */
bool shim_python_take(const char *text, size_t size);

const PythonPlace *shim_python_find_caller(const void *caller);

/* The innermost frame outside libraries, or else the innermost. NULL if there is none, or if the
 * code at `caller` is the user's own extension, whose line says more. A place keeps its address,
 * and is never freed. Call it under shim_lock. */
static inline const PythonPlace *shim_python_caller(const void *caller)
{
    return UNLIKELY(shim_python_is_present()) ? shim_python_find_caller(caller) : NULL;
}

#endif
