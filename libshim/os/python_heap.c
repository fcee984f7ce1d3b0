/* Gives Python's threads and futures the same addresses in a replay.
 *
 * Python hashes most objects by their addresses, and its heap differs between runs. But
 * concurrent.futures joins its threads from a set, yields futures from one, and locks them in the
 * order of their addresses, so its threads would not take the same steps twice.
 *
 * So the objects of these two classes and their subclasses are put in a row, from a recorded place
 * on. No place is used again, since the collector frees objects at other times in each run. The row
 * is mapped in extents. A page or an extent goes back to the kernel once it is empty, and so an
 * object that outlives its neighbours holds a page.
 *
 * Only the main interpreter's objects are in the row, so its lock covers this.
 */
#include <sys/mman.h>
#include <sys/param.h>

#include "libbase/kernel.h"
#include "libshim/os/answer.h"
#include "libshim/os/python.h"

enum { ALIGNMENT = 16, PAGE = 4096, EXTENT = 1 << 20 };

/* Neither the kernel nor a sanitizer puts anything here by itself. */
static const Word LOWEST_START = (Word)0x2000 << 32, START_RANGE = (Word)1 << 36;

static const struct {
    const char *module, *name;
} names[] = {{"threading", "Thread"}, {"concurrent.futures._base", "Future"}};

static struct {
    PyTypeObject *classes[COUNT_OF(names)];
    PyAllocator pythons;
    Word start, next;
    _Atomic Word size; /* of all extents so far */
} row;

/* The next block that this thread asks for is such an object. */
static _Thread_local bool is_due;

/* A page begins with the number of its objects. An extent has its own in the next word, which is 1
 * higher while the extent is being filled. */
static Word *page_of(Word address)
{
    return shim_pointer(address / PAGE * PAGE);
}

static Word *count_of_extent(Word address)
{
    return page_of(address / EXTENT * EXTENT) + 1;
}

static void leave_extent(Word address)
{
    if (--*count_of_extent(address) == 0)
        munmap(page_of(address / EXTENT * EXTENT), EXTENT);
}

static bool add_extent(void)
{
    Word end = row.start + row.size;
    void *got =
        mmap(shim_pointer(end), EXTENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if ((Word)got != end) {
        if (got != MAP_FAILED)
            munmap(got, EXTENT);
        return false;
    }
    if (row.size)
        leave_extent(end - 1);
    *count_of_extent(end) = 1;
    row.size += EXTENT;
    return true;
}

static COLD void *take_from_row(void *context, size_t size)
{
    is_due = false;
    Word place = row.next;
    if (place % PAGE == 0 || place % PAGE + size > PAGE)
        place = roundup(place, PAGE) + ALIGNMENT;
    if (size > PAGE - ALIGNMENT)
        return row.pythons.malloc(context, size);
    while (place - row.start >= row.size)
        if (!add_extent())
            return row.pythons.malloc(context, size);
    row.next = place + roundup(size, ALIGNMENT);
    ++*page_of(place);
    ++*count_of_extent(place);
    return shim_pointer(place);
}

static COLD void return_to_row(Word place)
{
    if (--*page_of(place) == 0 && place % EXTENT >= PAGE)
        KERNEL(madvise, page_of(place), PAGE, MADV_DONTNEED);
    leave_extent(place);
}

static void *take_block(void *context, size_t size)
{
    return UNLIKELY(is_due) ? take_from_row(context, size) : row.pythons.malloc(context, size);
}

static void free_block(void *context, void *block)
{
    if (UNLIKELY((Word)block - row.start < row.size))
        return_to_row((Word)block);
    else
        row.pythons.free(context, block);
}

/* An object with items may be resized. */
static PyObject *allocate(PyTypeObject *class, long items)
{
    is_due = items == 0;
    PyObject *object = PyType_GenericAlloc(class, items);
    is_due = false;
    return object;
}

/* The place varies from one recording to the next, and with it the order of a set. */
static void choose_start(void)
{
    Word offset = (Word)base_kernel_now(CLOCK_MONOTONIC) * ALIGNMENT;
    shim_answer_exchange(shim_answer_common_key("python objects", ""), &offset, sizeof offset);
    row.next = LOWEST_START + offset % START_RANGE;
    row.start = row.next / EXTENT * EXTENT;
}

void shim_python_heap_open(void)
{
    PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &row.pythons);
    PyAllocator own = row.pythons;
    own.malloc = take_block;
    own.free = free_block;
    PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &own);
}

void shim_python_heap_adopt(PyTypeObject *class)
{
    bool is_generic = class->allocate == PyType_GenericAlloc;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (shim_python_class_is(class, names[i].module, names[i].name))
            row.classes[i] = class;
        if (!is_generic || !row.classes[i] || !PyType_IsSubtype(class, row.classes[i]))
            continue;
        if (!row.start)
            choose_start();
        class->allocate = allocate;
    }
}
