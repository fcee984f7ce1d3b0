#include "librecord/mpi/settings.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libshim/core/stack.h"
#include "libshim/mpi/settings.h"

/* A reading may have an item for each rank, so a larger job has longer between them. A peak is
 * logged early each time that it has grown GROWTH-fold, for a rank that never gets to Finalize. */
enum { NAME_SIZE = 128, GROWTH = 8, LONGEST_GAP = 1024, GAP_PER_RANK = 8, FIRST_ALARM = 64 };

typedef struct {
    char name[NAME_SIZE];
    MPI_T_pvar_handle handle;
    int count;
    size_t size;
    void *items;
    long long peak, logged; /* of the items' sum */
} Variable;

struct PerformanceVariables {
    MPI_T_pvar_session session;
    Variable *all;
    size_t count, capacity;
};

static void add_variable(int index)
{
    PerformanceVariables *variables = recorder.variables;
    Variable variable = {0};
    MPI_Datatype type;
    MPI_T_enum names;
    int ignored;
    int class;
    int binding;
    int continuous;
    if (REAL(MPI_T_pvar_get_info)(index, variable.name, &(int){NAME_SIZE}, &ignored, &class, &type,
                                  &names, NULL, &(int){0}, &binding, &ignored, &continuous,
                                  &ignored) != MPI_SUCCESS)
        return;
    const Comm *world = shim_comm_numbered(COMM_ID_WORLD);
    MPI_Comm comm = world ? world->handle : MPI_COMM_NULL;
    variable.size = shim_settings_integer_size(type);
    if (!continuous || !variable.size || class == MPI_T_PVAR_CLASS_STATE ||
        (binding != MPI_T_BIND_NO_OBJECT && (binding != MPI_T_BIND_MPI_COMM || !world)) ||
        REAL(MPI_T_pvar_handle_alloc)(variables->session, index, &comm, &variable.handle,
                                      &variable.count) != MPI_SUCCESS)
        return;
    variable.items = base_alloc((size_t)variable.count + 1, sizeof(long long));
    variables->all =
        base_reserve(variables->all, &variables->capacity, variables->count + 1, sizeof variable);
    variables->all[variables->count++] = variable;
}

/* Launchers give every rank the same control variables, so one rank speaks for all. */
void record_settings_open(Meta *meta)
{
    recorder.sample_due = UINT64_MAX;
    shim_settings_add_layout(meta);
    if (shim_mpi.world.rank == 0)
        shim_settings_add_variables(meta);
    if (!shim_settings_enter())
        return;
    int count = 0;
    MPI_T_pvar_session session;
    if (!shim_settings_has_inactive() && REAL(MPI_T_pvar_get_num)(&count) == MPI_SUCCESS && count &&
        REAL(MPI_T_pvar_session_create)(&session) == MPI_SUCCESS) {
        recorder.variables = base_alloc(1, sizeof *recorder.variables);
        recorder.variables->session = session;
        for (int i = 0; i < count; i++)
            add_variable(i);
        recorder.sample_due = 0;
    }
    shim_settings_leave();
}

static void read_all(bool is_last)
{
    PerformanceVariables *variables = recorder.variables;
    Meta meta = {0};
    for (Variable *variable = variables->all; variable < variables->all + variables->count;
         variable++) {
        if (REAL(MPI_T_pvar_read)(variables->session, variable->handle, variable->items) !=
            MPI_SUCCESS)
            continue;
        long long sum = 0;
        for (int i = 0; i < variable->count; i++)
            sum += shim_settings_integer(variable->items, variable->size, i);
        variable->peak = MAX(variable->peak, sum);
        if (is_last ? variable->peak == variable->logged
                    : variable->peak < FIRST_ALARM || variable->peak / GROWTH < variable->logged)
            continue;
        char *entry = base_format("%s=%lld", variable->name, variable->logged = variable->peak);
        format_meta_add(&meta, "pvar", entry);
        free(entry);
    }
    if (meta.size)
        format_writer_add_meta(&recorder.writer, &meta);
    format_meta_free(&meta);
}

static void sample(void *unused)
{
    (void)unused;
    uint64_t calls = shim.status->calls;
    recorder.sample_due =
        calls + 1 + MIN(calls / GROWTH, LONGEST_GAP + GAP_PER_RANK * (uint64_t)shim_mpi.world.size);
    shim_settings_enter();
    read_all(false);
    shim_settings_leave();
}

void record_settings_sample(void)
{
    shim_stack_run(sample, NULL);
}

void record_settings_close(void)
{
    if (recorder.sample_due == UINT64_MAX)
        return;
    recorder.sample_due = UINT64_MAX;
    shim_settings_enter();
    read_all(true);
    REAL(MPI_T_pvar_session_free)(&recorder.variables->session);
    shim_settings_leave();
}

int record_settings_yield(Call *call)
{
    if (shim_settings_is_held())
        record_settings_close();
    return shim_settings_yield(call);
}
