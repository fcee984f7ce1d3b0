/* Tasks as GCC makes them: a function, and data that is copied as the task is made. */
#include <sys/param.h>

#include "libshim/openmp/tasks.h"

/* The arguments of GOMP_task. A taskloop's are the same up to ALIGNMENT. */
enum { FUNCTION, DATA, COPY, SIZE, ALIGNMENT, IS_DEFERRED, FLAGS, DEPENDENCES, PRIORITY, EVENT };

enum {
    FLAG_UNTIED = 1,
    FLAG_FINAL = 1 << 1,
    FLAG_DEPEND = 1 << 3,
    FLAG_PRIORITY = 1 << 4,
    FLAG_UP = 1 << 8,
    FLAG_GRAIN = 1 << 9,
    FLAG_DEFERRED = 1 << 10,
    FLAG_NO_GROUP = 1 << 11,
    FLAG_REDUCTION = 1 << 12,
    FLAG_DETACH = 1 << 13,
    FLAG_STRICT = 1 << 14,
};

typedef struct {
    Task task;
    Word *data;
} GompTask;

/* The runtime puts a detached task's event in the first word of its data. */
typedef struct {
    Word event;
    GompTask *task;
    bool has_run;
} Carrier;

static void run_body(Task *task)
{
    shim_openmp_run_program(task->function, (Word[6]){(Word)((GompTask *)task)->data}, 6);
}

static void run_carrier(Carrier *carrier)
{
    if (carrier->event)
        carrier->task->data[0] = carrier->event;
    carrier->has_run = true;
    shim_openmp_run_task(&carrier->task->task);
}

/* A cancellation spares tasks that have a function to copy their data, for their destructors. */
static void copy_carrier(Carrier *to, const Carrier *from)
{
    *to = *from;
}

/* The runtime starts no task in a region that is cancelled, which a replay's may be sooner. */
static void carry(Task *task)
{
    Carrier carrier = {.task = (GompTask *)task};
    bool is_recorded = task->number;
    REAL(task->team->runtime, GOMP_task, (Word)run_carrier, (Word)&carrier, 0, sizeof carrier,
         sizeof(Word), false, task->is_final ? FLAG_FINAL : 0);
    if (is_recorded && !carrier.has_run)
        run_carrier(&carrier);
}

static GompTask *new_task(const Word *args, unsigned flags)
{
    void *data;
    GompTask *task =
        shim_openmp_new_task(sizeof *task, args[SIZE], MAX(args[ALIGNMENT], sizeof(Word)), &data);
    *task = (GompTask){
        {run_body, carry, shim_pointer(args[FUNCTION]), .is_final = flags & FLAG_FINAL}, data};
    if (args[COPY])
        ((void (*)(void *, Word))shim_pointer(args[COPY]))(data, args[DATA]);
    else if (args[SIZE])
        memcpy(data, shim_pointer(args[DATA]), args[SIZE]);
    return task;
}

/* `args` are those of GOMP_task, of which this fills in the first five. */
static void submit(GompTask *task, Word *args, const OpenmpCall *call)
{
    Carrier carrier = {.task = task};
    args[FUNCTION] = (Word)run_carrier;
    args[DATA] = (Word)&carrier;
    args[COPY] = args[COPY] ? (Word)copy_carrier : 0;
    args[SIZE] = sizeof carrier;
    args[ALIGNMENT] = sizeof(Word);
    shim_openmp_submit_task(&task->task, call->symbol->runtime->real[OPENMP_GOMP_task], args,
                            call->caller);
}

static void run_given(const Word *given)
{
    shim_openmp_run_program(shim_pointer(given[FUNCTION]), (Word[6]){given[DATA]}, 6);
}

/* Most tasks below a recursion's cut-off come here, so it makes no Task. */
static Word run_in_place(OpenmpCall *call)
{
    Word given[] = {call->args[FUNCTION], call->args[DATA]};
    return REAL(call->symbol->runtime, GOMP_task, (Word)run_given, (Word)given, 0, sizeof given,
                sizeof(Word), false, call->args[FLAGS]);
}

Word shim_openmp_on_gomp_task(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    if (!team)
        return shim_openmp_forward(call);
    unsigned flags = (unsigned)call->args[FLAGS];
    bool is_in_final = ASK(team->runtime, omp_in_final);
    bool is_included = (is_in_final || !(uint8_t)call->args[IS_DEFERRED]) &&
                       !(flags & (FLAG_DEPEND | FLAG_DETACH));
    if (is_included && !call->args[COPY])
        return run_in_place(call);
    GompTask *task = new_task(call->args, flags | (is_in_final ? FLAG_FINAL : 0));
    if (is_included) {
        shim_openmp_include_task(&task->task);
        return 0;
    }
    Word event = flags & FLAG_DETACH ? shim_openmp_detach_task() : 0;
    if (event)
        *(Word *)shim_pointer(call->args[EVENT]) = event;
    if (event && call->args[DATA])
        task->data[0] = event;
    submit(task, call->args, call);
    return 0;
}

