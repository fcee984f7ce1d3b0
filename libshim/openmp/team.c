#include "libshim/openmp/team.h"

#include <alloca.h>
#include <errno.h>
#include <stdlib.h>

#include "libshim/openmp/loops.h"
#include "libshim/openmp/tasks.h"

typedef struct {
    Word reductions; /* GOMP_parallel_reductions takes them from the start of a region's data */
    Team team;
    const void *caller;
    void *body;
    Word data;    /* GCC's one argument, or where Clang's are */
    size_t count; /* of Clang's */
    Loop loop;    /* of a region that is combined with one */
    bool takes_steps;
    bool has_several;     /* threads, as the primary one has found at its end */
    bool was_dynamic;     /* and the replay has turned that off */
    bool shares_pool;     /* see `pool` */
    atomic_bool is_sized; /* the record has the team's size */
    SyncStep wait;        /* the primary thread's */
} Region;

/* The value of a SYNC_TEAM step is twice a size, plus this if it corrects the step before. */
enum { IS_CORRECTION = 1 };

/* LLVM's runtime has one pool of idle threads. Which of them a team gets depends on the order in
 * which teams start, and in which nested ones end. */
static Latch pool;

/* What a worker waits for between regions. */
static _Thread_local SyncStep idle;

/* From a num_threads clause, for the next __kmpc_fork_call. */
static _Thread_local unsigned requested;

static void rest(const void *caller)
{
    idle = (SyncStep){SYNC_TEAM_BARRIER, .caller = caller, .other = SYNC_NOBODY, .wait = WAIT_IDLE};
    shim_openmp_block(&idle);
}

typedef struct {
    void *(*routine)(void *);
    void *argument;
} Worker;

static void *run_worker(void *context)
{
    Worker worker = *(Worker *)context;
    free(context);
    rest(NULL);
    return worker.routine(worker.argument);
}

int shim_openmp_create_worker(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*routine)(void *), void *argument)
{
    Worker *worker = malloc(sizeof *worker);
    if (!worker)
        return EAGAIN;
    *worker = (Worker){routine, argument};
    int error = pthread_create(thread, attributes, run_worker, worker);
    if (error)
        free(worker);
    return error;
}

static unsigned expected_size(const Runtime *runtime, unsigned request)
{
    if (shim_openmp_scope &&
        ASK(runtime, omp_get_active_level) >= ASK(runtime, omp_get_max_active_levels))
        return 1;
    return request ? request : (unsigned)ASK(runtime, omp_get_max_threads);
}

/* Returns the number of threads to ask the runtime for, where 0 leaves that to it. */
static unsigned prepare(Region *region, const OpenmpCall *call, unsigned request)
{
    const Runtime *runtime = call->symbol->runtime;
    Team *team = &region->team;
    team->runtime = runtime;
    region->caller = call->caller;
    unsigned expected = expected_size(runtime, request);
    if (UNLIKELY(!shim.has_steps) && expected > 1 && !shim_thread.call && shim_thread_is_named())
        shim_sync_thread_begin();
    region->takes_steps = shim_sync_is_on();
    if (!region->takes_steps)
        return request;

    SyncStep step = {SYNC_TEAM, .caller = call->caller, .value = 2 * (uint64_t)expected};
    if (shim_openmp_is_llvm(runtime))
        shim_openmp_take(&pool, &step);
    else
        step.value = shim_sync_value(SYNC_TEAM, step.value, call->caller);
    uint64_t corrected;
    if (shim_sync_peek(SYNC_TEAM, &corrected) && corrected & IS_CORRECTION)
        step.value = shim_sync_value(SYNC_TEAM, 0, call->caller);
    team->size = (unsigned)(step.value / 2);
    team->is_served = shim_sync_is_replayed();
    region->shares_pool = shim_openmp_is_llvm(runtime) && shim_openmp_scope;
    region->wait = (SyncStep){SYNC_TEAM_BARRIER, .caller = call->caller, .other = SYNC_NOBODY};
    region->was_dynamic = team->is_served && ASK(runtime, omp_get_dynamic);
    if (region->was_dynamic)
        REAL(runtime, omp_set_dynamic, false);
    shim_openmp_block(&region->wait);
    return team->is_served ? team->size : request;
}

static COLD void correct_size(Region *region, unsigned size, bool is_primary)
{
    if (region->team.is_served) {
        char *why = base_format("is in an OpenMP team of %u threads, and the recorded one had %u",
                                size, region->team.size);
        shim_sync_diverge(region->caller, why);
    }
    if (is_primary) {
        shim_sync_value(SYNC_TEAM, 2 * (uint64_t)size + IS_CORRECTION, region->caller);
        region->is_sized = true;
        return;
    }
    rest(region->caller);
    for (unsigned rounds = 0; !region->is_sized;)
        shim_openmp_pause(&rounds);
    shim_openmp_unblock();
}

static void enter(Region *region, Scope *scope, bool is_primary)
{
    Team *team = &region->team;
    unsigned size = (unsigned)ASK(team->runtime, omp_get_num_threads);
    if (is_primary && region->takes_steps && shim_openmp_is_llvm(team->runtime))
        shim_openmp_free(&pool);
    shim_openmp_unblock();
    if (region->takes_steps && UNLIKELY(size != team->size))
        correct_size(region, size, is_primary);
    if (region->was_dynamic)
        REAL(team->runtime, omp_set_dynamic, true);

    *scope = (Scope){shim_openmp_scope, .team = region->takes_steps && size > 1 ? team : NULL};
    if (scope->team || scope->outer)
        shim_openmp_scope = scope;
    if (!scope->team)
        return;
    /* This parts the tasks that a worker ran after its last region from those of this one. */
    if (!is_primary && shim_sync_is_on())
        shim_sync_value(SYNC_TEAM_BARRIER, 0, region->caller);
    if (region->loop.is_open)
        shim_openmp_open_loop(&region->loop, region->caller);
}

