#include "libshim/openmp/loops.h"

#include <stdlib.h>

#include "libbase/map.h"
#include "libbase/varint.h"
#include "libshim/openmp/tasks.h"

typedef struct {
    Word start, end; /* whether the end is part of it is the runtime's business */
    bool is_last;    /* of the whole loop; only __kmpc_ loops say so */
} Chunk;

static Word narrow(const Loop *loop, Word value)
{
    return loop->size == sizeof(int32_t) ? (Word)(int32_t)value : value;
}

void shim_openmp_take_loop(OpenmpCall *call, Loop *loop, bool is_served)
{
    Word *start = shim_openmp_arg(call, 'l');
    Word *sections = shim_openmp_arg(call, 'k');
    const Word *counts = shim_openmp_arg(call, 'N');
    *loop = (Loop){.is_open = start || sections || counts,
                   .size = shim_openmp_arg(call, '4') ? sizeof(int32_t) : sizeof(Word)};
    Word length = 0;
    if (start) {
        Word *end = shim_openmp_arg(call, 'u');
        loop->start = *start;
        loop->step = narrow(loop, *shim_openmp_arg(call, 's'));
        length = narrow(loop, *end - *start);
        if (is_served)
            *end = *start;
    } else if (sections) {
        length = (unsigned)*sections;
        if (is_served)
            *sections = 0;
    } else if (counts) {
        /* The runtime needs these iterations, to know which have been posted. */
        length = *(const Word *)shim_pointer(*counts);
    }
    loop->check = base_hash(length, loop->step) >> 8;
}

void shim_openmp_open_loop(const Loop *loop, const void *caller)
{
    Scope *scope = shim_openmp_scope;
    scope->loop = *loop;
    if (shim_openmp_value(scope->team, SYNC_LOOP, loop->check, caller) != loop->check)
        shim_sync_diverge(caller, "begins an OpenMP loop whose bounds are not the recorded ones");
}

static Loop *loop_of(const OpenmpCall *call)
{
    return shim_openmp_team(call) && shim_openmp_scope->loop.is_open ? &shim_openmp_scope->loop
                                                                     : NULL;
}

/* Asks the runtime for a chunk. False if there is none. */
typedef bool Draw(OpenmpCall *call, const Loop *loop, Chunk *chunk);

/* A chunk is two steps: where it starts, or 0 for none, and its extent, or 0 for the same as the
 * last. The bounds may be addresses, so it is placed from the loop's start. */
static bool exchange(OpenmpCall *call, Loop *loop, Draw *draw, Chunk *chunk)
{
    const Team *team = shim_openmp_scope->team;
    SyncStep step = {SYNC_CHUNK, .caller = call->caller};
    if (!shim_openmp_begin(team, &step)) {
        shim_openmp_block(&step); /* the next chunk of an ordered loop waits for the last */
        bool has_chunk = draw(call, loop, chunk);
        shim_openmp_unblock();
        step.value = has_chunk ? base_zigzag(narrow(loop, chunk->start - loop->start)) + 1 : 0;
    }
    shim_openmp_end(&step);
    loop->is_open = step.value;
    if (!loop->is_open)
        return false;

    Word extent = base_zigzag(narrow(loop, chunk->end - chunk->start)) << 1 | chunk->is_last;
    loop->extent ^= shim_openmp_value(team, SYNC_LOOP, extent ^ loop->extent, call->caller);
    chunk->start = loop->start + base_unzigzag(step.value - 1);
    chunk->end = chunk->start + base_unzigzag(loop->extent >> 1);
    chunk->is_last = loop->extent & 1;
    return true;
}

static bool is_served(void)
{
    return shim_openmp_scope->team->is_served;
}

/* LLVM's runtime takes a loop for finished only once it has said so to every thread. */
static void drain(Loop *loop, void *next, const Word *args)
{
    while (!loop->is_drained)
        loop->is_drained = !(uint8_t)shim_openmp_invoke(next, args);
}

/* The last two arguments of a GOMP_ function that draws a chunk. */
static Word *gomp_bounds(OpenmpCall *call)
{
    Word *first = shim_openmp_arg(call, 'a');
    return first ? first : call->args;
}

static bool draw_gomp(OpenmpCall *call, const Loop *loop, Chunk *chunk)
{
    (void)loop;
    if (!(uint8_t)shim_openmp_forward(call))
        return false;
    const Word *bounds = gomp_bounds(call);
    *chunk = (Chunk){*(Word *)shim_pointer(bounds[0]), *(Word *)shim_pointer(bounds[1]), false};
    return true;
}