enum { LOOP_FLAGS = ALIGNMENT + 1, LOOP_AMOUNT, LOOP_PRIORITY, LOOP_START, LOOP_END, LOOP_STEP };

static Word count_iterations(const OpenmpCall *call)
{
    Word start = call->args[LOOP_START];
    Word end = call->args[LOOP_END];
    Word step = call->args[LOOP_STEP];
    bool is_signed = call->symbol->id == OPENMP_GOMP_taskloop;
    bool is_up = is_signed ? (long)step > 0 : call->args[LOOP_FLAGS] & FLAG_UP;
    Word low = is_up ? start : end;
    Word high = is_up ? end : start;
    if (is_signed ? (long)low >= (long)high : low >= high)
        return 0;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero) */
    return (high - low - 1) / (is_up ? step : -step) + 1;
}

static void register_reductions(const Runtime *runtime, Word reductions)
{
    if (shim_openmp_scope->group)
        shim_openmp_scope->group->reductions = reductions;
    REAL(runtime, GOMP_taskgroup_reduction_register, reductions);
}

/* A task's data begins with its start, its end and the loop's reductions. */
Word shim_openmp_on_gomp_taskloop(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    Word left = count_iterations(call);
    if (!team || !left)
        return shim_openmp_forward(call);
    const Runtime *runtime = team->runtime;
    const Word *given = call->args;
    unsigned flags = (unsigned)given[LOOP_FLAGS];
    if (!(flags & FLAG_NO_GROUP)) {
        REAL(runtime, GOMP_taskgroup_start, 0);
        shim_openmp_open_group(0);
    }
    if (flags & FLAG_REDUCTION)
        register_reductions(runtime, ((const Word *)shim_pointer(given[DATA]))[2]);

    bool is_deferred = flags & FLAG_DEFERRED && !ASK(runtime, omp_in_final);
    TaskSplit split =
        shim_openmp_split(team, left, given[LOOP_AMOUNT], flags & FLAG_GRAIN, flags & FLAG_STRICT);
    for (Word i = 0, start = given[LOOP_START]; i < split.tasks; i++) {
        Word size = MIN(split.size + (i < split.larger), left);
        left -= size;
        GompTask *task = new_task(given, flags);
        task->data[0] = start;
        task->data[1] = start += size * given[LOOP_STEP];
        Word args[OPENMP_MOST_ARGUMENTS] = {[COPY] = given[COPY],
                                            [IS_DEFERRED] = true,
                                            [FLAGS] = (flags & (FLAG_UNTIED | FLAG_FINAL)) |
                                                      FLAG_PRIORITY,
                                            [PRIORITY] = given[LOOP_PRIORITY]};
        if (is_deferred)
            submit(task, args, call);
        else
            shim_openmp_include_task(&task->task);
    }
    if (!(flags & FLAG_NO_GROUP))
        shim_openmp_close_group(runtime->real[OPENMP_GOMP_taskgroup_end], given, call->caller);
    return 0;
}

Word shim_openmp_on_gomp_task_reduction(OpenmpCall *call)
{
    if (!shim_openmp_team(call))
        return shim_openmp_forward(call);
    register_reductions(call->symbol->runtime, call->args[0]);
    return 0;
}

/* A taskgroup's reductions, as GCC lays them out and the runtime completes them. */
typedef struct {
    Word count, size; /* of variables, and of one thread's copies */
    Word start, others[3], end;
    struct {
        Word original, offset, other;
    } variables[];
} Reductions;

/* Given a variable or any thread's copy of it, sets this thread's copy and the variable. */
static bool find_copy(const TaskGroup *group, Word thread, Word pair[2])
{
    for (; group; group = group->outer) {
        const Reductions *all = shim_pointer(group->reductions);
        bool is_copy = all && pair[0] >= all->start && pair[0] < all->end;
        Word offset = is_copy ? (pair[0] - all->start) % all->size : 0;
        for (Word i = 0; all && i < all->count; i++) {
            if (is_copy ? all->variables[i].offset != offset
                        : all->variables[i].original != pair[0])
                continue;
            pair[0] = all->start + thread * all->size + all->variables[i].offset;
            pair[1] = all->variables[i].original;
            return true;
        }
        if (is_copy) {
            pair[0] = all->start + thread * all->size + offset;
            return true;
        }
    }
    return false;
}

/* The runtime would look in the taskgroups of whatever task this thread has interrupted. It can
 * find only the reductions that the whole team has. */
Word shim_openmp_on_gomp_task_copies(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    if (!team || !team->is_served)
        return shim_openmp_forward(call);
    Word count = call->args[0];
    Word *addresses = shim_pointer(call->args[2]);
    for (Word i = 0; i < count; i++) {
        bool wants_original = i < call->args[1];
        Word pair[2] = {addresses[i]};
        if (!find_copy(shim_openmp_scope->group, (Word)ASK(team->runtime, omp_get_thread_num),
                       pair))
            REAL(team->runtime, GOMP_task_reduction_remap, 1, wants_original, (Word)pair);
        addresses[i] = pair[0];
        if (wants_original)
            addresses[count + i] = pair[1];
    }
    return 0;
}
