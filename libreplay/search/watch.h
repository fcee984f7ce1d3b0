/* Hardware watchpoints that a rank sets on itself, on all its threads.
 *
 * gdb's take ten times as long for a hit, and pass over a store that changes nothing. perf's are
 * forbidden by default on Debian and Ubuntu. So the rank starts a *watcher*, a process that shares
 * its memory and traces it. That needs only what gdb needs, and works whatever the program does
 * with signals.
 *
 * The callback runs in the watcher, while the thread that hit is stopped. It has no thread-local
 * variables of its own, errno included, and may take no lock that the rank may hold.
 */
#ifndef LIBREPLAY_SEARCH_WATCH_H
#define LIBREPLAY_SEARCH_WATCH_H

#include "libreplay/search/state.h"

typedef struct {
    bool is_store; /* which has been made; otherwise the instruction is about to run */
    pid_t id;
    Word pc, sp;
    uint64_t registers[SEARCH_REGISTERS];
    const ShimThread *thread;
    SearchThread *own;
} Hit;

typedef enum {
    WATCH_ON,
    WATCH_OFF,
    /* The watcher ends, and the thread spins elsewhere until a debugger puts back its pc. */
    WATCH_HAND_OVER,
} WatchNext;

typedef struct {
    Word address;
    size_t size;
    Word instruction; /* or 0 */
    WatchNext (*callback)(const Hit *hit);
    void (*handed_over)(void);
} Watch;

/* Replaces what is watched. Returns NULL, or why it cannot be done. */
const char *search_watch(Watch watch);

#endif
