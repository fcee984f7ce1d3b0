/* Makes a file or a folder appear under its name whole, or not at all.
 *
 * A command may be killed while it writes, and another may be reading or writing the same name. So
 * the output is written in a draft: a private folder on the same file system, from which one
 * rename puts it in place. However the command ends, the draft does not outlast it.
 *
 *     Draft draft;
 *     if (!tool_draft_open(&draft, "cannot write out/a", "out/.mpirr-"))
 *         return false;
 *     bool done = write_it(draft.path) &&
 *                 tool_draft_commit(&draft, draft.path, "out/a", DRAFT_REPLACE);
 *     tool_draft_close(&draft);
 */
#ifndef TOOLS_UTIL_DRAFT_H
#define TOOLS_UTIL_DRAFT_H

#include <stdbool.h>

#include "libbase/support.h"

typedef struct {
    char *folder;
    char *path;    /* a free name in it */
    char *failure; /* begins each remark, and the system's reason follows */
    int lock;      /* held until the close, so that an abandoned draft can be told */
    pid_t janitor; /* a child that removes the folder if this process dies first; or -1 */
} Draft;

/* What to do if the name is taken. */
typedef enum {
    DRAFT_REPLACE,
    DRAFT_YIELD,  /* what is there is as good, so this is a success */
    DRAFT_REFUSE, /* fail, and advise another name with -o */
} DraftMode;

/* The folder's path is the formatted prefix and six random characters. After a failure there is
 * nothing to close. */
bool tool_draft_open(Draft *draft, const char *failure, const char *prefix, ...) PRINTF_LIKE(3);

/* The same in the folder that `target` is to be in, once the abandoned drafts there with this
 * prefix have been removed. */
bool tool_draft_open_beside(Draft *draft, const char *target, const char *prefix);

/* The same in the temporary folder, for work that will not be committed. */
bool tool_draft_open_temporary(Draft *draft, const char *name);

/* Gives `source` the name `target`. The source is something in the draft or, unless the mode is
 * DRAFT_REPLACE, its whole folder. */
bool tool_draft_commit(const Draft *draft, const char *source, const char *target, DraftMode mode);

/* Remarks on errno, for a failure to write in the draft. Returns false. */
bool tool_draft_fail(const Draft *draft);

/* Removes all that was not committed. */
void tool_draft_close(Draft *draft);

/* Fails early where DRAFT_REFUSE would. */
bool tool_draft_check_free(const char *target);

/* Calls `discard` for each draft in `dir` with this prefix whose command has died. */
void tool_draft_sweep(const char *dir, const char *prefix, void (*discard)(const char *path));

#endif
