/* Makes up legal MPI programs from seeds, and runs them one after another.
 *
 *   generated FIRST-SEED COUNT [fail]
 *
 * With "fail", the first seed also picks a rank, one of its calls, and a way to die there.
 *
 * A program is a few phases. Every rank draws the same messages for a phase, and its own way of
 * sending and receiving them. A phase ends under any matching, and if every send is synchronous:
 *
 * - A rank starts all its sends before it blocks in a receive, or posts all its receives before it
 *   blocks in a send.
 * - It receives each message once, posting the narrower patterns first, so that a wildcard never
 *   takes a message that a later receive needs.
 * - Phases have tags of their own, and one that uses MPI_ANY_TAG ends in a collective.
 */
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/race.h"

enum { PHASES = 4, MAX_MESSAGES = 24, TAGS = 3, LONG_WORDS = 12000, COMMS = 3 };

typedef enum { NAMED, HALF_WILD, WILD } Breadth;

typedef struct {
    int source, destination, tag, words;
    Breadth breadth;
} Message;

typedef struct {
    MPI_Comm comm;
    int rank, count;
    int sends_first;
    int any_tag; /* whether half-wild receives leave the tag open, or else the source */
    Breadth widest;
    Message messages[MAX_MESSAGES];
} Phase;

/* Three sources of chance: the same on all ranks, this rank's own, and one that follows the timing
 * and decides nothing but pauses. */
static uint64_t shared, own, pauses;
static uint64_t digest;

static MPI_Request requests[2 * MAX_MESSAGES];
static uint64_t buffers[2 * MAX_MESSAGES][LONG_WORDS];
static int is_receive[2 * MAX_MESSAGES], used;

static int draw(uint64_t *state, int limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 33) % (uint64_t)limit);
}

/* The steps that this rank has left, or 0 if it is to live; and what then decides its death. */
static int steps_left;
static uint64_t fate;

/* This may strike inside a call. It stands for a kill from outside, which a replay does not get. */
static void be_killed_soon(void)
{
    long delay = 1000 + draw(&fate, 500000);
    be_killed_in(timing ? 0 : delay);
}

static void step(void)
{
    static int *volatile nowhere;
    if (steps_left == 0 || --steps_left > 0)
        return;
    say("varies dying with %016llx", (unsigned long long)digest);
    switch (draw(&fate, 8)) {
    case 0:
        *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
        break;
    case 1:
        abort();
    case 2:
        MPI_Abort(WORLD, 3);
        break;
    case 3:
        exit(3);
    case 4:
        _exit(3);
    case 5:
        raise(SIGKILL);
        break;
    default:
        be_killed_soon();
    }
}

static void plan_death(uint64_t seed)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    fate = ~seed * 0xff51afd7ed558ccdU;
    if (draw(&fate, size) == rank)
        steps_left = 1 + draw(&fate, 40);
}

/* The doomed rank dies here at the latest, and nobody gets past. */
static void await_death(void)
{
    while (steps_left > 0)
        step();
    receive_int(MPI_ANY_SOURCE, 999, WORLD);
}

static void observe(uint64_t value)
{
    digest = (digest ^ value) * 0x100000001b3U;
}

static void observe_slot(int slot, const MPI_Status *status)
{
    observe((uint64_t)slot);
    if (!is_receive[slot])
        return;
    int words;
    MPI_Get_count(status, MPI_UINT64_T, &words);
    observe((uint64_t)status->MPI_SOURCE << 32 | (uint64_t)status->MPI_TAG);
    observe(words ? buffers[slot][0] + 3 * buffers[slot][words - 1] : 0);
}

static void failed_poll(void)
{
    observe(1);
    sched_yield();
}

static int new_slot(int receives)
{
    step();
    if (draw(&pauses, 6) == 0)
        usleep((useconds_t)draw(&pauses, 500));
    requests[used] = MPI_REQUEST_NULL;
    is_receive[used] = receives;
    return used++;
}

