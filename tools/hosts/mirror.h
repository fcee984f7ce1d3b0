/* Keeps a slot of the board the same on two hosts.
 *
 * A host with an agent has a board of its own, and its ranks use that just as they would the
 * supervisor's. Each side remembers what it last sent or received of a slot, and sends the words
 * that now differ from that. A word is written by one side only, or by each in turn, so nothing
 * here needs to know what the words mean. The supervisor writes only in a slot's head.
 *
 * A patch is a series of runs: a slot, an offset and a size, and then those bytes.
 */
#ifndef TOOLS_HOSTS_MIRROR_H
#define TOOLS_HOSTS_MIRROR_H

#include "tools/hosts/link.h"

typedef struct {
    char *data;
    size_t size, capacity;
} Patch;

/* Adds where the first `size` bytes of the slot differ from `known`, and brings that up to date. */
void hosts_mirror_compare(Patch *patch, const BoardSlot *slot, int number, void *known,
                          size_t size);

/* Sends it unless it is empty, and empties it. */
void hosts_mirror_send(Patch *patch, Link *link);

/* For a slot that the other side may write, sets `slot` and returns its `known`. Otherwise NULL. */
typedef void *MirrorFinder(void *context, int number, BoardSlot **slot);

/* `size` is that of each `known`. */
void hosts_mirror_apply(const Message *patch, MirrorFinder *find, void *context, size_t size);

/* A rank's thread table (libformat/thread_table.h) goes one way, from its agent, by whole entries.
 * This has a hash of each as it was last sent. */
typedef struct {
    uint64_t *hashes;
    size_t capacity;
} SentThreads;

void hosts_mirror_send_threads(Link *link, const Board *board, int slot, SentThreads *sent);

/* Writes a MESSAGE_THREADS to the table beside `board`, if `find` knows its slot. */
void hosts_mirror_apply_threads(const Message *message, MirrorFinder *find, void *context,
                                const Board *board);

/* Seconds between looks at a board of this many slots. */
double hosts_mirror_period(int slots);

#endif
