/* Python's os.environ, which is a copy made at the start, and never calls getenv.
 *
 * Keeping the whole copy would keep what the program never looks at. So, just before Python runs
 * the program, the dictionary behind os.environ is replaced by one that asks environment.c about
 * each name that is looked up. A walk through all of it, as by copy(), asks for nothing by name. It
 * is known by lookups that come in the order in which the names were just listed.
 */
#include "libshim/os/answer.h"
#include "libshim/os/environment.h"

static const char source[] = "import os\n"
                             "class Variables(dict):\n"
                             "    listed = ()\n"
                             "    def __iter__(self):\n"
                             "        names = list(dict.__iter__(self))\n"
                             "        self.listed = names[::-1]\n"
                             "        return iter(names)\n"
                             "    def __getitem__(self, name):\n"
                             "        if self.listed[-1:] == [name]:\n"
                             "            del self.listed[-1:]\n"
                             "        elif b'\\0' not in name:\n"
                             "            value = ask(name, self.get(name))\n"
                             "            if value is None:\n"
                             "                self.pop(name, None)\n"
                             "            else:\n"
                             "                self[name] = value\n"
                             "        return dict.__getitem__(self, name)\n"
                             "os.environ._data = os.environb._data = Variables(os.environ._data)\n";

/* From Python.h. All but the first two are in its stable ABI. */
typedef struct PyObject PyObject;
typedef struct {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *arguments);
    int flags;
    const char *help;
} PyMethodDef;
enum { METH_VARARGS = 1, PY_FILE_INPUT = 257 };

#define WEAK __attribute__((weak, visibility("default")))
extern int PySys_AddAuditHook(int (*hook)(const char *, PyObject *, void *), void *data) WEAK;
extern PyObject *PyRun_StringFlags(const char *, int, PyObject *, PyObject *, void *) WEAK;
extern PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *, PyObject *) WEAK;
extern PyObject *Py_BuildValue(const char *format, ...) WEAK;
extern int PyArg_ParseTuple(PyObject *arguments, const char *format, ...) WEAK;
extern char *PyBytes_AsString(PyObject *bytes) WEAK;
extern void PyErr_Clear(void) WEAK;
extern void Py_DecRef(PyObject *object) WEAK;

static PyObject *ask(PyObject *self, PyObject *arguments)
{
    (void)self;
    const char *name;
    PyObject *bytes;
    if (!PyArg_ParseTuple(arguments, "yO", &name, &bytes))
        return NULL;
    const char *value = PyBytes_AsString(bytes);
    if (!value)
        PyErr_Clear();
    return Py_BuildValue("y",
                         shim_answer_is_wanted() ? shim_environment_exchange(name, value) : value);
}

static int on_event(const char *event, PyObject *arguments, void *data)
{
    static PyMethodDef method = {"ask", ask, METH_VARARGS, NULL};
    static bool has_run;
    (void)arguments;
    (void)data;
    if (has_run || strncmp(event, "cpython.run_", strlen("cpython.run_")) != 0)
        return 0;
    has_run = true;
    if (!shim_answers_are_on)
        return 0;
    PyObject *names = Py_BuildValue("{sN}", "ask", PyCFunction_NewEx(&method, NULL, NULL));
    PyObject *result = names ? PyRun_StringFlags(source, PY_FILE_INPUT, names, names, NULL) : NULL;
    if (!result) {
        PyErr_Clear();
        base_remark("warning: this Python's os.environ is not reproduced; --keep-env keeps a "
                    "variable for it");
    }
    Py_DecRef(result);
    Py_DecRef(names);
    return 0;
}

/* Only from `main` of the interpreter does an event say that the program is about to run. */
static __attribute__((constructor)) void watch_python(void)
{
    if (PySys_AddAuditHook)
        PySys_AddAuditHook(on_event, NULL);
}
