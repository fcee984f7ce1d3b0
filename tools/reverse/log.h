/* What the kernel has given the live rank, so that a copy can be given the same.
 *
 * An extract fixes what the program sees, but not every instruction: MPI and mpirr read real clocks
 * and files, and threads take turns as they please. So each system call and each read of the cycle
 * counter is an *event*, whose effects go into a nameless file. A copy makes no system call of its
 * own except to map memory. That is also why going back repeats no output and spoils no file.
 */
#ifndef TOOLS_REVERSE_LOG_H
#define TOOLS_REVERSE_LOG_H

#include "tools/reverse/process.h"

typedef enum {
    EFFECT_WRITE,     /* `number` is an address, and the data is what it holds now */
    EFFECT_MAP,       /* a MapCall */
    EFFECT_BIRTH,     /* of thread `number`, with these Registers */
    EFFECT_LEAVE,     /* the running thread stays in its call, or has ended if `number` is 1 */
    EFFECT_ENTER,     /* thread `number` runs from here on */
    EFFECT_PROCESSOR, /* the rank runs on processor `number` from here on */
    EFFECT_VECTORS,   /* the running thread's */
    EFFECT_REGISTERS, /* the same */
} EffectKind;

typedef struct {
    uint64_t kind, number, size; /* the data follows, padded to a word */
} Effect;

/* A system call that changes the address space, in the form that gives a copy the same result. */
typedef struct {
    uint64_t number, arguments[6], result;
    int file; /* for mmap: the server's descriptor of the file, or -1 */
    bool changes_code;
} MapCall;

/* Forgets everything. */
void reverse_log_reset(void);

/* For the live process, with its registers as the event begins. */
void reverse_log_begin(const Process *live);
void reverse_log_add(EffectKind kind, uint64_t number, const void *data, size_t size);
void reverse_log_add_memory(const Process *live, uint64_t address, uint64_t size);
void reverse_log_end(Process *live);

/* A descriptor of the server's for a regular file that the live process has open, or -1. */
int reverse_log_keep_file(const Process *live, int descriptor);

/* Gives each effect of a copy's next event to `apply`. False if the copy is at another event than
 * the log has, or if `apply` fails. */
bool reverse_log_replay(Process *copy, bool (*apply)(Process *, const Effect *, const void *data));

#endif
