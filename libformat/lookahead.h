/* Tells, for each posted receive in order, what it is going to match.
 *
 * A replay must name a wildcard's source when it posts the receive, but the record learns it later:
 *
 *     event 10  post     MPI_Irecv  any source
 *     event 57  receive  MPI_Wait   from rank 2
 *
 * So this reads ahead, through a window of postings. The matches of receives that stay pending for
 * longer than the window are gathered in one extra pass, into a sparse temporary file. Time stays
 * linear and memory follows the pending receives.
 */
#ifndef LIBFORMAT_LOOKAHEAD_H
#define LIBFORMAT_LOOKAHEAD_H

#include "libformat/reader.h"

enum { LOOKAHEAD_WINDOW = 1 << 17 };

/* More pending receives than this make a record count as corrupt. */
enum { PENDING_LIMIT = 1 << 22 };

typedef enum {
    MATCH_UNKNOWN,    /* it matched nothing that bears on what the rank saw */
    MATCH_UNRESOLVED, /* it matched, but the record ends before saying what */
    MATCH_CANCELLED,
    MATCH_KNOWN,
} MatchKind;

/* One word, of all zeros for MATCH_UNKNOWN. */
typedef struct {
    unsigned kind : 2; /* a MatchKind */
    signed peer : 30;
    int32_t tag;
} Match;

typedef struct Lookahead Lookahead;

Lookahead *format_lookahead_open(const RankFile *file);

/* The same for the wildcards alone. Any other receive matches what it names, unless it is
 * cancelled. */
Lookahead *format_lookahead_open_for_wildcards(const RankFile *file);

/* Call once for each EVENT_POST that it is for, in order. */
Match format_lookahead_next(Lookahead *lookahead);
void format_lookahead_close(Lookahead *lookahead);

#endif
