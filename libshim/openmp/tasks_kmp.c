/* Tasks as Clang makes them: the program asks for a task's memory, fills it in, and hands it back.
 * It gets memory of mpirr's, since a task of the runtime's is bound to the thread that made it. */
#include <stdlib.h>
#include <sys/param.h>

#include "libshim/openmp/tasks.h"

enum { PLACE, THREAD, TASK };
enum { ALIGNMENT = 64 };

enum {
    FLAG_TIED = 1,
    FLAG_FINAL = 1 << 1,
    FLAG_DESTRUCTORS = 1 << 3,
    FLAG_PROXY = 1 << 4,
    FLAG_PRIORITY = 1 << 5,
    FLAG_DETACHABLE = 1 << 6,
    FLAG_HELPER = 1 << 7,
};

typedef struct Head Head;
typedef int Routine(int thread, Head *head);

/* The start of a task as the program sees it. Its private variables follow. */
struct Head {
    void *shared;
    Routine *routine;
    int32_t part;
    Routine *destructors;
    Word priority;
};

typedef struct {
    Task task;
    const Runtime *runtime;
    Word place;
    Head *head, *carrier; /* the second is the runtime's, or NULL */
    size_t size, shared_size;
    unsigned flags;
    bool is_detached, is_undeferred, is_running;
    bool has_more; /* an untied task hands itself back to be run on from its next part */
} KmpTask;

static Word own_thread(const KmpTask *task)
{
    return REAL(task->runtime, __kmpc_global_thread_num, task->place);
}

/* A carrier's shared data is the address of the task. mpirr's own heads also have this routine,
 * which is how they are known, and the address is just before them. */
static int run_carrier(int thread, Head *carrier)
{
    (void)thread;
    shim_openmp_run_task(*(Task **)carrier->shared);
    return 0;
}

static KmpTask *task_of(const OpenmpCall *call)
{
    const Head *head = shim_pointer(call->args[TASK]);
    return head->routine == run_carrier ? ((KmpTask *const *)head)[-1] : NULL;
}

static void run_parts(KmpTask *task, int thread)
{
    task->is_running = true;
    do {
        task->has_more = false;
        shim_openmp_run_program(task->task.function, (Word[6]){(Word)thread, (Word)task->head}, 6);
    } while (task->has_more);
}

static void destroy(KmpTask *task, int thread)
{
    if (task->flags & FLAG_DESTRUCTORS)
        task->head->destructors(thread, task->head);
}

static void run_body(Task *task)
{
    int thread = (int)own_thread((KmpTask *)task);
    run_parts((KmpTask *)task, thread);
    destroy((KmpTask *)task, thread);
}

/* Any task may be kept on one thread. */
static Word carrier_of(KmpTask *task, Word thread)
{
    if (task->carrier)
        return (Word)task->carrier;
    unsigned flags = FLAG_TIED | (task->flags & (FLAG_PRIORITY | FLAG_DETACHABLE)) |
                     (task->task.is_final ? FLAG_FINAL : 0);
    task->carrier = shim_pointer(REAL(task->runtime, __kmpc_omp_task_alloc, task->place, thread,
                                      flags, sizeof(Head), sizeof(Task *), (Word)run_carrier));
    *(KmpTask **)task->carrier->shared = task;
    return (Word)task->carrier;
}

static void carry(Task *generic)
{
    KmpTask *task = (KmpTask *)generic;
    const Runtime *runtime = task->runtime;
    Word thread = own_thread(task);
    Word args[OPENMP_MOST_ARGUMENTS] = {task->place, thread, carrier_of(task, thread)};
    shim_openmp_invoke(runtime->real[OPENMP___kmpc_omp_task_begin_if0], args);
    shim_openmp_run_task(generic);
    shim_openmp_invoke(runtime->real[OPENMP___kmpc_omp_task_complete_if0], args);
}

static KmpTask *new_task(const KmpTask *pattern)
{
    size_t room = roundup(MAX(pattern->size, sizeof(Head)), sizeof(Word));
    void *head;
    KmpTask *task = shim_openmp_new_task(sizeof *task + sizeof(KmpTask *),
                                         room + pattern->shared_size, ALIGNMENT, &head);
    *task = *pattern;
    task->head = head;
    ((KmpTask **)head)[-1] = task;
    if (pattern->head)
        memcpy(head, pattern->head, room + pattern->shared_size);
    else
        *task->head = (Head){.routine = run_carrier};
    task->head->shared = pattern->shared_size ? (char *)head + room : NULL;
    return task;
}

Word shim_openmp_on_kmp_new_task(OpenmpCall *call)
{
    enum { FLAGS = 2, SIZE, SHARED_SIZE, ROUTINE };
    const Team *team = shim_openmp_team(call);
    unsigned flags = (unsigned)call->args[FLAGS];
    if (!team || flags & (FLAG_PROXY | FLAG_HELPER))
        return shim_openmp_forward(call);
    bool is_final = flags & FLAG_FINAL || ASK(team->runtime, omp_in_final);
    KmpTask pattern = {{run_body, carry, shim_pointer(call->args[ROUTINE]), .is_final = is_final},
                       team->runtime,
                       call->args[PLACE],
                       .size = call->args[SIZE],
                       .shared_size = call->args[SHARED_SIZE],
                       .flags = flags};
    return (Word)new_task(&pattern)->head;
}

