/* What, besides the program, decides a collective's algorithm and a send's protocol: MPI's control
 * variables, and how many ranks share a node. Nothing here communicates. */
#ifndef LIBSHIM_MPI_SETTINGS_H
#define LIBSHIM_MPI_SETTINGS_H

#include "libformat/meta.h"
#include "libshim/mpi/state.h"

/* Adds a key "cvar" with the value NAME=VALUE for each control variable that can change results. */
void shim_settings_add_variables(Meta *meta);

/* Adds "node_size" and "node_rank", where the launcher tells them. */
void shim_settings_add_layout(Meta *meta);

/* Must surround any use of MPI_T. The first is false if there is none to use. */
bool shim_settings_enter(void);
void shim_settings_leave(void);

/* Whether the program has initialised MPI_T. Performance variables are then unsafe to read: they
 * may be of components that are not running, or be dropped by the program's MPI_T_finalize. */
bool shim_settings_has_inactive(void);

/* Whether mpirr keeps MPI_T initialised between its uses. */
bool shim_settings_is_held(void);

/* The handler of SHAPE_TOOL_INIT. mpirr lets go of MPI_T, and must not use it again if it was held.
 */
int shim_settings_yield(Call *call);

/* The size of a variable's items, if they are integers. Otherwise 0. */
size_t shim_settings_integer_size(MPI_Datatype type);
long long shim_settings_integer(const void *items, size_t size, int index);

#endif
