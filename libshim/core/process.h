/* How this process was started, noted before the program can change it. */
#ifndef LIBSHIM_CORE_PROCESS_H
#define LIBSHIM_CORE_PROCESS_H

#include "libbase/variables.h"
#include "libcontrol/board.h"
#include "libformat/meta.h"

/* The folder that it started in, in a buffer of PATH_MAX bytes. */
char *shim_process_start_dir(void);

/* The absolute form of the path in a variable, or NULL if it is unset or empty. Lasts for good. */
const char *shim_process_path(Variable variable);

/* The same for MPIRR_DIR. Ends the process if it is unset. */
const char *shim_process_record_dir(void);

/* The rank that a launcher's variables give this process or an ancestor, or -1. */
int shim_process_launchers_rank(void);

/* The same for a process that is linked to MPI and was not started by a rank, or else -1. */
int shim_process_expected_rank(void);

/* The size of the job by a launcher's variables, or 0. */
int shim_process_launchers_size(void);

/* Whether a rank started this process, which is then no part of the record. */
bool shim_process_is_descendant(void);
void shim_process_mark_descendants(void);

/* The value of MPIRR_INSIDE_RANK where the run had no preload, and the replay has added the link to
 * it that is in the private tree. */
#define PRELOAD_WAS_ADDED "added"

/* Whether these bytes of LD_PRELOAD name one of mpirr's libraries. */
bool shim_process_names_preload(const char *list, size_t size);

/* Adds the keys that describe the process and the program. */
void shim_process_describe(Meta *meta);

/* Whether this process looks like the one that `meta` describes, and not like its wrapper or child.
 */
bool shim_process_resembles(const Meta *meta);

/* A slot of the board that MPIRR_BOARD names. NULL if there is none here, as on another host. */
BoardSlot *shim_process_map_slot(int rank);

/* For the slot that this process has taken. */
void shim_process_open_thread_table(int rank, BoardSlot *slot);

#endif
