/* mpirr info */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "libformat/calls.h"
#include "tools/hosts/live.h"
#include "tools/outcome/files.h"
#include "tools/outcome/jobs.h"
#include "tools/util/cli.h"
#include "tools/launch/relaunch.h"
#include "tools/solo/solo.h"
#include "tools/outcome/summary.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"

enum { MOST_HOSTS = 8 };

static bool json, verbose;

static const Option options[] = {
    {"json", .help = "print one JSON object", .flag = &json},
    {"verbose", 'v', .help = "also list each rank's counts, MPI's variables and all files",
     .flag = &verbose},
    {0},
};

static const char *const SWITCHES[] = {"verify",   "clocks",  "reductions",
                                       "threaded", "threads", "files"};

static RankSummary add_up(const RunSummary *summary)
{
    RankSummary total = {0};
    for (const RankSummary *rank = summary->ranks; rank < summary->ranks + summary->record->size;
         rank++) {
        total.bytes += rank->bytes;
        total.calls += rank->calls;
        total.events += rank->events;
        total.receives += rank->receives;
        total.wildcards += rank->wildcards;
        total.sends += rank->sends;
        total.polls += rank->polls;
        total.clock_reads += rank->clock_reads;
        total.steps += rank->steps;
        total.logged_steps += rank->logged_steps;
        total.unresolved += rank->unresolved;
    }
    return total;
}

/* From each host to its ranks, in order of first rank. */
static json_t *find_hosts(const RunSummary *summary)
{
    json_t *hosts = json_object();
    for (int rank = 0; rank < summary->record->size; rank++) {
        if (!summary->ranks[rank].host)
            continue;
        json_t *name = tool_json_text(summary->ranks[rank].host);
        if (!json_object_get(hosts, json_string_value(name)))
            json_object_set_new(hosts, json_string_value(name), json_array());
        json_array_append_new(json_object_get(hosts, json_string_value(name)), json_integer(rank));
        json_decref(name);
    }
    return hosts;
}

/* From each performance variable to its highest value, and the first rank that had it. */
static json_t *find_peaks(const RunSummary *summary)
{
    json_t *peaks = json_object();
    for (int rank = 0; rank < summary->record->size; rank++) {
        const Meta *pvars = &summary->ranks[rank].pvars;
        for (const char *entry = NULL; (entry = format_meta_next(pvars, "pvar", entry));) {
            int length = (int)strcspn(entry, "=");
            json_int_t peak = entry[length] ? strtoll(entry + length + 1, NULL, 10) : 0;
            json_t *name = tool_json_take(base_format("%.*s", length, entry));
            json_t *best = json_object_get(peaks, json_string_value(name));
            if (peak > json_integer_value(json_object_get(best, "peak")))
                json_object_set_new(peaks, json_string_value(name),
                                    json_pack("{sI si}", "peak", peak, "rank", rank));
            json_decref(name);
        }
    }
    return peaks;
}

/* From each module to the number of its reads of the cycle counter that could not be patched. */
static json_t *find_unpatched(const RunSummary *summary)
{
    json_t *modules = json_object();
    for (int rank = 0; rank < summary->record->size; rank++) {
        const Meta *meta = &summary->ranks[rank].unpatched;
        for (const char *entry = NULL; (entry = format_meta_next(meta, "unpatched", entry));) {
            char *rest;
            json_int_t count = strtoll(entry, &rest, 10);
            json_t *name = tool_json_text(rest + (*rest == ' '));
            json_object_set_new(modules, json_string_value(name), json_integer(count));
            json_decref(name);
        }
    }
    return modules;
}

static long long start_time(const Record *record)
{
    return strtoll(format_record_get(record, "time", "0"), NULL, 10);
}

static char *describe_start(const Record *record)
{
    time_t seconds = start_time(record) / BILLION;
    struct tm parts;
    char text[sizeof "YYYY-MM-DDThh:mm:ssZ"] = "";
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&seconds, &parts));
    return base_format("%s", text);
}

/* Negative if unknown. */
static double duration(const Record *record)
{
    long long end = format_meta_number(&record->job, "end_time", -1);
    return end < 0 ? -1 : ((double)end - (double)start_time(record)) / BILLION;
}

static void set_text(json_t *object, const char *key, const Meta *meta, const char *meta_key)
{
    json_object_set_new(object, key, tool_json_text(format_meta_get(meta, meta_key, NULL)));
}

static int format_version(const Record *record)
{
    RankFile file;
    format_record_open_rank(record, (int)format_meta_number(&record->meta, "rank", 0), &file);
    int version = (int)file.good.version;
    format_rank_close(&file);
    return version;
}

