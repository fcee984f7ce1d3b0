#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "tools/launch/job.h"
#include "tools/pack/pack.h"
#include "libformat/jobs.h"
#include "tools/util/unpack.h"

enum { CHUNK = 1 << 16 };

/* Takes over `name`. A `size` below 0 takes all. */
static bool add(Pack *pack, char *name, const char *source, int64_t size)
{
    PackEntry entry = {.name = name};
    if (stat(source, &entry.found) != 0 || !S_ISREG(entry.found.st_mode)) {
        free(name);
        return false;
    }
    entry.source = base_format("%s", source);
    entry.size = size < 0 ? entry.found.st_size : size;
    pack->entries =
        base_reserve(pack->entries, &pack->entry_capacity, pack->entry_count + 1, sizeof entry);
    pack->entries[pack->entry_count++] = entry;
    return true;
}

static void list(Pack *pack, const char *kind, int64_t size, const char *path)
{
    char *amount = tool_text_size((uint64_t)size);
    tool_words_add(&pack->taken, base_format("%-9s %10s  %s", kind, amount, path));
    free(amount);
}

void pack_contents_leave_out(Pack *pack, const char *path, const char *why)
{
    tool_words_add(&pack->left_out, base_format("%s: %s", path, why));
}

/* The latest time of all, so that a copy that the run had dropped counts again. */
void pack_contents_note(FILE *out, FileUse use, const char *path, FileState state,
                        const char *extra)
{
    uint8_t bytes[JOURNAL_MAX_ENTRY];
    JournalEntry entry = {{.use = (uint16_t)use, .time = INT64_MAX, .state = state},
                          path,
                          extra,
                          extra ? strlen(extra) + 1 : 0};
    if (strlen(path) < PATH_MAX)
        fwrite(bytes, 1, format_journal_pack(&entry, bytes), out);
}

static bool sum_file(const char *path, FileState *state)
{
    static uint8_t chunk[CHUNK];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_read = fd >= 0;
    state->sum = 0;
    for (int64_t at = 0; is_read && at < state->size && !tool_job_interruption(); at += CHUNK) {
        size_t size = (size_t)MIN(state->size - at, CHUNK);
        is_read = base_read_at(fd, chunk, size, at);
        state->sum = (uint32_t)crc32(state->sum, chunk, (uInt)size);
    }
    if (fd >= 0)
        close(fd);
    return is_read;
}

static MapEntry *copy_of(Pack *pack, const char *path, const FileState *state)
{
    return base_map_put(&pack->copies, format_file_version(path, state), 0);
}

static char *name_copy(const char *path, const FileState *state)
{
    return base_format(PACK_RECORD "/files/" COPY_NAME_FORMAT, format_file_version(path, state));
}

bool pack_contents_keep(Pack *pack, const char *kind, const char *path, FileState state)
{
    if (copy_of(pack, path, &state)->number)
        return true;
    if (!sum_file(path, &state) || !add(pack, name_copy(path, &state), path, state.size)) {
        pack_contents_leave_out(pack, path, strerror(errno));
        return false;
    }
    copy_of(pack, path, &state)->number = 1;
    pack_contents_note(pack->journal, FILE_KEPT, path, state, NULL);
    list(pack, kind, state.size, path);
    return true;
}

