#include "tools/outcome/summary.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/calls.h"
#include "libformat/reading.h"
#include "libformat/sync.h"
#include "tools/hosts/live.h"
#include "tools/launch/launcher.h"
#include "tools/util/symbols.h"
#include "tools/util/terminal.h"
#include "tools/outcome/collectives.h"
#include "tools/outcome/waits.h"

enum {
    STUCK_MS = 2000,         /* a job that was killed after being idle for this long was stuck */
    SECOND_LOOK_US = 200000, /* a running job's cycle must last this long */
    PROGRESS_MASK = (1 << 20) - 1,
};

typedef struct {
    RunSummary *summary;
    CollectiveAudit *collectives;
    bool counting;
    bool running;
    RankLocator *where;
    void *context;
} Survey;

static void count_step(RunSummary *summary, RankSummary *rank, const Step *step, bool *warned)
{
    const Event *event = &step->event;
    if (event->kind == EVENT_RECEIVE && event->peer >= 0 && !(event->flags & FLAG_CANCELLED)) {
        rank->receives++;
        rank->wildcards += (event->flags & (FLAG_ANY_SOURCE | FLAG_ANY_TAG)) != 0;
    } else if (event->kind == EVENT_SEND) {
        rank->sends++;
    } else if (event->kind == EVENT_WARNING && event->call < CALL_COUNT && !warned[event->call]) {
        warned[event->call] = true;
        summary->warnings[event->call]++;
    }
}

static void note_nonsense(RankSummary *rank, const RankFile *file, const char *what, uint64_t count)
{
    if (rank->damage != DAMAGE_NONE)
        return;
    rank->damage = DAMAGE_CORRUPT;
    rank->problem = base_format("%s is corrupt: it makes no sense after %" PRIu64 " %s", file->path,
                                count, what);
}

static void read_events(const Survey *reading, const RankFile *file, const RankStatus *status,
                        const ThreadTable *threads, uint64_t limit)
{
    RunSummary *summary = reading->summary;
    RankSummary *rank = &summary->ranks[file->rank];
    bool warned[CALL_COUNT] = {0};
    History history;
    format_history_open_without_ids(&history, file);
    for (Step step; rank->events < limit && format_history_next(&history, &step);) {
        count_step(summary, rank, &step, warned);
        tool_collectives_add_step(reading->collectives, &history, &step);
        if ((++rank->events & PROGRESS_MASK) == 0)
            tool_progress("reading", (uint64_t)file->rank, (uint64_t)file->size);
    }
    rank->sends += status->folded;
    rank->unresolved = history.unresolved;
    if (history.corrupt)
        note_nonsense(rank, file, "events", rank->events);
    tool_collectives_end_rank(reading->collectives, &history);
    tool_waits_add(summary, file->rank, status, threads, &history);
    format_history_close(&history);
}

static void count_clocks(RankSummary *rank, const RankFile *file)
{
    Readings readings;
    format_readings_open(&readings, file);
    while (format_readings_next(&readings))
        rank->clock_reads++;
    if (readings.corrupt)
        note_nonsense(rank, file, "clock reads", rank->clock_reads);
    format_readings_close(&readings);
}

static void count_steps(RankSummary *rank, const RankFile *file)
{
    SyncTotals totals;
    if (!format_sync_count(file, &totals))
        note_nonsense(rank, file, "threads' steps", totals.events);
    rank->steps = totals.steps;
    rank->logged_steps = totals.events;
}

static void take_status(RankSummary *rank, const RankStatus *status)
{
    rank->calls = status->calls;
    rank->polls = status->polls;
    rank->progress = format_status_progress(status);
    rank->stopped_errno = status->stopped_errno;
    rank->finalized = status->finalized;
    rank->failed = format_status_failed(status);
    rank->raised = status->raised;
    rank->ending = status->ending.kind;
    rank->code = status->ending.code;
    rank->time = status->ending.time;
}

