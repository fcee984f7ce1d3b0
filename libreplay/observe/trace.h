/* The tracer, one of the two observers (../observer.h) in this folder.
 *
 * Analyses need each call's place in the source, its time and its partners, and collecting those
 * while recording would disturb the races. A replay cannot be disturbed, so they are collected
 * there: this writes the rank's trace (docs/trace.md) into the folder that MPIRR_TRACE names.
 * capture.h does the same for an extract, and mpi/ has the part of each that knows MPI.
 *
 * Invariant: the calls in a trace never overlap, and stand in the order of what they did. So a call
 * that another thread or a callback interrupts is written in pieces, and a run of failed polls,
 * which does nothing, is written as one call.
 */
#ifndef LIBREPLAY_OBSERVE_TRACE_H
#define LIBREPLAY_OBSERVE_TRACE_H

#include "libreplay/observe/state.h"

/* False if no trace is wanted. */
bool replay_trace_open(void);

/* Must run on the calling thread's own stack. */
void replay_trace_begin(TracedCall *traced, const Call *call);
void replay_trace_end(TracedCall *traced);

/* What an event of the record means. It lasts until the next call. */
const Step *replay_trace_step(const Event *event, uint64_t position);

/* The entries' number for a communicator, or -1 for one that the record does not know. */
int64_t replay_trace_comm(const HistoryComm *comm);

/* Likewise for the set of world ranks that are marked. */
int64_t replay_trace_set(const bool *marks);

/* Writes a send, a receive or a collective, and returns its ordinal among its kind. */
int64_t replay_trace_operation(TracedCall *traced, Entry *entry);
void replay_trace_done(TracedCall *traced, DoneKind kind, int64_t ordinal, int64_t bytes);
void replay_trace_cancel(TracedCall *traced, int64_t receive);

/* `unfinished` is the call that the rank stays in, or NULL. Like the three functions above it never
 * allocates, so a signal handler may call it. */
void replay_trace_close(TracedCall *unfinished);

#endif
