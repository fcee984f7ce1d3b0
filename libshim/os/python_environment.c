/* Python's os.environ, which is a copy made at the start, and never calls getenv.
 *
 * Keeping the whole copy would keep what the program never looks at. So, just before Python runs
 * the program, the dictionary behind os.environ is replaced by one that asks environment.c about
 * each name that is looked up. A walk through all of it, as by copy(), asks for nothing by name. It
 * is known by lookups that come in the order in which the names were just listed.
 */
#include "libshim/os/answer.h"
#include "libshim/os/environment.h"
#include "libshim/os/python.h"
#include "libshim/os/python_api.h"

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

void shim_python_watch_environment(void)
{
    static PyMethodDef method = {"ask", ask, METH_VARARGS, NULL};
    if (shim_answers_are_on && !shim_python_run(source, &method, NULL))
        base_remark("warning: this Python's os.environ is not reproduced; --keep-env keeps a "
                    "variable for it");
}
