/* The running checksum of what a record holds no event for: failed polls and folded sends. */
#ifndef LIBSHIM_DIGEST_H
#define LIBSHIM_DIGEST_H

#include "liblog/event.h"
#include "liblog/map.h"
#include "libshim/dispatch.h"

/* An EVENT_CHECK follows each time that this many more sends have been folded. */
enum { DIGEST_CHECK_INTERVAL = 256 };

static inline void shim_digest_add(const Event *event)
{
    uint64_t envelope = log_pair(event->peer, event->tag) + ((uint64_t)event->bytes << 20);
    uint64_t place = log_pair((int32_t)shim_status->digest, event->call) + (event->comm << 16);
    shim_status->digest = (uint32_t)log_hash(place, envelope);
}

#endif
