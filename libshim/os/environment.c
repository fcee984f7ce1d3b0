#include "libshim/os/environment.h"

#include <errno.h>
#include <unistd.h>

#include "libformat/environment.h"
#include "libshim/core/stack.h"
#include "libshim/os/answer.h"
#include "libshim/os/machine.h"

typedef enum { KIND_UNKNOWN, KIND_REAL, KIND_SECRET, KIND_PLAIN, KIND_KEPT } VariableKind;

enum { KIND, IS_REPORTED };

/* An answer is empty, or a value with its NUL, or this byte alone. */
static const char WITHHELD = '?';

static struct {
    Table names;
} environment;

static TableSlot *slot_of(const char *name, size_t length)
{
    return base_table_put(&environment.names, base_key(0, name, length), NULL);
}

/* Programs choose a GPU or a scratch folder by these. */
static bool tells_layout(const char *name)
{
    static const char *const patterns[] = {"MPI_LOCAL*",
                                           "OMPI_COMM_WORLD_*",
                                           "PALS_LOCAL*",
                                           "PALS_NODEID",
                                           "PALS_RANKID",
                                           "PMI_RANK",
                                           "PMI_SIZE",
                                           "PMIX_RANK",
                                           "SLURM_LOCALID",
                                           "SLURM_PROCID",
                                           "SLURM_STEP_NODELIST",
                                           "SLURM_STEP_NUM_*",
                                           "SLURM_STEP_TASKS_PER_NODE",
                                           NULL};
    return base_matches_any(name, patterns);
}

static bool belongs_to_launch(const char *name)
{
    static const char *const patterns[] = {"MPIRR_*",
                                           "LD_*",
                                           "*SAN_OPTIONS",
                                           "GCOV_*",
                                           "LLVM_PROFILE_FILE",
                                           "PMI_*",
                                           "PMIX_*",
                                           "OMPI_*",
                                           "OPAL_*",
                                           "PRTE_*",
                                           "HYDRA_*",
                                           "HYDI_*",
                                           "PALS_*",
                                           "MPIR_CVAR_*",
                                           "SLURM_STEP*",
                                           "SLURM_SRUN_*",
                                           "I_MPI_*",
                                           "DISPLAY",
                                           "XAUTHORITY",
                                           "DBUS_*",
                                           "SSH_*",
                                           "*UNBUFFERED*",
                                           NULL};
    return (base_matches_any(name, patterns) && !tells_layout(name)) ||
           format_environment_is_search_path(name);
}

static void classify(void *context)
{
    const char *name = context;
    VariableKind kind = format_environment_name_is_secret(name) ? KIND_SECRET : KIND_PLAIN;
    if (belongs_to_launch(name) || format_environment_is_listed(VARIABLE_REAL_ENV, name))
        kind = KIND_REAL;
    else if (format_environment_is_listed(VARIABLE_KEEP_ENV, name))
        kind = KIND_KEPT;
    atomic_compare_exchange_strong(&slot_of(name, strlen(name))->values[KIND], &(uint64_t){0},
                                   kind);
}

const char *shim_environment_exchange(const char *name, const char *value)
{
    TableSlot *slot = slot_of(name, strlen(name));
    if (slot->values[KIND] == KIND_UNKNOWN)
        shim_stack_run(classify, (void *)name);
    VariableKind kind = (VariableKind)slot->values[KIND];
    if (kind == KIND_REAL)
        return value;
    uint64_t key = shim_answer_common_key("variable", name);
    Answer answer;
    if (!shim_answer_recall(key, &answer)) {
        if (value && kind != KIND_KEPT &&
            (kind == KIND_SECRET || format_environment_value_is_secret(value)))
            shim_answer_keep(key, &WITHHELD, 1);
        else
            shim_answer_keep(key, value, value ? strlen(value) + 1 : 0);
        return value;
    }
    if (answer.size != 1 || *(const char *)answer.data != WITHHELD)
        return answer.size ? answer.data : NULL;
    if (!value && !atomic_exchange(&slot->values[IS_REPORTED], true))
        base_remark("warning: the program asks for %s, which was set in the run but looked secret "
                    "and was not kept; set it, or the replay may differ",
                    name);
    return value;
}

/* An allocator calls getenv as it starts, when libc's could not be looked up. */
static const char *find(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; length && entry && *entry; entry++)
        if (**entry == *name && strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

Word shim_on_getenv(Hook *hook)
{
    const char *name = shim_pointer(hook->args[0]);
    const char *value =
        shim_hooks_real[hook->id] ? shim_pointer(shim_hook_forward(hook)) : find(name);
    if (!shim_answer_is_programs(hook->caller))
        return (Word)value;
    int saved = errno;
    value = shim_environment_exchange(name, value);
    errno = saved;
    return (Word)value;
}

/* Whether setenv keeps an old value must go by the value that the program would see. */
Word shim_on_change_variable(Hook *hook)
{
    const char *name = shim_pointer(hook->args[0]);
    if (!name)
        return shim_hook_forward(hook);
    if (hook->id == HOOK_setenv && !(int)hook->args[2]) {
        bool is_programs = shim_answer_is_programs(hook->caller);
        if (is_programs ? shim_environment_exchange(name, find(name)) : find(name))
            return shim_hook_forward(hook);
        hook->args[2] = true;
    }
    slot_of(name, strcspn(name, "="))->values[KIND] = KIND_REAL;
    return shim_hook_forward(hook);
}