static bool exchange_gomp(OpenmpCall *call, Loop *loop, void *next)
{
    Chunk chunk = {0};
    const Word *bounds = gomp_bounds(call);
    bool has_chunk = exchange(call, loop, draw_gomp, &chunk);
    if (has_chunk) {
        *(Word *)shim_pointer(bounds[0]) = chunk.start;
        *(Word *)shim_pointer(bounds[1]) = chunk.end;
    } else if (loop->must_end_nest) {
        const Runtime *runtime = call->symbol->runtime;
        REAL(runtime, __kmpc_doacross_fini, shim_openmp_place(),
             REAL(runtime, __kmpc_global_thread_num, shim_openmp_place()));
    } else if (is_served()) {
        drain(loop, next, (Word[OPENMP_MOST_ARGUMENTS]){(Word)&chunk.start, (Word)&chunk.end});
    }
    return has_chunk;
}

/* LLVM's runtime forgets a doacross loop as soon as it has no chunk for the thread, so it is told
 * only of the iterations, and of any reductions. */
static void begin_nest(OpenmpCall *call, Loop *loop)
{
    const Runtime *runtime = call->symbol->runtime;
    OpenmpId id = call->symbol->id;
    if (id == OPENMP_GOMP_loop_doacross_start || id == OPENMP_GOMP_loop_ull_doacross_start) {
        Word place = *gomp_bounds(call);
        *gomp_bounds(call) = 0;
        shim_openmp_forward(call);
        *gomp_bounds(call) = place;
    }
    unsigned depth = (unsigned)call->args[0];
    const Word *counts = shim_pointer(*shim_openmp_arg(call, 'N'));
    struct {
        Word first, last, step;
    } *ranges = base_alloc(depth, sizeof *ranges);
    for (unsigned i = 0; i < depth; i++) {
        ranges[i].last = counts[i] - 1;
        ranges[i].step = 1;
    }
    REAL(runtime, __kmpc_doacross_init, shim_openmp_place(),
         REAL(runtime, __kmpc_global_thread_num, shim_openmp_place()), depth, (Word)ranges);
    free(ranges);
    loop->must_end_nest = true;
}

/* With no place for a chunk, the call only sets up reductions for a static loop. */
Word shim_openmp_on_gomp_loop(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    if (!team || !*gomp_bounds(call))
        return shim_openmp_forward(call);
    Loop loop;
    shim_openmp_take_loop(call, &loop, team->is_served);
    if (team->is_served && shim_openmp_is_llvm(team->runtime) && shim_openmp_arg(call, 'N'))
        begin_nest(call, &loop);
    else if (team->is_served)
        loop.is_drained = !(uint8_t)shim_openmp_forward(call);
    shim_openmp_open_loop(&loop, call->caller);
    OpenmpId next = shim_openmp_arg(call, 'U') ? OPENMP_GOMP_loop_ull_runtime_next
                                               : OPENMP_GOMP_loop_runtime_next;
    return exchange_gomp(call, &shim_openmp_scope->loop, team->runtime->real[next]);
}

Word shim_openmp_on_gomp_next(OpenmpCall *call)
{
    Loop *loop = loop_of(call);
    return loop ? exchange_gomp(call, loop, call->symbol->real) : shim_openmp_forward(call);
}

static bool draw_section(OpenmpCall *call, const Loop *loop, Chunk *chunk)
{
    (void)loop;
    chunk->start = chunk->end = (unsigned)shim_openmp_forward(call);
    return chunk->start;
}

Word shim_openmp_on_gomp_sections(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    if (team && shim_openmp_arg(call, 'k')) {
        Loop sections;
        shim_openmp_take_loop(call, &sections, team->is_served);
        if (team->is_served)
            sections.is_drained = !(unsigned)shim_openmp_forward(call);
        shim_openmp_open_loop(&sections, call->caller);
    }
    Loop *loop = loop_of(call);
    if (!loop)
        return shim_openmp_forward(call);
    Chunk chunk = {0};
    if (exchange(call, loop, draw_section, &chunk))
        return chunk.start;
    if (is_served())
        drain(loop, call->symbol->real, call->args);
    return 0;
}

/* Here a loop includes its end. The runtime may wait for other threads to finish an earlier one. */
Word shim_openmp_on_kmp_loop(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    if (!team)
        return shim_openmp_forward(call);
    Loop loop;
    shim_openmp_take_loop(call, &loop, false);
    if (team->is_served) {
        *shim_openmp_arg(call, 'l') = *shim_openmp_arg(call, 's') = 1;
        *shim_openmp_arg(call, 'u') = 0;
    }
    shim_openmp_wait(call, &(SyncStep){SYNC_CHUNK, .caller = call->caller, .other = SYNC_NOBODY});
    shim_openmp_open_loop(&loop, call->caller);
    return 0;
}

enum { KMP_IS_LAST = 2, KMP_START, KMP_END, KMP_STEP };

