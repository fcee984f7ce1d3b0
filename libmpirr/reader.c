/* The installed reader API (docs/api.md), for other programs that want a record's events.
 *
 * Those programs outlive any one version of libformat's structures, so they get opaque handles
 * around libformat/record.h and libformat/history.h, and ask for each field by number.
 */
#pragma GCC visibility push(default)
#include "mpirr/reader.h"
#pragma GCC visibility pop

#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/history.h"
#include "libformat/fields.h"
#include "libformat/jobs.h"
#include "libformat/record.h"

/* The public numbers are the internal ones, which may therefore never change. */
_Static_assert(MPIRR_OK == (int)DAMAGE_NONE && MPIRR_MISSING == (int)DAMAGE_MISSING &&
                   MPIRR_UNREADABLE == (int)DAMAGE_UNREADABLE &&
                   MPIRR_NOT_RECORD == (int)DAMAGE_NOT_RECORD && MPIRR_NEWER == (int)DAMAGE_NEWER &&
                   MPIRR_CUT == (int)DAMAGE_CUT && MPIRR_CORRUPT == (int)DAMAGE_CORRUPT &&
                   MPIRR_MIXED == (int)DAMAGE_MIXED,
               "mpirr_status must follow Damage");
_Static_assert(MPIRR_ENDING_NONE == (int)ENDING_NONE && MPIRR_ENDING_EXIT == (int)ENDING_EXIT &&
                   MPIRR_ENDING_CRASH == (int)ENDING_CRASH &&
                   MPIRR_ENDING_KILLED == (int)ENDING_KILLED &&
                   MPIRR_ENDING_ABORT == (int)ENDING_ABORT &&
                   MPIRR_ENDING_MPI_ERROR == (int)ENDING_MPI_ERROR,
               "mpirr_ending must follow EndingKind");

typedef struct {
    mpirr_status status;
    char *problem;
} Condition;

struct mpirr_record {
    Record record;
    Condition condition;
};

struct mpirr_event {
    Step step;
};

struct mpirr_rank {
    RankFile file;
    bool readable; /* if so, `history` is open */
    History history;
    mpirr_event event;
    Condition condition;
};

int mpirr_api_version(void)
{
    return MPIRR_API_VERSION;
}

const char *mpirr_version(void)
{
    return PACKAGE_VERSION;
}

static mpirr_status tell(const Condition *condition, const char **problem)
{
    if (problem)
        *problem = condition->problem;
    return condition->status;
}

static const char *find_value(const Meta *meta, const char *key, size_t index)
{
    const char *value = format_meta_next(meta, key, NULL);
    for (; value && index > 0; index--)
        value = format_meta_next(meta, key, value);
    return value;
}

mpirr_record *mpirr_record_open(const char *dir)
{
    mpirr_record *handle = base_alloc(1, sizeof *handle);
    Record *record = &handle->record;
    Condition *condition = &handle->condition;
    condition->status =
        (mpirr_status)format_damage_of(format_record_try_open(record, dir, &condition->problem));
    if (condition->status == MPIRR_OK && record->job_problem)
        *condition =
            (Condition){(mpirr_status)record->job_damage, base_format("%s", record->job_problem)};
    /* The caller may change its folder before it opens a rank. */
    if (record->dir) {
        free(record->name);
        record->name = base_format("%s", record->dir);
        free(record->ranks_dir);
        record->ranks_dir = format_jobs_folder(record->dir, record->job_number);
    }
    return handle;
}

void mpirr_record_close(mpirr_record *record)
{
    if (!record)
        return;
    format_record_close(&record->record);
    free(record->condition.problem);
    free(record);
}

mpirr_status mpirr_record_status(const mpirr_record *record, const char **problem)
{
    return tell(&record->condition, problem);
}

int mpirr_record_size(const mpirr_record *record)
{
    return record->record.size;
}

const char *mpirr_record_get(const mpirr_record *record, const char *key, size_t index)
{
    return find_value(&record->record.job, key, index);
}

