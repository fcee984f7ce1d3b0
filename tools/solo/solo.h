/* An extract, as the subcommands use it: finding it, describing it, and running its rank alone. */
#ifndef TOOLS_SOLO_SOLO_H
#define TOOLS_SOLO_SOLO_H

#include "libformat/extract.h"
#include "tools/supervise/replay.h"
#include "tools/supervise/tree.h"
#include "tools/util/text.h"

/* Whether an operand is meant as an extract: it is a file, or a folder of extracts. */
bool tool_solo_is_named(const char *name);

/* The file that an operand names; in a folder, that of `rank`, which may be -1 if there is only
 * one. NULL after a remark. The caller frees it. */
char *tool_solo_find(const char *name, long long rank);

/* Finds and opens it. False, after a remark, if it is damaged; there is then nothing to close. */
bool tool_solo_open(RankFile *file, const char *name, long long rank);

typedef struct {
    const RankFile *file;
    char *const *command;  /* NULL for the recorded program */
    const char *directory; /* NULL as for a replay */
    bool no_env, no_verify;
    TreeChoice files;
} SoloSpec;

/* What it takes to start the program, except the preload. */
typedef struct {
    Words command, variables;
    const char *directory; /* or NULL */
    FILE *input;           /* a nameless file, or NULL for mpirr's own standard input */
} SoloLaunch;

/* False after a remark. It must be freed either way. */
bool tool_solo_prepare(SoloLaunch *launch, const SoloSpec *spec);
void tool_solo_free(SoloLaunch *launch);

Verdict tool_solo_run(const SoloSpec *spec);

/* Whether the recorded rank was stopped from outside. */
static inline bool tool_solo_was_killed(const RankFile *file)
{
    return format_ending_is_kill(file->status.ending.kind);
}

/* Such as "crashed with SIGSEGV (Segmentation fault) after call 18, in f (a.c:8)". The caller
 * frees it. */
char *tool_solo_ending(const RankStatus *status);

/* `mpirr info` and `mpirr check`. They return the exit status. */
int tool_solo_info(const char *name, bool json);
int tool_solo_check(const char *name, bool json);

#endif
