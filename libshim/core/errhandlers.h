/* Runs the program's error handlers on windows, files and sessions after the call that failed.
 *
 * Such a handler may throw or jump, and would leave the call half done: its event missing, a ticket
 * held, and the thread taken to be in MPI for good. So MPI is given a stand-in for each function,
 * which only keeps its arguments. Those on communicators have a proxy (libshim/mpi/errors.h).
 */
#ifndef LIBSHIM_CORE_ERRHANDLERS_H
#define LIBSHIM_CORE_ERRHANDLERS_H

#include "libshim/core/thread.h"

static inline bool shim_errhandlers_are_made_by(unsigned id)
{
    return id == CALL_MPI_Win_create_errhandler || id == CALL_MPI_File_create_errhandler ||
           id == CALL_MPI_Session_create_errhandler;
}

/* Puts a stand-in among such a call's arguments. */
void shim_errhandlers_replace(Call *call);

/* At the end of a call that left a kept_error. It may never return. */
void shim_errhandlers_run(void);

#endif
