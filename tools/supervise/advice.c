#include "tools/supervise/advice.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/answer.h"
#include "libformat/serial.h"
#include "tools/launch/launcher.h"
#include "tools/outcome/files.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"

enum { MOST_NAMED = 4 };

/* Each function that returns a bool tells whether it has printed a cause. */

static bool print_rebuilt(FILE *out, const Meta *meta)
{
    if (!tool_symbols_program_rebuilt(meta))
        return false;
    fputs("  ", out);
    tool_text_print(out, format_meta_get(meta, "program", ""));
    fputs(" has been rebuilt since it was recorded; replay the original or record again.\n", out);
    return true;
}

/* These differ between any two hosts. The libraries that the first leads to are compared
 * themselves, and the others are for launchers and MPI. */
static bool describes_host(const char *path)
{
    static const char *const names[] = {"ld.so.cache", "hosts",         "host.conf", "resolv.conf",
                                        "gai.conf",    "nsswitch.conf", "passwd",    "group",
                                        "services",    "protocols",     "ssh",       "slurm",
                                        "libibverbs.d"};
    const char *rest = base_path_below(path, "/etc");
    for (size_t i = 0; rest && *rest && i < COUNT_OF(names); i++)
        if (base_path_below(rest + 1, names[i]))
            return true;
    return false;
}

static const char *compare(const char *path, int64_t size, int64_t mtime)
{
    struct stat now;
    if (stat(path, &now) != 0)
        return "is gone";
    if (now.st_size != size)
        return "has changed";
    return base_path_mtime(&now) != mtime ? "has been written again" : NULL;
}

/* What has become of a program or library that a replay takes from this machine, at `path`; or
 * NULL. */
static const char *find_change(const PathHistory *history, const char *path)
{
    const JournalEntry *then = format_path_find(history, FILE_SOFTWARE, NULL);
    if (!then || format_path_has(history, FILE_KEPT) || format_path_was_changed(history) ||
        describes_host(history->path))
        return NULL;
    return compare(path, then->head.state.size, then->head.state.mtime);
}

/* A path with no known bind is the image's, unless the site binds it. So this host's file of that
 * name counts only if it has been written since the run. `root` is the image if that is a folder,
 * and else NULL. */
static const char *find_unbound_change(const PathHistory *history, const char *root,
                                       const Record *record)
{
    const char *change = find_change(history, history->path);
    struct stat on_host, about;
    bool is_on_host = stat(history->path, &on_host) == 0;
    char *inside = root ? base_format("%s%s", root, history->path) : NULL;
    if (change && inside && (!is_on_host || stat(inside, &about) == 0))
        change = find_change(history, inside);
    else if (!is_on_host ||
             on_host.st_ctime <= format_meta_number(&record->meta, "time", 0) / BILLION)
        change = NULL;
    free(inside);
    return change;
}

static void name_change(FILE *out, const char *path, const char *change, size_t *count)
{
    if (!change || (*count)++ >= MOST_NAMED)
        return;
    fputs("  The run used ", out);
    tool_text_print(out, path);
    fprintf(out, ", which %s since.\n", change);
}

bool tool_advice_print_software(FILE *out, const Record *record, const char *program,
                                char *const *command)
{
    char *const *container = tool_apptainer_find(command);
    const char *cwd = format_record_get(record, "cwd", ".");
    char *image = tool_apptainer_image(container, cwd);
    int64_t size = format_meta_number(&record->job, "image_size", 0);
    int64_t mtime = format_meta_number(&record->job, "image_time", 0);
    size_t count = 0;
    if (image && (size || access(image, F_OK) != 0))
        name_change(out, image, compare(image, size, mtime), &count);
    struct stat about;
    const char *root = image && stat(image, &about) == 0 && S_ISDIR(about.st_mode) ? image : NULL;
    Inventory inventory;
    tool_files_read(&inventory, record);
    for (const PathHistory *it = inventory.paths; it < inventory.paths + inventory.path_count;
         it++) {
        if (strcmp(it->path, program) == 0)
            continue;
        char *path = container ? tool_apptainer_host_path(container, cwd, it->path)
                               : base_format("%s", it->path);
        name_change(out, path ? path : it->path,
                    path ? find_change(it, path) : find_unbound_change(it, root, record), &count);
        free(path);
    }
    free(image);
    if (count > MOST_NAMED)
        fprintf(out, "  The same goes for %zu more files of software.\n", count - MOST_NAMED);
    if (count)
        fputs("  Put back what the run used, or record again.\n", out);
    format_inventory_free(&inventory);
    return count;
}

