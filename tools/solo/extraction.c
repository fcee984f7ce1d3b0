#include "tools/solo/extraction.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "libformat/extract_files.h"
#include "libformat/writer.h"
#include "tools/launch/launcher.h"
#include "tools/outcome/files.h"
#include "tools/util/text.h"
#include "tools/util/draft.h"

enum { EXTRACT_VERSION = 1, CHUNK = 65536 };

#define DRAFT_PREFIX ".mpirr-extract-"

typedef struct {
    const Record *record;
    const bool *chosen;
    const char *output;
    Draft draft;
    char *folder; /* in the draft; absolute */
    Inventory files;
    Meta summary; /* the keys that tell how the job ended */
} Extraction;

/* A launcher gives its input to rank 0, unless it is Slurm's or is told otherwise. */
static const char *input_of(const Record *record, int rank)
{
    bool gets_it = rank == 0;
    for (const char *word = NULL; (word = format_meta_next(&record->job, "arg", word));)
        gets_it |= tool_launcher_shares_input(word);
    return gets_it ? format_meta_get(&record->job, "stdin", "terminal") : "empty";
}

static bool copy_input(Spool *spool, const Record *record)
{
    char *path = base_format(STDIN_FILE_FORMAT, record->name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (fd < 0)
        return false;
    char data[CHUNK];
    ssize_t size;
    while ((size = read(fd, data, sizeof data)) > 0 &&
           format_spool_put(spool, SECTION_INPUT, data, (size_t)size))
        continue;
    close(fd);
    return size == 0;
}

static bool copy_blocks(BlockFile *out, const RankFile *file, BlockType stream)
{
    BlockFile at = {.fd = file->fd};
    for (BlockHeader header; at.position < file->good.position;)
        if (!format_block_next(&at, &header) ||
            (header.type == stream && !format_block_copy(&at, &header, out)))
            return false;
    return true;
}

static bool copy_stream(BlockFile *out, const RankFile *file, BlockType stream)
{
    const Model *rest = file->tail ? &file->tail->streams[stream] : NULL;
    return copy_blocks(out, file, stream) &&
           (!rest || rest->run_count == 0 || format_model_append(out, stream, rest));
}

static bool write_start(Spool *spool, RankFile *file, const Extraction *extraction)
{
    format_meta_add_number(&file->meta, "extract", EXTRACT_VERSION);
    format_meta_add(&file->meta, "stdin", input_of(extraction->record, file->rank));
    return getrandom(&spool->file.file_id, sizeof spool->file.file_id, 0) > 0 &&
           format_meta_append(&spool->file, &file->meta);
}

static bool write_end(Spool *spool, RankFile *file, const Extraction *extraction)
{
    if (!spool->started) {
        errno = ENODATA;
        return false;
    }
    bool written = ftruncate(spool->file.fd, spool->file.offset) == 0 &&
                   (strcmp(input_of(extraction->record, file->rank), "kept") != 0 ||
                    copy_input(spool, extraction->record)) &&
                   format_extract_add_files(spool, &extraction->files, file);
    for (int section = 0; section < SECTION_COUNT && written; section++)
        written =
            spool->sizes[section] <= SECTION_BLOCK && format_spool_seal(spool, (Section)section);
    Meta totals = {0};
    format_meta_add_number(&totals, "notes", (long long)spool->totals.notes);
    format_meta_add_number(&totals, "received", (long long)spool->totals.received);
    format_meta_add_number(&totals, "sent_digest", spool->totals.digest);
    format_meta_add_number(&totals, "buffering", spool->buffering);
    written = written && copy_stream(&spool->file, file, STREAM_CLOCKS) &&
              copy_stream(&spool->file, file, STREAM_ANSWERS) &&
              copy_blocks(&spool->file, file, BLOCK_THREADS) &&
              format_rank_append_lanes(file, &spool->file) &&
              format_meta_append(&spool->file, &totals) &&
              format_meta_append(&spool->file, &extraction->summary) &&
              format_threads_append(&spool->file, &file->threads) &&
              format_block_append(&spool->file, BLOCK_STATUS,
                                  &(Column){.data = &file->status, .size = sizeof file->status}, 1);
    format_meta_free(&totals);
    return written;
}

static bool write_each(const Extraction *extraction, bool starts)
{
    for (int rank = 0; rank < extraction->record->size; rank++) {
        if (!extraction->chosen[rank])
            continue;
        RankFile file;
        if (!format_record_open_rank(extraction->record, rank, &file)) {
            base_remark("%s", file.problem);
            format_rank_close(&file);
            return false;
        }
        Spool *spool = format_spool_open(extraction->folder, rank, starts);
        bool written = spool && (starts ? write_start : write_end)(spool, &file, extraction);
        if (!written)
            tool_draft_fail(&extraction->draft);
        if (spool && !format_spool_close(spool) && written)
            written = tool_draft_fail(&extraction->draft);
        format_rank_close(&file);
        char *path = base_format(SPOOL_FILE_FORMAT, extraction->folder, rank);
        if (!starts)
            unlink(path);
        free(path);
        if (!written)
            return false;
    }
    return true;
}

static bool is_refused(const Extraction *extraction)
{
    char reason[PATH_MAX];
    char *path = base_format(REFUSAL_FILE_FORMAT, extraction->folder);
    ssize_t size = readlink(path, reason, sizeof reason);
    free(path);
    if (size > 0)
        base_remark("nothing was extracted: %.*s", (int)size, reason);
    return size > 0;
}

static void note_summary(Meta *meta, const RunSummary *summary)
{
    char *headline = tool_summary_headline(summary);
    format_meta_add(meta, "outcome", tool_summary_outcome_name(summary->outcome));
    format_meta_add(meta, "summary", headline);
    format_meta_add_number(meta, "exit_status",
                           summary->outcome == OUTCOME_HUNG ? EXIT_HANG : summary->status);
    free(headline);
}

static bool capture(Extraction *extraction, ReplaySpec spec)
{
    char *variables[] = {base_variable_setting(VARIABLE_EXTRACT, extraction->folder), NULL};
    spec.job.variables = variables;
    Replay *replay = tool_replay_job_start(&spec);
    free(variables[0]);
    if (!replay)
        return false;
    note_summary(&extraction->summary, replay->plan.recorded);
    bool refused = false;
    for (bool over = false; !over && !refused; refused = is_refused(extraction))
        over = tool_replay_poll(replay) != VERDICT_NONE;
    Verdict verdict = tool_replay_finish(replay);
    bool faithful = !refused && tool_verdict_is_faithful(&verdict);
    if (!refused && (!faithful || verdict.caveats || verdict.output_differs))
        tool_verdict_print(&verdict);
    if (!refused && !faithful && verdict.kind != VERDICT_INTERRUPTED)
        base_remark("nothing was extracted, because the replay did not keep to the record");
    format_meta_add_number(&extraction->summary, "doubts", verdict.caveats);
    free(verdict.report);
    return faithful;
}

/* One rank's extract is a file, and several are a folder. */
static bool put_in_place(const Extraction *extraction, int only)
{
    char *source = only < 0 ? base_format("%s", extraction->folder)
                            : base_format(EXTRACT_FILE_FORMAT, extraction->folder, only);
    bool placed = tool_draft_commit(&extraction->draft, source, extraction->output, DRAFT_REFUSE);
    free(source);
    return placed;
}

static bool make_folder(Extraction *extraction)
{
    const Draft *draft = &extraction->draft;
    extraction->folder = base_make_private_folder(draft->path) ? realpath(draft->path, NULL) : NULL;
    return extraction->folder || tool_draft_fail(draft);
}

static void announce(const Extraction *extraction, const int *ranks, size_t count)
{
    char *list = tool_text_ranks(ranks, count);
    char *path = count == 1 ? base_format("%s", extraction->output)
                            : base_format(EXTRACT_FILE_FORMAT, extraction->output, ranks[0]);
    char *quoted = tool_text_quote(path);
    base_remark("extracted %s of %s into %s; run %s with: mpirr replay %s", list,
                extraction->record->name, extraction->output, count == 1 ? "it" : "one", quoted);
    free(quoted);
    free(path);
    free(list);
}

bool tool_extract(const ReplaySpec *spec, const bool *chosen, const char *output, bool is_temporary)
{
    Extraction extraction = {.record = spec->record, .chosen = chosen, .output = output};
    if (!tool_draft_check_free(output))
        return false;
    tool_job_catch_signals();
    if (!tool_draft_open_beside(&extraction.draft, output, DRAFT_PREFIX))
        return false;
    int *ranks = base_alloc((size_t)spec->record->size, sizeof *ranks);
    size_t count = 0;
    for (int rank = 0; rank < spec->record->size; rank++)
        if (chosen[rank])
            ranks[count++] = rank;

    tool_files_read(&extraction.files, spec->record);
    bool made = make_folder(&extraction) && write_each(&extraction, true) &&
                capture(&extraction, *spec) && write_each(&extraction, false) &&
                put_in_place(&extraction, count == 1 ? ranks[0] : -1);
    tool_draft_close(&extraction.draft);
    if (made && !is_temporary)
        announce(&extraction, ranks, count);
    free(ranks);
    free(extraction.folder);
    format_inventory_free(&extraction.files);
    format_meta_free(&extraction.summary);
    return made;
}
