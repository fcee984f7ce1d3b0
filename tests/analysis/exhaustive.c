/* Checks the race analysis against every interleaving of small random programs:
 *
 *     exhaustive FIRST-SEED COUNT
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/analysis/machine.h"
#include "tools/analysis/races.h"

typedef struct {
    uint64_t seed;
    Program program;
    State recorded;
    Trace *trace;
    Map seen;
    uint64_t rivals[MAX_OPERATIONS]; /* of each receive: a bit for each send */
    uint64_t cancellable;            /* receives that matched, and need not have */
    uint64_t unneeded;               /* receives without which rank 0 can get to its end */
    uint64_t reported;
} Subject;

static struct {
    uint64_t states, kinds[RACE_CANCEL_LOST + 1], quiet;
} totals;

static uint64_t bit(int operation)
{
    return UINT64_C(1) << operation;
}

static void print_program(const Subject *subject)
{
    static const char *const names[] = {"send", "receive", "probe", "collective", "wait", "cancel"};
    for (int i = 0; i < MAX_OPERATIONS; i++) {
        const Operation *call = &subject->program.operations[i];
        if (machine_has_started(&subject->recorded, i))
            printf("%2d: rank %d %s%s%s comm %d peer %d tag %d target %d sources %x matched %d\n",
                   i, i / MAX_CALLS, call->blocking ? "" : "nonblocking ",
                   call->synchronous ? "synchronous " : "", names[call->kind], call->comm,
                   call->peer, call->tag, call->target, call->sources,
                   subject->recorded.matches[i]);
    }
    fflush(stdout);
}

static void require(const Subject *subject, bool condition, int operation, const char *problem)
{
    if (condition)
        return;
    print_program(subject);
    base_fatal("seed %" PRIu64 ", operation %d: %s", subject->seed, operation, problem);
}

static void note_choices(Subject *subject, const State *state, int receive)
{
    int recorded = subject->recorded.matches[receive];
    bool cancelling = machine_can_match(&subject->program, state, receive, WITHDRAWN);
    if (cancelling && recorded != WITHDRAWN)
        subject->cancellable |= bit(receive);
    for (int send = 0; send < MAX_OPERATIONS && !(cancelling && recorded == WITHDRAWN); send++)
        if (send != recorded && machine_can_match(&subject->program, state, receive, send))
            subject->rivals[receive] |= bit(send);
}

/* Visits every state that a run can be in while all its matches are as recorded. */
static void explore(Subject *subject, State *state, uint64_t matched)
{
    const Program *program = &subject->program;
    uint64_t points = 0;
    for (int rank = 0; rank < program->size; rank++)
        points = points << 8 | (uint64_t)state->points[rank];
    if (base_map_put(&subject->seen, points, matched)->number++)
        return;
    totals.states++;
    if (state->points[0] == subject->recorded.points[0])
        subject->unneeded |= ~matched;
    for (int rank = 0; rank < program->size; rank++) {
        if (machine_can_advance(program, state, rank)) {
            state->points[rank]++;
            explore(subject, state, matched);
            state->points[rank]--;
        }
    }
    for (int receive = 0; receive < MAX_OPERATIONS; receive++) {
        OpKind kind = program->operations[receive].kind;
        if ((kind != OP_RECEIVE && kind != OP_PROBE) || matched & bit(receive) ||
            !machine_has_started(state, receive))
            continue;
        note_choices(subject, state, receive);
        if (machine_can_match(program, state, receive, subject->recorded.matches[receive])) {
            state->matches[receive] = subject->recorded.matches[receive];
            explore(subject, state, matched | bit(receive));
            state->matches[receive] = UNMATCHED;
        }
    }
}

static int receive_number(const Trace *trace, uint32_t receive)
{
    return analysis_receive_rank(trace, receive) * MAX_CALLS +
           (int)analysis_receive(trace, receive).post_call;
}

static int send_number(const Trace *trace, uint32_t message)
{
    return analysis_message(trace, message).sender * MAX_CALLS +
           (int)analysis_message(trace, message).send_call;
}

static void check_race(const Race *race, void *context)
{
    Subject *subject = context;
    int number = receive_number(subject->trace, race->receive);
    uint64_t rivals = 0;
    for (uint32_t i = 0; i < race->rival_count; i++)
        rivals |= bit(send_number(subject->trace, race->rivals[i]));
    require(subject, !(rivals & ~subject->rivals[number]), number, "a rival is none");
    require(subject, rivals == subject->rivals[number], number, "a rival was missed");
    require(subject, (race->kind == RACE_CANCEL_LOST) == !!(subject->cancellable & bit(number)),
            number, "the cancellation is misjudged");
    require(subject, race->before_failure == !(subject->unneeded & bit(number)), number,
            "the failure's past is misjudged");
    subject->reported |= bit(number);
    totals.kinds[race->kind]++;
}

static void check_messages(const Subject *subject)
{
    const Trace *trace = subject->trace;
    for (uint32_t i = 0; i < trace->receive_count; i++) {
        TraceReceive receive = analysis_receive(trace, i);
        int number = receive_number(trace, i);
        int match = subject->recorded.matches[number];
        if (receive.message == TRACE_NONE) {
            require(subject, match < 0, number, "the receive was not paired");
            continue;
        }
        TraceMessage message = analysis_message(trace, receive.message);
        require(subject, send_number(trace, receive.message) == match, number, "paired wrongly");
        require(subject,
                receive.done_call == TRACE_NONE ||
                    analysis_call(trace, message.sender, message.send_call).start <
                        analysis_call(trace, message.receiver, receive.done_call).end,
                number, "the arrow points backwards");
        totals.quiet += receive.source == WILDCARD && !(subject->reported & bit(number));
    }
}

static void check_seed(uint64_t seed)
{
    Subject subject = {.seed = seed};
    machine_generate(&subject.program, &seed);
    subject.recorded = machine_run(&subject.program, &seed);
    State state = machine_start();
    explore(&subject, &state, 0);

    subject.trace = machine_trace(&subject.program, &subject.recorded);
    require(&subject, subject.trace, -1, "the trace was refused");
    subject.trace->failure.outcome = OUTCOME_FAILED;
    subject.trace->failure.rank = 0;
    Races races;
    analysis_races_find(subject.trace, check_race, &subject, &races);
    for (int i = 0; i < MAX_OPERATIONS; i++)
        require(&subject,
                subject.reported & bit(i) || !(subject.rivals[i] || subject.cancellable & bit(i)),
                i, "the race was missed");
    check_messages(&subject);
    analysis_races_free(&races);
    analysis_trace_free(subject.trace);
    base_map_clear(&subject.seen);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        base_fatal("usage: exhaustive FIRST-SEED COUNT");
    uint64_t first = strtoull(argv[1], NULL, 10);
    for (uint64_t i = 0; i < strtoull(argv[2], NULL, 10); i++)
        check_seed(first + i);
    printf("%" PRIu64 " states; %" PRIu64 " races between messages, %" PRIu64 " won and %" PRIu64
           " lost by a cancel; %" PRIu64 " wildcards without a race\n",
           totals.states, totals.kinds[RACE_MATCH], totals.kinds[RACE_CANCEL_WON],
           totals.kinds[RACE_CANCEL_LOST], totals.quiet);
    return !(totals.kinds[RACE_MATCH] && totals.kinds[RACE_CANCEL_WON] &&
             totals.kinds[RACE_CANCEL_LOST] && totals.quiet);
}
