/* The files that other processes than ranks write: a rank's children, a wrapper script and the
 * launcher. No rank's digest covers them, so the journal marks them (librecord/os/writers.h), and
 * they are compared as wholes once the command has ended.
 */
#ifndef TOOLS_SUPERVISE_OTHER_FILES_H
#define TOOLS_SUPERVISE_OTHER_FILES_H

#include "libcontrol/tree.h"
#include "libformat/record.h"

/* Adds their digests to the record in `dir`, if there are any. `tree` is the job's, or NULL. */
void tool_other_files_keep(const char *dir, const Tree *tree);

/* What there is to compare with. */
typedef struct {
    const Tree *tree; /* or NULL */
    const char *home; /* the folder that the replay ran in, or NULL */
    bool has_finished, is_recorded_command;
} ReplayedFiles;

typedef struct {
    size_t same, uncompared, differing;
    bool childs_differs; /* a script's file may be just a log with dates; a child's is a result */
    char *list;          /* a remark for each that differs, after a newline; the caller frees it */
} OtherFiles;

OtherFiles tool_other_files_compare(const Record *record, const ReplayedFiles *replayed);

#endif