/* The record may be another user's, or in use, so it is a copy that is sealed. */
static bool add_sealed(Pack *pack, const RankFile *file, char *name)
{
    RankFile copy = *file;
    copy.path = base_format("%s/rank-%zu", pack->draft.folder, pack->entry_count);
    copy.tail_path = base_format("%s/tail", pack->draft.folder);
    int from = open(file->path, O_RDONLY | O_CLOEXEC);
    int to = open(copy.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_sealed = from >= 0 && to >= 0 && base_path_copy(from, to, file->good.offset, NULL) &&
                     mknod(copy.tail_path, S_IFREG | 0600, 0) == 0 && format_rank_seal(&copy) &&
                     add(pack, base_format("%s", name), copy.path, -1);
    if (!is_sealed)
        tool_draft_fail(&pack->draft);
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    free(copy.path);
    free(copy.tail_path);
    free(name);
    return is_sealed;
}

/* A damaged file goes as it is, so that whoever gets it is told of the damage too. */
static bool add_rank(Pack *pack, const Record *job, const char *folder, int rank)
{
    RankFile file;
    bool is_open = format_record_open_rank(job, rank, &file);
    bool is_added = !is_open || !format_record_rank_is_alive(&file);
    if (!is_added) {
        base_remark("rank %d is still running; pack the record once it has ended", rank);
    } else if (file.tail && file.damage == DAMAGE_NONE) {
        is_added = add_sealed(pack, &file, base_format(RANK_FILE_FORMAT, folder, rank));
    } else {
        add(pack, base_format(RANK_FILE_FORMAT, folder, rank), file.path, -1);
        char *mark = base_format(END_FILE_FORMAT, job->ranks_dir, rank);
        if (file.tail) {
            add(pack, base_format(TAIL_FILE_FORMAT, folder, rank), file.tail_path, -1);
            add(pack, base_format(END_FILE_FORMAT, folder, rank), mark, -1);
            char *tail = base_format(TAIL_FILE_FORMAT, folder, rank);
            char *threads = base_format(THREAD_FILE_FORMAT, file.tail_path);
            add(pack, base_format(THREAD_FILE_FORMAT, tail), threads, -1);
            free(threads);
            free(tail);
        }
        free(mark);
        if (file.problem)
            pack_contents_leave_out(pack, "part of the record", file.problem);
    }
    format_rank_close(&file);
    return is_added;
}

/* The record's folder may also be where the program worked, so only known names are taken. */
static void add_matching(Pack *pack, const char *below, const char *const *patterns)
{
    char *folder = base_format("%s%s", pack->record->dir, below);
    struct dirent **names = NULL;
    int count = scandir(folder, &names, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = base_format("%s/%s", folder, names[i]->d_name);
        if (base_matches_any(names[i]->d_name, patterns))
            add(pack, base_format(PACK_RECORD "%s/%s", below, names[i]->d_name), path, -1);
        free(path);
        free(names[i]);
    }
    free((void *)names);
    free(folder);
}

static bool add_job(Pack *pack, int number)
{
    Record job;
    if (!format_record_open_job(&job, pack->record, number))
        return false;
    char *folder = format_jobs_folder(PACK_RECORD, number);
    bool is_added = true;
    for (int rank = 0; is_added && rank < job.size; rank++)
        is_added = add_rank(pack, &job, folder, rank);
    free(folder);
    format_record_close(&job);
    return is_added;
}

static bool add_record(Pack *pack)
{
    for (int number = 1; number <= pack->record->job_count; number++)
        if (!add_job(pack, number))
            return false;
    add_matching(pack, "", (const char *const[]){"job", "stdin", NULL});
    add_matching(pack, "/files", (const char *const[]){JOURNAL_PREFIX "*", FILES_INCOMPLETE, NULL});
    int64_t size = 0;
    for (size_t i = 0; i < pack->entry_count; i++)
        size += pack->entries[i].size;
    list(pack, "record", size, pack->record->name);
    if (pack->inventory.problem)
        pack_contents_leave_out(pack, "files that the record cannot name", pack->inventory.problem);
    if (!pack->inventory.journal_count)
        pack_contents_leave_out(
            pack, "the inputs",
            "the record does not name them; it has format 1, or had --no-files");
    return true;
}

/* A file that the run appended to still begins with what was read. */
static bool is_as_read(const PathHistory *history, const FileState *read)
{
    int fd = open(history->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat now;
    bool is_same = fd >= 0 && fstat(fd, &now) == 0 && S_ISREG(now.st_mode) &&
                   ((now.st_size == read->size && base_path_mtime(&now) == read->mtime) ||
                    (now.st_size > read->size && format_path_has(history, FILE_UPDATED))) &&
                   format_journal_fingerprint(fd, read->size) == read->sum;
    if (fd >= 0)
        close(fd);
    return is_same;
}

static void add_version(Pack *pack, const PathHistory *history, const JournalEntry *entry)
{
    const FileState *state = &entry->head.state;
    if (copy_of(pack, entry->path, state)->number)
        return;
    char *copy = format_inventory_copy_path(&pack->inventory, entry);
    if (format_path_kept(history, state) && add(pack, name_copy(entry->path, state), copy, -1)) {
        copy_of(pack, entry->path, state)->number = 1;
        list(pack, "input", state->size, entry->path);
    } else if (entry == format_path_find(history, FILE_READ, state)) {
        if (is_as_read(history, state))
            pack_contents_keep(pack, "input", entry->path, *state);
        else
            pack_contents_leave_out(pack, entry->path,
                                    access(entry->path, F_OK) == 0
                                        ? "it has changed since the run, and was not kept"
                                        : "it has gone since the run, and was not kept");
    }
    free(copy);
}

static void add_inputs(Pack *pack)
{
    const Inventory *inventory = &pack->inventory;
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++)
        for (size_t i = 0; i < it->count; i++)
            if (it->entries[i].head.use == FILE_READ || it->entries[i].head.use == FILE_KEPT)
                add_version(pack, it, &it->entries[i]);
}

static bool add_list(Pack *pack, FILE *list, char *name, const char *path)
{
    if (fflush(list) == 0 && !ferror(list))
        return add(pack, name, path, -1) || tool_draft_fail(&pack->draft);
    free(name);
    return tool_draft_fail(&pack->draft);
}

bool pack_contents_choose(Pack *pack)
{
    char *folder = base_format(FILES_FOLDER_FORMAT, pack->record->dir);
    char *journal = base_format("%s/journal", pack->draft.folder);
    char *names = base_format("%s/names", pack->draft.folder);
    format_inventory_read(&pack->inventory, folder);
    pack->journal = fopen(journal, "wxe");
    pack->names = fopen(names, "wxe");
    bool is_chosen =
        ((pack->journal && pack->names) || tool_draft_fail(&pack->draft)) && add_record(pack);
    if (is_chosen)
        add_inputs(pack);
    /* No host has a plus in its name, and no earlier pack had as many journals. */
    is_chosen = is_chosen && pack_software_choose(pack) &&
                add_list(pack, pack->journal,
                         base_format(PACK_RECORD "/files/" JOURNAL_PREFIX "pack+%zu",
                                     pack->inventory.journal_count),
                         journal) &&
                add_list(pack, pack->names, base_format(PACK_NAMES), names);
    free(names);
    free(journal);
    free(folder);
    return is_chosen;
}

void pack_contents_free(Pack *pack)
{
    for (size_t i = 0; i < pack->entry_count; i++) {
        free(pack->entries[i].name);
        free(pack->entries[i].source);
    }
    free(pack->entries);
    if (pack->journal)
        fclose(pack->journal);
    if (pack->names)
        fclose(pack->names);
    base_map_clear(&pack->copies);
    tool_words_free(&pack->taken);
    tool_words_free(&pack->left_out);
    format_inventory_free(&pack->inventory);
}
