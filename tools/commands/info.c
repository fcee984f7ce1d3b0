/* mpirr info */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "liblog/calls.h"
#include "tools/cli.h"
#include "tools/launch.h"
#include "tools/solo/solo.h"
#include "tools/story.h"
#include "tools/symbols.h"

enum { MOST_HOSTS = 8, NANOSECONDS = 1000000000 };

static bool json, verbose;

static const Option options[] = {
    {"json", .help = "print one JSON object", .flag = &json},
    {"verbose", 'v', .help = "also list each rank's counts, and MPI's variables", .flag = &verbose},
    {0},
};

static const char *const SWITCHES[] = {"verify", "clocks", "reductions", "threaded"};

static StoryRank add_up(const Story *story)
{
    StoryRank total = {0};
    for (const StoryRank *rank = story->ranks; rank < story->ranks + story->record->size; rank++) {
        total.bytes += rank->bytes;
        total.calls += rank->calls;
        total.events += rank->events;
        total.receives += rank->receives;
        total.wildcards += rank->wildcards;
        total.sends += rank->sends;
        total.polls += rank->polls;
        total.clock_reads += rank->clock_reads;
        total.debts += rank->debts;
    }
    return total;
}

/* From each host to its ranks, in order of first rank. */
static json_t *find_hosts(const Story *story)
{
    json_t *hosts = json_object();
    for (int rank = 0; rank < story->record->size; rank++) {
        if (!story->ranks[rank].host)
            continue;
        json_t *name = tool_json_text(story->ranks[rank].host);
        if (!json_object_get(hosts, json_string_value(name)))
            json_object_set_new(hosts, json_string_value(name), json_array());
        json_array_append_new(json_object_get(hosts, json_string_value(name)), json_integer(rank));
        json_decref(name);
    }
    return hosts;
}

/* From each performance variable to its highest value, and the first rank that had it. */
static json_t *find_peaks(const Story *story)
{
    json_t *peaks = json_object();
    for (int rank = 0; rank < story->record->size; rank++) {
        const Meta *pvars = &story->ranks[rank].pvars;
        for (const char *entry = NULL; (entry = log_meta_next(pvars, "pvar", entry));) {
            int length = (int)strcspn(entry, "=");
            json_int_t peak = entry[length] ? strtoll(entry + length + 1, NULL, 10) : 0;
            json_t *name = tool_json_take(log_format("%.*s", length, entry));
            json_t *best = json_object_get(peaks, json_string_value(name));
            if (peak > json_integer_value(json_object_get(best, "peak")))
                json_object_set_new(peaks, json_string_value(name),
                                    json_pack("{sI si}", "peak", peak, "rank", rank));
            json_decref(name);
        }
    }
    return peaks;
}

static long long start_time(const Record *record)
{
    return strtoll(tool_record_get(record, "time", "0"), NULL, 10);
}

static char *describe_start(const Record *record)
{
    time_t seconds = start_time(record) / NANOSECONDS;
    struct tm parts;
    char text[sizeof "YYYY-MM-DDThh:mm:ssZ"] = "";
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&seconds, &parts));
    return log_format("%s", text);
}

/* Negative if unknown. */
static double duration(const Record *record)
{
    long long end = log_meta_number(&record->job, "end_time", -1);
    return end < 0 ? -1 : ((double)end - (double)start_time(record)) / NANOSECONDS;
}

static const Meta *variables_of(const Record *record)
{
    return record->job.size ? &record->job : &record->meta;
}

static void set_text(json_t *object, const char *key, const Meta *meta, const char *meta_key)
{
    json_object_set_new(object, key, tool_json_text(log_meta_get(meta, meta_key, NULL)));
}

