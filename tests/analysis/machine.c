#include "tests/analysis/machine.h"

#include "tests/analysis/synthetic.h"
#include "tests/unit/sample.h"

enum { ROOM = 5 };

static int below(uint64_t *seed, int limit)
{
    return (int)sample_below(seed, (uint64_t)limit);
}

static bool chance(uint64_t *seed, int percent)
{
    return below(seed, 100) < percent;
}

static void append(Program *program, int rank, Operation operation)
{
    if (program->lengths[rank] < MAX_CALLS)
        program->operations[rank * MAX_CALLS + program->lengths[rank]++] = operation;
}

static bool is_target(const Program *program, int operation, OpKind kind)
{
    int rank = operation / MAX_CALLS;
    for (int i = rank * MAX_CALLS; i < rank * MAX_CALLS + program->lengths[rank]; i++)
        if (program->operations[i].kind == kind && program->operations[i].target == operation)
            return true;
    return false;
}

static void finish_request(Program *program, int rank, uint64_t *seed)
{
    int target = rank * MAX_CALLS + below(seed, program->lengths[rank] + 1);
    const Operation *request = &program->operations[target];
    if (target % MAX_CALLS >= program->lengths[rank] || request->blocking ||
        is_target(program, target, OP_WAIT))
        return;
    if (request->kind == OP_RECEIVE && chance(seed, 15) && !is_target(program, target, OP_CANCEL))
        append(program, rank, (Operation){OP_CANCEL, true, .target = target});
    else
        append(program, rank, (Operation){OP_WAIT, true, .target = target});
}

/* Receives gather on rank 0, where they can get in each other's way. */
static void add_message(Program *program, uint64_t *seed, int blocking)
{
    int sender = below(seed, program->size);
    int receiver = chance(seed, 55) ? 0 : below(seed, program->size);
    Operation send = {OP_SEND, .synchronous = chance(seed, 30), .comm = chance(seed, 8),
                      .peer = receiver, .tag = chance(seed, 35)};
    send.blocking = chance(seed, sender == receiver && send.synchronous ? 0 : 70);
    append(program, sender, send);
    Operation receive = {OP_PROBE, true, .comm = send.comm,
                         .peer = chance(seed, 70) ? WILDCARD : sender,
                         .tag = chance(seed, 30) ? WILDCARD : send.tag};
    if (chance(seed, 12))
        append(program, receiver, receive);
    receive.kind = OP_RECEIVE;
    receive.blocking = chance(seed, blocking);
    if (chance(seed, 95))
        append(program, receiver, receive);
    if (chance(seed, 10)) {
        receive.blocking = false;
        receive.tag = below(seed, 3) - 1;
        append(program, receiver, receive);
    }
}

static void add_collective(Program *program, uint64_t *seed, int instance)
{
    unsigned all = (1U << program->size) - 1;
    int root = below(seed, program->size);
    int kind = below(seed, 5);
    bool blocking = chance(seed, 60);
    for (int rank = 0; rank < program->size; rank++) {
        unsigned sources[] = {all, 1U << root, rank == root ? all : 0, (1U << rank) - 1,
                              (unsigned)below(seed, (int)all)};
        append(
            program, rank,
            (Operation){OP_COLLECTIVE, blocking, .instance = instance, .sources = sources[kind]});
    }
}

static bool has_room(const Program *program)
{
    for (int rank = 0; rank < program->size; rank++)
        if (program->lengths[rank] > MAX_CALLS - ROOM)
            return false;
    return true;
}

void machine_generate(Program *program, uint64_t *seed)
{
    *program = (Program){.size = 2 + below(seed, MAX_RANKS - 1)};
    int blocking = below(seed, 100);
    for (int step = 3 + below(seed, 12); step > 0 && has_room(program); step--) {
        if (chance(seed, 12))
            add_collective(program, seed, step);
        else
            add_message(program, seed, blocking);
        for (int rank = 0; rank < program->size; rank++)
            finish_request(program, rank, seed);
    }
    for (int tries = 0; tries < 4 * program->size; tries++)
        finish_request(program, tries % program->size, seed);
}

State machine_start(void)
{
    State state = {0};
    for (int i = 0; i < MAX_OPERATIONS; i++)
        state.matches[i] = UNMATCHED;
    return state;
}

bool machine_has_started(const State *state, int operation)
{
    return state->points[operation / MAX_CALLS] > 2 * (operation % MAX_CALLS);
}

static bool is_taken(const Program *program, const State *state, int send)
{
    int first = program->operations[send].peer * MAX_CALLS;
    for (int i = first; i < first + MAX_CALLS; i++)
        if (state->matches[i] == send && program->operations[i].kind == OP_RECEIVE)
            return true;
    return false;
}

static bool is_complete(const Program *program, const State *state, int number)
{
    const Operation *operation = &program->operations[number];
    if (operation->kind == OP_SEND)
        return !operation->synchronous || is_taken(program, state, number);
    if (operation->kind != OP_COLLECTIVE)
        return operation->kind == OP_CANCEL || state->matches[number] != UNMATCHED;
    for (int i = 0; i < MAX_OPERATIONS; i++)
        if (program->operations[i].instance == operation->instance &&
            operation->sources >> i / MAX_CALLS & 1 && !machine_has_started(state, i))
            return false;
    return true;
}

