#include "libformat/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"

static void describe_message(FILE *out, const Step *step)
{
    const Event *event = &step->event;
    const char *direction = event->kind == EVENT_SEND ? "to" : "from";
    if (event->peer == PEER_PROC_NULL) {
        fprintf(out, "%s MPI_PROC_NULL", direction);
        return;
    }
    if (event->peer == WILDCARD)
        fputs("any source", out);
    else
        fprintf(out, "%s rank %d", direction, event->peer);
    if (step->message_id >= 0 && event->kind != EVENT_POST)
        fprintf(out, ", message %" PRId64, step->message_id);
    if (event->tag == WILDCARD)
        fputs(", any tag", out);
    else
        fprintf(out, ", tag %d", event->tag);
    if (event->flags & FLAG_CANCELLED)
        fputs(", cancelled", out);
    else if (event->kind != EVENT_POST && event->bytes >= 0)
        fprintf(out, ", %" PRId64 " byte%s", event->bytes, event->bytes == 1 ? "" : "s");
}

static void describe_call(FILE *out, const Event *event)
{
    const char *separator = "";
    if (event->peer >= 0) {
        fprintf(out, "at rank %d", event->peer);
        separator = ", ";
    }
    if (event->bytes > 0)
        fprintf(out, "%s%" PRId64 " byte%s", separator, event->bytes, event->bytes == 1 ? "" : "s");
}

char *format_describe_step(const Step *step)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        base_fatal("out of memory");
    const Event *event = &step->event;
    switch (event->kind) {
    case EVENT_SEND:
    case EVENT_POST:
    case EVENT_RECEIVE:
    case EVENT_PEEK:
    case EVENT_PROBE:
        describe_message(out, step);
        break;
    case EVENT_CALL:
    case EVENT_TICKET:
        describe_call(out, event);
        break;
    case EVENT_RESULT:
        if (event->index == RESULT_BYTES)
            fprintf(out, "giving %" PRId64 " bytes of a result", event->bytes);
        else
            fprintf(out, "with a checksum of %s",
                    event->index == RESULT_INPUT ? "its input" : "results");
        break;
    case EVENT_COMPLETE:
        fprintf(out, "completing request %d", step->index);
        break;
    case EVENT_NOTHING:
        fputs("with no active request", out);
        break;
    case EVENT_ERROR:
        fprintf(out, "failing with error class %d", event->index);
        break;
    case EVENT_COMM:
        fprintf(out, "making a communicator of %d ranks", event->peer);
        break;
    case EVENT_MEMBERS:
        fprintf(out, "with %d members from world rank %d in steps of %d", event->index, event->peer,
                event->tag);
        break;
    default:
        break;
    }
    if (event->comm > COMM_ID_WORLD && event->kind != EVENT_COMM)
        fprintf(out, "%son %s", ftell(out) > 0 ? ", " : "", step->comm->name);
    fclose(out);
    return text;
}

char *format_describe_step_with_call(const Step *step)
{
    char *details = format_describe_step(step);
    char *text =
        base_format("%s%s%s", format_call_name(step->event.call), *details ? " " : "", details);
    free(details);
    return text;
}

char *format_spell_thread(uint64_t thread, char text[THREAD_TEXT_SIZE])
{
    int length = snprintf(text, THREAD_TEXT_SIZE, "main");
    for (int shift = 64 - THREAD_NAME_BITS; shift >= 0; shift -= THREAD_NAME_BITS)
        if (thread >> shift != 0)
            length += snprintf(text + length, (size_t)(THREAD_TEXT_SIZE - length), ".%u",
                               (unsigned)(thread >> shift) & ((1U << THREAD_NAME_BITS) - 1));
    return text;
}

char *format_describe_thread(uint64_t thread)
{
    return base_format("%s", format_spell_thread(thread, (char[THREAD_TEXT_SIZE]){0}));
}

CallText format_describe_ending(const RankStatus *status)
{
    const Ending *ending = &status->ending;
    switch (ending->kind) {
    case ENDING_EXIT:
        return (CallText){"exit", base_format("with status %d%s", ending->code,
                                              status->finalized ? "" : ", before MPI_Finalize")};
    case ENDING_CRASH:
        return (CallText){"a crash",
                          base_format("by signal %d (%s)", ending->code, strsignal(ending->code))};
    case ENDING_ABORT:
        return (CallText){"MPI_Abort", base_format("with code %d", ending->code)};
    case ENDING_MPI_ERROR:
        return (CallText){"an error", base_format("of class %d, fatal to MPI", ending->code)};
    default:
        return (CallText){"the end", base_format("of the record")};
    }
}
