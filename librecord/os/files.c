#include "librecord/os/files.h"

#include <dirent.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/record.h"
#include "librecord/os/copies.h"
#include "librecord/os/journal.h"
#include "librecord/os/writers.h"
#include "libshim/core/modules.h"
#include "libshim/core/process.h"
#include "libshim/core/stack.h"
#include "libshim/files/files.h"
#include "libshim/files/start.h"
#include "libshim/files/state.h"

/* In a journal's slot, the value that is this process's own. */
enum { OWN = 1 };

static struct {
    bool has_started;
    bool is_supervised; /* the command says at the end what was not kept */
    Table listed;       /* folders that this process has listed to the end */
} files;

static TableSlot *note(FileUse use, const char *path, FileState state)
{
    return record_journal_note(&(JournalEntry){{.use = use, .state = state}, .path = path});
}

static bool is_followable(const Place *place)
{
    return place->owner != OWNER_MACHINE && *place->path && !place->error;
}

/* A Python environment may lie in the job's folder, and only its code counts as software. */
static bool is_local_data(const Place *place)
{
    const char *start = shim_files.start_dir;
    const char *suffix = strrchr(place->path, '.');
    return S_ISREG(place->about.st_mode) && start[1] && base_path_below(place->path, start) &&
           shim_owner_is_python(place->path) &&
           !(suffix && (strcmp(suffix, ".py") == 0 || strcmp(suffix, ".pyc") == 0));
}

/* What the job changes is data, wherever it is. */
static bool is_followed(const FileCall *call)
{
    const Place *place = &call->place;
    return is_followable(place) && (place->owner == OWNER_USER || shim_file_call_writes(call) ||
                                    (call->action == ACTION_OPEN && is_local_data(place)));
}

static void note_seen(const Place *place)
{
    char path[PATH_MAX];
    char target[PATH_MAX];
    JournalEntry entry = {
        {.use = FILE_SEEN, .state = format_file_state(&place->about)}, place->path, target, 0};
    if (S_ISLNK(place->about.st_mode) &&
        !record_journal_find(FILE_SEEN, place->path, &entry.head.state, false)) {
        shim_place_locate(place, path);
        entry.extra_size = base_path_read_link(path, target) ? strlen(target) + 1 : 0;
    }
    record_journal_note(&entry);
}

void shim_side_file_passed(const Place *place)
{
    if (shim_owner_of(place->path) == OWNER_USER)
        note_seen(place);
}

/* A file that the job has opened for writing is still an input while it is as it was. */
static FileOrigin origin_of(const Place *place, bool *is_own)
{
    FileState state = format_file_state(&place->about);
    *is_own = false;
    if (!place->layers || record_journal_find(FILE_READ, place->path, &state, false))
        return place->layers ? ORIGIN_OUTSIDE : ORIGIN_NONE;
    const TableSlot *change = record_journal_find(FILE_WRITTEN, place->path, &state, false);
    if (!change || !change->values[OWN] || !change->values[0]) {
        record_journal_catch_up();
        change = record_journal_find(FILE_WRITTEN, place->path, &state, false);
    }
    if (!change || !change->values[0] ||
        change->values[0] == format_file_version(place->path, &state))
        return ORIGIN_OUTSIDE;
    *is_own = change->values[OWN];
    return ORIGIN_JOB;
}

