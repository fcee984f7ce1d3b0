/* Follows a rank's plan (libcontrol/plan.h), and lets go where the program does not.
 *
 * Sources alone would not bring a program back to the same place, since it also sees how many
 * polls fail and which requests complete first. So an exact move forces those too.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "librecord/steer/call.h"
#include "libshim/mpi/request.h"

enum {
    OTHER_POLLS = 64, /* how many polls are made to fail, while waiting for the call of a move */
    POLLS_PER_PROGRESS = 64,
    BRIEF_PATIENCE = 250 * MILLISECOND,
    LOOK_INTERVAL = 20 * MILLISECOND,
};

void steer_follow_start(const char *dir)
{
    char *path = base_format(PLAN_FILE_FORMAT, dir, shim_mpi.world.rank);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool read = fd >= 0 && base_read_at(fd, &steering.plan.head, sizeof steering.plan.head, 0);
    size_t move_bytes = steering.plan.head.choice_count * sizeof *steering.plan.moves;
    size_t index_bytes = steering.plan.head.index_count * sizeof *steering.plan.indices;
    if (read &&
        lseek(fd, 0, SEEK_END) == (off_t)(sizeof steering.plan.head + move_bytes + index_bytes)) {
        steering.plan.moves =
            base_alloc(1 + (size_t)steering.plan.head.choice_count, sizeof *steering.plan.moves);
        steering.plan.indices =
            base_alloc(1 + (size_t)steering.plan.head.index_count, sizeof *steering.plan.indices);
    }
    if (!steering.plan.moves ||
        !base_read_at(fd, steering.plan.moves, move_bytes, sizeof steering.plan.head) ||
        !base_read_at(fd, steering.plan.indices, index_bytes,
                      (off_t)(sizeof steering.plan.head + move_bytes)))
        base_fatal("cannot read the plan %s: %s", path, fd < 0 ? strerror(errno) : "it is damaged");
    close(fd);
    free(path);
    steering.plan.diverged_path = base_format(PLAN_DIVERGED_FORMAT, dir);
    steering.plan.speculated_path = base_format(PLAN_SPECULATED_FORMAT, dir);
}

/* The hunt could take an illegal run for a legal one if this were lost. */
static void declare(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        base_fatal("cannot create %s: %s", path, strerror(errno));
    close(fd);
}

static void leave_plan(const Choice *move)
{
    steering.plan.drops_preferences = true;
    if (move && move->mode == CHOICE_PREFERRED)
        return;
    steering.plan.is_left = true;
    declare(steering.plan.diverged_path);
}

/* False, having let go, if it does not become ready. Other threads run meanwhile. */
static bool await(const SteeredCall *steered, const Choice *move,
                  bool (*ready)(const SteeredCall *))
{
    bool is_brief = move && move->mode == CHOICE_PREFERRED;
    uint64_t end = steer_now() + (is_brief ? BRIEF_PATIENCE : steering.plan.head.patience);
    do {
        if (steer_hold(steered, ready, LOOK_INTERVAL))
            return true;
    } while (steer_now() < end && access(steering.plan.diverged_path, F_OK) != 0);
    leave_plan(move);
    return false;
}

static bool has_message(const SteeredCall *steered)
{
    return steer_call_probe(steered, steered->source) == steered->source;
}

static bool has_completed(const SteeredCall *steered)
{
    const Completion *completion = &steered->completion;
    uint32_t count = steered->index_count ? steered->index_count : (uint32_t)completion->count;
    for (uint32_t i = 0; i < count; i++) {
        MPI_Request handle =
            completion->requests[steered->index_count ? steered->indices[i] : (int)i];
        if (steer_request_is_active(handle) && !steer_request_is_complete(handle))
            return false;
    }
    return true;
}

static bool has_matched(const SteeredCall *steered)
{
    return steer_request_is_complete(*steered->cancelled);
}

static void speculate(void)
{
    if (!steering.plan.has_speculated)
        declare(steering.plan.speculated_path);
    steering.plan.has_speculated = true;
}

