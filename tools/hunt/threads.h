/* The orders of threads that a hunt has seen, and the holds (libcontrol/holds.h) that may give
 * others.
 *
 * Each handover that a run has noted becomes a hold to try. Pairs of places that have been tried
 * least come first, and among those the slowest handovers, since chance seldom turns them round.
 * No list of holds is ever complete, so a hunt makes no claim for a program with threads.
 */
#ifndef TOOLS_HUNT_THREADS_H
#define TOOLS_HUNT_THREADS_H

#include "libbase/map.h"
#include "libcontrol/holds.h"

/* What a run's ranks have noted. */
typedef struct {
    ThreadNote *items;
    size_t count;
} ThreadNotes;

ThreadNotes hunt_notes_read(const char *dir, int ranks);

/* False, after a remark, on an error. */
bool hunt_holds_write(const Hold *holds, size_t count, const char *dir);

typedef struct {
    Hold hold;       /* its length is the handover's */
    uint64_t places; /* stands for both of them */
    bool is_serial;  /* the run that noted it was */
    bool is_tried;
} Handover;

/* A zeroed one is empty. */
typedef struct {
    Handover *items;
    size_t count, capacity;
    Map known, tries;
} Handovers;

void hunt_handovers_learn(Handovers *handovers, const ThreadNotes *notes, bool is_serial);

/* Gives the next hold to try, which lasts `longest` seconds at most. False if there is none. */
bool hunt_handovers_next(Handovers *handovers, double longest, Hold *hold, bool *is_serial);

/* If all have been tried, they may all be tried again. */
void hunt_handovers_renew(Handovers *handovers);

void hunt_handovers_free(Handovers *handovers);

#endif
