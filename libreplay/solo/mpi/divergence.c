/* Says how a rank that runs alone has left its extract. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "libformat/describe.h"
#include "libreplay/solo/mpi/serve.h"
#include "libshim/core/flush.h"

/* Each field that the call has, or that is not 0. */
static void print_envelope(FILE *out, const Envelope *envelope)
{
    static const struct {
        char role;
        const char *before, *after;
    } fields[FIELD_COUNT] = {
        [FIELD_COMM] = {'c', "communicator ", ""},  [FIELD_DESTINATION] = {'p', "to ", ""},
        [FIELD_SEND_TAG] = {'g', "tag ", ""},       [FIELD_SOURCE] = {'P', "from ", ""},
        [FIELD_RECEIVE_TAG] = {'G', "tag ", ""},    [FIELD_ROOT] = {'r', "root ", ""},
        [FIELD_REQUESTS] = {'k', "", " requests"},  [FIELD_SENT] = {'b', "sending ", " bytes"},
        [FIELD_ROOM] = {'B', "room for ", " bytes"}};
    const char *roles = format_call_info((unsigned)envelope->fields[FIELD_CALL])->roles;
    const char *separator = "";
    for (int i = FIELD_COMM; i < FIELD_COUNT; i++) {
        int64_t value = envelope->fields[i];
        bool is_rank = strchr("pPr", fields[i].role);
        if ((!value && !strchr(roles, fields[i].role)) ||
            (i == FIELD_COMM && value == COMM_ID_WORLD))
            continue;
        fprintf(out, "%s%s", separator, fields[i].before);
        if (value == WILDCARD && (is_rank || i == FIELD_RECEIVE_TAG))
            fputs(is_rank ? "any rank" : "any", out);
        else if (value < 0 && is_rank)
            fputs(value == PEER_ROOT ? "MPI_ROOT" : "MPI_PROC_NULL", out);
        else
            fprintf(out, "%s%" PRId64 "%s", is_rank ? "rank " : "", value, fields[i].after);
        separator = ", ";
    }
}

static CallText call_text_of(const Envelope *envelope, const RankStatus *status)
{
    if (!envelope)
        return format_describe_ending(status);
    CallText call_text = {.name = format_call_name((unsigned)envelope->fields[FIELD_CALL])};
    size_t size;
    FILE *out = open_memstream(&call_text.text, &size);
    if (!out)
        base_fatal("out of memory");
    print_envelope(out, envelope);
    fclose(out);
    return call_text;
}

static bool may_poll(unsigned id)
{
    return format_call_info(id)->shape == SHAPE_WIN_FLUSH &&
           shim_flush_idling(id) == IDLE_REVEALING;
}

void solo_diverge(const Envelope *replayed)
{
    Note *note = solo_log_is_over() ? NULL : extract_note_open();
    Envelope recorded;
    if (note)
        extract_envelope(note, &(uint64_t){0}, &recorded);
    CallText call_texts[] = {call_text_of(note ? &recorded : NULL, &solo.file.status),
                             call_text_of(replayed, shim.status)};
    int width = (int)MAX(strlen(call_texts[0].name), strlen(call_texts[1].name));
    extract_fail(
        "recorded  %-*s  %s\nreplayed  %-*s  %s\n%s", width, call_texts[0].name, call_texts[0].text,
        width, call_texts[1].name, call_texts[1].text,
        replayed && may_poll((unsigned)replayed->fields[FIELD_CALL])
            ? "If it polls its window, the change came just after its last look while it was "
              "being extracted: extract it again."
            : "Something besides MPI differs: check the program's arguments and input files.");
}