static void read_rank(Survey *reading, int number)
{
    RunSummary *summary = reading->summary;
    RankSummary *rank = &summary->ranks[number];
    RankFile file;
    rank->readable = format_record_open_rank(summary->record, number, &file);
    rank->damage = file.damage;
    rank->problem = file.problem;
    file.problem = NULL;
    if (rank->readable) {
        uint64_t limit = UINT64_MAX;
        ThreadTable replayed = {0};
        const ThreadTable *threads = reading->where ? &replayed : &file.threads;
        const RankStatus *status = reading->where
                                       ? reading->where(reading->context, number, &replayed, &limit)
                                       : &file.status;
        rank->host = base_format("%s", format_meta_get(&file.meta, "host", ""));
        rank->pid = format_meta_number(&file.meta, "pid", 0);
        for (const char *pvar = NULL; (pvar = format_meta_next(&file.meta, "pvar", pvar));)
            format_meta_add(&rank->pvars, "pvar", pvar);
        for (const char *entry = NULL; (entry = format_meta_next(&file.meta, "unpatched", entry));)
            format_meta_add(&rank->unpatched, "unpatched", entry);
        rank->bytes = (uint64_t)file.file_size;
        rank->any_thread_calls = format_meta_number(&file.meta, "threaded", 0) ||
                                 format_meta_number(&file.meta, "serialized", 0);
        rank->unsealed = file.tail;
        take_status(rank, status);
        if (rank->raised || (rank->ending != ENDING_NONE && (rank->failed || !rank->finalized)))
            rank->place = tool_symbols_place(&status->ending.backtrace);
        reading->running = reading->running || format_record_rank_is_alive(&file);
        /* Every rank's collectives must be counted as soon as one rank may wait in one. */
        if (reading->counting || reading->where || !rank->finalized ||
            format_meta_number(&summary->record->job, "status", 1) != 0)
            read_events(reading, &file, status, threads, limit);
        else
            tool_waits_add(summary, number, status, threads, NULL);
        if (reading->counting) {
            count_clocks(rank, &file);
            count_steps(rank, &file);
        }
        format_threads_free(&replayed);
    }
    format_rank_close(&file);
}

static void read_ranks(Survey *reading, const Record *record)
{
    RunSummary *summary = reading->summary;
    *summary = (RunSummary){.record = record,
                            .first_failed = -1,
                            .ranks = base_alloc((size_t)record->size, sizeof *summary->ranks),
                            .warnings = base_alloc(CALL_COUNT, sizeof *summary->warnings)};
    reading->collectives = tool_collectives_start(summary);
    reading->running = record->running;
    for (int rank = 0; rank < record->size; rank++) {
        tool_progress("reading", (uint64_t)rank, (uint64_t)record->size);
        read_rank(reading, rank);
    }
    tool_progress_end();
    for (RankSummary *rank = summary->ranks; rank < summary->ranks + record->size; rank++) {
        /* A running rank may not have begun its file, or may keep its tail on another host. */
        if (reading->running && (rank->damage == DAMAGE_MISSING || rank->damage == DAMAGE_CUT)) {
            free(rank->problem);
            rank->problem = NULL;
            rank->damage = DAMAGE_NONE;
        }
        summary->damaged += rank->damage != DAMAGE_NONE;
    }
}

static bool job_ended(const RunSummary *summary, const char *how)
{
    return strcmp(format_meta_get(&summary->record->job, "ending", ""), how) == 0;
}

/* Whether a rank that was killed died before one that failed, which then may only have suffered
 * from it. Clocks on different hosts cannot tell, but a lost peer shows as an MPI error. */
static bool died_before(const RankSummary *killed, const RankSummary *failed)
{
    return killed->time < failed->time &&
           (strcmp(killed->host, failed->host) == 0 || failed->ending == ENDING_MPI_ERROR);
}

/* Slurm sends SIGTERM to a whole step at once, and srun ends the rest of a job with SIGKILL. */
static bool was_cancelled(const RunSummary *summary)
{
    int terminated = 0;
    for (int rank = 0; rank < summary->record->size; rank++)
        terminated +=
            summary->ranks[rank].ending == ENDING_KILLED && summary->ranks[rank].code == SIGTERM;
    return terminated > 1 && format_meta_get(&summary->record->meta, "slurm_step", NULL) &&
           tool_srun_is_in(&summary->record->job);
}

