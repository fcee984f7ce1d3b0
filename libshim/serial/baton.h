/* Runs one thread of a rank at a time, for `mpirr record --serial`.
 *
 * The order of locks decides everything in a program without data races. In one with them, any two
 * instructions may race, and no record can hold their order. So here a thread runs the program's
 * code only while it has the rank's baton, and the record says where each turn with it ended:
 *
 *     main     3 calls                                      then main.1
 *     main.1   0 calls, and 1 visit to the store at 0x12f4  then main
 *
 * A turn ends at a place that a replay can find again by counting:
 *
 * - a call that may block: one of MPI, of pthreads or of an OpenMP runtime, or a sleep. The call is
 *   made without the baton, and is recorded and replayed as in any other run;
 * - a site (sites.h): a loop, or a store. An instruction that both loads and stores is taken apart
 *   there, by putting back what it would have loaded;
 * - a read, a write or a wait for a child that blocks inside libc.
 *
 * The baton is handed on at such places only, and has no other effect on the record. Each side's
 * os/serial.c says when and to whom.
 */
#ifndef LIBSHIM_SERIAL_BATON_H
#define LIBSHIM_SERIAL_BATON_H

#include "libshim/core/serial.h"
#include "libshim/serial/sites.h"

/* From now on the rank's threads run at once. */
void shim_serial_stop(void);
bool shim_serial_is_on(void);

/* Each side defines the rest. */

/* The rank is about to start its first thread. Returns whether the run is serial, and then the
 * calling thread has the baton. */
bool shim_side_serial_start(void);

/* Patches the modules that are new, if there is a need to yet. */
void shim_side_serial_update_modules(void);

/* A thread has been started that will ask for the baton at once, or (-1) does so now. */
void shim_side_serial_expect(int threads);

/* The thread with the baton begins a call, and a thread without it wants it. */
void shim_side_serial_leave(bool is_long);
void shim_side_serial_take(void);

/* Counts a visit and sets Probe.left. Returns whether to end the turn, if `may_end`. */
bool shim_side_serial_reach(Probe *probe, const Word registers[REGISTER_COUNT], bool may_end);

/* Does so, and waits for the baton again. Returns whether others have run meanwhile. */
bool shim_side_serial_give_way(Probe *probe);

/* Counts a visit to a system call. Returns whether the thread has let go of the baton for it. */
bool shim_side_serial_reach_syscall(unsigned number, bool would_block);

#endif