/* A launcher's ssh reads keys, and a record is passed around. */
static bool is_secret(const char *path)
{
    static const char *const parts[] = {
        "/.ssh/",   "/.gnupg/", "/.aws/",       "/.kube/",           "/.docker/",
        "/.netrc",  "/.pgpass", "/.Xauthority", "/.git-credentials", "/.config/gcloud/",
        "/krb5cc_", "/x509up_", "/run/secrets/"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    const char *name = strrchr(path, '/');
    return name && (strcmp(name, "/.env") == 0 || strncmp(name, "/.env.", strlen("/.env.")) == 0);
}

static long open_contents(const Place *place)
{
    char path[PATH_MAX];
    shim_place_locate(place, path);
    return KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* A program that reads itself for a backtrace must still be free to be rebuilt. */
static bool is_program(long fd)
{
    ElfW(Ehdr) head = {0};
    KERNEL(pread64, fd, &head, sizeof head, 0);
    return memcmp(head.e_ident, ELFMAG, SELFMAG) == 0 &&
           (head.e_type == ET_EXEC || head.e_type == ET_DYN);
}

static void keep(const Place *place, long fd, CopyNeed need)
{
    if (!record_copies_keep(place, fd, need) && need != COPY_SPARE && !files.is_supervised)
        base_remark(
            "%s is not kept, so a replay needs it as it is now; MPIRR_FILE_BUDGET sets how much is",
            place->path);
}

/* Notes FILE_READ or FILE_HANDED, and has the version copied. */
static void take_input(FileCall *call, FileUse use, CopyNeed need)
{
    const Place *place = &call->place;
    FileState *state = &call->found.state;
    const TableSlot *known = record_journal_find(use, place->path, state, false);
    if (is_secret(place->path) ||
        (!known && record_journal_find(FILE_SOFTWARE, place->path, state, false) &&
         call->action != ACTION_OPEN))
        return;
    long fd = known && need != COPY_URGENT ? -1 : open_contents(place);
    if (fd >= 0 && is_program(fd)) {
        note(FILE_SOFTWARE, place->path, *state);
    } else if (known || fd >= 0) {
        state->sum =
            known ? (uint32_t)known->values[0] : format_journal_fingerprint(fd, state->size);
        note(use, place->path, *state);
        call->found.copy = format_file_version(place->path, state);
        if (fd >= 0)
            keep(place, fd, need);
    }
    if (fd >= 0)
        KERNEL(close, fd);
}

/* What is at `place` is about to be lost, or only to move. */
static void preserve(const Place *place, bool moves)
{
    FileState state = format_file_state(&place->about);
    if (!is_followable(place) || !S_ISREG(state.mode) || is_secret(place->path))
        return;
    bool was_read = record_journal_find(FILE_READ, place->path, &state, false) ||
                    (place->owner == OWNER_SOFTWARE &&
                     record_journal_find(FILE_SOFTWARE, place->path, &state, true)) ||
                    record_copies_were_wanted(place);
    long fd = was_read || moves ? open_contents(place) : -1;
    if (fd >= 0 && !is_program(fd))
        keep(place, fd, was_read ? COPY_URGENT : COPY_SPARE);
    if (fd >= 0)
        KERNEL(close, fd);
}

static void before_open(FileCall *call, bool is_own)
{
    int flags = call->flags;
    bool is_input = call->found.origin == ORIGIN_OUTSIDE;
    bool writes = shim_file_call_writes(call);
    if (flags & (O_PATH | O_DIRECTORY) || (flags & O_CREAT && flags & O_EXCL))
        return;
    if (is_input && flags & O_TRUNC)
        preserve(&call->place, false);
    else if (is_input)
        take_input(call, FILE_READ, writes && !(flags & O_APPEND) ? COPY_URGENT : COPY_WANTED);
    else if (!writes && !is_own)
        take_input(call, FILE_HANDED, COPY_SPARE);
}

/* Python only asks about a source whose compiled form is up to date. */
static bool depends_on_version(const FileCall *call)
{
    const char *suffix = strrchr(call->place.path, '.');
    return call->action == ACTION_OPEN ||
           (call->action == ACTION_STAT && suffix && strcmp(suffix, ".py") == 0);
}

void shim_side_file_before(FileCall *call)
{
    const Place *place = &call->place;
    FileState state = format_file_state(&place->about);
    bool runs = call->is_loaders || call->action == ACTION_EXECUTE;
    if (S_ISREG(state.mode) && place->owner != OWNER_MACHINE &&
        (runs || (depends_on_version(call) && !is_followed(call))))
        note(FILE_SOFTWARE, place->path, state);
    if (call->has_other && is_followable(&call->other))
        note_seen(&call->other);
    if (!is_followed(call) || call->is_loaders)
        return;
    note_seen(place);
    if (call->action < ACTION_OPEN && call->action != ACTION_ENTER)
        return;

    bool is_own;
    call->found = (FileFinding){state, 0, origin_of(place, &is_own)};
    bool is_input = call->found.origin == ORIGIN_OUTSIDE && S_ISREG(state.mode);
    if (call->action == ACTION_OPEN && S_ISREG(state.mode))
        before_open(call, is_own);
    else if (call->action == ACTION_TRUNCATE && is_input)
        take_input(call, FILE_READ, COPY_URGENT);
    else if (call->action >= ACTION_REMOVE && call->action <= ACTION_LINK && is_input)
        preserve(place, call->has_other);
    if (call->has_other && is_input)
        call->found.copy = format_file_version(place->path, &state);
    if (call->action == ACTION_RENAME && is_followable(&call->other) &&
        origin_of(&call->other, &is_own) == ORIGIN_OUTSIDE)
        preserve(&call->other, false);

    /* These would make each answer differ from the last. */
    if (call->found.origin == ORIGIN_JOB && !call->found.copy)
        call->found.state =
            (FileState){shim_file_call_writes(call) || is_own ? 0 : state.size, 0, state.mode, 0};
}

/* `outsiders` is the state of contents that are not the job's work, or NULL. */
static void note_change(FileUse use, const Place *place, const FileState *outsiders)
{
    if (is_followable(place))
        note(use, place->path, outsiders ? *outsiders : (FileState){.mtime = -1})->values[OWN] =
            use != FILE_REMOVED;
}

/* The first whole listing is enough to tell which names the folder had. */
static void note_listing(const Place *folder, const char *entries, long size)
{
    uint64_t key = base_key_of_text(0, folder->path);
    if (size == 0 || base_table_find(&files.listed, key)) {
        base_table_put(&files.listed, key, NULL);
        return;
    }
    char names[PATH_MAX];
    JournalEntry entry = {{.use = FILE_LISTED}, folder->path, names, 0};
    for (long at = 0; at < size;) {
        const struct dirent64 *next = (const struct dirent64 *)(entries + at);
        names[entry.extra_size] = (char)next->d_type;
        entry.extra_size = (size_t)(stpcpy(names + entry.extra_size + 1, next->d_name) + 1 - names);
        at += next->d_reclen;
        if (at >= size || entry.extra_size + NAME_MAX + 2 > sizeof names) {
            record_journal_note(&entry);
            entry.extra_size = 0;
        }
    }
}

void shim_side_file_after(FileCall *call)
{
    const Place *place = &call->place;
    long result = call->syscall->result;
    if (call->action == ACTION_LIST && result >= 0 && is_followed(call))
        note_listing(place, shim_pointer(call->syscall->args[1]), result);
    if (result < 0 || !shim_file_call_writes(call) || call->action == ACTION_SET ||
        (call->flags & O_TMPFILE) == O_TMPFILE)
        return;
    record_writers_note(call);
    FileState state = format_file_state(&place->about);
    bool keeps_contents =
        call->found.origin == ORIGIN_OUTSIDE && S_ISREG(state.mode) && !(call->flags & O_TRUNC);
    if (call->has_other)
        note_change(FILE_WRITTEN, &call->other, keeps_contents ? &state : NULL);
    if (call->action == ACTION_RENAME && S_ISDIR(state.mode) && is_followable(place) &&
        is_followable(&call->other))
        record_journal_note(&(JournalEntry){{.use = FILE_MOVED, .state = state},
                                            call->other.path,
                                            place->path,
                                            strlen(place->path) + 1});
    if (call->action == ACTION_REMOVE || call->action == ACTION_RENAME)
        note_change(FILE_REMOVED, place, NULL);
    else if (!call->has_other)
        note_change(keeps_contents ? FILE_UPDATED : FILE_WRITTEN, place,
                    keeps_contents ? &state : NULL);
}

static int note_module(struct dl_phdr_info *module, size_t size, void *with_systems)
{
    (void)size;
    const char *name = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
    Place place;
    if (!strchr(name, '/') || shim_module_kind_of(module) == MODULE_MPIRR ||
        (!with_systems && *module->dlpi_name && shim_owner_of(name) == OWNER_SOFTWARE))
        return 0;
    shim_place_find(&place, AT_FDCWD, name, true);
    if (S_ISREG(place.about.st_mode) && (with_systems || place.owner == OWNER_USER))
        note(FILE_SOFTWARE, place.path, format_file_state(&place.about));
    return 0;
}

/* What the loader opened at the start has not come through the hooks. */
static void note_modules(void *with_systems)
{
    dl_iterate_phdr(note_module, with_systems);
}

bool record_files_are_wanted(void)
{
    return base_variable(VARIABLE_DIR) && base_variable_flag(VARIABLE_FILES, true);
}

static void start(void)
{
    files.has_started = true;
    record_journal_start(shim_process_record_dir(),
                         !files.is_supervised && !shim_process_is_descendant());
    record_copies_start(base_variable_size(VARIABLE_FILE_BUDGET, DEFAULT_FILE_BUDGET));
    record_writers_start();
    shim_files_start_keeping();
}

/* Nothing may be added to the record of an earlier run. Without the command, one is known by having
 * a rank's file before this process's own job can have made it. */
static bool is_this_runs_folder(const char *dir)
{
    char *path = base_format(JOB_FILE_FORMAT, dir);
    Meta job = {0};
    format_meta_read_first(path, &job);
    free(path);
    const char *run = base_variable(VARIABLE_RUN);
    files.is_supervised = job.size;
    bool is_ours = run && strcmp(run, format_meta_get(&job, "run", "")) == 0;
    format_meta_free(&job);
    path = base_format(RANK_FILE_FORMAT, dir, 0);
    if (!files.is_supervised)
        is_ours = shim_process_is_descendant() || access(path, F_OK) != 0;
    free(path);
    return is_ours;
}

/* A hunt must not take this process's end for the program's failure. */
static void report_refusal(void)
{
    control_tree_report(&shim_files.tree,
                        "mpirr has refused to run the job, which is no failure of the program's");
}

void shim_side_files_start(void)
{
    if (shim_files_are_private())
        base_fatal_observer = report_refusal;
    if (!record_files_are_wanted() || !is_this_runs_folder(shim_process_record_dir()))
        return;
    start();
    shim_stack_run(note_modules, NULL);
}

static void give_up(void *unused)
{
    (void)unused;
    record_journal_give_up();
}

void shim_side_files_unseen(void)
{
    if (files.has_started)
        shim_stack_run(give_up, NULL);
}

void record_files_open(void)
{
    if (!record_files_are_wanted())
        return;
    if (!files.has_started)
        start();
    shim_stack_run(note_modules, &files);
}