static json_t *record_json(const Record *record)
{
    json_t *object = json_pack("{so si si so so so so}", "record", tool_json_text(record->name),
                               "format", LOG_FORMAT_VERSION, "size", record->size, "command",
                               tool_json_meta(variables_of(record), "arg"), "directory",
                               tool_json_text(tool_record_get(record, "cwd", NULL)), "started",
                               tool_json_take(describe_start(record)), "seconds",
                               duration(record) < 0 ? json_null() : json_real(duration(record)));
    static const char *const copied[] = {"run", "program", "build_id", "mpi", "abi"};
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        set_text(object, copied[i], &record->meta, copied[i]);
    json_object_set_new(object, "rebuilt",
                        json_boolean(tool_symbols_program_rebuilt(&record->meta)));
    for (size_t i = 0; i < COUNT_OF(SWITCHES); i++)
        json_object_set_new(object, SWITCHES[i],
                            json_boolean(log_meta_number(&record->meta, SWITCHES[i], 0)));
    set_text(object, "stdin", &record->job, "stdin");
    json_object_set_new(object, "environment", tool_json_meta(variables_of(record), "env"));
    json_object_set_new(object, "cvars", tool_json_meta(&record->meta, "cvar"));
    json_object_set_new(object, "job_problem", tool_json_text(record->job_problem));
    return object;
}

static void print_json(const Story *story)
{
    json_t *warnings = json_array();
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (story->warnings[call])
            json_array_append_new(warnings, json_pack("{ss sI}", "call", log_call_name(call),
                                                      "ranks", (json_int_t)story->warnings[call]));
    StoryRank total = add_up(story);
    json_t *object = record_json(story->record);
    json_object_update_new(
        object,
        json_pack("{sI sI sI sI sI sI sI sI sI si so so}", "bytes", (json_int_t)total.bytes,
                  "calls", (json_int_t)total.calls, "events", (json_int_t)total.events, "receives",
                  (json_int_t)total.receives, "wildcard_receives", (json_int_t)total.wildcards,
                  "sends", (json_int_t)total.sends, "failed_polls", (json_int_t)total.polls,
                  "clock_reads", (json_int_t)total.clock_reads, "debts", (json_int_t)total.debts,
                  "damaged", story->damaged, "warnings", warnings, "hosts", find_hosts(story)));
    json_object_set_new(object, "pvars", find_peaks(story));
    json_object_update_new(object, tool_story_json(story));
    tool_json_print(object);
}

static void print_hosts(const Story *story)
{
    json_t *hosts = find_hosts(story);
    size_t shown = 0;
    const char *host;
    json_t *members;
    json_object_foreach(hosts, host, members)
    {
        if (shown == MOST_HOSTS && !verbose) {
            tool_text_row("", log_format("and %zu more", json_object_size(hosts) - shown));
            break;
        }
        size_t count = json_array_size(members);
        int *ranks = log_alloc(count, sizeof *ranks);
        for (size_t i = 0; i < count; i++)
            ranks[i] = (int)json_integer_value(json_array_get(members, i));
        char *list = tool_text_ranks(ranks, count);
        tool_text_row(shown++ ? "" : "hosts", log_format("%s: %s", host, list));
        free(list);
        free(ranks);
    }
    json_decref(hosts);
}

static void print_values(const char *label, const Meta *meta, const char *key, bool all)
{
    size_t count = 0;
    for (const char *value = NULL; (value = log_meta_next(meta, key, value)); count++)
        if (all)
            tool_text_row(count ? "" : label, log_format("%s", value));
    if (count && !all)
        tool_text_row(label, log_format("%zu kept; --verbose lists them", count));
}