static int find_first(RunSummary *summary)
{
    const Meta *job = &summary->record->job;
    uint64_t stop_time = (uint64_t)format_meta_number(job, "stop_time", -1);
    long long first_dead = format_meta_number(job, "first_dead", -1);
    const RankSummary *failed = NULL;
    const RankSummary *killed = NULL;
    for (RankSummary *rank = summary->ranks; rank < summary->ranks + summary->record->size;
         rank++) {
        /* A damaged record may hide the ending that came first. */
        bool vanished = rank - summary->ranks == first_dead && rank->ending == ENDING_NONE &&
                        rank->calls > 0 && !rank->raised && !rank->finalized &&
                        !rank->stopped_errno && summary->damaged == 0;
        if (vanished)
            rank->time = (uint64_t)format_meta_number(job, "first_dead_time", 0);
        if (rank->time >= stop_time)
            continue;
        if ((rank->failed || rank->raised) && (!failed || rank->time < failed->time))
            failed = rank;
        if ((vanished || rank->ending == ENDING_KILLED) && (!killed || rank->time < killed->time))
            killed = rank;
    }
    if (failed && !(killed && died_before(killed, failed)))
        return (int)(failed - summary->ranks);
    bool by_itself = (job_ended(summary, "exit") || !job->size) && !was_cancelled(summary);
    return killed && by_itself ? (int)(killed - summary->ranks) : -1;
}

static void read_failure(RunSummary *summary)
{
    RankFile file;
    summary->failure = base_alloc(1, sizeof *summary->failure);
    if (format_record_open_rank(summary->record, summary->first_failed, &file))
        *summary->failure = file.status;
    format_rank_close(&file);
}

static Outcome find_outcome(const RunSummary *summary)
{
    /* Only the launcher sees a SIGKILL that comes after MPI_Finalize. MPICH's exits with 9. */
    bool finished =
        format_meta_number(&summary->record->job, "status", 0) % SHELL_SIGNAL_BASE != SIGKILL;
    bool known = summary->damaged == 0;
    for (const RankSummary *rank = summary->ranks; rank < summary->ranks + summary->record->size;
         rank++) {
        finished &= rank->finalized && rank->ending != ENDING_KILLED;
        known &= !rank->stopped_errno;
    }
    /* The rank then waits in MPI_Finalize, so the job may well have hung too. */
    if (summary->first_failed >= 0 && summary->ranks[summary->first_failed].raised)
        return OUTCOME_FAILED;
    if (job_ended(summary, "hang"))
        return OUTCOME_HUNG;
    if (summary->first_failed >= 0 && summary->ranks[summary->first_failed].failed)
        return OUTCOME_FAILED;
    if (!known)
        return OUTCOME_UNKNOWN;
    return finished ? OUTCOME_FINISHED : OUTCOME_KILLED;
}

static int infer_status(const RunSummary *summary)
{
    if (summary->outcome == OUTCOME_FINISHED || summary->outcome == OUTCOME_RUNNING)
        return 0;
    if (summary->first_failed < 0)
        return SHELL_SIGNAL_BASE + SIGKILL;
    const RankSummary *rank = &summary->ranks[summary->first_failed];
    if (rank->raised)
        return 1;
    if (rank->ending == ENDING_CRASH || rank->ending == ENDING_KILLED)
        return SHELL_SIGNAL_BASE + (uint8_t)rank->code % SHELL_SIGNAL_BASE;
    return (uint8_t)rank->code ? (uint8_t)rank->code : 1;
}

