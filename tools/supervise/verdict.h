/* How a replay came out. */
#ifndef TOOLS_SUPERVISE_VERDICT_H
#define TOOLS_SUPERVISE_VERDICT_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    VERDICT_NONE,     /* it is still going */
    VERDICT_FINISHED, /* faithful: every rank finished */
    VERDICT_FAILED,   /* faithful: `rank` failed as it did in the record */
    VERDICT_HUNG,     /* faithful: it reached the recorded hang */
    VERDICT_CUT,      /* faithful to the end of a record whose job was killed, or that is partial */
    VERDICT_DIVERGED, /* `rank` left the record, or ended in another way */
    VERDICT_STALLED,
    VERDICT_INTERRUPTED, /* by a signal, or by an early tool_replay_finish */
    VERDICT_ERROR,       /* it could not be run */
} VerdictKind;

typedef struct {
    VerdictKind kind;
    int status; /* what `mpirr replay` exits with */
    int rank;   /* or -1 */
    uint64_t calls, receives, payloads;
    uint32_t caveats;                /* CAVEAT_ bits of all ranks */
    bool output_differs, is_rebuilt; /* neither has a part in `kind` or `status` */
    bool other_file_differs;         /* one that a child or a script wrote (other_files.h) */
    char *report; /* what to tell the user, without "mpirr: "; never NULL; the caller frees it */
} Verdict;

static inline bool tool_verdict_is_faithful(const Verdict *verdict)
{
    return verdict->kind >= VERDICT_FINISHED && verdict->kind <= VERDICT_CUT;
}

/* Writes the report to standard error as a remark, unless it is empty. */
void tool_verdict_print(const Verdict *verdict);

#endif