static bool print_omission(FILE *out, const Meta *meta, const char *key, const char *what)
{
    if (format_meta_number(meta, key, 0))
        return false;
    fprintf(out, "  This record has no %s, so the replay got the real ones.\n", what);
    return true;
}

bool tool_advice_print_threads(FILE *out, const RankFile *file)
{
    bool is_ordered = format_meta_number(&file->meta, "threads", 0);
    bool has_threads = format_rank_has_fact(file, ANSWER_STARTED_THREADS) ||
                       (!is_ordered && format_meta_number(&file->meta, "threaded", 0));
    if (!has_threads || format_rank_has_fact(file, ANSWER_SERIAL))
        return false;
    if (!is_ordered) {
        fputs("  This record lacks the order of threads. Record again, without --no-threads.\n",
              out);
        return true;
    }
    bool has_listened = format_rank_has_fact(file, ANSWER_LISTENED);
    if (has_listened)
        fputs(
            "  Its threads waited for pipes, sockets or children, whose timing no record holds.\n",
            out);
    fprintf(out,
            "  %s. `mpirr record --serial` makes a record that\n  repeats it, and ThreadSanitizer "
            "(-fsanitize=thread) finds it.\n",
            has_listened ? "If not that, a data race is likely"
                         : "A data race between threads is likely");
    return true;
}

/* The threads of one rank may change what another receives. */
bool tool_advice_print_threads_in(FILE *out, const Record *record)
{
    bool has_printed = false;
    for (int rank = 0; rank < record->size && !has_printed; rank++) {
        RankFile file;
        has_printed =
            format_record_open_rank(record, rank, &file) && tool_advice_print_threads(out, &file);
        format_rank_close(&file);
    }
    return has_printed;
}

static bool awaits_a_thread(const Evidence *evidence)
{
    for (int rank = 0; rank < evidence->summary->record->size; rank++)
        if (evidence->job.ranks[rank].state == BOARD_RUNNING &&
            evidence->job.ranks[rank].awaits_thread)
            return true;
    return false;
}

static bool crashed_on_one_side(const Evidence *evidence, int rank)
{
    RankDetails details;
    tool_board_source_details(evidence->source, rank, &details);
    return evidence->job.ranks[rank].state != BOARD_DIVERGED &&
           (details.status.ending.kind == ENDING_CRASH) !=
               (evidence->summary->ranks[rank].ending == ENDING_CRASH);
}

static void print_guess(FILE *out, const Evidence *evidence, const Verdict *verdict)
{
    const Record *record = evidence->summary->record;
    if (verdict->kind == VERDICT_STALLED) {
        if (awaits_a_thread(evidence) || verdict->caveats & CAVEAT_ORDER ||
            format_record_has_fact(record, ANSWER_LISTENED))
            tool_advice_print_threads_in(out, record);
        else
            fputs("  No rank has left the record. Look for one that waits for something outside "
                  "MPI.\n",
                  out);
        return;
    }
    if (verdict->rank < 0) {
        fputs("  No rank has left the record. Look at the launcher's messages, and at what else "
              "the command runs.\n",
              out);
        return;
    }
    fputs("  The program and its libraries are unchanged.\n", out);
    bool has_threads = tool_advice_print_threads_in(out, record);
    if (crashed_on_one_side(evidence, verdict->rank))
        fputs("  A crash that comes and goes suggests a memory error: try a sanitizer or "
              "Valgrind.\n",
              out);
    else
        fprintf(out, "  %s for what no record holds: uninitialised memory, addresses, sockets.\n",
                has_threads ? "Otherwise look" : "Look");
    if (!format_meta_number(&record->meta, "verify", 0))
        fputs("  A record made with --verify shows the first message that differs.\n", out);
}

void tool_advice_print(FILE *out, const Evidence *evidence, const Verdict *verdict)
{
    const Record *record = evidence->summary->record;
    const Meta *meta = &record->meta;
    bool has_cause = print_rebuilt(out, meta);
    has_cause |= tool_advice_print_software(out, record, format_meta_get(meta, "program", ""),
                                            evidence->command);
    if (has_cause)
        return;
    if (!evidence->is_recorded_command) {
        fputs("  Check that the command runs the recorded program, with the same arguments.\n",
              out);
        return;
    }
    has_cause = print_omission(out, meta, "clocks", "clocks or entropy");
    has_cause |= print_omission(out, meta, "files", "files");
    /* Threads that run freely read the clocks in their own way. */
    uint32_t harmless =
        CAVEAT_PADDING | (verdict->caveats & CAVEAT_ORDER ? CAVEAT_ORDER | CAVEAT_CLOCKS : 0);
    if (!has_cause && !(verdict->caveats & ~harmless))
        print_guess(out, evidence, verdict);
}
