/* Where in its record a debugged rank is, and where a given receive lies. */
#ifndef TOOLS_DEBUG_POSITION_H
#define TOOLS_DEBUG_POSITION_H

#include <stdio.h>

#include "libcontrol/search.h"
#include "libcontrol/snapshot.h"
#include "libformat/record.h"

/* The call count, and the next recorded event. */
void debug_position_print(FILE *out, const Record *record, int rank, const RankSnapshot *now);

/* The last `count` messages that the rank has received, oldest first. */
void debug_position_print_receives(FILE *out, const Record *record, int rank,
                                   const RankSnapshot *now, size_t count);

/* The send of the last message that the rank has received, and its sender; or -1. */
int debug_position_find_sender(FILE *out, const Record *record, int rank, const RankSnapshot *now,
                               Moment *send);

/* A message_id counts within a channel, so a negative `tag` or a NULL `comm` may leave a choice. */
typedef struct {
    long long source, message_id, tag;
    const char *comm;
} MessageName;

/* The number of events up to and including that receive: the first that lies beyond `events`, or
 * else the first of all. 0 if there is none. */
uint64_t debug_position_find(const Record *record, int rank, const MessageName *name,
                             uint64_t events);

#endif