/* `args` are those of `function`, of which this fills in the task. */
static void submit(KmpTask *task, void *function, Word *args, const void *caller)
{
    if (!shim_openmp_scope->team->is_served) {
        args[TASK] = carrier_of(task, args[THREAD]);
        task->carrier->priority = task->head->priority;
    }
    shim_openmp_submit_task(&task->task, function, args, caller);
}

Word shim_openmp_on_kmp_task(OpenmpCall *call)
{
    KmpTask *task = task_of(call);
    if (!task)
        return shim_openmp_forward(call);
    bool is_plain = call->symbol->id == OPENMP___kmpc_omp_task && !task->is_detached;
    if (task->is_running)
        task->has_more = true;
    else if (task->is_undeferred)
        run_parts(task, (int)call->args[THREAD]);
    else if (is_plain && ASK(task->runtime, omp_in_final))
        shim_openmp_include_task(&task->task);
    else
        submit(task, call->symbol->real, call->args, call->caller);
    return 0;
}

/* The program calls the routine itself between these two. */
Word shim_openmp_on_kmp_undeferred(OpenmpCall *call)
{
    KmpTask *task = task_of(call);
    if (task) {
        task->is_undeferred = true;
        call->args[TASK] = carrier_of(task, call->args[THREAD]);
    }
    return shim_openmp_forward(call);
}

Word shim_openmp_on_kmp_end_undeferred(OpenmpCall *call)
{
    KmpTask *task = task_of(call);
    if (task) {
        destroy(task, (int)call->args[THREAD]);
        call->args[TASK] = (Word)task->carrier;
        free(task);
    }
    return shim_openmp_forward(call);
}

Word shim_openmp_on_kmp_detach(OpenmpCall *call)
{
    KmpTask *task = task_of(call);
    if (!task)
        return shim_openmp_forward(call);
    task->is_detached = true;
    Word event = shim_openmp_detach_task();
    if (event) {
        task->flags &= ~(unsigned)FLAG_DETACHABLE;
        return event;
    }
    call->args[TASK] = carrier_of(task, call->args[THREAD]);
    return shim_openmp_forward(call);
}

/* Each task is a copy of the one given, in which the bounds lie. The loop includes its end. */
Word shim_openmp_on_kmp_taskloop(OpenmpCall *call)
{
    enum { IS_DEFERRED = 3, START, END, STEP, NO_GROUP, SCHEDULE, AMOUNT, COPY };
    enum { BY_GRAIN = 1 };
    KmpTask *pattern = task_of(call);
    if (!pattern)
        return shim_openmp_forward(call);
    const Runtime *runtime = pattern->runtime;
    const Word *given = call->args;
    const Word *modifier = shim_openmp_arg(call, 'm');
    void (*copy)(Head *, Head *, int) = shim_pointer(given[COPY + (modifier != NULL)]);
    if (!(int)given[NO_GROUP]) {
        shim_openmp_invoke(runtime->real[OPENMP___kmpc_taskgroup], given);
        shim_openmp_open_group(0);
    }

    Word start = *(Word *)shim_pointer(given[START]);
    Word span = *(Word *)shim_pointer(given[END]) - start;
    Word step = given[STEP];
    Word left = ((long)step < 0 ? -span / -step : span / step) + 1;
    bool is_deferred = (int)given[IS_DEFERRED] && !ASK(runtime, omp_in_final);
    TaskSplit split =
        shim_openmp_split(shim_openmp_scope->team, left, (int)given[SCHEDULE] ? given[AMOUNT] : 0,
                          (int)given[SCHEDULE] == BY_GRAIN, modifier && (int)*modifier);
    for (Word i = 0; left; i++) {
        Word size = MIN(split.size + (i < split.larger), left);
        left -= size;
        KmpTask *task = new_task(pattern);
        Word distance = (Word)task->head - (Word)pattern->head;
        *(Word *)shim_pointer(given[START] + distance) = start;
        start += size * step;
        *(Word *)shim_pointer(given[END] + distance) = start - step;
        if (copy)
            copy(task->head, pattern->head, !left);
        if (is_deferred)
            submit(task, runtime->real[OPENMP___kmpc_omp_task],
                   (Word[OPENMP_MOST_ARGUMENTS]){given[PLACE], given[THREAD]}, call->caller);
        else
            shim_openmp_include_task(&task->task);
    }
    destroy(pattern, (int)given[THREAD]);
    free(pattern);
    if (!(int)given[NO_GROUP])
        shim_openmp_close_group(runtime->real[OPENMP___kmpc_end_taskgroup], given, call->caller);
    return 0;
}

Word shim_openmp_on_kmp_task_reduction(OpenmpCall *call)
{
    Word reductions = shim_openmp_forward(call);
    if (shim_openmp_team(call) && shim_openmp_scope->group)
        shim_openmp_scope->group->reductions = reductions;
    return reductions;
}

/* One thread sets the reductions up, and the others wait for it. */
Word shim_openmp_on_kmp_reducing_taskgroup(OpenmpCall *call)
{
    SyncStep wait = {SYNC_TEAM_BARRIER, .caller = call->caller, .other = SYNC_NOBODY};
    Word reductions = shim_openmp_wait(call, &wait);
    if (shim_openmp_team(call))
        shim_openmp_open_group(reductions);
    return reductions;
}

/* Given no taskgroup, the runtime would take that of whatever task this thread has interrupted. */
Word shim_openmp_on_kmp_task_copy(OpenmpCall *call)
{
    const TaskGroup *group = shim_openmp_team(call) ? shim_openmp_scope->group : NULL;
    for (; group && !call->args[1]; group = group->outer)
        call->args[1] = group->reductions;
    return shim_openmp_forward(call);
}
