#include "tools/story.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "liblog/calls.h"
#include "liblog/reading.h"
#include "tools/job.h"
#include "tools/symbols.h"
#include "tools/terminal.h"
#include "tools/waits.h"

enum {
    STUCK_MS = 2000,         /* a job that was killed after being idle for this long was stuck */
    SECOND_LOOK_US = 200000, /* a running job's cycle must last this long */
    PROGRESS_MASK = (1 << 20) - 1,
};

typedef struct {
    Story *story;
    bool counting;
    bool running;
    StoryWhere *where;
    void *context;
} Survey;

static void count_step(Story *story, StoryRank *rank, const Step *step, bool *warned)
{
    const Event *event = &step->event;
    if (event->kind == EVENT_RECEIVE && event->peer >= 0 && !(event->flags & FLAG_CANCELLED)) {
        rank->receives++;
        rank->wildcards += (event->flags & (FLAG_ANY_SOURCE | FLAG_ANY_TAG)) != 0;
    } else if (event->kind == EVENT_SEND) {
        rank->sends++;
    } else if (event->kind == EVENT_WARNING && event->call < CALL_COUNT && !warned[event->call]) {
        warned[event->call] = true;
        story->warnings[event->call]++;
    }
}

static void note_nonsense(StoryRank *rank, const RankFile *file, const char *what, uint64_t count)
{
    if (rank->damage != LOG_OK)
        return;
    rank->damage = LOG_CORRUPT;
    rank->problem = log_format("%s is corrupt: it makes no sense after %" PRIu64 " %s", file->path,
                               count, what);
}

static void read_events(const Survey *reading, const RankFile *file, const RankStatus *status,
                        uint64_t limit)
{
    Story *story = reading->story;
    StoryRank *rank = &story->ranks[file->rank];
    bool warned[CALL_COUNT] = {0};
    History history;
    log_history_open(&history, file);
    for (Step step; rank->events < limit && log_history_next(&history, &step);) {
        count_step(story, rank, &step, warned);
        if ((++rank->events & PROGRESS_MASK) == 0)
            tool_progress("reading", (uint64_t)file->rank, (uint64_t)file->size);
    }
    rank->sends += status->folded;
    rank->debts = history.debts;
    if (history.corrupt)
        note_nonsense(rank, file, "events", rank->events);
    tool_waits_add(story, file->rank, status, &history);
    log_history_close(&history);
}

static void count_clocks(StoryRank *rank, const RankFile *file)
{
    Readings readings;
    log_readings_open(&readings, file);
    while (log_readings_next(&readings))
        rank->clock_reads++;
    if (readings.corrupt)
        note_nonsense(rank, file, "clock reads", rank->clock_reads);
    log_readings_close(&readings);
}

static void take_status(StoryRank *rank, const RankStatus *status)
{
    rank->calls = status->calls;
    rank->polls = status->polls;
    rank->progress = log_status_progress(status);
    rank->stopped_errno = status->stopped_errno;
    rank->finalized = status->finalized;
    rank->failed = log_status_failed(status);
    rank->ending = status->ending.kind;
    rank->code = status->ending.code;
    rank->time = status->ending.time;
}

