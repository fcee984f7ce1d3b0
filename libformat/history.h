/* Reads a rank's calls with everything worked out that the record leaves implicit: message ids,
 * communicators' names and members, and request indices.
 *
 * A message's id is its ordinal in its channel (communicator, sender, receiver, tag). Messages in a
 * channel do not overtake, so the ids follow from the order in which receives were posted.
 */
#ifndef LIBFORMAT_HISTORY_H
#define LIBFORMAT_HISTORY_H

#include "libformat/cursor.h"
#include "libformat/lookahead.h"
#include "libformat/pending.h"

/* Members first, first + stride, ... in world ranks. */
typedef struct {
    int32_t first, stride, count;
} MemberRange;

typedef struct {
    /* The same on every member: "world", "self", PARENT.N for the parent's Nth creation call, or
     * "group-HASH.N". The parts of one split share a name and no member. */
    char name[96];
    int32_t size, remote_size; /* remote_size is 0 unless it is an intercommunicator */
    uint64_t collectives;      /* collective calls begun on it so far */
    uint64_t serial;           /* unique on this rank */
    uint32_t creations;
    MemberRange *ranges; /* the local group, then the remote one */
    size_t range_count, range_capacity;
    Map channels; /* how many messages each has had */
} HistoryComm;

/* The world rank of the local group's member `index`, where the remote group follows the local.
 * Negative for a process outside the job. */
int32_t format_comm_member(const HistoryComm *comm, int32_t index);

/* The world rank that `peer` means in a point-to-point call. WILDCARD and the like stay as they
 * are.
 */
int32_t format_comm_peer(const HistoryComm *comm, int32_t peer);

typedef struct {
    Event event;
    uint64_t position; /* of the event in its stream, from 0 */
    uint64_t value;    /* 0 if the event has none */
    uint64_t thread;
    const HistoryComm *comm; /* never NULL; lasts until the next step */
    int32_t index;           /* in the call's request array */
    int64_t message_id;      /* of the message sent, posted for, received or probed; or -1 */
    int64_t posting;         /* the ordinal of the pending receive concerned, or -1 */
    Match match;             /* of an EVENT_POST */
} Step;

typedef struct {
    bool corrupt;        /* the steps ended at an event that makes no sense */
    uint64_t unresolved; /* receives so far whose match is MATCH_UNRESOLVED */
    Pending pending;     /* each receive's `number` is its message id, or -1 */

    const RankFile *file;
    Cursor *cursor;
    Lookahead *lookahead;
    Map comms, groups;
    Map stray_channels; /* on communicators that the record does not know */
    bool skips_ids;
    HistoryComm *newest; /* the one whose members are being read */
    uint64_t serials, thread;
    int32_t next_index;
} History;

void format_history_open(History *history, const RankFile *file);

/* Every `message_id` is then -1, and memory does not grow with the number of tags. */
void format_history_open_without_ids(History *history, const RankFile *file);

bool format_history_next(History *history, Step *step);
void format_history_close(History *history);

/* The communicator that has this number now. Never NULL: an unknown one has size 0. */
const HistoryComm *format_history_comm(const History *history, uint32_t number);

#endif
