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

/* Whether MPI_T may list variables of components that are not running, which are unsafe to read. */
bool shim_settings_has_inactive(void);

/* The size of a variable's items, if they are integers. Otherwise 0. */
size_t shim_settings_integer_size(MPI_Datatype type);
long long shim_settings_integer(const void *items, size_t size, int index);

#endif
