/* Drives MPI's progress without touching anything of the program's. */
#ifndef LIBSHIM_MPI_PROGRESS_H
#define LIBSHIM_MPI_PROGRESS_H

void shim_progress(void);

/* Before the last Finalize. */
void shim_progress_close(void);

#endif
