/* For `mpirr debug --pdb`: runs tools/debug/start_pdb.py in the rank's interpreter. */
#include "libbase/variables.h"
#include "libreplay/solo/state.h"
#include "libshim/core/process.h"
#include "libshim/core/thread.h"
#include "libshim/os/python.h"
#include "libshim/os/python_api.h"

static const char source[] = "mute(True)\n"
                             "try:\n"
                             "    with open(given, 'rb') as script:\n"
                             "        exec(compile(script.read(), script.name, 'exec'))\n"
                             "except BaseException:\n"
                             "    import traceback\n"
                             "    traceback.print_exc()\n"
                             "    raise\n"
                             "mute(False)\n";

/* The hooks leave alone whatever happens inside a read of a clock. */
static PyObject *mute(PyObject *self, PyObject *arguments)
{
    (void)self;
    int is_wanted;
    bool was_muted = shim_thread.in_clock;
    if (!PyArg_ParseTuple(arguments, "p", &is_wanted))
        return NULL;
    shim_thread.in_clock = solo.is_in_pdb = is_wanted;
    return Py_BuildValue("i", was_muted);
}

void shim_side_python_start(void)
{
    static PyMethodDef method = {"mute", mute, METH_VARARGS, NULL};
    const char *script = base_variable(VARIABLE_PDB);
    if (script && !shim_process_is_descendant() &&
        !shim_python_run(source, &method, Py_BuildValue("y", script)))
        base_fatal("cannot start pdb");
}
