/* The supervisor's side of the board. A rank may be writing its slot at any moment, and may have
 * scribbled over it, so whatever is read here is copied, and made safe to use. */
#include "libcontrol/board.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libformat/describe.h"
#include "libformat/calls.h"

struct Board {
    char *path;
    BoardSlot *slots;
    int first_slot;
    size_t bytes; /* 0 for a part of another board */
};

static bool map_slots(Board *board, int fd, bool is_sparse)
{
    if (is_sparse && ftruncate(fd, (off_t)board->bytes) != 0)
        return false;
    errno = is_sparse ? 0 : posix_fallocate(fd, 0, (off_t)board->bytes);
    if (errno)
        return false;
    board->slots = mmap(NULL, board->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return board->slots != MAP_FAILED;
}

static Board *create(const char *folder, int slots, bool is_sparse)
{
    Board *board = base_alloc(1, sizeof *board);
    board->path = base_format("%s/mpirr-board-XXXXXX", folder);
    board->bytes = (size_t)slots * sizeof(BoardSlot);
    int fd = mkostemp(board->path, O_CLOEXEC);
    bool mapped = fd >= 0 && map_slots(board, fd, is_sparse);
    int error = errno;
    if (fd >= 0)
        close(fd);
    if (mapped)
        return board;
    if (fd >= 0)
        unlink(board->path);
    free(board->path);
    free(board);
    errno = error;
    return NULL;
}

Board *control_board_create(const char *folder, int slots)
{
    return create(folder, slots, false);
}

Board *control_board_create_sparse(const char *folder, int slots)
{
    return create(folder, slots, true);
}

Board *control_board_part(const Board *board, int first_slot)
{
    Board *part = base_alloc(1, sizeof *part);
    *part = (Board){.path = base_format("%s", board->path),
                    .slots = board->slots + first_slot,
                    .first_slot = board->first_slot + first_slot};
    return part;
}

void control_board_remove(Board *board)
{
    for (int slot = 0; slot < (int)(board->bytes / sizeof(BoardSlot)); slot++) {
        char *threads = base_format(BOARD_THREADS_FORMAT, board->path, slot);
        unlink(threads);
        free(threads);
    }
    if (board->bytes) {
        munmap(board->slots, board->bytes);
        unlink(board->path);
    }
    free(board->path);
    free(board);
}

const char *control_board_path(const Board *board)
{
    return board->path;
}

ThreadTable control_board_threads(const Board *board, int rank, bool with_backtraces)
{
    ThreadTable threads = {0};
    if (board->slots[rank].has_thread_table) {
        char *path = base_format(BOARD_THREADS_FORMAT, board->path, board->first_slot + rank);
        format_threads_read_file(&threads, path, with_backtraces);
        free(path);
    }
    format_threads_finish(&threads, &board->slots[rank].status, FORMAT_VERSION);
    return threads;
}

int control_board_size(const Board *board)
{
    return (int)(board->bytes / sizeof(BoardSlot));
}

BoardSlot *control_board_slot(const Board *board, int slot)
{
    return &board->slots[slot];
}

bool control_board_is_finishing(const BoardSlot *slot)
{
    return slot->finalizing == CALL_MPI_Finalize || (slot->finalizing && slot->exhausted) ||
           slot->state > BOARD_RUNNING || slot->status.finalized;
}

bool control_board_is_waiting(const BoardSlot *slot)
{
    return slot->state > BOARD_RUNNING || slot->threads_in_mpi ||
           slot->status.activity.state == ACTIVITY_INSIDE;
}

RankSnapshot control_board_snapshot(const Board *board, int rank)
{
    /* A rank writes its state after all that goes with it, so that is read first. */
    const BoardSlot *slot = &board->slots[rank];
    BoardState state = slot->state;
    ThreadTable threads = control_board_threads(board, rank, false);
    RankSnapshot now = control_snapshot_of(&slot->status, &threads);
    now.state = state;
    now.events = slot->events;
    now.progress = now.events + now.calls;
    now.receives = slot->receives;
    now.payloads = slot->payloads;
    now.idle = slot->idle;
    now.caveats = slot->caveats;
    now.exhausted = slot->exhausted;
    now.threads_behind = slot->threads_behind;
    now.idle_is_exact = slot->idle_is_exact;
    now.has_hook = slot->has_hook;
    now.awaits_thread = slot->awaits_turn;
    now.next_thread = slot->turn_thread;
    const ThreadStatus *next = format_threads_find(&threads, now.next_thread);
    now.next_thread_in_mpi = now.awaits_thread && next && next->activity.state == ACTIVITY_INSIDE;
    format_threads_free(&threads);
    return now;
}

#define COPY_TEXT(to, from) (memcpy(to, from, sizeof(from)), (to)[sizeof(from)] = '\0')

BoardProcess control_board_process(const Board *board, int rank)
{
    const BoardSlot *slot = &board->slots[rank];
    BoardProcess process = {.stop_address = slot->stop_address,
                            .stop_reason = slot->stop_reason,
                            .has_breakpoint = slot->has_breakpoint,
                            .is_released = slot->release};
    /* A rank gives its stop address after its pid. */
    atomic_thread_fence(memory_order_acquire);
    Identity identity = slot->identity;
    process.pid = base_identity_find(&identity);
    process.own_pid = (pid_t)identity.pid;
    process.relay = slot->relay;
    COPY_TEXT(process.host, slot->host);
    return process;
}

void control_board_remark_on_departure(const Departure *departure, int rank, const char *place)
{
    base_remark("rank %d: the threads have left their recorded order%s%s\n  Thread %s %s.\n"
                "  The replay goes on without that order.",
                rank, place ? ", in " : "", place ? place : "",
                format_spell_thread(departure->thread, (char[THREAD_TEXT_SIZE]){0}),
                departure->text);
}

char *control_board_describe_send(const ChangedSend *changed, int rank, const char *send,
                                  const char *completion)
{
    return base_format(
        "rank %d %s the buffer of a send to rank %d, tag %d, before the send was complete\n"
        "  started    by %s at call %" PRIu64 ", in %s\n"
        "  completed  by %s at call %" PRIu64 ", in %s\n"
        "  What is received then depends on timing, and may not be as recorded. Leave the buffer "
        "alone between the two.",
        rank, changed->is_unmapped ? "freed" : "changed", changed->peer, changed->tag,
        format_call_name(changed->send.call), changed->send.number, send,
        format_call_name(changed->completion.call), changed->completion.number, completion);
}

void control_board_details(const Board *board, int rank, RankDetails *details)
{
    const BoardSlot *slot = &board->slots[rank];
    details->status = slot->status;
    format_status_sanitize(&details->status);
    ThreadTable threads = control_board_threads(board, rank, false);
    const ThreadStatus *next = format_threads_find(&threads, slot->turn_thread);
    details->next_tid = next ? next->id : 0;
    format_threads_free(&threads);
    details->changed_send = slot->changed_send;
    format_module_sanitize(&details->changed_send.send.module);
    format_module_sanitize(&details->changed_send.completion.module);
    COPY_TEXT(details->divergence, slot->message);
    COPY_TEXT(details->clock_remark, slot->clock_remark);
    details->departure = slot->departure;
    details->departure.text[BOARD_REMARK_SIZE - 1] = '\0';
    format_module_sanitize(&details->departure.module);
    details->output = slot->output;
    details->output.difference[sizeof slot->output.difference - 1] = '\0';
}

void control_board_finding(const Board *board, int rank, uint64_t words[BOARD_FINDING_WORDS])
{
    for (size_t i = 0; i < BOARD_FINDING_WORDS; i++)
        words[i] = __atomic_load_n(&board->slots[rank].finding[i], __ATOMIC_ACQUIRE);
}

void control_board_abandon(Board *board, int rank)
{
    board->slots[rank].is_abandoned = true;
}

void control_board_release(Board *board, int rank)
{
    board->slots[rank].release = true;
}

void control_board_set_stop(Board *board, int rank, BoardStop stop)
{
    board->slots[rank].stop_call = stop.call;
    board->slots[rank].stop_events = stop.events;
}

void control_board_note_breakpoint(Board *board, int rank)
{
    board->slots[rank].has_breakpoint = true;
}