static json_t *record_json(const Record *record)
{
    json_t *object = json_pack("{so si si so so so so}", "record", tool_json_text(record->name),
                               "format", format_version(record), "size", record->size, "command",
                               tool_json_meta(format_record_command_meta(record), "arg"),
                               "directory", tool_json_text(format_record_get(record, "cwd", NULL)),
                               "started", tool_json_take(describe_start(record)), "seconds",
                               duration(record) < 0 ? json_null() : json_real(duration(record)));
    static const char *const copied[] = {"run", "program", "build_id", "mpi", "abi"};
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        set_text(object, copied[i], &record->meta, copied[i]);
    json_object_set_new(object, "rebuilt",
                        json_boolean(tool_symbols_program_rebuilt(&record->meta)));
    for (size_t i = 0; i < COUNT_OF(SWITCHES); i++)
        json_object_set_new(object, SWITCHES[i],
                            json_boolean(format_meta_number(&record->meta, SWITCHES[i], 0)));
    set_text(object, "stdin", &record->job, "stdin");
    json_object_set_new(object, "environment",
                        tool_json_meta(format_record_command_meta(record), "env"));
    json_object_set_new(object, "cvars", tool_json_meta(&record->meta, "cvar"));
    json_object_set_new(object, "job_problem", tool_json_text(record->job_problem));
    return object;
}

static void print_json(const RunSummary *summary, const Inventory *files)
{
    json_t *warnings = json_array();
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (summary->warnings[call])
            json_array_append_new(warnings,
                                  json_pack("{ss sI}", "call", format_call_name(call), "ranks",
                                            (json_int_t)summary->warnings[call]));
    RankSummary total = add_up(summary);
    json_t *object = record_json(summary->record);
    json_object_update_new(
        object,
        json_pack("{sI sI sI sI sI sI sI sI sI si so so}", "bytes", (json_int_t)total.bytes,
                  "calls", (json_int_t)total.calls, "events", (json_int_t)total.events, "receives",
                  (json_int_t)total.receives, "wildcard_receives", (json_int_t)total.wildcards,
                  "sends", (json_int_t)total.sends, "failed_polls", (json_int_t)total.polls,
                  "clock_reads", (json_int_t)total.clock_reads, "debts",
                  (json_int_t)total.unresolved, "damaged", summary->damaged, "warnings", warnings,
                  "hosts", find_hosts(summary)));
    json_object_set_new(object, "steps", json_integer((json_int_t)total.steps));
    json_object_set_new(object, "logged_steps", json_integer((json_int_t)total.logged_steps));
    json_object_set_new(object, "job", json_integer(summary->record->job_number));
    json_object_set_new(object, "jobs", tool_jobs_json(summary->record));
    json_object_set_new(object, "paths", tool_files_json(files));
    json_object_set_new(object, "kept_bytes",
                        json_integer((json_int_t)tool_files_kept_bytes(files)));
    json_object_set_new(object, "unpatched", find_unpatched(summary));
    json_object_set_new(object, "pvars", find_peaks(summary));
    json_object_update_new(object, tool_summary_json(summary));
    tool_json_print(object);
}

static void print_hosts(const RunSummary *summary)
{
    json_t *hosts = find_hosts(summary);
    size_t shown = 0;
    const char *host;
    json_t *members;
    json_object_foreach(hosts, host, members)
    {
        if (shown == MOST_HOSTS && !verbose) {
            tool_text_row("", base_format("and %zu more", json_object_size(hosts) - shown));
            break;
        }
        size_t count = json_array_size(members);
        int *ranks = base_alloc(count, sizeof *ranks);
        for (size_t i = 0; i < count; i++)
            ranks[i] = (int)json_integer_value(json_array_get(members, i));
        char *list = tool_text_ranks(ranks, count);
        tool_text_row(shown++ ? "" : "hosts", base_format("%s: %s", host, list));
        free(list);
        free(ranks);
    }
    json_decref(hosts);
}

static void print_values(const char *label, const Meta *meta, const char *key, bool all)
{
    size_t count = 0;
    for (const char *value = NULL; (value = format_meta_next(meta, key, value)); count++)
        if (all)
            tool_text_row(count ? "" : label, base_format("%s", value));
    if (count && !all)
        tool_text_row(label, base_format("%zu kept; --verbose lists them", count));
}

static void print_peaks(const RunSummary *summary)
{
    json_t *peaks = find_peaks(summary);
    size_t shown = 0;
    const char *name;
    json_t *best;
    json_object_foreach(peaks, name, best)
    {
        tool_text_row(shown++ ? "" : "pvars",
                      base_format("%s reached %lld, on rank %lld", name,
                                  json_integer_value(json_object_get(best, "peak")),
                                  json_integer_value(json_object_get(best, "rank"))));
    }
    json_decref(peaks);
}

static char *describe_switches(const Record *record)
{
    Text text;
    FILE *out = tool_text_open(&text);
    fputs("message order", out);
    static const char *const words[] = {"payload checksums",   "clocks",
                                        "reductions",          "thread order",
                                        "locks and schedules", "files"};
    for (size_t i = 0; i < COUNT_OF(SWITCHES); i++)
        if (format_meta_number(&record->meta, SWITCHES[i], 0))
            fprintf(out, ", %s", words[i]);
    if (strcmp(format_meta_get(&record->job, "stdin", ""), "kept") == 0)
        fputs(", standard input", out);
    return tool_text_close(&text);
}