bool machine_can_advance(const Program *program, const State *state, int rank)
{
    int point = state->points[rank];
    if (point % 2 == 0)
        return point < 2 * program->lengths[rank];
    int number = rank * MAX_CALLS + point / 2;
    const Operation *operation = &program->operations[number];
    return !operation->blocking ||
           is_complete(program, state, operation->kind == OP_WAIT ? operation->target : number);
}

static bool fits(const Program *program, int receive, int send)
{
    const Operation *wanted = &program->operations[receive];
    const Operation *sent = &program->operations[send];
    return sent->kind == OP_SEND && sent->peer == receive / MAX_CALLS &&
           sent->comm == wanted->comm && (wanted->tag == WILDCARD || wanted->tag == sent->tag) &&
           (wanted->peer == WILDCARD || wanted->peer == send / MAX_CALLS);
}

bool machine_can_match(const Program *program, const State *state, int receive, int outcome)
{
    const Operation *operations = program->operations;
    if ((operations[receive].kind != OP_RECEIVE && operations[receive].kind != OP_PROBE) ||
        !machine_has_started(state, receive) || state->matches[receive] != UNMATCHED ||
        outcome == UNMATCHED)
        return false;
    if (outcome == WITHDRAWN) {
        for (int i = receive; i < MAX_OPERATIONS; i++)
            if (operations[i].kind == OP_CANCEL && operations[i].target == receive)
                return machine_has_started(state, i);
        return false;
    }
    if (!machine_has_started(state, outcome) || !fits(program, receive, outcome) ||
        is_taken(program, state, outcome))
        return false;
    for (int i = outcome - outcome % MAX_CALLS; i < outcome; i++)
        if (fits(program, receive, i) && !is_taken(program, state, i))
            return false;
    for (int i = receive - receive % MAX_CALLS; i < receive; i++)
        if (operations[i].kind == OP_RECEIVE && state->matches[i] == UNMATCHED &&
            fits(program, i, outcome))
            return false;
    return true;
}

/* Each step has an equal chance among those seen so far. */
static bool take_random_step(const Program *program, State *state, uint64_t *seed)
{
    int *chosen = NULL;
    int value = 0;
    int seen = 0;
    for (int rank = 0; rank < program->size; rank++) {
        if (machine_can_advance(program, state, rank) && below(seed, ++seen) == 0) {
            chosen = &state->points[rank];
            value = *chosen + 1;
        }
    }
    for (int receive = 0; receive < MAX_OPERATIONS; receive++) {
        if (state->matches[receive] != UNMATCHED || !machine_has_started(state, receive) ||
            program->operations[receive].kind == OP_SEND)
            continue;
        for (int outcome = WITHDRAWN; outcome < MAX_OPERATIONS; outcome++) {
            if (machine_can_match(program, state, receive, outcome) && below(seed, ++seen) == 0) {
                chosen = &state->matches[receive];
                value = outcome;
            }
        }
    }
    if (chosen)
        *chosen = value;
    return chosen;
}

State machine_run(const Program *program, uint64_t *seed)
{
    State state = machine_start();
    while (take_random_step(program, &state, seed))
        continue;
    return state;
}

static uint32_t trace_receive(Synthetic *run, const Program *program, int number, int match)
{
    const Operation *operation = &program->operations[number];
    SyntheticReceive receive = {operation->comm,
                                operation->peer,
                                operation->tag,
                                match < 0 ? WILDCARD : match / MAX_CALLS,
                                match < 0 ? WILDCARD : program->operations[match].tag,
                                (operation->kind == OP_PROBE ? RECEIVE_PROBE : 0) |
                                    (match == WITHDRAWN ? RECEIVE_CANCELLED : 0)};
    return synthetic_receive(run, number / MAX_CALLS, receive);
}

Trace *machine_trace(const Program *program, const State *end)
{
    static const DoneKind kinds[] = {DONE_SEND, DONE_RECEIVE, DONE_RECEIVE, DONE_COLLECTIVE};
    uint32_t ordinals[MAX_OPERATIONS] = {0};
    Synthetic *run = synthetic_open(program->size, NULL);
    for (int i = 0; i < MAX_OPERATIONS; i++) {
        const Operation *call = &program->operations[i];
        int rank = i / MAX_CALLS;
        if (!machine_has_started(end, i))
            continue;
        if (call->kind == OP_SEND)
            ordinals[i] =
                synthetic_send(run, rank, call->comm, call->peer, call->tag, call->synchronous);
        else if (call->kind == OP_RECEIVE || call->kind == OP_PROBE)
            ordinals[i] = trace_receive(run, program, i, end->matches[i]);
        else if (call->kind == OP_COLLECTIVE)
            ordinals[i] = synthetic_collective(run, rank, 0, WILDCARD, call->sources);
        else if (call->kind == OP_CANCEL)
            synthetic_cancel(run, rank, ordinals[call->target]);
        int done = call->kind == OP_WAIT ? call->target : i;
        if (call->blocking && call->kind != OP_CANCEL &&
            end->points[rank] > 2 * (i % MAX_CALLS) + 1)
            synthetic_done(run, rank, kinds[program->operations[done].kind], ordinals[done]);
        synthetic_call(run, rank, CALL_MPI_Wait, i);
    }
    return synthetic_close(run);
}
