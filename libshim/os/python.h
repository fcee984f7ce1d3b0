/* Follows a Python interpreter through its audit events: the start of the program, and an exception
 * that nothing catches. */
#ifndef LIBSHIM_OS_PYTHON_H
#define LIBSHIM_OS_PYTHON_H

#include <signal.h>
#include <stdbool.h>

#include "libshim/os/python_api.h"

/* For sigaction. True if the call only hands faulthandler's handler over, and is not to be made. */
bool shim_python_adopt_handler(int number, const struct sigaction *action);

/* These run just before the program does. The second is the side's, if it has one. */
void shim_python_watch_environment(void);
__attribute__((weak, visibility("hidden"))) void shim_side_python_start(void);

bool shim_python_class_is(PyTypeObject *class, const char *module, const char *name);

/* python_heap.c. The first comes before anything else can have wrapped Python's allocator, as
 * tracemalloc does and undoes. The second is for each new class of the main interpreter. */
void shim_python_heap_open(void);
void shim_python_heap_adopt(PyTypeObject *class);

#endif
