/* Tells, for each posted receive in turn, what it is going to match.
 *
 * A record learns a fate after the posting, so this reads ahead, through a window of postings. The
 * fates of receives that stay pending for longer than the window are gathered in one extra pass,
 * into a sparse temporary file. Time stays linear and memory follows the pending receives.
 */
#ifndef LIBLOG_FATES_H
#define LIBLOG_FATES_H

#include "liblog/reader.h"

enum { FATES_WINDOW = 1 << 17 };

/* More pending receives than this make a record count as corrupt. */
enum { LOG_MAX_PENDING = 1 << 22 };

typedef enum {
    FATE_UNKNOWN, /* it matched nothing that bears on what the rank saw */
    FATE_OWED,    /* it matched, but the record ends before saying what */
    FATE_CANCELLED,
    FATE_MATCHED,
} FateKind;

typedef struct {
    FateKind kind;
    int32_t peer, tag;
} Fate;

typedef struct Fates Fates;

Fates *log_fates_open(const RankFile *file);

/* Call once for each EVENT_POST, in order. */
Fate log_fates_next(Fates *fates);
void log_fates_close(Fates *fates);

#endif
