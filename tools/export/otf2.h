/* What the two halves of the OTF2 writer agree on.
 *
 * A location is a rank, a source code location is a place, and communicators keep the trace's
 * numbers. Ranks in events are world ranks, which every group declares with GLOBAL_MEMBERS. No
 * result of libotf2 is checked, because its error callback ends the writer.
 */
#ifndef TOOLS_EXPORT_OTF2_H
#define TOOLS_EXPORT_OTF2_H

#include <otf2/otf2.h>

#include "tools/export/timeline.h"

/* The region that spans a track, and the attribute that says where a call was made. */
enum { REGION_PROGRAM = 0, ATTRIBUTE_PLACE = 0 };

typedef struct {
    const Timeline *timeline;
    OTF2_Archive *archive;
    OTF2_RegionRef *regions; /* of each site; numbered from 1 in order of first appearance */
    uint64_t *event_counts;  /* of each rank */
} Otf2;

/* False for a call that OTF2 has no collective operation for. */
bool export_otf2_collective(unsigned call, OTF2_CollectiveOp *operation, OTF2_RegionRole *role);

void export_otf2_define(const Otf2 *writer);

#endif
