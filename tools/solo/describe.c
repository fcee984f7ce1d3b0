/* What `mpirr info` and `mpirr check` say about an extract. */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/solo/solo.h"
#include "tools/util/symbols.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

enum { EXIT_DAMAGED = 1 };

char *tool_solo_ending(const RankStatus *status)
{
    char *ending = tool_summary_ending(status);
    char *place = tool_symbols_place(&status->ending.backtrace);
    const char *when = status->raised                              ? ", after"
                       : status->activity.state == ACTIVITY_INSIDE ? " at"
                                                                   : " after";
    char *text = base_format("%s%s call %" PRIu64 "%s%s", ending, when,
                             status->raised ? status->ending.raised_after : status->calls,
                             place ? ", in " : "", place ? place : "");
    free(place);
    free(ending);
    return text;
}

static void print_json(const RankFile *file)
{
    const Meta *meta = &file->meta;
    json_t *object =
        json_pack("{so si si si so so sb sI sI sI sb so so so}", "extract",
                  tool_json_text(file->path), "format", (int)file->good.version, "rank", file->rank,
                  "size", file->size, "command", tool_json_meta(meta, "arg"), "directory",
                  tool_json_text(format_meta_get(meta, "cwd", NULL)), "rebuilt",
                  tool_symbols_program_rebuilt(meta), "bytes", (json_int_t)file->file_size,
                  "received_bytes", (json_int_t)format_meta_number(meta, "received", 0), "calls",
                  (json_int_t)file->status.calls, "failed", format_status_failed(&file->status),
                  "ending", tool_json_take(tool_solo_ending(&file->status)), "backtrace",
                  tool_symbols_json(&file->status.ending.backtrace), "environment",
                  tool_json_meta(meta, "env"));
    static const char *const copied[] = {"run",  "program", "build_id", "mpi",    "abi",
                                         "host", "stdin",   "outcome",  "summary"};
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_object_set_new(object, copied[i],
                            tool_json_text(format_meta_get(meta, copied[i], NULL)));
    tool_json_print(object);
}

static void print_text(const RankFile *file)
{
    const Meta *meta = &file->meta;
    Words command = {0};
    tool_words_add_meta(&command, meta, "arg");
    char *size = tool_text_size((uint64_t)file->file_size);
    char *received = tool_text_size((uint64_t)format_meta_number(meta, "received", 0));
    tool_text_row("extract", base_format("%s, rank %d of %d, format %d", file->path, file->rank,
                                         file->size, (int)file->good.version));
    tool_text_row("runs",
                  command.count ? tool_text_command(command.items) : base_format("unknown"));
    tool_text_row("directory", base_format("%s", format_meta_get(meta, "cwd", "unknown")));
    tool_text_row("program",
                  base_format("%s%s", format_meta_get(meta, "program", "unknown"),
                              tool_symbols_program_rebuilt(meta) ? " (rebuilt since)" : ""));
    tool_text_row("MPI", base_format("%s", format_meta_get(meta, "mpi", "unknown")));
    tool_text_row("host", base_format("%s", format_meta_get(meta, "host", "unknown")));
    tool_text_row("stdin", base_format("%s", format_meta_get(meta, "stdin", "unknown")));
    tool_text_row("size", base_format("%s, for %s received in %" PRIu64 " calls", size, received,
                                      file->status.calls));
    tool_text_row("job", base_format("%s", format_meta_get(meta, "summary", "unknown")));
    printf("\nrank %d ", file->rank);
    tool_text_put(stdout, tool_solo_ending(&file->status));
    putchar('\n');
    if (format_status_failed(&file->status))
        tool_symbols_print(stdout, &file->status.ending.backtrace);
    free(size);
    free(received);
    tool_words_free(&command);
}

int tool_solo_info(const char *name, bool json)
{
    RankFile file;
    if (!tool_solo_open(&file, name, -1))
        return EXIT_MPIRR;
    if (json)
        print_json(&file);
    else
        print_text(&file);
    format_rank_close(&file);
    return 0;
}

static void print_check(const RankFile *file, bool json)
{
    bool intact = file->damage == DAMAGE_NONE;
    if (json) {
        json_t *problems = json_array();
        if (!intact)
            json_array_append_new(problems,
                                  json_pack("{ss sn so}", "kind", format_damage_name(file->damage),
                                            "rank", "message", tool_json_text(file->problem)));
        tool_json_print(json_pack("{so sb sb so}", "extract", tool_json_text(file->path), "ok",
                                  intact, "replayable", intact, "problems", problems));
        return;
    }
    if (!intact)
        puts(file->problem);
    printf("%s%s is %s%s: ", tool_style(stdout, intact ? STYLE_GOOD : STYLE_BAD), file->path,
           intact ? "intact" : "damaged", tool_style(stdout, STYLE_PLAIN));
    if (intact)
        printf("it holds all %" PRIu64 " calls of rank %d\n", file->status.calls, file->rank);
    else
        puts("copy it again, or extract the rank again");
}

int tool_solo_check(const char *name, bool json)
{
    char *path = tool_solo_find(name, -1);
    if (!path)
        return EXIT_MPIRR;
    RankFile file;
    int status = format_extract_open(&file, path) ? 0 : EXIT_DAMAGED;
    if (file.damage == DAMAGE_NOT_RECORD || file.damage == DAMAGE_UNREADABLE) {
        base_remark("%s", file.problem);
        status = EXIT_MPIRR;
    } else {
        print_check(&file, json);
    }
    format_rank_close(&file);
    free(path);
    return status;
}
