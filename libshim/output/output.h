/* What a process writes to its standard output and to the user's files.
 *
 * A replay can make every recorded MPI call and still compute something else. So both sides follow
 * the writes from the start of the process: a recording logs them (libformat/output.h), and a
 * replay compares. writes.c sees the system calls, and libshim/mpi/file.c sees MPI-IO.
 */
#ifndef LIBSHIM_OUTPUT_OUTPUT_H
#define LIBSHIM_OUTPUT_OUTPUT_H

#include <stdatomic.h>

#include "libformat/output.h"
#include "libshim/os/syscalls.h"

/* A destination. It lasts for good. */
typedef struct Output Output;

typedef struct {
    bool is_on; /* every write is seen, and the process is no rank's child */
    Output *standard;
    /* If a side sets this, it sees each write to the standard output before it is made, and each
     * to a descriptor that the side has given the destination NULL. */
    void (*onlooker)(const Syscall *call, bool is_other);
    size_t text_size;
    char text[OUTPUT_TEXT_LIMIT]; /* the start of the standard output */
} ShimOutput;

SHARED ShimOutput shim_output;

void shim_output_start(void);

/* Finds or adds a destination, and gives it these OUTPUT_ flags too. It does not use malloc. */
Output *shim_output_open(const char *name, unsigned flags);
void shim_output_flag(Output *output, unsigned flags);

/* For a descriptor that the program has opened on a file of the user's, with these arguments. */
void shim_output_opened(long fd, const char *path, int flags, unsigned mode);

/* Both are safe in any thread and in a signal handler. A fact is whatever else shapes the file. */
enum { OUTPUT_APPEND = -1 };
void shim_output_add(Output *output, int64_t offset, const void *data, size_t size);
void shim_output_add_fact(Output *output, uint64_t fact);

/* The standard output comes first, and NULL last. */
Output *shim_output_next(const Output *previous);
const char *shim_output_name(const Output *output);
uint64_t shim_output_size(const Output *output);
OutputSum shim_output_sum(Output *output);

/* Each side defines these. The first comes when the text has grown, in one thread at a time and
 * with signals blocked. */
void shim_side_output_grew(void);
void shim_side_output_finished(void);

#endif
