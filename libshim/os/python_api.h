/* What the preloads use of Python.h, and running Python source through it. The symbols are weak,
 * and NULL in a process that is not Python 3.8 or later. All but the first seven are in its stable
 * ABI. */
#ifndef LIBSHIM_OS_PYTHON_API_H
#define LIBSHIM_OS_PYTHON_API_H

#include <stdbool.h>
#include <stddef.h>

typedef struct PyObject PyObject;
typedef PyObject *PyFunction(PyObject *self, PyObject *arguments);
typedef struct {
    const char *name;
    PyFunction *function;
    int flags;
    const char *help;
} PyMethodDef;
typedef struct PyTypeObject {
    void *head[3];
    const char *name;
    void *before_methods[25];
    PyMethodDef *methods;
    void *before_allocate[8];
    PyObject *(*allocate)(struct PyTypeObject *class, long items);
} PyTypeObject;
typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *calloc, *realloc;
    void (*free)(void *context, void *block);
} PyAllocator;
enum { METH_VARARGS = 1, PY_FILE_INPUT = 257, PYMEM_DOMAIN_OBJ = 2 };

#define PYTHON_API __attribute__((weak, visibility("default")))
extern int PySys_AddAuditHook(int (*hook)(const char *, PyObject *, void *), void *data) PYTHON_API;
extern PyObject *PyRun_StringFlags(const char *, int, PyObject *, PyObject *, void *) PYTHON_API;
extern void PyMem_GetAllocator(int domain, PyAllocator *allocator) PYTHON_API;
extern void PyMem_SetAllocator(int domain, PyAllocator *allocator) PYTHON_API;
extern const char *PyUnicode_AsUTF8(PyObject *text) PYTHON_API;
extern void PyMutex_Lock(void *mutex) PYTHON_API; /* from 3.13 on */
extern void *PyInterpreterState_Main(void) PYTHON_API;
extern int PyGILState_Ensure(void) PYTHON_API;
extern void PyGILState_Release(int state) PYTHON_API;
extern void *PyGILState_GetThisThreadState(void) PYTHON_API;
extern PyTypeObject PyBaseObject_Type PYTHON_API;
extern PyObject *PyType_GenericAlloc(PyTypeObject *class, long items) PYTHON_API;
extern int PyType_IsSubtype(PyTypeObject *class, PyTypeObject *base) PYTHON_API;
extern void *PyInterpreterState_Get(void) PYTHON_API; /* from 3.9 on */
extern PyObject *PyObject_GetAttrString(PyObject *object, const char *name) PYTHON_API;
extern PyObject *PySys_GetObject(const char *name) PYTHON_API;
extern PyObject *PyDict_GetItemString(PyObject *dictionary, const char *key) PYTHON_API;
extern PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *, PyObject *) PYTHON_API;
extern PyObject *Py_BuildValue(const char *format, ...) PYTHON_API;
extern int PyArg_ParseTuple(PyObject *arguments, const char *format, ...) PYTHON_API;
extern char *PyBytes_AsString(PyObject *bytes) PYTHON_API;
extern void PyErr_Clear(void) PYTHON_API;
extern void Py_DecRef(PyObject *object) PYTHON_API;
extern int Py_IsInitialized(void) PYTHON_API;

/* Whether classes are as PyTypeObject has them. In a build without the GIL they are not. */
static inline bool shim_python_has_known_layout(void)
{
    return PyBaseObject_Type.allocate == PyType_GenericAlloc;
}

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
