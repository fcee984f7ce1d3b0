/* Names the settings of MPI that are not as they were in the record. */
#include "libshim/mpi/settings.h"

#include <stdio.h>
#include <stdlib.h>

#include "libreplay/mpi/handlers.h"

enum { MOST_LISTED = 12 };

/* The value in the entry that begins with these `length` bytes, NAME=. */
static const char *value_in(const Meta *meta, const char *entry, size_t length)
{
    for (const char *other = NULL; (other = format_meta_next(meta, "cvar", other));)
        if (strncmp(other, entry, length) == 0)
            return other + length;
    return NULL;
}

/* A variable that only one side has belongs to a component, and another variable chooses those. */
static void compare_variables(const Meta *recorded)
{
    Meta now = {0};
    shim_settings_add_variables(&now);
    char *text = base_format("MPI's settings are not as recorded, which can change results:");
    int count = 0;
    for (const char *entry = NULL; (entry = format_meta_next(&now, "cvar", entry));) {
        int length = (int)strcspn(entry, "=");
        const char *value = entry + length + 1;
        const char *old = value_in(recorded, entry, (size_t)length + 1);
        if (!old || strcmp(old, value) == 0 || ++count > MOST_LISTED)
            continue;
        char *longer =
            base_format("%s\n  %.*s was \"%s\", and is \"%s\"", text, length, entry, old, value);
        free(text);
        text = longer;
    }
    if (count > MOST_LISTED)
        base_remark("%s\n  and %d more", text, count - MOST_LISTED);
    else if (count)
        base_remark("%s", text);
    free(text);
    format_meta_free(&now);
}

/* Rank 0 sees how full the nodes are, and rank 1 whether they are filled one by one or round-robin.
 */
static void compare_layout(const Meta *recorded)
{
    Meta now = {0};
    shim_settings_add_layout(&now);
    long long size = format_meta_number(&now, "node_size", 0);
    long long old_size = format_meta_number(recorded, "node_size", size);
    long long place = format_meta_number(&now, "node_rank", 0);
    const char *problem = "the ranks' layout on nodes is not as recorded, which can change results";
    if (shim_mpi.world.rank == 0 && size && size != old_size)
        base_remark("%s: rank 0's node had %lld of them, and has %lld", problem, old_size, size);
    if (shim_mpi.world.rank == 1 && size && size == old_size &&
        place != format_meta_number(recorded, "node_rank", place))
        base_remark("%s: ranks 0 and 1 %s", problem,
                    place ? "share a node, and did not" : "shared a node, and do not");
    format_meta_free(&now);
}

/* On MPICH the recorder leaves MPI_T initialised on every rank, which a program can notice. */
void replay_settings_compare(const Meta *recorded)
{
    if (shim_settings_enter())
        shim_settings_leave();
    if (format_meta_get(recorded, "cvar", NULL))
        compare_variables(recorded);
    /* A job that spanned hosts has kept its results. */
    if (format_meta_number(recorded, "reduction_size", 0) <= REDUCTION_SMALL)
        compare_layout(recorded);
}
