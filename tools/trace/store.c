#include "tools/trace/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/variables.h"
#include "tools/analysis/load.h"
#include "tools/supervise/replay_job.h"
#include "tools/util/symbols.h"
#include "tools/util/terminal.h"
#include "tools/util/folder.h"
#include "tools/util/draft.h"

#define DRAFT_PREFIX "trace-draft-"

char *trace_store_fingerprint(const Record *record)
{
    uLong crc = 0;
    for (int rank = 0; rank < record->size; rank++) {
        RankFile file;
        format_record_open_rank(record, rank, &file);
        uint64_t facts[] = {file.damage,       file.good.file_id, (uint64_t)file.good.offset,
                            file.status.calls, file.status.polls, file.status.digest};
        crc = crc32(crc, (const Bytef *)facts, sizeof facts);
        format_rank_close(&file);
    }
    return base_format("%d:%08lx:%s", record->size, crc, format_meta_get(&record->meta, "run", ""));
}

static uint32_t failure_place(Loader *loader, const RunSummary *summary)
{
    const Backtrace *stack = summary->failure ? &summary->failure->ending.backtrace : NULL;
    const Frame *frame = stack ? tool_symbols_own_frame(stack) : NULL;
    if (!frame || frame->module >= stack->module_count)
        return TRACE_NONE;
    const Module *module = &stack->modules[frame->module];
    return analysis_load_place(loader, module->path, module->build_id, frame->address);
}

static void replace_text(char **text, char *with)
{
    free(*text);
    *text = with;
}

static void refuse_length(const Record *record, const char *excess)
{
    base_remark("%s is too long to analyse: it has %s; record a shorter run", record->name, excess);
}

/* Known from the ranks' statuses, so that no replay is spent on a trace that cannot be loaded. */
static bool has_too_many_calls(const RunSummary *summary)
{
    uint64_t total = 0;
    for (int rank = 0; rank < summary->record->size; rank++) {
        uint64_t calls = summary->ranks[rank].progress;
        total += calls;
        if (calls > TRACE_MAX_ITEMS || total > UINT32_MAX) {
            refuse_length(summary->record, calls > TRACE_MAX_ITEMS
                                               ? "2^30 or more calls on one rank"
                                               : "2^32 or more calls");
            return true;
        }
    }
    return false;
}

/* `refused` says whether there has been a remark that the trace is too long. */
static Trace *read_folder(const RunSummary *summary, const char *folder, Places *places,
                          unsigned flags, bool *refused)
{
    const Record *record = summary->record;
    Loader *loader = analysis_load_begin(record->size, places, flags);
    analysis_load_folder(loader, folder, format_meta_get(&record->meta, "run", ""));
    uint32_t place = failure_place(loader, summary);
    *refused = analysis_load_excess(loader) != NULL;
    if (*refused)
        refuse_length(record, analysis_load_excess(loader));
    Trace *trace = analysis_load_end(loader);
    if (!trace)
        return NULL;
    replace_text(&trace->record, base_format("%s", record->name));
    replace_text(&trace->program, base_format("%s", format_meta_get(&record->meta, "program", "")));
    free(trace->failure.text);
    trace->failure = (TraceFailure){summary->outcome, summary->first_failed, place,
                                    tool_summary_headline(summary)};
    return trace;
}

/* A trace's folder holds nothing but files. */
static void remove_folder(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *suffix = strrchr(file->d_name, '.');
        if (strcmp(file->d_name, "index") == 0 || (suffix && strcmp(suffix, ".trace") == 0))
            unlinkat(fd, file->d_name, 0);
    }
    closedir(folder);
    rmdir(path);
}

static bool open_draft_in_record(const Record *record, Draft *draft)
{
    tool_draft_sweep(record->dir, DRAFT_PREFIX, remove_folder);
    char *failure = base_format("the trace will not be kept: cannot write in %s", record->name);
    bool opened = tool_draft_open(draft, failure, "%s/" DRAFT_PREFIX, record->dir);
    free(failure);
    return opened;
}

static void show_progress(Replay *replay, const RunSummary *summary)
{
    uint64_t total = 0;
    for (int rank = 0; rank < summary->record->size; rank++)
        total += summary->ranks[rank].calls;
    tool_progress("tracing", tool_replay_calls(replay), total);
}

/* What the program printed is in the way, unless the replay goes wrong. */
static void show_errors(FILE *errors)
{
    enum { SHOWN = 4096 };
    char text[SHOWN];
    if (fseek(errors, -SHOWN, SEEK_END) != 0)
        rewind(errors);
    fwrite(text, 1, fread(text, 1, sizeof text, errors), stderr);
}

