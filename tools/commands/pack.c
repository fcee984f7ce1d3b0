/* mpirr pack */
#include <stdlib.h>
#include <string.h>

#include "tools/launch/job.h"
#include "tools/pack/pack.h"
#include "tools/util/cli.h"

#define DRAFT_PREFIX ".mpirr-pack-"

static const char *output;
static bool quiet;

static const Option options[] = {
    {"output", 'o', "FILE", "the archive to make (default: DIR's name, with .tar.gz)",
     .text = &output},
    {"quiet", 'q', .help = "list only what had to be left out", .flag = &quiet},
    {0},
};

static void print_lines(const Words *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        fputs("  ", stdout);
        tool_text_print(stdout, lines->items[i]);
        putchar('\n');
    }
}

static void print_contents(const Pack *pack, const char *target)
{
    struct stat about;
    if (!quiet && stat(target, &about) == 0) {
        char *size = tool_text_size((uint64_t)about.st_size);
        printf("Packed in %s (%s):\n", target, size);
        print_lines(&pack->taken);
        free(size);
    }
    puts("Left out:");
    print_lines(&pack->left_out);
}

static bool make(const Record *record, const char *target)
{
    Pack pack = {.record = record};
    tool_job_catch_signals();
    if (!tool_draft_open_beside(&pack.draft, target, DRAFT_PREFIX))
        return false;
    bool is_made = pack_contents_choose(&pack) && pack_archive_write(&pack, pack.draft.path) &&
                   tool_draft_commit(&pack.draft, pack.draft.path, target, DRAFT_REFUSE);
    if (is_made)
        print_contents(&pack, target);
    pack_contents_free(&pack);
    tool_draft_close(&pack.draft);
    return is_made;
}

static int run(const Arguments *arguments)
{
    Record record;
    if (!format_record_open_whole(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    if (record.running)
        base_remark("%s is still being recorded", record.name);
    char *target =
        output ? base_format("%s", output) : base_format("%s.tar.gz", basename(record.dir));
    bool is_made = !record.running && tool_draft_check_free(target) && make(&record, target);
    free(target);
    format_record_close(&record);
    if (is_made)
        return 0;
    return tool_job_interruption() ? SHELL_SIGNAL_BASE + tool_job_interruption() : EXIT_MPIRR;
}

TOOL_COMMAND(.name = "pack", .summary = "make one archive that replays on another machine",
             .usage = "[DIR] [-o FILE] [OPTIONS]",
             .description =
                 "Packs the record with the program, its own libraries, their debug information\n"
                 "and the inputs, and lists them. Other subcommands take the archive in place of\n"
                 "DIR, which defaults to the latest record.\n",
             .options = options, .max_operands = 1, .refuses_packs = true, .run = run)
