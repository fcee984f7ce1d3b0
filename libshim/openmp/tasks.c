#include "libshim/openmp/tasks.h"

#include <stdlib.h>

#include "libbase/map.h"

/* Its address is the object of the steps, and they are what guards it. */
static struct {
    uint64_t made;
    Map kept; /* the tasks of teams that are served, by number, until they start */
} tasks;

/* A detached task may end on a thread that is in no team, so barriers too must then wait. */
static atomic_bool has_detached;

void *shim_openmp_new_task(size_t size, size_t data_size, size_t alignment, void **data)
{
    char *task = base_resize(NULL, size + alignment + data_size, 1);
    memset(task, 0, size);
    *data = shim_pointer(((Word)task + size + alignment - 1) & ~(alignment - 1));
    return task;
}

static void adopt(Task *task)
{
    task->team = shim_openmp_scope->team;
    task->group = shim_openmp_scope->group;
}

static void follow(SyncKind kind, bool must_wait, const void *caller)
{
    if (!shim_sync_is_on())
        return;
    SyncStep step = {kind, SYNC_FOLLOWING, must_wait || has_detached ? &tasks : NULL,
                     .caller = caller};
    shim_sync_begin(&step);
    shim_sync_end(&step);
}

/* The thread may have run tasks in the call, and may have waited for others. The step at the end
 * is always there, since a thread that never came out must not do so in a replay. */
static Word schedule(void *function, const Word *args, bool must_wait, const void *caller)
{
    const Team *team = shim_openmp_scope->team;
    Word result = 0;
    if (team->is_served) {
        shim_openmp_run_tasks(team);
    } else {
        SyncStep wait = {SYNC_TASKWAIT, .caller = caller, .other = SYNC_NOBODY};
        shim_openmp_block(&wait);
        result = shim_openmp_invoke(function, args);
        shim_openmp_unblock();
    }
    follow(SYNC_TASKWAIT, must_wait, caller);
    return result;
}

void shim_openmp_submit_task(Task *task, void *function, const Word *args, const void *caller)
{
    adopt(task);
    task->caller = caller;
    if (!shim_openmp_is_llvm(task->team->runtime) && shim_openmp_scope->barriers)
        task->team->barriers = shim_openmp_scope->barriers;
    shim_openmp_scope->has_children = true;
    SyncStep step = {SYNC_TASK, SYNC_ATOMIC, &tasks, .caller = caller};
    bool is_served = shim_openmp_begin(task->team, &step);
    task->number = ++tasks.made;
    if (is_served)
        base_map_put(&tasks.kept, task->number, 0)->pointer = task;
    shim_openmp_end(&step);
    schedule(function, args, false, caller);
}

void shim_openmp_include_task(Task *task)
{
    adopt(task);
    task->carry(task);
}

/* GCC's runtime may give a thread that is slow to leave a barrier the tasks made beyond it. A
 * replay must arrive before it runs those, so a step with this value says where they begin. */
enum { BARRIER_IS_OVER = 1 };

/* `wait->value` is the number of the barrier, until the step has been taken. */
static void note_if_over(SyncStep *wait, const Team *team)
{
    if (!wait || wait->kind != SYNC_TEAM_BARRIER || !wait->value || team->barriers < wait->value)
        return;
    wait->value = 0;
    shim_openmp_value(team, SYNC_TEAM_BARRIER, BARRIER_IS_OVER, wait->caller);
}

/* Compilers give a task's function the line of its directive, and the call that makes it any. */
static const void *start_of(const Task *task)
{
    return (const char *)task->function + 1;
}

/* An included task's children are waited for at the end of its parent's taskgroup. */
void shim_openmp_run_task(Task *task)
{
    SyncStep *wait = shim_openmp_unblock();
    if (task->number && !task->team->is_served) {
        note_if_over(wait, task->team);
        SyncStep step = {SYNC_TASK_START, SYNC_ATOMIC, &tasks, .caller = start_of(task),
                         task->number};
        shim_openmp_begin(task->team, &step);
        shim_openmp_end(&step);
    }
    Scope scope = {shim_openmp_scope, task->team, .group = task->group};
    shim_openmp_scope = &scope;
    task->body(task);
    shim_openmp_scope = scope.outer;
    if (!task->number)
        scope.outer->has_children |= scope.has_children;
    else if (shim_sync_is_on())
        shim_sync_pass(SYNC_TASK, &tasks, task->caller);
    free(task);
    shim_openmp_block(wait);
}

