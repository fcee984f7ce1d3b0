#include "libreplay/divergence.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "libformat/describe.h"
#include "libreplay/log.h"
#include "libreplay/os/sync.h"
#include "libreplay/stop.h"
#include "libshim/core/backtrace.h"

enum { NAP_MICROSECONDS = 10000 };

static CallText recorded_call_text(History *history, int64_t *message_id)
{
    Step step = {.message_id = -1};
    for (uint64_t i = 0; i < replayer.cursor->count; i++)
        if (!format_history_next(history, &step))
            break;
    if (replayer.polls_left)
        return (CallText){"a poll", base_format("that fails (%" PRIu64 " more in a row do)",
                                                replayer.polls_left - 1)};
    if (!replayer.head && shim.status->folded < replayer.file.status.folded)
        return (CallText){"a send", base_format("that the record holds only in its digest")};
    if (!replayer.head)
        return format_describe_ending(&replayer.file.status);
    if (step.event.kind == EVENT_CHECK &&
        (!format_history_next(history, &step) ||
         format_call_info(step.event.call)->shape != SHAPE_FINALIZE))
        return (CallText){"a check",
                          base_format("of the digest, made every %d sends and at Finalize",
                                      DIGEST_CHECK_INTERVAL)};
    *message_id = step.message_id;
    return (CallText){format_call_name(step.event.call), format_describe_step(&step)};
}

static CallText replayed_call_text(const History *history, const Event *event, int64_t message_id)
{
    if (!event)
        return format_describe_ending(shim.status);
    Step step = {
        .event = *event, .comm = format_history_comm(history, event->comm), .message_id = -1};
    if (replayer.head && format_event_equal(replayer.head, event))
        step.message_id = message_id;
    return (CallText){format_call_name(event->call), format_describe_step(&step)};
}

static void print_report(const BoardSlot *slot)
{
    const Backtrace *trace = &slot->status.ending.backtrace;
    char place[sizeof(Module) + 32] = "";
    for (uint32_t i = trace->frame_count; i-- > 0 && !trace->frames[i].is_ours;)
        if (trace->frames[i].module < STATUS_MODULES)
            snprintf(place, sizeof place, ", in %s+%#" PRIx64,
                     trace->modules[trace->frames[i].module].path, trace->frames[i].address);
    base_remark("rank %d left the record at call %" PRIu64 "%s\n%s  %s", replayer.file.rank,
                slot->status.calls, place, slot->message,
                replayer.rebuilt ? "The program has been rebuilt since it was recorded."
                                 : "`mpirr replay` would name the source line and likely causes.");
}

static void print_call(FILE *out, const char *label, const CallText *call, int width)
{
    fprintf(out, "  %-8s  %-*s%s%s\n", label, *call->text ? width : 0, call->name,
            *call->text ? "  " : "", call->text);
}

/* MPI may not be usable on this thread. */
void replay_sync_fail(const char *text)
{
    BoardSlot *slot = replayer.slot;
    if (!slot)
        base_fatal("%s", text);
    fflush(stdout);
    shim_backtrace_take(NULL, &slot->status.ending.backtrace);
    snprintf(slot->message, sizeof slot->message, "  %s\n", text);
    if (!replayer.supervised)
        print_report(slot);
    slot->state = BOARD_DIVERGED;
    replay_stop_here(STOP_DIVERGED);
    while (replayer.supervised && !slot->release)
        usleep(NAP_MICROSECONDS);
    _exit(EXIT_MPIRR);
}

void replay_divergence_report(const Event *replayed, const char *detail)
{
    BoardSlot *slot = replayer.slot;
    shim_backtrace_take(NULL, &slot->status.ending.backtrace);
    History history;
    format_history_open(&history, &replayer.file);
    int64_t message_id = -1;
    CallText expected = recorded_call_text(&history, &message_id);
    CallText found = replayed_call_text(&history, replayed, message_id);
    format_history_close(&history);

    FILE *out = fmemopen(slot->message, sizeof slot->message - 1, "w");
    if (!out)
        base_fatal("out of memory");
    int width = (int)MAX(strlen(expected.name), strlen(found.name));
    bool are_alike =
        strcmp(expected.name, found.name) == 0 && strcmp(expected.text, found.text) == 0;
    print_call(out, are_alike ? "in both" : "recorded", &expected, width);
    if (!are_alike)
        print_call(out, "replayed", &found, width);
    free(expected.text);
    free(found.text);
    if (shim.threaded) {
        char *thread = format_describe_thread(shim_thread.name);
        fprintf(out, "  This is thread %s.\n", thread);
        free(thread);
    }
    if (detail)
        fprintf(out, "  %s\n", detail);
    fclose(out);
    if (!replayer.supervised)
        print_report(slot);
}
