/* The running checksum of what a record holds no event for: failed polls and folded sends. */
#ifndef LIBSHIM_CORE_DIGEST_H
#define LIBSHIM_CORE_DIGEST_H

#include "libformat/event.h"
#include "libbase/map.h"
#include "libshim/core/dispatch.h"

/* An EVENT_CHECK follows each time that this many more sends have been folded. */
enum { DIGEST_CHECK_INTERVAL = 256 };

HOT void shim_digest_add(const Event *event)
{
    uint64_t envelope = base_pair(event->peer, event->tag) + ((uint64_t)event->bytes << 20);
    uint64_t place = base_pair((int32_t)shim.status->digest, event->call) + (event->comm << 16);
    shim.status->digest = (uint32_t)base_hash(place, envelope);
}

#endif