static bool run_replay(const RunSummary *summary, char *const *command, const char *folder,
                       unsigned flags)
{
    if (!(flags & TRACE_QUIET))
        base_remark("replaying %s to trace it", summary->record->name);
    FILE *errors = tmpfile();

    /* Nothing holds a rank that dies by SIGKILL or _exit, and the launcher would end the others.
     * Ranks can die too close together to tell which was first, so all the killed ones stop. */
    int first = summary->first_failed;
    bool parks = first >= 0 && !summary->ranks[first].failed;
    char *variables[] = {base_variable_setting(VARIABLE_TRACE, folder),
                         base_variable_setting(VARIABLE_TRACE_PARK, parks ? "1" : NULL), NULL};
    Replay *replay =
        tool_replay_job_start(&(ReplaySpec){.record = summary->record,
                                            .partial = true,
                                            .job = {.command = command,
                                                    .variables = variables,
                                                    .errors = errors ? fileno(errors) : 0,
                                                    .silent = true}});
    bool faithful = false;
    if (replay) {
        while (tool_replay_poll(replay) == VERDICT_NONE)
            if (!(flags & TRACE_QUIET))
                show_progress(replay, summary);
        tool_progress_end();
        Verdict verdict = tool_replay_finish(replay);
        faithful = tool_verdict_is_faithful(&verdict);
        if (!faithful && errors)
            show_errors(errors);
        if (!faithful || (verdict.caveats && !(flags & TRACE_QUIET)))
            tool_verdict_print(&verdict);
        free(verdict.report);
    }
    if (errors)
        fclose(errors);
    free(variables[0]);
    free(variables[1]);
    return faithful;
}

/* Another command may get there first, with a trace that is just as good. */
static void keep_draft(const Record *record, Draft *draft, const Places *places,
                       const char *fingerprint)
{
    char *folder = base_format(TRACE_FOLDER_FORMAT, record->ranks_dir);
    replace_text(&draft->failure,
                 base_format("the trace will not be kept: cannot write %s", folder));
    if (analysis_places_save(places, draft->folder, fingerprint) || tool_draft_fail(draft)) {
        remove_folder(folder);
        tool_draft_commit(draft, draft->folder, folder, DRAFT_YIELD);
    }
    free(folder);
}

static Trace *make_trace(const RunSummary *summary, char *const *command, const char *fingerprint,
                         unsigned flags)
{
    const Record *record = summary->record;
    Draft draft;
    bool in_record = open_draft_in_record(record, &draft);
    if (!in_record && !tool_draft_open_temporary(&draft, "trace"))
        return NULL;
    Places places = {0};
    Trace *trace = NULL;
    bool refused;
    if (!run_replay(summary, command, draft.folder, flags))
        base_remark("%s has no trace, because its replay did not get to the end", record->name);
    else if (!(trace = read_folder(summary, draft.folder, &places, flags, &refused)) && !refused)
        base_remark("the replay of %s left no whole trace; every rank must be able to write in %s",
                    record->name, in_record ? record->dir : tool_folder_temporary());
    else if (trace && in_record)
        keep_draft(record, &draft, &places, fingerprint);
    analysis_places_free(&places);
    tool_draft_close(&draft);
    return trace;
}

static Trace *read_kept(const RunSummary *summary, const char *fingerprint, unsigned flags,
                        bool *refused)
{
    char *folder = base_format(TRACE_FOLDER_FORMAT, summary->record->ranks_dir);
    Places places = {0};
    Trace *trace = analysis_places_load(&places, folder, fingerprint)
                       ? read_folder(summary, folder, &places, flags, refused)
                       : NULL;
    if (!trace && !*refused && access(folder, F_OK) == 0 && !(flags & TRACE_QUIET))
        base_remark("the trace in %s is damaged, or of another record or version",
                    summary->record->name);
    else if (trace && summary->damaged)
        tool_summary_print_damage(stderr, summary, "mpirr: ");
    analysis_places_free(&places);
    free(folder);
    return trace;
}

Trace *trace_store_get(const Record *record, char *const *command, unsigned flags)
{
    RunSummary summary;
    tool_summary_skim(&summary, record);
    char *fingerprint = trace_store_fingerprint(record);
    bool refused = has_too_many_calls(&summary);
    Trace *trace =
        refused || flags & TRACE_AFRESH ? NULL : read_kept(&summary, fingerprint, flags, &refused);
    if (!trace && !refused)
        trace = make_trace(&summary, command, fingerprint, flags);
    free(fingerprint);
    tool_summary_free(&summary);
    return trace;
}
