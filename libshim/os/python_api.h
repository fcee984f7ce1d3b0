/* What the preloads use of Python.h, and running Python source through it. The symbols are weak,
 * and NULL in a process that is not Python 3.8 or later. All but the first two are in its stable
 * ABI. */
#ifndef LIBSHIM_OS_PYTHON_API_H
#define LIBSHIM_OS_PYTHON_API_H

#include <stdbool.h>

typedef struct PyObject PyObject;
typedef struct {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *arguments);
    int flags;
    const char *help;
} PyMethodDef;
enum { METH_VARARGS = 1, PY_FILE_INPUT = 257 };

#define PYTHON_API __attribute__((weak, visibility("default")))
extern int PySys_AddAuditHook(int (*hook)(const char *, PyObject *, void *), void *data) PYTHON_API;
extern PyObject *PyRun_StringFlags(const char *, int, PyObject *, PyObject *, void *) PYTHON_API;
extern PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *, PyObject *) PYTHON_API;
extern PyObject *Py_BuildValue(const char *format, ...) PYTHON_API;
extern int PyArg_ParseTuple(PyObject *arguments, const char *format, ...) PYTHON_API;
extern char *PyBytes_AsString(PyObject *bytes) PYTHON_API;
extern void PyErr_Clear(void) PYTHON_API;
extern void Py_DecRef(PyObject *object) PYTHON_API;
extern int Py_IsInitialized(void) PYTHON_API;

/* Runs `source`, which sees `method` by its name, and `given` as "given" unless that is NULL. */
static inline bool shim_python_run(const char *source, PyMethodDef *method, PyObject *given)
{
    PyObject *names = Py_BuildValue(given ? "{sNsO}" : "{sN}", method->name,
                                    PyCFunction_NewEx(method, NULL, NULL), "given", given);
    PyObject *result = names ? PyRun_StringFlags(source, PY_FILE_INPUT, names, names, NULL) : NULL;
    if (!result)
        PyErr_Clear();
    Py_DecRef(result);
    Py_DecRef(names);
    return result;
}

#endif