mpirr_rank *mpirr_rank_open(const mpirr_record *record, int number)
{
    mpirr_rank *rank = base_alloc(1, sizeof *rank);
    RankFile *file = &rank->file;
    if (number < 0 || number >= record->record.size) {
        file->fd = -1;
        rank->condition =
            (Condition){MPIRR_MISSING, base_format("the record has no rank %d", number)};
        return rank;
    }
    rank->readable = format_record_open_rank(&record->record, number, file);
    if (rank->readable)
        format_history_open(&rank->history, file);
    if (file->damage != DAMAGE_NONE)
        rank->condition = (Condition){(mpirr_status)file->damage, base_format("%s", file->problem)};
    else if (file->status.stopped_errno)
        rank->condition =
            (Condition){MPIRR_STOPPED, base_format("the recording of %s stopped: %s", file->path,
                                                   strerror((int)file->status.stopped_errno))};
    return rank;
}

void mpirr_rank_close(mpirr_rank *rank)
{
    if (!rank)
        return;
    if (rank->readable)
        format_history_close(&rank->history);
    format_rank_close(&rank->file);
    free(rank->condition.problem);
    free(rank);
}

mpirr_status mpirr_rank_status(const mpirr_rank *rank, const char **problem)
{
    return tell(&rank->condition, problem);
}

const char *mpirr_rank_get(const mpirr_rank *rank, const char *key, size_t index)
{
    return rank->readable ? find_value(&rank->file.meta, key, index) : NULL;
}

mpirr_ending mpirr_rank_ending(const mpirr_rank *rank, int *code)
{
    const Ending *ending = &rank->file.status.ending;
    if (code)
        *code = rank->readable ? ending->code : 0;
    return rank->readable ? (mpirr_ending)ending->kind : MPIRR_ENDING_NONE;
}

const mpirr_event *mpirr_rank_next(mpirr_rank *rank)
{
    if (rank->readable && format_history_next(&rank->history, &rank->event.step))
        return &rank->event;
    if (rank->history.corrupt && rank->condition.status == MPIRR_OK)
        rank->condition =
            (Condition){MPIRR_CORRUPT, base_format("%s is corrupt: its events stop making sense",
                                                   rank->file.path)};
    return NULL;
}

const char *mpirr_event_name(const mpirr_event *event)
{
    return format_event_names[format_event_name(&event->step.event)];
}

const char *mpirr_event_call(const mpirr_event *event)
{
    unsigned call = event->step.event.call;
    return call == CALL_NONE ? NULL : format_call_name(call);
}

const char *mpirr_event_comm(const mpirr_event *event)
{
    return event->step.event.comm == COMM_ID_NONE ? NULL : event->step.comm->name;
}

/* Negative if there is none. */
static int64_t get_of_message(const Step *step, mpirr_field field)
{
    const Event *event = &step->event;
    switch (field) {
    case MPIRR_FIELD_PEER:
        return event->peer;
    case MPIRR_FIELD_WORLD_PEER:
        return format_comm_peer(step->comm, event->peer);
    case MPIRR_FIELD_TAG:
        return event->tag;
    case MPIRR_FIELD_MESSAGE_ID:
        return step->message_id;
    case MPIRR_FIELD_BYTES:
        return format_event_has_size(event) ? event->bytes : -1;
    case MPIRR_FIELD_ANY_SOURCE:
        return !!(event->flags & FLAG_ANY_SOURCE);
    case MPIRR_FIELD_ANY_TAG:
        return !!(event->flags & FLAG_ANY_TAG);
    case MPIRR_FIELD_POSTING:
        return step->posting;
    default:
        return -1;
    }
}

int64_t mpirr_event_get(const mpirr_event *event, mpirr_field field)
{
    const Step *step = &event->step;
    switch (field) {
    case MPIRR_FIELD_POSITION:
        return (int64_t)step->position;
    case MPIRR_FIELD_THREAD:
        return (int64_t)step->thread;
    case MPIRR_FIELD_FAILED_POLLS:
        return format_event_counts_polls(&step->event) ? (int64_t)step->value : 0;
    case MPIRR_FIELD_MORE:
        return !!(step->event.flags & FLAG_MORE);
    default:
        break;
    }
    int64_t value = format_event_is_message(&step->event) ? get_of_message(step, field) : -1;
    return value < 0 ? -1 : value;
}
