/* What to run as a job, and how. */
#ifndef TOOLS_LAUNCH_JOB_SPEC_H
#define TOOLS_LAUNCH_JOB_SPEC_H

#include "libcontrol/tree.h"

/* A zeroed field changes nothing. */
typedef struct {
    char *const *command;
    const char *directory;
    const char *preload;    /* "record", "replay" or "solo" */
    char *const *variables; /* NAME=VALUE to set on every rank, or NAME to unset; ends with NULL */
    const Tree *tree;       /* the private tree that it runs in, given a preload */
    int input, output, errors; /* descriptors for the job's standard streams */
    bool silent;               /* what `output` and `errors` do not take is thrown away */
    bool has_taps;             /* libtaps.so is preloaded too: see libreplay/search/taps.h */
    bool own_session;          /* the terminal's signals do not reach it */
} JobSpec;

#endif