static void send_one(const Phase *phase, const Message *message)
{
    int slot = new_slot(0);
    uint64_t *data = buffers[slot];
    data[0] = data[message->words ? message->words - 1 : 0] = digest + (uint64_t)slot;
#define MESSAGE data, message->words, MPI_UINT64_T, message->destination, message->tag, phase->comm
    switch (draw(&own, phase->sends_first ? 3 : 5)) {
    case 0:
        MPI_Isend(MESSAGE, &requests[slot]);
        break;
    case 1:
        MPI_Issend(MESSAGE, &requests[slot]);
        break;
    case 2:
        MPI_Send_init(MESSAGE, &requests[slot]);
        MPI_Start(&requests[slot]);
        break;
    case 3:
        MPI_Send(MESSAGE);
        break;
    default:
        MPI_Ssend(MESSAGE);
    }
}

#define INTO(slot) buffers[slot], LONG_WORDS, MPI_UINT64_T

static void receive_now(int slot, int source, int tag, MPI_Comm comm)
{
    int flag;
    MPI_Status status;
    MPI_Message matched;
    switch (draw(&own, 5)) {
    case 0:
        MPI_Recv(INTO(slot), source, tag, comm, &status);
        break;
    case 1:
        MPI_Probe(source, tag, comm, &status);
        MPI_Recv(INTO(slot), status.MPI_SOURCE, status.MPI_TAG, comm, &status);
        break;
    case 2:
        while (MPI_Iprobe(source, tag, comm, &flag, &status), !flag)
            failed_poll();
        observe((uint64_t)status.MPI_SOURCE);
        MPI_Recv(INTO(slot), source, tag, comm, &status);
        break;
    case 3:
        MPI_Mprobe(source, tag, comm, &matched, &status);
        MPI_Mrecv(INTO(slot), &matched, &status);
        break;
    default:
        while (MPI_Improbe(source, tag, comm, &flag, &matched, &status), !flag)
            failed_poll();
        MPI_Imrecv(INTO(slot), &matched, &requests[slot]);
        return;
    }
    observe_slot(slot, &status);
}

static void receive_later(int slot, int source, int tag, MPI_Comm comm)
{
    int how = draw(&own, 6);
    if (how == 0) {
        MPI_Recv_init(INTO(slot), source, tag, comm, &requests[slot]);
        MPI_Start(&requests[slot]);
        return;
    }
    MPI_Irecv(INTO(slot), source, tag, comm, &requests[slot]);
    if (how == 1) {
        int cancelled;
        MPI_Status status;
        MPI_Cancel(&requests[slot]);
        MPI_Wait(&requests[slot], &status);
        MPI_Test_cancelled(&status, &cancelled);
        if (cancelled)
            MPI_Irecv(INTO(slot), source, tag, comm, &requests[slot]);
        else
            observe_slot(slot, &status);
    }
}

/* Where a tag has one sender, a wildcard is as narrow as a name, and may come before names. */
static int has_one_sender(const Phase *phase, const Message *message)
{
    for (const Message *other = phase->messages; other < phase->messages + phase->count; other++)
        if (other->destination == phase->rank && other->tag == message->tag &&
            other->source != message->source)
            return 0;
    return 1;
}

static void receive_one(const Phase *phase, const Message *message)
{
    int source = message->source;
    int tag = message->tag;
    if (message->breadth == WILD || (message->breadth == HALF_WILD && phase->any_tag))
        tag = MPI_ANY_TAG;
    if (message->breadth == WILD || (message->breadth == HALF_WILD && !phase->any_tag) ||
        (message->breadth == NAMED && has_one_sender(phase, message) && draw(&own, 2)))
        source = MPI_ANY_SOURCE;
    if (phase->sends_first && draw(&own, 2))
        receive_now(new_slot(1), source, tag, phase->comm);
    else
        receive_later(new_slot(1), source, tag, phase->comm);
}

