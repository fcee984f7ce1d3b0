/* The one query of MPI's that is recorded: its answer is the machine's (libshim/os/machine.h). */
#include "libshim/core/entry.h"

ENTRY_POINTS(MPI_Get_processor_name, 2)
