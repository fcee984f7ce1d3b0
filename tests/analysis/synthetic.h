/* Makes up traces without running MPI, for tests and benchmarks. Collectives can have 64 ranks.
 *
 * Say what a call does, and then close it with synthetic_call. A send, receive or collective is
 * known afterwards by the ordinal that it was given. Time advances with each call on any rank.
 */
#ifndef TESTS_ANALYSIS_SYNTHETIC_H
#define TESTS_ANALYSIS_SYNTHETIC_H

#include "tools/analysis/trace.h"

/* Communicator 0 is the world, and the other is its duplicate. */
enum { SYNTHETIC_COMMS = 2, SYNTHETIC_BYTES = 8 };

typedef struct Synthetic Synthetic;

/* With a `dir`, which it creates, the trace goes into a record there that has no events. */
Synthetic *synthetic_open(int size, const char *dir);

/* The same, for a run that seems longer than it is. */
typedef struct {
    uint64_t calls; /* in each rank's status */
    uint32_t events_per_call;
} SyntheticClaims;

Synthetic *synthetic_open_claiming(int size, const char *dir, SyntheticClaims claims);

uint32_t synthetic_send(Synthetic *run, int rank, int comm, int receiver, int tag,
                        bool synchronous);

/* `sender` and `sent_tag` are the message's, or WILDCARD. `flags` are RECEIVE_ bits. */
typedef struct {
    int comm, source, tag, sender, sent_tag, flags;
} SyntheticReceive;

uint32_t synthetic_receive(Synthetic *run, int rank, SyntheticReceive receive);

/* `sources` has a bit for each rank that must enter first. */
uint32_t synthetic_collective(Synthetic *run, int rank, int comm, int root, uint64_t sources);
void synthetic_done(Synthetic *run, int rank, DoneKind kind, uint32_t ordinal);
void synthetic_cancel(Synthetic *run, int rank, uint32_t receive);

/* The call is on this line of synthetic.c, and counts as one event of the record. */
void synthetic_call(Synthetic *run, int rank, CallId call, int line);

/* Frees `run`. Returns the trace, with positions, unless it went into a record. */
Trace *synthetic_close(Synthetic *run);

#endif
