/* Puts a proxy in the place of the program's error handlers on communicators.
 *
 * A fatal handler would end the rank inside the call, before the match that caused the error is in
 * the record, and would also fire on mpirr's own inquiries. So the real handler is the proxy. It
 * keeps the error in shim_thread.raised, and the program's runs once the call has been logged.
 * MPI_ERRORS_RETURN needs no proxy.
 */
#ifndef LIBSHIM_MPI_ERRORS_H
#define LIBSHIM_MPI_ERRORS_H

#include "libshim/mpi/comm.h"

void shim_errors_open(void);

void shim_errors_adopt_predefined(Comm *comm);

/* `parent` may be NULL. A communicator that is not `ready` is not touched. */
void shim_errors_adopt(Comm *comm, Comm *parent, bool ready);

/* The handlers of SHAPE_ERRHANDLER_SET and SHAPE_ERRHANDLER_GET. */
int shim_errors_set(Call *call);
int shim_errors_get(Call *call);

/* Backend.raise. */
void shim_errors_raise(void);

/* The EVENT_ERROR for a call that returned `code`. */
Event shim_errors_event(const Call *call, int code);

#endif