static bool draw_kmp(OpenmpCall *call, const Loop *loop, Chunk *chunk)
{
    if (!(int)shim_openmp_forward(call))
        return false;
    const int32_t *is_last = shim_pointer(call->args[KMP_IS_LAST]);
    chunk->is_last = is_last && *is_last;
    memcpy(&chunk->start, shim_pointer(call->args[KMP_START]), loop->size);
    memcpy(&chunk->end, shim_pointer(call->args[KMP_END]), loop->size);
    return true;
}

Word shim_openmp_on_kmp_next(OpenmpCall *call)
{
    Loop *loop = loop_of(call);
    if (!loop)
        return shim_openmp_forward(call);
    Chunk chunk = {0};
    bool has_chunk = exchange(call, loop, draw_kmp, &chunk);
    if (!is_served())
        return has_chunk;
    if (!has_chunk) {
        call->args[KMP_IS_LAST] = 0;
        drain(loop, call->symbol->real, call->args);
        return false;
    }
    memcpy(shim_pointer(call->args[KMP_START]), &chunk.start, loop->size);
    memcpy(shim_pointer(call->args[KMP_END]), &chunk.end, loop->size);
    if (call->args[KMP_STEP])
        memcpy(shim_pointer(call->args[KMP_STEP]), &loop->step, loop->size);
    if (call->args[KMP_IS_LAST])
        *(int32_t *)shim_pointer(call->args[KMP_IS_LAST]) = chunk.is_last;
    return true;
}

/* The end of something that the runtime has not begun, if the team is served. */
Word shim_openmp_on_unless_served(OpenmpCall *call)
{
    return shim_openmp_team(call) && is_served() ? 0 : shim_openmp_forward(call);
}

Word shim_openmp_on_ordered(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    if (!team)
        return shim_openmp_forward(call);
    SyncStep step = {SYNC_ORDERED, SYNC_FOLLOWING, team, .caller = call->caller};
    if (!shim_openmp_begin(team, &step))
        shim_openmp_wait(call, &step);
    shim_openmp_end(&step);
    return 0;
}

Word shim_openmp_on_end_ordered(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    if (team && shim_sync_is_on())
        shim_sync_pass(SYNC_ORDERED, team, call->caller);
    return shim_openmp_on_unless_served(call);
}

/* GCC passes a number for each loop of the nest. */
Word shim_openmp_on_doacross(OpenmpCall *call)
{
    enum { DEEPEST = 32 };
    SyncStep step = {SYNC_ORDERED, .caller = call->caller, .other = SYNC_NOBODY};
    shim_openmp_block(&step);
    shim_openmp_invoke_many(call->symbol->real, call->args, DEEPEST);
    shim_openmp_unblock();
    return 0;
}

static bool wins_single(const Team *team, void *function, const OpenmpCall *call)
{
    SyncStep step = {SYNC_SINGLE, .caller = call->caller};
    if (!shim_openmp_begin(team, &step))
        step.value = (uint8_t)shim_openmp_invoke(function, call->args);
    shim_openmp_end(&step);
    return step.value;
}

Word shim_openmp_on_single(OpenmpCall *call)
{
    const Team *team = shim_openmp_team(call);
    return team ? wins_single(team, call->symbol->real, call) : shim_openmp_forward(call);
}

/* The runtime's own form names a loser only after the barrier. This is the same in two calls. */
Word shim_openmp_on_gomp_single_copy(OpenmpCall *call)
{
    Team *team = shim_openmp_team(call);
    if (!team)
        return shim_openmp_forward(call);
    if (wins_single(team, team->runtime->real[OPENMP_GOMP_single_start], call))
        return 0;
    shim_openmp_barrier(team, team->runtime->real[OPENMP_GOMP_barrier], call->args, call->caller);
    return (Word)team->copy;
}

Word shim_openmp_on_gomp_end_single_copy(OpenmpCall *call)
{
    Team *team = shim_openmp_team(call);
    if (!team)
        return shim_openmp_forward(call);
    team->copy = shim_pointer(call->args[0]);
    return shim_openmp_barrier(team, team->runtime->real[OPENMP_GOMP_barrier], call->args,
                               call->caller);
}

/* A task that is served is in no taskgroup of the runtime's, and one that was discarded is simply
 * never run. Other cancellations must reach the runtime, for its barriers. */
Word shim_openmp_on_cancel(OpenmpCall *call)
{
    enum { GOMP_TASKGROUP = 8, KMP_TASKGROUP = 4 };
    const Team *team = shim_openmp_team(call);
    if (!team)
        return shim_openmp_forward(call);
    const Word *kind = shim_openmp_arg(call, 'c');
    bool is_of_tasks = (int)*kind == (kind == call->args ? GOMP_TASKGROUP : KMP_TASKGROUP);
    SyncStep step = {SYNC_CANCEL, .caller = call->caller};
    if (!shim_openmp_begin(team, &step))
        step.value = (uint8_t)shim_openmp_forward(call);
    else if (!is_of_tasks)
        shim_openmp_forward(call);
    shim_openmp_end(&step);
    return step.value;
}
