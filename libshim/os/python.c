#include "libshim/os/python.h"

#include <string.h>

#include "libbase/kernel.h"
#include "libshim/core/ending.h"
#include "libshim/core/state.h"
#include "libshim/core/thread.h"
#include "libshim/os/answer.h"
#include "libshim/os/descriptors.h"
#include "libshim/os/python_api.h"
#include "libshim/os/python_locks.h"

/* No program can have a handler for SIGKILL, so this takes nothing from it. */
static const char registration[] = "import sys\n"
                                   "was_imported = 'faulthandler' in sys.modules\n"
                                   "import faulthandler\n"
                                   "faulthandler.register(9, descriptor(), False)\n"
                                   "if not was_imported:\n"
                                   "    del sys.modules['faulthandler']\n";

/* An extension may print an exception and go on; there is then a frame below this one. */
static const char description[] =
    "import sys\n"
    "hook, kind, value, entry = given\n"
    "if not (sys._getframe().f_back or sys.flags.inspect or hasattr(sys, 'ps1')\n"
    "        or kind is KeyboardInterrupt):\n"
    "    frames = []\n"
    "    while entry:\n"
    "        code = entry.tb_frame.f_code\n"
    "        frames.append(f'  File \"{code.co_filename}\", '\n"
    "                      f'line {entry.tb_lineno} in {code.co_name}\\n')\n"
    "        entry = entry.tb_next\n"
    "    text = kind.__qualname__\n"
    "    if kind.__module__ not in ('builtins', '__main__'):\n"
    "        text = f'{kind.__module__}.{text}'\n"
    "    try:\n"
    "        text = ': '.join(filter(None, (text, str(value).strip())))\n"
    "    finally:\n"
    "        note(*(part.replace('\\0', ' ').encode(errors='backslashreplace')\n"
    "               for part in (text, ''.join(reversed(frames)))))\n";

static struct {
    bool has_classes, has_started, is_registering;
    sighandler_t handler;
    PyFunction *init_subclass;
} python;

bool shim_python_adopt_handler(int number, const struct sigaction *action)
{
    if (number == SIGKILL && python.is_registering)
        python.handler = action->sa_handler;
    return number == SIGKILL && python.is_registering;
}

/* faulthandler's tables go when the interpreter shuts down. */
static void dump(void)
{
    uint8_t marks = shim_descriptor_marks[DESCRIPTOR_OF_PYTHON];
    shim_descriptor_marks[DESCRIPTOR_OF_PYTHON] = MARK_OUTPUT;
    if (Py_IsInitialized())
        python.handler(SIGKILL);
    shim_descriptor_marks[DESCRIPTOR_OF_PYTHON] = marks;
}

static PyObject *descriptor(PyObject *self, PyObject *arguments)
{
    (void)self;
    (void)arguments;
    return Py_BuildValue("i", DESCRIPTOR_OF_PYTHON);
}

/* Registering also replaces the stack for signal handlers. */
static void get_handler(void)
{
    static PyMethodDef method = {"descriptor", descriptor, METH_VARARGS, NULL};
    stack_t stack = {0};
    KERNEL(sigaltstack, NULL, &stack);
    python.is_registering = true;
    bool has_run = shim_python_run(registration, &method, NULL);
    python.is_registering = false;
    KERNEL(sigaltstack, &stack, NULL);
    shim.python.interpreter = (const void *)python.handler;
    shim.python.dump = has_run && python.handler ? dump : NULL;
}

static PyObject *note(PyObject *self, PyObject *arguments)
{
    (void)self;
    const char *text;
    const char *frames;
    if (!PyArg_ParseTuple(arguments, "yy", &text, &frames))
        return NULL;
    shim_thread.python_exception = frames;
    shim_ending_note_exception(text, frames);
    shim_thread.python_exception = NULL;
    return Py_BuildValue("");
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Only from `main` of the interpreter does an event say that the program is about to run. */
static int on_event(const char *event, PyObject *arguments, void *data)
{
    static PyMethodDef method = {"note", note, METH_VARARGS, NULL};
    (void)data;
    if (!python.has_started && starts_with(event, "cpython.run_")) {
        python.has_started = true;
        shim_python_watch_environment();
        shim_python_watch_locks();
        get_handler();
        if (shim_side_python_start)
            shim_side_python_start();
    } else if (shim.rank_pid && strcmp(event, "sys.excepthook") == 0) {
        shim_python_run(description, &method, arguments);
    }
    return 0;
}

bool shim_python_class_is(PyTypeObject *class, const char *module, const char *name)
{
    if (strcmp(class->name, name) != 0)
        return false;
    PyObject *own = PyObject_GetAttrString((PyObject *)class, "__module__");
    const char *text = own ? PyUnicode_AsUTF8(own) : NULL;
    bool is_same = text && strcmp(text, module) == 0;
    if (!text)
        PyErr_Clear();
    Py_DecRef(own);
    return is_same;
}

/* The first class is made early in the start, but after Python has chosen its allocators. The one
 * that frees an audit hook must be the one that allocated it. */
static PyObject *on_new_class(PyObject *class, PyObject *unused)
{
    if (!python.has_classes) {
        python.has_classes = true;
        PySys_AddAuditHook(on_event, NULL);
        shim_python_heap_open();
    }
    if (shim_answers_are_on &&
        (!PyInterpreterState_Get || PyInterpreterState_Get() == PyInterpreterState_Main())) {
        shim_python_heap_adopt((PyTypeObject *)class);
        if (shim_python_class_is((PyTypeObject *)class, "queue", "Queue"))
            shim_python_watch_queues();
    }
    return python.init_subclass(class, unused);
}

/* Python calls object.__init_subclass__ for each new class. */
static __attribute__((constructor)) void watch_python(void)
{
    if (!PySys_AddAuditHook)
        return;
    if (!shim_python_has_known_layout()) {
        PySys_AddAuditHook(on_event, NULL);
        return;
    }
    for (PyMethodDef *method = PyBaseObject_Type.methods; method->name; method++) {
        if (strcmp(method->name, "__init_subclass__") == 0) {
            python.init_subclass = method->function;
            method->function = on_new_class;
        }
    }
}
