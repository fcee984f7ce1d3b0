/* Small random MPI programs, and a machine that runs them one step at a time by the standard's
 * matching rules. It shares no reasoning with the analyses that it is there to check. */
#ifndef TESTS_ANALYSIS_MACHINE_H
#define TESTS_ANALYSIS_MACHINE_H

#include "tools/analysis/trace.h"

enum { MAX_RANKS = 4, MAX_CALLS = 15, MAX_OPERATIONS = MAX_RANKS * MAX_CALLS };

/* What a receive has matched, besides an operation's number. */
enum { UNMATCHED = -1, WITHDRAWN = -2 };

typedef enum { OP_SEND, OP_RECEIVE, OP_PROBE, OP_COLLECTIVE, OP_WAIT, OP_CANCEL } OpKind;

/* A call. Its number is MAX_CALLS times its rank, plus its place in the rank's program. */
typedef struct {
    OpKind kind;
    bool blocking, synchronous;
    int comm, peer, tag;
    int target;       /* what a wait or a cancel is about */
    int instance;     /* of a collective */
    unsigned sources; /* of a collective: a bit for each rank */
} Operation;

typedef struct {
    int size;
    int lengths[MAX_RANKS];
    Operation operations[MAX_OPERATIONS];
} Program;

typedef struct {
    int points[MAX_RANKS];       /* the starts and ends of calls that each rank has passed */
    int matches[MAX_OPERATIONS]; /* of each receive and probe */
} State;

void machine_generate(Program *program, uint64_t *seed);
State machine_start(void);

bool machine_has_started(const State *state, int operation);
bool machine_can_advance(const Program *program, const State *state, int rank);

/* `outcome` is a send, or WITHDRAWN. */
bool machine_can_match(const Program *program, const State *state, int receive, int outcome);

/* Takes random steps until there is none to take, which may be in a deadlock. */
State machine_run(const Program *program, uint64_t *seed);

/* The trace of a run, in which a call's line is its operation's number. */
Trace *machine_trace(const Program *program, const State *end);

#endif
