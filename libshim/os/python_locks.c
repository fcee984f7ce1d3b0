#include "libshim/os/python_locks.h"

#include <semaphore.h>

#include "libbase/futex.h"
#include "libshim/core/modules.h"
#include "libshim/os/gil.h"
#include "libshim/os/python_api.h"
#include "libshim/os/sync.h"

/* Nanoseconds. A destructor that runs as a thread ends may wait for anything. */
static const int64_t LONGEST_LINGER = 1000000000;

/* In the last word of a sem_t, which glibc does not use. */
static const Word PARKING_MARK = 0x6b72617020727269;

enum { MOST_METHODS = 32 };

/* No method takes more arguments. */
typedef Word Method(Word, Word, Word, Word, Word);

static struct {
    bool is_watched;
    Method *methods[MOST_METHODS];
    pthread_key_t key;
    _Atomic uint32_t has_lingerer;
} locks;

static _Thread_local struct {
    bool has_given_up, lingers;
} own;

#define EACH_OF_EIGHT(DO, a) DO(a, 0) DO(a, 1) DO(a, 2) DO(a, 3) DO(a, 4) DO(a, 5) DO(a, 6) DO(a, 7)
#define EACH_METHOD(DO)                                                                            \
    EACH_OF_EIGHT(DO, 0) EACH_OF_EIGHT(DO, 1) EACH_OF_EIGHT(DO, 2) EACH_OF_EIGHT(DO, 3)

#define DEFINE(a, b)                                                                               \
    static Word method_##a##b(Word a0, Word a1, Word a2, Word a3, Word a4)                         \
    {                                                                                              \
        Word result = locks.methods[8 * (a) + (b)](a0, a1, a2, a3, a4);                            \
        shim_gil_note_place(__builtin_return_address(0));                                          \
        return result;                                                                             \
    }
EACH_METHOD(DEFINE)

/* Methods that share a function compare equal, and must stay so. */
static Method *wrap(Method *method)
{
#define NAME(a, b) method_##a##b,
    static Method *const wrappers[MOST_METHODS] = {EACH_METHOD(NAME)};
    for (size_t i = 0; i < MOST_METHODS; i++) {
        if (!locks.methods[i])
            locks.methods[i] = method;
        if (locks.methods[i] == method || wrappers[i] == method)
            return wrappers[i];
    }
    return method;
}

static PyObject *watch(PyObject *self, PyObject *arguments)
{
    (void)self;
    PyTypeObject *class;
    if (!PyArg_ParseTuple(arguments, "O", &class))
        return NULL;
    for (PyMethodDef *it = class->methods; it->name; it++)
        it->function = (PyFunction *)(void (*)(void))wrap((Method *)(void (*)(void))it->function);
    return Py_BuildValue("");
}

static PyMethodDef watcher = {"watch", watch, METH_VARARGS, NULL};

void shim_python_watch_queues(void)
{
    shim_python_run("import sys\nwatch(sys.modules['_queue'].SimpleQueue)\n", &watcher, NULL);
}

static void on_thread_end(void *unused)
{
    (void)unused;
    shim_python_stop_lingering();
}

void shim_python_watch_locks(void)
{
    static const char source[] = "import _thread\n"
                                 "watch(_thread.LockType)\n"
                                 "watch(_thread.RLock)\n";
    locks.is_watched = PyMutex_Lock && shim_python_has_known_layout() &&
                       shim_python_run(source, &watcher, NULL) &&
                       pthread_key_create(&locks.key, on_thread_end) == 0;
}

static Word *mark_of(Word semaphore)
{
    return shim_pointer(semaphore + sizeof(sem_t) - sizeof(Word));
}

static bool is_interpreters(const void *code)
{
    return shim_module_is_same(code, (const void *)PyMutex_Lock);
}

/* The interpreter's other semaphores are locks, and so begin at 1. */
Word shim_on_sem_init(Hook *hook)
{
    Word result = shim_hook_forward(hook);
    if (locks.is_watched && (int)result == 0)
        *mark_of(hook->args[0]) =
            !(unsigned)hook->args[2] && is_interpreters(hook->caller) ? PARKING_MARK : 0;
    return result;
}

bool shim_python_parks_on(Word semaphore)
{
    return UNLIKELY(locks.is_watched) && *mark_of(semaphore) == PARKING_MARK;
}

Word shim_python_park(Hook *hook)
{
    shim_python_stop_lingering();
    shim_sync_block(&(SyncStep){
        .kind = SYNC_SEMAPHORE, .object = shim_pointer(hook->args[0]), .other = SYNC_NOBODY});
    Word result = shim_hook_forward(hook);
    shim_sync_unblock();
    return result;
}

/* The thread is about to leave the queue, unless it has been woken meanwhile. Passing the GIL
 * through its hands gives that a place in the order. */
void shim_python_give_up_parking(void)
{
    if (!PyGILState_GetThisThreadState())
        return;
    int state = PyGILState_Ensure();
    own.has_given_up = true;
    PyGILState_Release(state);
    own.has_given_up = false;
}

/* One of the interpreter's threads has no state left when it drops the GIL for the last time. */
void shim_python_note_drop(void)
{
    if (!locks.is_watched || shim.is_serial)
        return;
    if (own.has_given_up ||
        (!PyGILState_GetThisThreadState() && is_interpreters(shim_thread.starter))) {
        locks.has_lingerer = own.lingers = true;
        pthread_setspecific(locks.key, &locks);
    }
}

void shim_python_stop_lingering(void)
{
    if (!own.lingers)
        return;
    locks.has_lingerer = own.lingers = false;
    base_futex_wake_all(&locks.has_lingerer);
}

void shim_python_await_lingerer(void)
{
    int64_t end = locks.has_lingerer ? base_kernel_now(CLOCK_MONOTONIC) + LONGEST_LINGER : 0;
    while (locks.has_lingerer && base_kernel_now(CLOCK_MONOTONIC) < end)
        base_futex_wait_for(&locks.has_lingerer, true, LONGEST_LINGER);
    if (end)
        locks.has_lingerer = false;
}