void shim_openmp_run_tasks(const Team *team)
{
    if (!team->is_served)
        return;
    while (shim_sync_peek(SYNC_TASK_START, NULL)) {
        SyncStep step = {SYNC_TASK_START, SYNC_ATOMIC, &tasks, .caller = NULL};
        shim_openmp_begin(team, &step);
        Task *task = base_map_remove(&tasks.kept, step.value, 0);
        if (!task)
            shim_sync_diverge(NULL, "is to run an OpenMP task that has not been made");
        step.caller = start_of(task);
        shim_openmp_end(&step);
        task->carry(task);
    }
    if (UNLIKELY(!shim_sync_is_replayed()) && tasks.kept.count)
        shim_sync_diverge(NULL, "has left the record while OpenMP tasks wait for their threads");
}

Word shim_openmp_detach_task(void)
{
    has_detached = true;
    shim_openmp_scope->has_children = true;
    return shim_openmp_scope->team->is_served ? (Word)&has_detached : 0;
}

/* Fortran passes the event by value too. */
Word shim_openmp_on_fulfill(OpenmpCall *call)
{
    if (shim_sync_is_on())
        shim_sync_pass(SYNC_TASK, &tasks, call->caller);
    return call->args[0] == (Word)&has_detached ? 0 : shim_openmp_forward(call);
}

void shim_openmp_pass_barrier(const void *caller)
{
    follow(SYNC_TEAM_BARRIER, false, caller);
}

/* Each thread of a replay runs its tasks before it arrives, so the barrier waits for them all. */
Word shim_openmp_barrier(const Team *team, void *function, const Word *args, const void *caller)
{
    shim_openmp_run_tasks(team);
    Scope *scope = shim_openmp_scope;
    SyncStep wait = {SYNC_TEAM_BARRIER, .caller = caller, .value = ++scope->barriers,
                     .other = SYNC_NOBODY};
    shim_openmp_block(&wait);
    Word result = shim_openmp_invoke(function, args);
    shim_openmp_unblock();
    uint64_t value;
    if (team->is_served && shim_sync_peek(SYNC_TEAM_BARRIER, &value) && value == BARRIER_IS_OVER) {
        shim_openmp_value(team, SYNC_TEAM_BARRIER, 0, caller);
        shim_openmp_run_tasks(team);
    }
    shim_openmp_pass_barrier(caller);
    return result;
}

Word shim_openmp_on_barrier(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    return team ? shim_openmp_barrier(team, call->symbol->real, call->args, call->caller)
                : shim_openmp_forward(call);
}

Word shim_openmp_on_taskwait(OpenmpCall *call)
{
    if (!shim_openmp_team(call))
        return shim_openmp_forward(call);
    return schedule(call->symbol->real, call->args, shim_openmp_scope->has_children, call->caller);
}

Word shim_openmp_on_taskyield(OpenmpCall *call)
{
    return shim_openmp_team(call) ? schedule(call->symbol->real, call->args, false, call->caller)
                                  : shim_openmp_forward(call);
}

void shim_openmp_open_group(Word reductions)
{
    Scope *scope = shim_openmp_scope;
    if (!scope->team->is_served)
        return;
    TaskGroup *group = base_alloc(1, sizeof *group);
    *group = (TaskGroup){scope->group, reductions};
    scope->group = group;
}

/* The runtime may combine the group's reductions at its end, so a replay calls that last. */
Word shim_openmp_close_group(void *function, const Word *args, const void *caller)
{
    Scope *scope = shim_openmp_scope;
    Word result = schedule(function, args, scope->has_children, caller);
    if (!scope->team->is_served)
        return result;
    TaskGroup *group = scope->group;
    scope->group = group->outer;
    free(group);
    return shim_openmp_invoke(function, args);
}

Word shim_openmp_on_taskgroup(OpenmpCall *call)
{
    if (shim_openmp_team(call))
        shim_openmp_open_group(0);
    return shim_openmp_forward(call);
}

Word shim_openmp_on_end_taskgroup(OpenmpCall *call)
{
    return shim_openmp_team(call)
               ? shim_openmp_close_group(call->symbol->real, call->args, call->caller)
               : shim_openmp_forward(call);
}

TaskSplit shim_openmp_split(const Team *team, Word iterations, Word amount, bool is_grain,
                            bool is_strict)
{
    enum { LLVM_TASKS_PER_THREAD = 10 };
    if (amount && is_grain && is_strict)
        return (TaskSplit){(iterations + amount - 1) / amount, amount, 0};
    Word count = amount && is_grain ? iterations / amount : amount;
    if (!amount)
        count = (Word)ASK(team->runtime, omp_get_num_threads) *
                (shim_openmp_is_llvm(team->runtime) ? LLVM_TASKS_PER_THREAD : 1);
    count = count > iterations ? iterations : count;
    count += !count;
    return (TaskSplit){count, iterations / count, iterations % count};
}
