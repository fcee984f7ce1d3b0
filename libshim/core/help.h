/* Lets a rank that waits outside MPI answer the ranks that mpirr has made wait for it.
 *
 *     rank 0   MPI_Accumulate(to rank 1), which would return at once; then it makes a file
 *     rank 1   sleeps and looks for that file, with no MPI call
 *
 * mpirr orders the accumulate, which takes an answer from rank 1, and some MPIs answer only while
 * they are called. So the hooks of sleeps and file calls come here.
 */
#ifndef LIBSHIM_CORE_HELP_H
#define LIBSHIM_CORE_HELP_H

/* From now on `help` is what to run, with the lock held. It may call MPI. The caller's thread is
 * the one that may, unless any can. */
void shim_help_offer(void (*help)(void *unused));

/* For a thread that may be waiting. It costs nothing in a program without windows. */
void shim_help_others(void);

#endif
