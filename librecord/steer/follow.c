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

#include "librecord/steer/turn.h"
#include "libshim/mpi/request.h"
#include "libshim/mpi/world.h"

enum {
    OTHER_POLLS = 64, /* how many polls are made to fail, while waiting for the call of a move */
    POLLS_PER_PROGRESS = 64,
    BRIEF_PATIENCE = 250 * MILLISECOND,
    LOOK_INTERVAL = 20 * MILLISECOND,
};

static PlanHead head;
static Move *moves;
static int32_t *indices;
static char *astray_path, *blind_path;
static uint64_t failed_polls; /* since the last move */
static bool astray, drops_preferences, was_blind;

/* The pending receives that are to match, however soon the program cancels them. */
static Map due;

void steer_follow_start(const char *dir)
{
    char *path = base_format(PLAN_FILE_FORMAT, dir, shim_world.rank);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool read = fd >= 0 && base_read_at(fd, &head, sizeof head, 0);
    size_t move_bytes = head.move_count * sizeof *moves;
    size_t index_bytes = head.index_count * sizeof *indices;
    if (read && lseek(fd, 0, SEEK_END) == (off_t)(sizeof head + move_bytes + index_bytes)) {
        moves = base_alloc(1 + (size_t)head.move_count, sizeof *moves);
        indices = base_alloc(1 + (size_t)head.index_count, sizeof *indices);
    }
    if (!moves || !base_read_at(fd, moves, move_bytes, sizeof head) ||
        !base_read_at(fd, indices, index_bytes, (off_t)(sizeof head + move_bytes)))
        base_fatal("cannot read the plan %s: %s", path, fd < 0 ? strerror(errno) : "it is damaged");
    close(fd);
    free(path);
    astray_path = base_format(PLAN_ASTRAY_FORMAT, dir);
    blind_path = base_format(PLAN_BLIND_FORMAT, dir);
}

/* The hunt could take an illegal run for a legal one if this were lost. */
static void declare(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        base_fatal("cannot create %s: %s", path, strerror(errno));
    close(fd);
}

static void let_go(const Move *move)
{
    drops_preferences = true;
    if (move && move->mode == MOVE_PREFERRED)
        return;
    astray = true;
    declare(astray_path);
}

/* False, having let go, if it does not become ready. Other threads run meanwhile. */
static bool await(const Turn *turn, const Move *move, bool (*ready)(const Turn *))
{
    bool is_brief = move && move->mode == MOVE_PREFERRED;
    uint64_t end = steer_now() + (is_brief ? BRIEF_PATIENCE : head.patience);
    do {
        if (steer_hold(turn, ready, LOOK_INTERVAL))
            return true;
    } while (steer_now() < end && access(astray_path, F_OK) != 0);
    let_go(move);
    return false;
}

static bool has_message(const Turn *turn)
{
    return steer_turn_probe(turn, turn->source) == turn->source;
}

static bool has_completed(const Turn *turn)
{
    const Completion *completion = &turn->completion;
    uint32_t count = turn->index_count ? turn->index_count : (uint32_t)completion->count;
    for (uint32_t i = 0; i < count; i++) {
        MPI_Request handle = completion->requests[turn->index_count ? turn->indices[i] : (int)i];
        if (steer_request_is_active(handle) && !steer_request_is_complete(handle))
            return false;
    }
    return true;
}

static bool has_matched(const Turn *turn)
{
    return steer_request_is_complete(*turn->cancelled);
}

static void go_blind(void)
{
    if (!was_blind)
        declare(blind_path);
    was_blind = true;
}

/* A call that returns before its receive matches, or sends first, cannot wait for the message:
 * that may be the answer to something that the rank has yet to send. */
static void force_source(Turn *turn, const Move *move)
{
    bool is_wildcard = turn->wanted.peer == MPI_ANY_SOURCE;
    bool can_wait = turn->shape == SHAPE_RECV || turn->shape == SHAPE_PROBE;
    turn->source = move->source;
    if (move->source == MOVE_CANCELLED) {
        if (move->mode != MOVE_PREFERRED && shim_comm_numbered(LOG_COMM_SELF)) {
            go_blind();
            return;
        }
    } else if (!is_wildcard && turn->wanted.peer != move->source) {
        let_go(move);
    } else if (!is_wildcard && !turn->polls) {
        return;
    } else if (can_wait || move->mode == MOVE_PREFERRED) {
        if (await(turn, move, has_message))
            return;
    } else {
        if (!has_message(turn))
            go_blind();
        return;
    }
    turn->source = MOVE_NO_SOURCE;
}

static void force_completion(Turn *turn, const Move *move)
{
    const Completion *completion = &turn->completion;
    bool chooses = completion->form >= FORM_ANY;
    bool fits = (move->count > 0) == chooses && move->first <= head.index_count &&
                move->count <= head.index_count - move->first;
    for (uint32_t i = 0; fits && i < move->count; i++) {
        int32_t index = indices[move->first + i];
        fits = index >= 0 && index < completion->count &&
               steer_request_is_active(completion->requests[index]);
    }
    if (!fits) {
        let_go(move);
        return;
    }
    turn->indices = &indices[move->first];
    turn->index_count = move->count;
    if ((chooses || turn->polls) && !await(turn, move, has_completed))
        turn->index_count = 0;
}

static void make_move(Turn *turn, const Move *move)
{
    bool is_exact = move->mode == MOVE_EXACT;
    bool is_early = is_exact ? failed_polls < move->polls
                             : turn->call->id != move->call && failed_polls < OTHER_POLLS;
    if (is_early && turn->polls) {
        turn->misses = true;
        if (failed_polls % POLLS_PER_PROGRESS == 0)
            steer_turn_progress(turn);
    } else if (is_early || turn->call->id != move->call) {
        let_go(move);
    } else if (turn->receives && move->source != MOVE_NO_SOURCE) {
        force_source(turn, move);
    } else if (turn->completes) {
        force_completion(turn, move);
    }
}

bool steer_follow_decide(Turn *turn)
{
    if (astray)
        return false;
    if (turn->cancelled && base_map_remove(&due, WORD(*turn->cancelled), 0))
        await(turn, NULL, has_matched);
    if (turn->position >= head.move_count)
        return false;
    const Move *move = &moves[turn->position];
    if (control_plan_counts(turn->call->id) && !astray && move->mode != MOVE_FREE &&
        !(move->mode == MOVE_PREFERRED && drops_preferences))
        make_move(turn, move);
    return true;
}

void steer_follow_note(const Turn *turn, int result)
{
    if (turn->failed)
        failed_polls++;
    else if (control_plan_counts(turn->call->id))
        failed_polls = 0;
    if (turn->shape != SHAPE_IRECV || result != MPI_SUCCESS)
        return;
    Word handle = WORD(*(MPI_Request *)shim_pointer(turn->call->args[6]));
    if (turn->source >= 0 && turn->position < head.move_count &&
        moves[turn->position].mode != MOVE_PREFERRED)
        base_map_put(&due, handle, 0)->number = true;
    else
        base_map_remove(&due, handle, 0);
}
