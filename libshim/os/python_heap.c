/* Gives Python's threads and futures the same addresses in a replay.
 *
 * Python hashes most objects by their addresses, and its heap differs between runs. But
 * concurrent.futures joins its threads from a set, yields futures from one, and locks them in the
 * order of their addresses, so its threads would not take the same steps twice.
 *
 * So the objects of these two classes and their subclasses are put in a row, from a recorded place
 * on. No place is used again, since the collector frees objects at other times in each run. A page
 * goes back to the kernel once it is empty.
 *
 * All of it runs under the interpreter's lock.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libbase/kernel.h"
#include "libshim/os/answer.h"
#include "libshim/os/python.h"
#include "libshim/os/python_api.h"

enum { ALIGNMENT = 16, PAGE = 4096, EXTENT = 1 << 20 };

/* Neither the kernel nor a sanitizer puts anything here by itself. */
static const Word LOWEST_START = (Word)0x2000 << 32, START_RANGE = (Word)1 << 36;

static const struct {
    const char *module, *name;
} names[] = {{"threading", "Thread"}, {"concurrent.futures._base", "Future"}};

static struct {
    PyTypeObject *classes[COUNT_OF(names)];
    PyFunction *init_subclass;
    PyAllocator pythons; /* while it is replaced */
    Word start, next, end;
} row;

/* An interpreter with a lock of its own may allocate while the allocator is replaced. */
static _Thread_local bool is_due;

/* A page begins with the number of its objects. */
static Word *page_of(Word address)
{
    return shim_pointer(address & ~(Word)(PAGE - 1));
}

/* The place varies from one recording to the next, and with it the order of a set. */
static void begin_row(void)
{
    Word offset = (Word)base_kernel_now(CLOCK_MONOTONIC) * ALIGNMENT;
    shim_answer_exchange(shim_answer_common_key("python objects", ""), &offset, sizeof offset);
    row.next = LOWEST_START + offset % START_RANGE;
    row.start = row.end = row.next / EXTENT * EXTENT;
}

static bool extend_row(void)
{
    void *wanted = shim_pointer(row.end);
    void *got = mmap(wanted, EXTENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (got == wanted)
        row.end += EXTENT;
    else if (got != MAP_FAILED)
        munmap(got, EXTENT);
    return got == wanted;
}

static void restore_allocator(void)
{
    PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &row.pythons);
}

/* The rest of the object's making may run the collector, and so any code. */
static void *take_block(void *context, size_t size)
{
    bool is_for_row = is_due && size <= PAGE - ALIGNMENT;
    if (is_due)
        restore_allocator();
    is_due = false;
    if (!is_for_row)
        return row.pythons.malloc(context, size);
    Word place = row.next;
    if (place % PAGE == 0 || place % PAGE + size > PAGE)
        place = roundup(place, PAGE) + ALIGNMENT;
    while (place >= row.end)
        if (!extend_row())
            return row.pythons.malloc(context, size);
    row.next = place + roundup(size, ALIGNMENT);
    ++*page_of(place);
    return shim_pointer(place);
}

static void free_block(void *context, void *block)
{
    Word *page = page_of((Word)block);
    if ((Word)block < row.start || (Word)block >= row.end)
        row.pythons.free(context, block);
    else if (--*page == 0)
        KERNEL(madvise, page, PAGE, MADV_DONTNEED);
}

/* Python's allocator is replaced for one call at a time, so that others cost no more. */
static void replace_allocator(void)
{
    PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &row.pythons);
    PyAllocator own = row.pythons;
    own.malloc = take_block;
    own.free = free_block;
    PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &own);
}

static PyObject *allocate(PyTypeObject *class, long items)
{
    replace_allocator();
    is_due = true;
    return PyType_GenericAlloc(class, items);
}

static void release(void *object)
{
    replace_allocator();
    PyObject_GC_Del(object);
    restore_allocator();
}

static bool is_from(PyTypeObject *class, const char *module)
{
    PyObject *name = PyObject_GetAttrString((PyObject *)class, "__module__");
    const char *text = name ? PyUnicode_AsUTF8(name) : NULL;
    bool is_same = text && strcmp(text, module) == 0;
    if (!text)
        PyErr_Clear();
    Py_DecRef(name);
    return is_same;
}

static PyObject *on_new_class(PyObject *object, PyObject *unused)
{
    PyTypeObject *class = (PyTypeObject *)object;
    for (size_t i = 0; shim_answers_are_on && i < COUNT_OF(names); i++) {
        if (strcmp(class->name, names[i].name) == 0 && is_from(class, names[i].module))
            row.classes[i] = class;
        if (row.classes[i] && PyType_IsSubtype(class, row.classes[i]) &&
            class->allocate == PyType_GenericAlloc && class->free == PyObject_GC_Del) {
            if (!row.start)
                begin_row();
            class->allocate = allocate;
            class->free = release;
        }
    }
    return row.init_subclass(object, unused);
}

/* Python calls object.__init_subclass__ for each new class. */
void shim_python_watch_classes(void)
{
    if (!shim_python_has_known_layout())
        return;
    for (PyMethodDef *method = PyBaseObject_Type.methods; method->name; method++) {
        if (strcmp(method->name, "__init_subclass__") == 0) {
            row.init_subclass = method->function;
            method->function = on_new_class;
        }
    }
}