/* Returns how many requests one call completed, or MPI_UNDEFINED if none is active. */
static int complete_some(int *slots, MPI_Status *statuses)
{
    int done = 1;
    step();
    switch (draw(&own, 5)) {
    case 0:
        MPI_Waitany(used, requests, slots, statuses);
        return slots[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
    case 1:
        MPI_Testany(used, requests, slots, &done, statuses);
        return done && slots[0] == MPI_UNDEFINED ? MPI_UNDEFINED : done;
    case 2:
        MPI_Waitsome(used, requests, &done, slots, statuses);
        return done;
    case 3:
        MPI_Testsome(used, requests, &done, slots, statuses);
        return done;
    default:
        slots[0] = draw(&own, used);
        MPI_Request_get_status(requests[slots[0]], &done, MPI_STATUS_IGNORE);
        observe((uint64_t)done);
        return 0;
    }
}

static void complete_all(void)
{
    int slots[2 * MAX_MESSAGES];
    MPI_Status statuses[2 * MAX_MESSAGES];
    for (int done; used > 0 && (done = complete_some(slots, statuses)) != MPI_UNDEFINED;) {
        if (done == 0)
            failed_poll();
        for (int i = 0; i < done; i++)
            observe_slot(slots[i], &statuses[i]);
    }
    for (; used > 0; used--)
        if (requests[used - 1] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[used - 1]);
}

static void draw_phase(Phase *phase, const MPI_Comm *comms)
{
    static int first_tag;
    first_tag = (first_tag + TAGS) % 900;
    phase->comm = comms[draw(&shared, COMMS)];
    MPI_Comm_rank(phase->comm, &phase->rank);
    phase->count = 1 + draw(&shared, MAX_MESSAGES);
    phase->sends_first = draw(&shared, 3);
    phase->any_tag = draw(&shared, 3) == 0;
    phase->widest = draw(&shared, 2) ? WILD : HALF_WILD;
    for (Message *message = phase->messages; message < phase->messages + phase->count; message++) {
        message->source = draw(&shared, size);
        message->destination = draw(&shared, 2) ? draw(&shared, size) : first_tag % size;
        message->tag = first_tag + draw(&shared, TAGS);
        message->words = draw(&shared, 8) ? draw(&shared, 4) : LONG_WORDS;
        message->breadth = (Breadth)draw(&shared, (int)phase->widest + 1);
    }
}

static void send_all(const Phase *phase)
{
    for (int i = 0; i < phase->count; i++)
        if (phase->messages[i].source == phase->rank)
            send_one(phase, &phase->messages[i]);
}

static void run_phase(const Phase *phase)
{
    if (phase->sends_first)
        send_all(phase);
    for (Breadth breadth = NAMED; breadth <= WILD; breadth++)
        for (int i = 0; i < phase->count; i++)
            if (phase->messages[i].destination == phase->rank &&
                phase->messages[i].breadth == breadth)
                receive_one(phase, &phase->messages[i]);
    if (!phase->sends_first)
        send_all(phase);
    complete_all();
    if (phase->any_tag || phase->widest == WILD)
        MPI_Allreduce(MPI_IN_PLACE, &digest, 1, MPI_UINT64_T, MPI_SUM, phase->comm);
}

int main(int argc, char **argv)
{
    steer_init();
    REQUIRE(argc == 3 || argc == 4);
    uint64_t first = strtoull(argv[1], NULL, 10);
    MPI_Comm comms[COMMS] = {WORLD};
    race("race before the programs");
    MPI_Comm_dup(WORLD, &comms[1]);
    MPI_Comm_split(WORLD, 0, -rank, &comms[2]);
    if (argc == 4)
        plan_death(first);
    for (uint64_t seed = first; seed < first + strtoull(argv[2], NULL, 10); seed++) {
        shared = seed * 0x9e3779b97f4a7c15U;
        pauses = ~shared + 1000 * (uint64_t)rank + (uint64_t)timing;
        digest = 1;
        for (uint64_t i = 0; i < PHASES; i++) {
            Phase phase;
            draw_phase(&phase, comms);
            own = shared + (1 + (uint64_t)rank) * 0xff51afd7ed558ccdU;
            run_phase(&phase);
            if (argc == 4)
                say("varies phase: %016llx", (unsigned long long)digest);
        }
        say("varies seed %llu: %016llx", (unsigned long long)seed, (unsigned long long)digest);
    }
    if (argc == 4)
        await_death();
    return MPI_Finalize();
}