/* A call that returns before its receive matches, or sends first, cannot wait for the message:
 * that may be the answer to something that the rank has yet to send. */
static void force_source(SteeredCall *steered, const Choice *move)
{
    bool is_wildcard = steered->wanted.peer == MPI_ANY_SOURCE;
    bool can_wait = steered->shape == SHAPE_RECV || steered->shape == SHAPE_PROBE;
    steered->source = move->source;
    if (move->source == CHOICE_CANCELLED) {
        if (move->mode != CHOICE_PREFERRED && shim_comm_numbered(COMM_ID_SELF)) {
            speculate();
            return;
        }
    } else if (!is_wildcard && steered->wanted.peer != move->source) {
        leave_plan(move);
    } else if (!is_wildcard && !steered->polls) {
        return;
    } else if (can_wait || move->mode == CHOICE_PREFERRED) {
        if (await(steered, move, has_message))
            return;
    } else {
        if (!has_message(steered))
            speculate();
        return;
    }
    steered->source = CHOICE_NO_SOURCE;
}

static void force_completion(SteeredCall *steered, const Choice *move)
{
    const Completion *completion = &steered->completion;
    bool chooses = completion->form >= FORM_ANY;
    bool fits = (move->count > 0) == chooses && move->first <= steering.plan.head.index_count &&
                move->count <= steering.plan.head.index_count - move->first;
    for (uint32_t i = 0; fits && i < move->count; i++) {
        int32_t index = steering.plan.indices[move->first + i];
        fits = index >= 0 && index < completion->count &&
               steer_request_is_active(completion->requests[index]);
    }
    if (!fits) {
        leave_plan(move);
        return;
    }
    steered->indices = &steering.plan.indices[move->first];
    steered->index_count = move->count;
    if ((chooses || steered->polls) && !await(steered, move, has_completed))
        steered->index_count = 0;
}

static void make_move(SteeredCall *steered, const Choice *move)
{
    bool is_exact = move->mode == CHOICE_EXACT;
    bool is_early =
        is_exact ? steering.plan.failed_polls < move->polls
                 : steered->call->id != move->call && steering.plan.failed_polls < OTHER_POLLS;
    if (is_early && steered->polls) {
        steered->misses = true;
        if (steering.plan.failed_polls % POLLS_PER_PROGRESS == 0)
            steer_call_progress(steered);
    } else if (is_early || steered->call->id != move->call) {
        leave_plan(move);
    } else if (steered->receives && move->source != CHOICE_NO_SOURCE) {
        force_source(steered, move);
    } else if (steered->completes) {
        force_completion(steered, move);
    }
}

bool steer_follow_decide(SteeredCall *steered)
{
    if (steering.plan.is_left)
        return false;
    if (steered->cancelled && base_map_remove(&steering.plan.due, WORD(*steered->cancelled), 0))
        await(steered, NULL, has_matched);
    if (steered->position >= steering.plan.head.choice_count)
        return false;
    const Choice *move = &steering.plan.moves[steered->position];
    if (control_plan_counts(steered->call->id) && !steering.plan.is_left &&
        move->mode != CHOICE_FREE &&
        !(move->mode == CHOICE_PREFERRED && steering.plan.drops_preferences))
        make_move(steered, move);
    return true;
}

void steer_follow_update(const SteeredCall *steered, int result)
{
    if (steered->failed)
        steering.plan.failed_polls++;
    else if (control_plan_counts(steered->call->id))
        steering.plan.failed_polls = 0;
    if (steered->shape != SHAPE_IRECV || result != MPI_SUCCESS)
        return;
    Word handle = WORD(*(MPI_Request *)shim_pointer(steered->call->args[6]));
    if (steered->source >= 0 && steered->position < steering.plan.head.choice_count &&
        steering.plan.moves[steered->position].mode != CHOICE_PREFERRED)
        base_map_put(&steering.plan.due, handle, 0)->number = true;
    else
        base_map_remove(&steering.plan.due, handle, 0);
}
