/* The formats of mpirr export. Each writer's subject is a Timeline. */
#ifndef TOOLS_EXPORT_FORMATS_H
#define TOOLS_EXPORT_FORMATS_H

#include "tools/export/output.h"

extern const OutputKind export_perfetto;
extern const OutputKind export_clog2;

#ifdef HAVE_OTF2
extern const OutputKind export_otf2;
#endif

#endif