static void leave(Region *region, Scope *scope, bool is_primary)
{
    const Runtime *runtime = region->team.runtime;
    if (scope->team && region->shares_pool) {
        shim_openmp_barrier(scope->team, runtime->real[OPENMP_GOMP_barrier],
                            (Word[OPENMP_MOST_ARGUMENTS]){0}, region->caller);
        if (is_primary)
            shim_openmp_take(&pool, &(SyncStep){SYNC_TEAM, .caller = region->caller});
    }
    if (scope->team)
        shim_openmp_run_tasks(scope->team);
    shim_openmp_scope = scope->outer;
    if (!is_primary)
        rest(region->caller);
    else if (scope->team)
        shim_openmp_block(&region->wait);
    if (is_primary)
        region->has_several = scope->team;
}

static void finish(Region *region)
{
    if (region->has_several && region->shares_pool)
        shim_openmp_free(&pool);
    shim_openmp_unblock();
    if (region->has_several)
        shim_openmp_pass_barrier(region->caller);
    if (region->was_dynamic)
        REAL(region->team.runtime, omp_set_dynamic, true);
}

static void run_body(Region *region, const Word *args, size_t count)
{
    Scope scope;
    bool is_primary = ASK(region->team.runtime, omp_get_thread_num) == 0;
    enter(region, &scope, is_primary);
    shim_openmp_run_program(region->body, args, count);
    leave(region, &scope, is_primary);
}

static void run_gomp_body(Region *region)
{
    run_body(region, (Word[6]){region->data}, 6);
}

/* The arguments begin with the body, its data and the number of threads. */
static void prepare_gomp(Region *region, OpenmpCall *call)
{
    *region = (Region){.body = shim_pointer(call->args[0]), .data = call->args[1]};
    if (shim_openmp_arg(call, 'r'))
        region->reductions = *(const Word *)shim_pointer(region->data);
    call->args[0] = (Word)run_gomp_body;
    call->args[1] = (Word)region;
    call->args[2] = prepare(region, call, (unsigned)call->args[2]);
    if (call->symbol->roles[0])
        shim_openmp_take_loop(call, &region->loop, region->team.is_served && region->team.size > 1);
}

Word shim_openmp_on_gomp_parallel(OpenmpCall *call)
{
    Region region;
    prepare_gomp(&region, call);
    Word result = shim_openmp_forward(call);
    finish(&region);
    return result;
}

/* Code from before GCC 4.9 runs the primary thread's body itself, between these two calls. */
typedef struct OpenRegion {
    Region region;
    Scope scope;
    struct OpenRegion *outer;
} OpenRegion;

static _Thread_local OpenRegion *open_region;

Word shim_openmp_on_gomp_parallel_start(OpenmpCall *call)
{
    OpenRegion *open = base_alloc(1, sizeof *open);
    open->outer = open_region;
    open_region = open;
    prepare_gomp(&open->region, call);
    shim_openmp_forward(call);
    enter(&open->region, &open->scope, true);
    return 0;
}

Word shim_openmp_on_gomp_parallel_end(OpenmpCall *call)
{
    OpenRegion *open = open_region;
    open_region = open->outer;
    leave(&open->region, &open->scope, true);
    shim_openmp_forward(call);
    finish(&open->region);
    free(open);
    return 0;
}

Word shim_openmp_on_kmp_num_threads(OpenmpCall *call)
{
    requested = (unsigned)call->args[2];
    return shim_openmp_forward(call);
}

static void run_kmp_body(Word global_number, Word number, Region *region)
{
    size_t count = 2 + region->count;
    Word *args = alloca((count + 4) * sizeof *args);
    args[0] = global_number;
    args[1] = number;
    memcpy(args + 2, shim_pointer(region->data), region->count * sizeof *args);
    run_body(region, args, count < 6 ? 6 : count);
}

/* The arguments are a place, the number of the body's arguments, the body, and those. */
Word shim_openmp_on_kmp_fork(OpenmpCall *call)
{
    const Runtime *runtime = call->symbol->runtime;
    Word place = call->args[0];
    Region region = {.body = shim_pointer(call->args[2]),
                     .data = (Word)&call->args[3],
                     .count = (unsigned)call->args[1]};
    unsigned size = prepare(&region, call, requested);
    requested = 0;
    if (region.team.is_served)
        REAL(runtime, __kmpc_push_num_threads, place,
             REAL(runtime, __kmpc_global_thread_num, place), size);
    REAL(runtime, __kmpc_fork_call, place, 1, (Word)run_kmp_body, (Word)&region);
    finish(&region);
    return 0;
}

/* A region whose `if` clause is false. */
Word shim_openmp_on_kmp_alone(OpenmpCall *call)
{
    requested = 0;
    if (shim_openmp_scope) {
        Scope *scope = base_alloc(1, sizeof *scope);
        scope->outer = shim_openmp_scope;
        shim_openmp_scope = scope;
    }
    return shim_openmp_forward(call);
}

Word shim_openmp_on_kmp_end_alone(OpenmpCall *call)
{
    Word result = shim_openmp_forward(call);
    Scope *scope = shim_openmp_scope;
    if (scope)
        shim_openmp_scope = scope->outer;
    free(scope);
    return result;
}
