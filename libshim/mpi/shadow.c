#include "libshim/mpi/shadow.h"

#include <stdatomic.h>
#include <stdlib.h>

/* The counter is one word, so that a single operation draws a ticket and sees whose turn it is: the
 * next ticket is its upper half, and the one being served its lower half. */
static const uint64_t ONE_TICKET = (uint64_t)1 << 32;

enum { CACHE_LINE = 64 };

static MPI_Aint mark_offset(const Shadow *shadow, int place, int mark)
{
    return CACHE_LINE + (MPI_Aint)place * (shadow->size + 1) + mark;
}

Shadow *shim_shadow_open(MPI_Comm comm, int size)
{
    Shadow *shadow = base_alloc(1, sizeof *shadow);
    shadow->size = size;
    shim_unlock();
    int result = REAL(MPI_Win_allocate)(mark_offset(shadow, SHADOW_PLACES, 0), 1, MPI_INFO_NULL,
                                        comm, &shadow->memory, &shadow->handle);
    if (result == MPI_SUCCESS) {
        REAL(MPI_Win_lock_all)(MPI_MODE_NOCHECK, shadow->handle);
        memset(shadow->memory, 0, CACHE_LINE);
        REAL(MPI_Win_sync)(shadow->handle);
    }
    shim_lock();
    if (result != MPI_SUCCESS) {
        free(shadow);
        return NULL;
    }
    shadow->following = base_alloc((size_t)size, sizeof *shadow->following);
    return shadow;
}

void shim_shadow_close(Shadow *shadow)
{
    shim_unlock();
    REAL(MPI_Win_unlock_all)(shadow->handle);
    REAL(MPI_Win_free)(&shadow->handle);
    shim_lock();
    free(shadow->following);
    free(shadow);
}

/* Returns what the counter was. */
static uint64_t add(const Shadow *shadow, int target, uint64_t amount)
{
    uint64_t counter = 0;
    shim_unlock();
    REAL(MPI_Fetch_and_op)(&amount, &counter, MPI_UINT64_T, target, 0, MPI_SUM, shadow->handle);
    REAL(MPI_Win_flush)(target, shadow->handle);
    shim_lock();
    return counter;
}

static void await_ticket(const Shadow *shadow, int target, uint32_t ticket, Pause pause)
{
    for (uint64_t tries = 1; (uint32_t)add(shadow, target, 0) != ticket; tries++)
        pause(tries);
}

uint32_t shim_shadow_draw(Shadow *shadow, int target, Pause pause)
{
    uint64_t counter = add(shadow, target, ONE_TICKET);
    uint32_t ticket = (uint32_t)(counter / ONE_TICKET);
    if ((uint32_t)counter != ticket)
        await_ticket(shadow, target, ticket, pause);
    uint32_t others = ticket - shadow->following[target];
    shadow->following[target] = ticket + 1;
    return others;
}

/* If no other rank has had a turn, the one that this rank passed on is its own again. */
void shim_shadow_await(Shadow *shadow, int target, uint32_t others, Pause pause)
{
    uint32_t ticket = shadow->following[target] + others;
    if (others)
        await_ticket(shadow, target, ticket, pause);
    shadow->following[target] = ticket + 1;
}

/* When the lower half wraps around, it must not carry. */
void shim_shadow_pass(Shadow *shadow, int target)
{
    add(shadow, target, shadow->following[target] ? 1 : 1 - ONE_TICKET);
}

int shim_shadow_take_place(Shadow *shadow)
{
    if (shadow->places == UINT64_MAX)
        return -1;
    int place = __builtin_ctzll(~shadow->places);
    shadow->places |= (uint64_t)1 << place;
    memset(shadow->memory + mark_offset(shadow, place, 0), 0, (size_t)shadow->size + 1);
    REAL(MPI_Win_sync)(shadow->handle);
    return place;
}

void shim_shadow_leave_place(Shadow *shadow, int place)
{
    shadow->places &= ~((uint64_t)1 << place);
}

uint8_t shim_shadow_mark(Shadow *shadow, int place, int mark)
{
    _Atomic uint8_t *count = (_Atomic uint8_t *)(shadow->memory + mark_offset(shadow, place, mark));
    return ++*count;
}

void shim_shadow_await_mark(const Shadow *shadow, int target, int place, int mark, uint8_t count,
                            Pause pause)
{
    MPI_Aint offset = mark_offset(shadow, place, mark);
    for (uint64_t tries = 1;; tries++) {
        uint8_t found = 0;
        shim_unlock();
        REAL(MPI_Get)(&found, 1, MPI_BYTE, target, offset, 1, MPI_BYTE, shadow->handle);
        REAL(MPI_Win_flush)(target, shadow->handle);
        shim_lock();
        if (found == count)
            return;
        pause(tries);
    }
}