static void read_rank(Survey *reading, int number)
{
    Story *story = reading->story;
    StoryRank *rank = &story->ranks[number];
    RankFile file;
    rank->readable = tool_record_open_rank(story->record, number, &file);
    rank->damage = file.damage;
    rank->problem = file.problem;
    file.problem = NULL;
    if (rank->readable) {
        uint64_t limit = UINT64_MAX;
        const RankStatus *status =
            reading->where ? reading->where(reading->context, number, &limit) : &file.status;
        rank->host = log_format("%s", log_meta_get(&file.meta, "host", ""));
        rank->pid = log_meta_number(&file.meta, "pid", 0);
        for (const char *pvar = NULL; (pvar = log_meta_next(&file.meta, "pvar", pvar));)
            log_meta_add(&rank->pvars, "pvar", pvar);
        rank->bytes = (uint64_t)file.file_size;
        rank->unsealed = file.tail;
        take_status(rank, status);
        if (rank->ending != ENDING_NONE && (rank->failed || !rank->finalized))
            rank->place = tool_symbols_place(&status->ending.backtrace);
        reading->running = reading->running || tool_record_rank_is_alive(&file);
        /* Every rank's collectives must be counted as soon as one rank may wait in one. */
        if (reading->counting || reading->where || !rank->finalized ||
            log_meta_number(&story->record->job, "status", 1) != 0)
            read_events(reading, &file, status, limit);
        else
            tool_waits_add(story, number, status, NULL);
        if (reading->counting)
            count_clocks(rank, &file);
    }
    log_rank_close(&file);
}

static void read_ranks(Survey *reading, const Record *record)
{
    Story *story = reading->story;
    *story = (Story){.record = record,
                     .first_failed = -1,
                     .ranks = log_alloc((size_t)record->size, sizeof *story->ranks),
                     .warnings = log_alloc(CALL_COUNT, sizeof *story->warnings)};
    reading->running = record->running;
    for (int rank = 0; rank < record->size; rank++) {
        tool_progress("reading", (uint64_t)rank, (uint64_t)record->size);
        read_rank(reading, rank);
    }
    tool_progress_end();
    for (StoryRank *rank = story->ranks; rank < story->ranks + record->size; rank++) {
        /* A running rank may not have begun its file, or may keep its tail on another host. */
        if (reading->running && (rank->damage == LOG_MISSING || rank->damage == LOG_CUT)) {
            free(rank->problem);
            rank->problem = NULL;
            rank->damage = LOG_OK;
        }
        story->damaged += rank->damage != LOG_OK;
    }
}

static bool job_ended(const Story *story, const char *how)
{
    return strcmp(log_meta_get(&story->record->job, "ending", ""), how) == 0;
}

/* Whether a rank that was killed died before one that failed, which then may only have suffered
 * from it. Clocks on different hosts cannot tell, but a lost peer shows as an MPI error. */
static bool died_before(const StoryRank *killed, const StoryRank *failed)
{
    return killed->time < failed->time &&
           (strcmp(killed->host, failed->host) == 0 || failed->ending == ENDING_MPI_ERROR);
}

static int find_first(Story *story)
{
    const Meta *job = &story->record->job;
    uint64_t stop_time = (uint64_t)log_meta_number(job, "stop_time", -1);
    long long first_dead = log_meta_number(job, "first_dead", -1);
    const StoryRank *failed = NULL;
    const StoryRank *killed = NULL;
    for (StoryRank *rank = story->ranks; rank < story->ranks + story->record->size; rank++) {
        bool vanished = rank - story->ranks == first_dead && rank->ending == ENDING_NONE &&
                        rank->calls > 0 && !rank->finalized && !rank->stopped_errno;
        if (vanished)
            rank->time = (uint64_t)log_meta_number(job, "first_dead_time", 0);
        if (rank->time >= stop_time)
            continue;
        if (rank->failed && (!failed || rank->time < failed->time))
            failed = rank;
        if ((vanished || rank->ending == ENDING_KILLED) && (!killed || rank->time < killed->time))
            killed = rank;
    }
    if (failed && !(killed && died_before(killed, failed)))
        return (int)(failed - story->ranks);
    bool by_itself = job_ended(story, "exit") || !job->size;
    return killed && by_itself ? (int)(killed - story->ranks) : -1;
}

static void read_failure(Story *story)
{
    RankFile file;
    story->failure = log_alloc(1, sizeof *story->failure);
    if (tool_record_open_rank(story->record, story->first_failed, &file))
        *story->failure = file.status;
    log_rank_close(&file);
}