/* Ranks that wait for each other may only be waiting for messages that are on their way. */
static bool cycle_lasts(const RunSummary *summary)
{
    usleep(SECOND_LOOK_US);
    const Record *record = summary->record;
    char *dir =
        record->has_copied_tails && hosts_live_copy_tails(record->name)
            ? base_format(LIVE_FOLDER_FORMAT, record->name)
            : base_format("%s", format_meta_get(&record->meta, "tail_dir", record->ranks_dir));
    bool lasts = true;
    RankStatus now;
    for (size_t i = 0; i < summary->cycle_length && lasts; i++) {
        const RankSummary *then = &summary->ranks[summary->cycle[i]];
        lasts = format_rank_peek(dir, summary->cycle[i], &now) &&
                format_status_progress(&now) <= then->progress + 1;
    }
    for (size_t i = 0; i < summary->thread_cycle_length && lasts; i++) {
        ThreadRef ref = summary->thread_cycle[i];
        const ThreadSummary *then = &summary->ranks[ref.rank].threads[ref.index];
        lasts = format_rank_peek(dir, ref.rank, &now);
        ThreadTable threads =
            lasts ? format_rank_peek_threads(dir, ref.rank, &now) : (ThreadTable){0};
        const ThreadStatus *thread = format_threads_find(&threads, then->thread);
        lasts = thread && (!then->wait || (thread->wait && thread->waits == then->waits));
        format_threads_free(&threads);
    }
    free(dir);
    return lasts;
}

static void read_summary(RunSummary *summary, const Record *record, bool counting)
{
    Survey reading = {.summary = summary, .counting = counting};
    read_ranks(&reading, record);
    summary->first_failed = find_first(summary);
    if (summary->first_failed >= 0)
        read_failure(summary);
    summary->outcome = reading.running ? OUTCOME_RUNNING : find_outcome(summary);
    summary->status = (int)format_meta_number(&record->job, "status", infer_status(summary));

    long long idle = format_meta_number(&record->job, "idle_ms", -1);
    bool killed = summary->outcome == OUTCOME_KILLED;
    summary->may_be_torn = killed && !format_meta_get(&record->job, "ending", NULL);
    tool_waits_link(summary, summary->outcome == OUTCOME_HUNG || reading.running ||
                                 (killed && (idle < 0 || idle >= STUCK_MS)));
    if (killed && summary->cycle && idle >= STUCK_MS) {
        summary->outcome = OUTCOME_HUNG;
        summary->first_failed = -1;
        free(summary->failure);
        summary->failure = NULL;
    }
    if (reading.running && summary->cycle && !cycle_lasts(summary))
        summary->cycle_length = 0;
    tool_collectives_finish(reading.collectives);
}

void tool_summary_read(RunSummary *summary, const Record *record)
{
    read_summary(summary, record, true);
}

void tool_summary_skim(RunSummary *summary, const Record *record)
{
    read_summary(summary, record, false);
}

void tool_summary_read_at(RunSummary *summary, const Record *record, RankLocator *where,
                          void *context)
{
    Survey reading = {.summary = summary, .where = where, .context = context};
    read_ranks(&reading, record);
    summary->is_replayed = true;
    summary->outcome = OUTCOME_HUNG;
    summary->status = EXIT_HANG;
    tool_waits_link(summary, true);
    tool_collectives_finish(reading.collectives);
}

bool tool_summary_was_remote(const RunSummary *summary)
{
    const char *home = format_record_get(summary->record, "host", "");
    for (int rank = 0; rank < summary->record->size; rank++)
        if (summary->ranks[rank].host && strcmp(summary->ranks[rank].host, home) != 0)
            return true;
    return false;
}

void tool_summary_free(RunSummary *summary)
{
    if (!summary->ranks)
        return;
    tool_waits_free(summary);
    for (RankSummary *rank = summary->ranks; rank < summary->ranks + summary->record->size;
         rank++) {
        free(rank->problem);
        free(rank->host);
        format_meta_free(&rank->pvars);
        format_meta_free(&rank->unpatched);
        free(rank->place);
    }
    for (size_t i = 0; i < summary->mismatch_count; i++)
        free(summary->mismatches[i]);
    free(summary->ranks);
    free(summary->failure);
    free(summary->warnings);
    *summary = (RunSummary){0};
}
