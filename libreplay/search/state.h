/* The mutable state of a search (search.h).
 *
 * Who: libreplay/search/ alone. Each member is written by the module that is named beside it.
 *
 * Lock: none but that of `names`. The watcher (watch.h) writes here while the thread that it acts
 * for is stopped, and threads meet here only if they race for the watched cell.
 *
 * Shared with the outside: `finding` is on the board. The watcher shares all memory. A forked child
 * turns the taps off.
 */
#ifndef LIBREPLAY_SEARCH_STATE_H
#define LIBREPLAY_SEARCH_STATE_H

#include <regex.h>

#include "libbase/table.h"
#include "libcontrol/search.h"
#include "libshim/core/thread.h"

typedef struct {
    unsigned calls; /* that the observer has seen it enter and not leave */
    bool is_busy;   /* in a tap, or in the search's own code: what it does there is not counted */
    bool has_written_in_call;
} SearchThread;

typedef struct {
    /* start.c */
    bool is_begun;
    Question question; /* SEARCH_NOTHING if it is for another rank, and once it is answered */
    Finding *finding;

    /* names.c */
    struct {
        MemoryNames shown;
        atomic_flag lock;
        uint64_t count, serial;
        Table counters;
    } names;

    /* search.c */
    Word address; /* of the watched cell, or 0 until it exists */
    uint8_t value[SEARCH_VALUE_SIZE];
    Write last;
    uint64_t writes, chosen_write; /* how many there have been, and had been at the finding's */
    bool is_here;                  /* the rank is between the same two calls as MOMENT_HERE */
    uint64_t looked;               /* the rank's progress when the value was last compared */
    struct {
        Word start, size;
    } libc;
    bool is_watching, is_comparing;
    unsigned pending; /* receives into the cell; mpi/transfers.c counts them */
    int likeness;     /* of the best visit so far */

    /* lines.c */
    struct {
        regex_t pattern;
        uint64_t count;
        struct {
            char *text;
            size_t size, capacity;
        } unfinished[2];
    } lines;
} Search;

SHARED Search search;
SHARED _Thread_local SearchThread search_thread;

#endif