static void print_peaks(const Story *story)
{
    json_t *peaks = find_peaks(story);
    size_t shown = 0;
    const char *name;
    json_t *best;
    json_object_foreach(peaks, name, best)
    {
        tool_text_row(shown++ ? "" : "pvars",
                      log_format("%s reached %lld, on rank %lld", name,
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
    static const char *const words[] = {"payload checksums", "clocks", "reductions",
                                        "thread order"};
    for (size_t i = 0; i < COUNT_OF(SWITCHES); i++)
        if (log_meta_number(&record->meta, SWITCHES[i], 0))
            fprintf(out, ", %s", words[i]);
    if (strcmp(log_meta_get(&record->job, "stdin", ""), "kept") == 0)
        fputs(", standard input", out);
    return tool_text_close(&text);
}

/* MPICH's version text has many lines, and a tab in the first. */
static char *describe_mpi(const Record *record)
{
    const char *version = log_meta_get(&record->meta, "mpi", "unknown");
    char *text = log_format("%.*s", (int)strcspn(version, ",\n"), version);
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
    return text;
}

static void print_job(const Story *story)
{
    const Record *record = story->record;
    Words command = {0};
    tool_launch_recorded(record, &command);
    tool_text_row("record", log_format("%s, %d rank%s, format %d", record->name, record->size,
                                       tool_plural((uint64_t)record->size), LOG_FORMAT_VERSION));
    tool_text_row(record->job.size ? "command" : "replays as", tool_text_command(command.items));
    tool_words_free(&command);
    tool_text_row("directory", log_format("%s", tool_record_get(record, "cwd", "unknown")));
    tool_text_row(
        "program",
        log_format("%s%s", log_meta_get(&record->meta, "program", "unknown"),
                   tool_symbols_program_rebuilt(&record->meta) ? " (rebuilt since)" : ""));
    tool_text_row("MPI", describe_mpi(record));
    tool_text_row("started", describe_start(record));
    if (duration(record) >= 0)
        tool_text_row("ended", log_format("after %.2f s, with exit status %d", duration(record),
                                          story->status));
    print_hosts(story);
    tool_text_row("keeps", describe_switches(record));
    print_values("variables", variables_of(record), "env", verbose);
    print_values("cvars", &record->meta, "cvar", verbose);
    print_peaks(story);
}

static char *describe_counts(const StoryRank *rank)
{
    return log_format("%" PRIu64 " calls: %" PRIu64 " receives (%" PRIu64 " wildcard), %" PRIu64
                      " sends, %" PRIu64 " failed polls; %" PRIu64 " clock reads",
                      rank->calls, rank->receives, rank->wildcards, rank->sends, rank->polls,
                      rank->clock_reads);
}

static void print_counts(const Story *story)
{
    StoryRank total = add_up(story);
    tool_text_row("counts", describe_counts(&total));
    for (int rank = 0; verbose && rank < story->record->size; rank++) {
        char *label = log_format("  rank %d", rank);
        tool_text_row(label, describe_counts(&story->ranks[rank]));
        free(label);
    }
    char *size = tool_text_size(total.bytes);
    tool_text_row("size", total.receives && story->outcome != OUTCOME_RUNNING
                              ? log_format("%s, %.*f bytes per receive", size,
                                           total.bytes < total.receives ? 3 : 1,
                                           (double)total.bytes / (double)total.receives)
                              : log_format("%s", size));
    free(size);
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (story->warnings[call])
            tool_text_row("warning", log_format("%s is not reproduced; %u rank%s called it",
                                                log_call_name(call), story->warnings[call],
                                                tool_plural(story->warnings[call])));
    if (total.debts)
        tool_text_row("warning",
                      log_format("the record ends in debt: it lacks the match of %" PRIu64
                                 " receive%s, so a replay may differ there",
                                 total.debts, tool_plural(total.debts)));
    tool_story_print_damage(stdout, story, "damage      ");
}

static int run(const Arguments *arguments)
{
    if (tool_solo_is_named(arguments->operands[0]))
        return tool_solo_info(arguments->operands[0], json);
    Record record;
    if (!tool_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    Story story;
    tool_story_read(&story, &record);
    if (json) {
        print_json(&story);
    } else {
        print_job(&story);
        print_counts(&story);
        putchar('\n');
        tool_story_print(stdout, &story);
    }
    bool damaged = story.damaged || record.job_problem;
    if (damaged)
        log_remark("%s is damaged; 'mpirr check' says how much of it is usable", record.name);
    tool_story_free(&story);
    tool_record_close(&record);
    return damaged ? EXIT_MPIRR : 0;
}

TOOL_COMMAND(.name = "info", .summary = "tell how a recorded job ended, and what the record holds",
             .usage = "[DIR | SOLO] [OPTIONS]",
             .description =
                 "Says which rank failed first, how and where, and what every other rank was\n"
                 "waiting for. The job may still be running. DIR defaults to the latest record.\n",
             .options = options, .max_operands = 1, .run = run)
