#include "tools/debug/position.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "libformat/history.h"
#include "tools/util/text.h"

typedef struct {
    RankFile file;
    History history;
    Step step;
} Walk;

static Walk *walk_open(const Record *record, int rank)
{
    Walk *walk = base_alloc(1, sizeof *walk);
    format_record_open_rank(record, rank, &walk->file);
    format_history_open(&walk->history, &walk->file);
    return walk;
}

static bool walk_next(Walk *walk)
{
    return format_history_next(&walk->history, &walk->step);
}

static void walk_close(Walk *walk)
{
    format_history_close(&walk->history);
    format_rank_close(&walk->file);
    free(walk);
}

static bool is_receive(const Step *step)
{
    return step->event.kind == EVENT_RECEIVE && step->message_id >= 0;
}

void debug_position_print(FILE *out, const Record *record, int rank, const RankSnapshot *now)
{
    Walk *walk = walk_open(record, rank);
    fprintf(out, "Rank %d of %d is ", rank, record->size);
    if (now->calls == 0)
        fputs("before call 1", out);
    else
        fprintf(out, "%s call %" PRIu64, now->threads_in_mpi ? "in" : "after", now->calls);
    fprintf(out, " of %" PRIu64 ", and has received %" PRIu64 " message%s.\n",
            walk->file.status.calls, now->receives, tool_plural(now->receives));

    bool found = false;
    while (!found && walk_next(walk))
        found = walk->step.position >= now->events && walk->step.event.call != CALL_NONE;
    if (found) {
        fprintf(out, "Next in the record, at position %" PRIu64 ": ", walk->step.position);
        tool_text_put(out, format_describe_step_with_call(&walk->step));
        fputs("\n", out);
    } else {
        fputs("Its record has no further event.\n", out);
    }
    walk_close(walk);
}

/* The first walk counts, so that only the lines that are shown get written. */
void debug_position_print_receives(FILE *out, const Record *record, int rank,
                                   const RankSnapshot *now, size_t count)
{
    uint64_t total = 0;
    Walk *walk = walk_open(record, rank);
    while (walk_next(walk) && walk->step.position < now->events)
        total += is_receive(&walk->step);
    walk_close(walk);
    if (total == 0)
        fprintf(out, "Rank %d has received nothing yet.\n", rank);

    walk = walk_open(record, rank);
    for (uint64_t left = total; left > 0 && walk_next(walk);) {
        if (is_receive(&walk->step) && left-- <= count) {
            fprintf(out, "%8" PRIu64 "  ", walk->step.position);
            tool_text_put(out, format_describe_step_with_call(&walk->step));
            fputs("\n", out);
        }
    }
    walk_close(walk);
}

int debug_position_find_sender(FILE *out, const Record *record, int rank, const RankSnapshot *now,
                               Moment *send)
{
    int sender = -1;
    uint16_t call = CALL_NONE;
    Walk *walk = walk_open(record, rank);
    for (const Step *step = &walk->step; walk_next(walk) && step->position < now->events;) {
        if (!is_receive(step))
            continue;
        sender = format_comm_peer(step->comm, step->event.peer);
        call = step->event.call;
        *send = (Moment){.kind = MOMENT_SEND,
                         .comm = control_search_comm(step->comm),
                         .peer = rank,
                         .tag = step->event.tag,
                         .ordinal = (uint64_t)step->message_id};
    }
    walk_close(walk);
    if (sender >= 0)
        fprintf(out,
                "Rank %d last received message %" PRIu64 " from rank %d, tag %" PRId64 ", in %s.\n",
                rank, send->ordinal, sender, send->tag, format_call_name(call));
    return sender;
}

uint64_t debug_position_find(const Record *record, int rank, const MessageName *name,
                             uint64_t events)
{
    uint64_t found = 0;
    Walk *walk = walk_open(record, rank);
    while (found <= events && walk_next(walk)) {
        const Step *step = &walk->step;
        if (is_receive(step) && step->event.peer == name->source &&
            step->message_id == name->message_id &&
            (name->tag < 0 || step->event.tag == name->tag) &&
            (!name->comm || strcmp(step->comm->name, name->comm) == 0) &&
            (!found || step->position >= events))
            found = step->position + 1;
    }
    walk_close(walk);
    return found;
}
