/* Writes a trace for other people's viewers: Perfetto, OTF2 (Vampir) and CLOG2 (Jumpshot).
 *
 * They all draw a row of calls for each rank, with arrows for messages, and differ in how that is
 * spelt. So selection.h chooses the part to show, timeline.h turns it into what is drawn, a file
 * for each format spells it, and output.h puts the result in place. Each writer's subject is a
 * Timeline.
 */
#ifndef TOOLS_EXPORT_FORMATS_H
#define TOOLS_EXPORT_FORMATS_H

#include "tools/export/output.h"

extern const OutputKind export_perfetto;
extern const OutputKind export_clog2;

#ifdef HAVE_OTF2
extern const OutputKind export_otf2;
#endif

#endif