/* MPICH's version text has many lines, and a tab in the first. */
static char *describe_mpi(const Record *record)
{
    const char *version = format_meta_get(&record->meta, "mpi", "unknown");
    char *text = base_format("%.*s", (int)strcspn(version, ",\n"), version);
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
    return text;
}

static void print_job(const RunSummary *summary)
{
    const Record *record = summary->record;
    Words command = {0};
    tool_relaunch_recorded(record, &command);
    tool_text_row("record",
                  base_format("%s, %d rank%s, format %d", record->name, record->size,
                              tool_plural((uint64_t)record->size), format_version(record)));
    tool_text_row(record->job.size ? "command" : "replays as", tool_text_command(command.items));
    tool_words_free(&command);
    tool_jobs_print(record);
    tool_text_row("directory", base_format("%s", format_record_get(record, "cwd", "unknown")));
    tool_text_row(
        "program",
        base_format("%s%s", format_meta_get(&record->meta, "program", "unknown"),
                    tool_symbols_program_rebuilt(&record->meta) ? " (rebuilt since)" : ""));
    tool_text_row("MPI", describe_mpi(record));
    tool_text_row("started", describe_start(record));
    if (duration(record) >= 0)
        tool_text_row("ended", base_format("after %.2f s, with exit status %d", duration(record),
                                           summary->status));
    print_hosts(summary);
    tool_text_row("keeps", describe_switches(record));
    print_values("variables", format_record_command_meta(record), "env", verbose);
    print_values("cvars", &record->meta, "cvar", verbose);
    print_peaks(summary);
}

static char *describe_counts(const RankSummary *rank)
{
    return base_format("%" PRIu64 " calls: %" PRIu64 " receives (%" PRIu64 " wildcard), %" PRIu64
                       " sends, %" PRIu64 " failed polls; %" PRIu64 " clock reads",
                       rank->calls, rank->receives, rank->wildcards, rank->sends, rank->polls,
                       rank->clock_reads);
}

static void print_unpatched(const RunSummary *summary)
{
    json_t *modules = find_unpatched(summary);
    const char *name;
    json_t *places;
    json_object_foreach(modules, name, places)
    {
        json_int_t count = json_integer_value(places);
        tool_text_row("warning",
                      base_format("the cycle counter is not recorded at %lld place%s in %s", count,
                                  tool_plural((uint64_t)count), name));
    }
    json_decref(modules);
}

static void print_counts(const RunSummary *summary)
{
    RankSummary total = add_up(summary);
    tool_text_row("counts", describe_counts(&total));
    for (int rank = 0; verbose && rank < summary->record->size; rank++) {
        char *label = base_format("  rank %d", rank);
        tool_text_row(label, describe_counts(&summary->ranks[rank]));
        free(label);
    }
    if (total.steps)
        tool_text_row("threads",
                      base_format("%" PRIu64 " steps at locks and schedules, of which %" PRIu64
                                  " had to be logged",
                                  total.steps, total.logged_steps));
    char *size = tool_text_size(total.bytes);
    tool_text_row("size", total.receives && summary->outcome != OUTCOME_RUNNING
                              ? base_format("%s, %.*f bytes per receive", size,
                                            total.bytes < total.receives ? 3 : 1,
                                            (double)total.bytes / (double)total.receives)
                              : base_format("%s", size));
    free(size);
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (summary->warnings[call])
            tool_text_row("warning", base_format("%s is not reproduced; %u rank%s called it",
                                                 format_call_name(call), summary->warnings[call],
                                                 tool_plural(summary->warnings[call])));
    print_unpatched(summary);
    if (total.unresolved)
        tool_text_row("warning",
                      base_format("the record ends in debt: it lacks the match of %" PRIu64
                                  " receive%s, so a replay may differ there",
                                  total.unresolved, tool_plural(total.unresolved)));
    tool_summary_print_damage(stdout, summary, "damage      ");
}

static int run(const Arguments *arguments)
{
    if (tool_solo_is_named(arguments->operands[0]))
        return tool_solo_info(arguments->operands[0], json);
    Record record;
    if (!format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    hosts_live_refresh(&record);
    RunSummary summary;
    tool_summary_read(&summary, &record);
    Inventory files;
    tool_files_read(&files, &record);
    if (json) {
        print_json(&summary, &files);
    } else {
        print_job(&summary);
        print_counts(&summary);
        tool_files_print(&files, format_record_get(&record, "cwd", ""), verbose);
        putchar('\n');
        tool_summary_print(stdout, &summary);
    }
    bool damaged = summary.damaged || record.job_problem || (files.problem && !record.running);
    format_inventory_free(&files);
    if (damaged)
        base_remark("%s is damaged; 'mpirr check' says how much of it is usable", record.name);
    tool_summary_free(&summary);
    format_record_close(&record);
    return damaged ? EXIT_MPIRR : 0;
}

TOOL_COMMAND(.name = "info", .summary = "tell how a recorded job ended, and what the record holds",
             .usage = "[DIR | SOLO] [OPTIONS]",
             .description =
                 "Says which rank failed first, how and where, and what every other rank was\n"
                 "waiting for. The job may still be running. DIR defaults to the latest record.\n",
             .options = options, .max_operands = 1, .run = run)
