/* The files that other processes than ranks write: a rank's children, a wrapper script and the
 * launcher. No rank's digest covers them. */
#ifndef TOOLS_SUPERVISE_OTHER_FILES_H
#define TOOLS_SUPERVISE_OTHER_FILES_H

#include "libformat/record.h"

typedef struct {
    size_t uncompared;
} OtherFiles;

OtherFiles tool_other_files_count(const Record *record);

#endif
