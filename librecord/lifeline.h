/* A pipe that tells the supervisor in which order ranks die.
 *
 * A rank that gets SIGKILL can note nothing. MPICH's launcher kills the others as soon as that
 * rank's socket closes, and one of them may then be quite dead before it is:
 *
 *     rank 2   is killed; its lifeline closes; its socket closes; it loses its processor
 *     rank 0   is killed by the launcher, and ends
 *     rank 2   ends
 *
 * Linux releases a dying process's files from the highest descriptor down. So the rank holds the
 * writing end of a pipe at a high number, and the supervisor opens the other through /proc.
 */
#ifndef LIBRECORD_LIFELINE_H
#define LIBRECORD_LIFELINE_H

#include "libformat/meta.h"

/* Call before MPI starts its threads: with threads, growing the table of descriptors is slow. */
void record_lifeline_open(void);

/* Adds the key by which the supervisor finds it. */
void record_lifeline_describe(Meta *meta);

/* In a forked child, which must not keep it open. */
void record_lifeline_drop(void);

#endif
