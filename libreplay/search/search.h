/* Answers a debugger's Question (libcontrol/search.h) while the rank replays.
 *
 * To find what wrote a cell last before a moment, the rank notes each write over the one before,
 * and reports the one that it holds when the moment comes. Writes are seen in four ways:
 *
 *     a store                  by a hardware watchpoint                    watch.c
 *     memcpy, read, MPI_Pack   by a tap, which also knows the source       copies.c, mpi/packing.c
 *     a message's data         from the call's buffers and datatypes       mpi/transfers.c
 *     anything else            the value has changed at the next call
 *
 * A write that changes nothing counts too. The rank checks that the cell has the expected value at
 * the moment, and fails rather than guess.
 */
#ifndef LIBREPLAY_SEARCH_SEARCH_H
#define LIBREPLAY_SEARCH_SEARCH_H

#include "libreplay/search/state.h"

static inline bool search_is_on(void)
{
    return search.question.action != SEARCH_NOTHING;
}

static inline bool search_awaits(MomentKind kind)
{
    return search_is_on() && search.question.moment.kind == kind;
}

static inline bool search_watches(void)
{
    return search.question.action == SEARCH_WATCH || search_awaits(MOMENT_STORE);
}

/* Ends the search. */
void search_fail(const char *why);

/* The cell exists from now on, and has its value from `first`. */
void search_begin_watching(Word address, Write first, const char *function);

/* Which of the cell's bytes lie in this range. False if none do. */
bool search_overlap(Word start, size_t size, Write *write);

/* Fills in the program's current line. */
void search_take_site(Site *site);

/* This thread has just written the cell in `function`. The site is filled in unless it is there. */
void search_note(Write write, const char *function);

/* The awaited moment has come. Its data has `size` bytes at `source`, if that is not 0. */
void search_arrive(const char *function, Word source, size_t size);

/* The end of this thread's current call. */
Moment search_call_end(void);

/* Around each MPI call, and when the rank goes no further. */
void search_enter_call(const Call *call);
void search_leave_call(const Call *call);
void search_finish(void);

/* Before the program's first instruction, or as soon after as the rank is known. */
void search_open(void);

#endif
