#include "libshim/os/python_locks.h"

#include "libshim/core/numbered.h"
#include "libshim/os/gil.h"
#include "libshim/os/python_api.h"
#include "libshim/os/python_parking.h"

/* No method takes more arguments. */
typedef Word Method(Word, Word, Word, Word, Word);

static Method *methods[SHIM_NUMBERED];

#define DEFINE(n)                                                                                  \
    static Word method_##n(Word a0, Word a1, Word a2, Word a3, Word a4)                            \
    {                                                                                              \
        Word result = methods[n](a0, a1, a2, a3, a4);                                              \
        shim_gil_note_place(__builtin_return_address(0));                                          \
        return result;                                                                             \
    }
SHIM_EACH_NUMBER(DEFINE)

/* Methods that share a function compare equal, and must stay so. */
static Method *wrap(Method *method)
{
#define NAME(n) method_##n,
    static Method *const wrappers[SHIM_NUMBERED] = {SHIM_EACH_NUMBER(NAME)};
    for (size_t i = 0; i < SHIM_NUMBERED; i++) {
        if (!methods[i])
            methods[i] = method;
        if (methods[i] == method || wrappers[i] == method)
            return wrappers[i];
    }
    return method;
}

/* Running Python source for this would show in the program's tracer. */
static bool watch(const char *module_name, const char *name)
{
    PyObject *module = PyDict_GetItemString(PySys_GetObject("modules"), module_name);
    PyObject *class = module ? PyObject_GetAttrString(module, name) : NULL;
    if (!class) {
        PyErr_Clear();
        return false;
    }
    for (PyMethodDef *it = ((PyTypeObject *)class)->methods; it && it->name; it++)
        it->function = (PyFunction *)(void (*)(void))wrap((Method *)(void (*)(void))it->function);
    Py_DecRef(class);
    return true;
}

void shim_python_watch_queues(void)
{
    watch("_queue", "SimpleQueue");
}

void shim_python_watch_locks(void)
{
    if (PyMutex_Lock && shim_python_has_known_layout() && watch("_thread", "LockType") &&
        watch("_thread", "RLock"))
        shim_python_watch_parking();
}
