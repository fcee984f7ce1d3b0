#include "libshim/mpi/settings.h"

#include <stdatomic.h>
#include <stdlib.h>

#ifdef OPEN_MPI

/* Its MPI_T_init_thread loads every component there is, which takes a quarter of a second, and
 * changes what MPI_Query_thread says. MPI_Init has registered the components in use, and the other
 * MPI_T functions ask only that its count of users is not 0. */
bool shim_settings_enter(void)
{
    if (!shim_mpi.settings.users)
        shim_mpi.settings.users = shim_bind_symbol("ompi_mpit_init_count");
    if (shim_mpi.settings.users)
        ++*shim_mpi.settings.users;
    return shim_mpi.settings.users;
}

void shim_settings_leave(void)
{
    --*shim_mpi.settings.users;
}

bool shim_settings_has_inactive(void)
{
    return *shim_mpi.settings.users > 1;
}

bool shim_settings_is_held(void)
{
    return false;
}

#else

/* Its last MPI_T_finalize drops the variables for good, so that the program would find none. And if
 * the program uses MPI_T, that last call must be its own. */
bool shim_settings_enter(void)
{
    int ignored;
    if (!REAL(MPI_T_init_thread))
        return false;
    if (REAL(MPI_T_cvar_get_num)(&ignored) == MPI_SUCCESS)
        return true;
    shim_mpi.settings.entered =
        REAL(MPI_T_init_thread)(MPI_THREAD_MULTIPLE, &ignored) == MPI_SUCCESS;
    return shim_mpi.settings.entered;
}

void shim_settings_leave(void)
{
}

bool shim_settings_has_inactive(void)
{
    return !shim_mpi.settings.entered;
}

bool shim_settings_is_held(void)
{
    return shim_mpi.settings.entered;
}

#endif

int shim_settings_yield(Call *call)
{
    int result = shim_forward(call);
    if (result == MPI_SUCCESS && shim_settings_is_held()) {
        shim_mpi.settings.entered = false;
        REAL(MPI_T_finalize)();
    }
    return result;
}

size_t shim_settings_integer_size(MPI_Datatype type)
{
    if (type == MPI_C_BOOL)
        return sizeof(bool);
    if (type == MPI_INT || type == MPI_UNSIGNED)
        return sizeof(int);
    bool is_long = type == MPI_UNSIGNED_LONG || type == MPI_UNSIGNED_LONG_LONG ||
                   type == MPI_LONG || type == MPI_COUNT;
    return is_long ? sizeof(long long) : 0;
}

long long shim_settings_integer(const void *items, size_t size, int index)
{
    if (size == sizeof(bool))
        return ((const bool *)items)[index];
    return size == sizeof(int) ? ((const int *)items)[index] : ((const long long *)items)[index];
}

/* Collectives that only move data give the same under any algorithm. */
static bool can_change_results(const char *name)
{
    static const char *const unwanted[] = {"*_version", "*_verbose", "*_count", NULL};
    static const char *const wanted[] = {"*reduce*",
                                         "*_scan_*",
                                         "*_iscan_*",
                                         "*exscan_*",
                                         "*eager*",
                                         "*_collectives",
                                         "*tuning*",
                                         "*dynamic*rules*",
                                         "*hcoll*",
                                         "*clique*",
                                         "*_nolocal",
                                         "*topology_aware*",
                                         "coll",
                                         "coll_*_priority",
                                         "coll_*_reproducible",
                                         "coll_basic_crossover",
                                         "pml",
                                         "osc",
                                         NULL};
    return base_matches_any(name, wanted) && !base_matches_any(name, unwanted);
}

enum { NAME_SIZE = 256, TEXT_SIZE = 1 << 16 };

static char *describe_number(long long value, MPI_T_enum names)
{
    int count = 0;
    if (names != MPI_T_ENUM_NULL)
        REAL(MPI_T_enum_get_info)(names, &count, NULL, &(int){0});
    for (int i = 0, item; i < count; i++) {
        char name[NAME_SIZE] = "";
        if (REAL(MPI_T_enum_get_item)(names, i, &item, name, &(int){NAME_SIZE}) == MPI_SUCCESS &&
            item == value)
            return base_format("%s", name);
    }
    return base_format("%lld", value);
}

/* Open MPI copies a string whole, whatever length it has announced. */
static char *read_variable(int index, MPI_Datatype type, MPI_T_enum names, char *space)
{
    MPI_T_cvar_handle handle;
    int count;
    if (REAL(MPI_T_cvar_handle_alloc)(index, NULL, &handle, &count) != MPI_SUCCESS)
        return NULL;
    size_t size = shim_settings_integer_size(type);
    space[0] = '\0';
    bool read = (size ? count == 1 : type == MPI_CHAR && count < TEXT_SIZE) &&
                REAL(MPI_T_cvar_read)(handle, space) == MPI_SUCCESS;
    REAL(MPI_T_cvar_handle_free)(&handle);
    if (!read)
        return NULL;
    return size ? describe_number(shim_settings_integer(space, size, 0), names)
                : base_format("%s", space);
}

void shim_settings_add_variables(Meta *meta)
{
    if (!shim_settings_enter())
        return;
    int count = 0;
    REAL(MPI_T_cvar_get_num)(&count);
    char *space = base_alloc(TEXT_SIZE, 1);
    for (int i = 0, verbosity, binding, scope; i < count; i++) {
        char name[NAME_SIZE] = "";
        MPI_Datatype type;
        MPI_T_enum names;
        if (REAL(MPI_T_cvar_get_info)(i, name, &(int){NAME_SIZE}, &verbosity, &type, &names, NULL,
                                      &(int){0}, &binding, &scope) != MPI_SUCCESS ||
            binding != MPI_T_BIND_NO_OBJECT || !can_change_results(name))
            continue;
        char *value = read_variable(i, type, names, space);
        char *entry = value ? base_format("%s=%s", name, value) : NULL;
        if (entry)
            format_meta_add(meta, "cvar", entry);
        free(entry);
        free(value);
    }
    free(space);
    shim_settings_leave();
}

/* Slurm lists the sizes of all nodes, and rank 0's comes first. */
void shim_settings_add_layout(Meta *meta)
{
    static const char *const launchers[][2] = {
        {"OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
        {"MPI_LOCALNRANKS", "MPI_LOCALRANKID"},
        {"PALS_LOCAL_SIZE", "PALS_LOCAL_RANKID"},
        {"SLURM_STEP_TASKS_PER_NODE", "SLURM_LOCALID"}};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *size = getenv(launchers[i][0]);
        const char *rank = getenv(launchers[i][1]);
        if (size && rank) {
            format_meta_add_number(meta, "node_size", strtoll(size, NULL, 10));
            format_meta_add_number(meta, "node_rank", strtoll(rank, NULL, 10));
            return;
        }
    }
}