static Outcome find_outcome(const Story *story)
{
    /* Only the launcher sees a SIGKILL that comes after MPI_Finalize. MPICH's exits with 9. */
    bool finished =
        log_meta_number(&story->record->job, "status", 0) % SHELL_SIGNAL_BASE != SIGKILL;
    bool known = story->damaged == 0;
    for (const StoryRank *rank = story->ranks; rank < story->ranks + story->record->size; rank++) {
        finished &= rank->finalized && rank->ending != ENDING_KILLED;
        known &= !rank->stopped_errno;
    }
    if (job_ended(story, "hang"))
        return OUTCOME_HUNG;
    if (story->first_failed >= 0 && story->ranks[story->first_failed].failed)
        return OUTCOME_FAILED;
    if (!known)
        return OUTCOME_UNKNOWN;
    return finished ? OUTCOME_FINISHED : OUTCOME_KILLED;
}

static int infer_status(const Story *story)
{
    if (story->outcome == OUTCOME_FINISHED || story->outcome == OUTCOME_RUNNING)
        return 0;
    if (story->first_failed < 0)
        return SHELL_SIGNAL_BASE + SIGKILL;
    const StoryRank *rank = &story->ranks[story->first_failed];
    if (rank->ending == ENDING_CRASH || rank->ending == ENDING_KILLED)
        return SHELL_SIGNAL_BASE + (uint8_t)rank->code % SHELL_SIGNAL_BASE;
    return (uint8_t)rank->code ? (uint8_t)rank->code : 1;
}

/* Ranks that wait for each other may only be waiting for messages that are on their way. */
static bool cycle_lasts(const Story *story)
{
    usleep(SECOND_LOOK_US);
    const char *dir = log_meta_get(&story->record->meta, "tail_dir", story->record->name);
    RankStatus now;
    for (size_t i = 0; i < story->cycle_length; i++) {
        const StoryRank *then = &story->ranks[story->cycle[i]];
        if (!log_rank_peek(dir, story->cycle[i], &now) ||
            log_status_progress(&now) > then->progress + 1)
            return false;
    }
    return true;
}

static void read_story(Story *story, const Record *record, bool counting)
{
    Survey reading = {.story = story, .counting = counting};
    read_ranks(&reading, record);
    story->first_failed = find_first(story);
    if (story->first_failed >= 0)
        read_failure(story);
    story->outcome = reading.running ? OUTCOME_RUNNING : find_outcome(story);
    story->status = (int)log_meta_number(&record->job, "status", infer_status(story));

    long long idle = log_meta_number(&record->job, "idle_ms", -1);
    bool killed = story->outcome == OUTCOME_KILLED;
    tool_waits_link(story, story->outcome == OUTCOME_HUNG || reading.running ||
                               (killed && (idle < 0 || idle >= STUCK_MS)));
    if (killed && story->cycle && idle >= STUCK_MS) {
        story->outcome = OUTCOME_HUNG;
        story->first_failed = -1;
        free(story->failure);
        story->failure = NULL;
    }
    if (reading.running && story->cycle && !cycle_lasts(story))
        story->cycle_length = 0;
}

void tool_story_read(Story *story, const Record *record)
{
    read_story(story, record, true);
}

void tool_story_skim(Story *story, const Record *record)
{
    read_story(story, record, false);
}

void tool_story_read_at(Story *story, const Record *record, StoryWhere *where, void *context)
{
    read_ranks(&(Survey){.story = story, .where = where, .context = context}, record);
    story->outcome = OUTCOME_HUNG;
    story->status = EXIT_HANG;
    tool_waits_link(story, true);
}

void tool_story_free(Story *story)
{
    if (!story->ranks)
        return;
    tool_waits_free(story);
    for (StoryRank *rank = story->ranks; rank < story->ranks + story->record->size; rank++) {
        free(rank->problem);
        free(rank->host);
        log_meta_free(&rank->pvars);
        free(rank->place);
    }
    free(story->ranks);
    free(story->failure);
    free(story->warnings);
    *story = (Story){0};
}
