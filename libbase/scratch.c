#include "libbase/scratch.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "libbase/support.h"

static _Thread_local struct {
    char *start;
    size_t size, used;
} loan;

void base_scratch_lend(void *memory, size_t size)
{
    loan.start = memory;
    loan.size = size;
    loan.used = 0;
}

void *base_scratch_take(size_t size)
{
    size_t whole = roundup(MAX(size, 1), _Alignof(max_align_t));
    if (!loan.start || whole > loan.size - loan.used)
        return base_resize(NULL, size, 1);
    loan.used += whole;
    return loan.start + loan.used - whole;
}

void base_scratch_return(void *memory)
{
    if ((uintptr_t)memory - (uintptr_t)loan.start >= loan.size)
        free(memory);
}
