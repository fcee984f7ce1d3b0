#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/table.h"
#include "tools/pack/binary.h"
#include "tools/pack/pack.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum { CHUNK = 1 << 16 };

typedef struct {
    char *path;
    FileState state;
} Taken;

typedef struct {
    Pack *pack;
    Map seen; /* by path */
    Taken *taken;
    size_t count, capacity;
    size_t others; /* files that the other machine must have its own of */
} Chooser;

static bool is_systems(const char *path)
{
    static const char *const folders[] = {
        "/usr/lib*", "/usr/bin/*", "/usr/sbin/*", "/usr/share/*", "/usr/include/*",   "/lib/*",
        "/lib64/*",  "/bin/*",     "/sbin/*",     "/etc/*",       "/usr/local/etc/*", NULL};
    static const char *const names[] = {
        "ld-linux*",      "libc.so*",     "libm.so*",     "libdl.so*", "librt.so*",
        "libpthread.so*", "librecord.so", "libreplay.so", "mpirr",     NULL};
    return base_matches_any(path, folders) || base_matches_any(basename(path), names);
}

/* By name, since MPI's prefix may be an environment that holds the program's libraries too. */
static bool is_mpis(const char *path)
{
    static const char *const folders[] = {"*/lib*/openmpi/*", "*/lib*/pmix/*", "*/lib*/ucx/*",
                                          "*/lib*/libfabric/*", NULL};
    static const char *const names[] = {"libmpi.*",
                                        "libmpi_*",
                                        "libmpich*",
                                        "libmpifort*",
                                        "libmpicxx*",
                                        "libopen-pal*",
                                        "libopen-rte*",
                                        "libmca_*",
                                        "libompi*",
                                        "libpmi*",
                                        "libprrte*",
                                        "libuc[mpstc].*",
                                        "libucs_*",
                                        "libfabric.*",
                                        "libhwloc.*",
                                        "libevent_core*",
                                        "libevent_pthreads*",
                                        "mpiexec*",
                                        "mpirun*",
                                        "hydra_*",
                                        "orterun",
                                        "orted",
                                        "prte",
                                        "prted",
                                        "prterun",
                                        "srun",
                                        NULL};
    return base_matches_any(path, folders) || base_matches_any(basename(path), names);
}

static bool is_first_visit(Chooser *chooser, const char *path)
{
    return base_map_put(&chooser->seen, base_key_of_text(0, path), 0)->number++ == 0;
}

/* Gives a file a name in the software folder. A name that would climb out of it is of no use. */
static void add_name(Chooser *chooser, const Taken *file, const char *folder, const char *name)
{
    while (strncmp(name, "./", 2) == 0)
        name += 2;
    char *path = base_format("%s/%s/", folder, name + (*name == '/'));
    char *copy = base_format(COPY_NAME_FORMAT, format_file_version(file->path, &file->state));
    bool is_plain = !strstr(path, "/../") && !strstr(path, "/./") && !strstr(path, "//");
    path[strlen(path) - 1] = '\0';
    if (is_plain)
        pack_contents_note(chooser->pack->names, FILE_SOFTWARE, path, file->state, copy);
    free(copy);
    free(path);
}

static bool keep(Chooser *chooser, const char *kind, const Taken *file)
{
    if (!pack_contents_keep(chooser->pack, kind, file->path, file->state))
        return false;
    pack_contents_note(chooser->pack->journal, FILE_SOFTWARE, file->path, file->state, NULL);
    add_name(chooser, file, "/root", file->path);
    return true;
}

static bool take(Chooser *chooser, const char *kind, const char *path, FileState state)
{
    Taken file = {base_format("%s", path), state};
    if (!keep(chooser, kind, &file)) {
        free(file.path);
        return false;
    }
    chooser->taken =
        base_reserve(chooser->taken, &chooser->capacity, chooser->count + 1, sizeof file);
    chooser->taken[chooser->count++] = file;
    return true;
}

/* The caller frees the path, which is NULL unless there is such a file. */
static Taken find_file(const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return (Taken){0};
    return (Taken){realpath(path, NULL), format_file_state(&about)};
}

static const JournalEntry *find_software(const Inventory *inventory, const char *path)
{
    for (size_t i = 0; i < inventory->path_count; i++)
        if (strcmp(inventory->paths[i].path, path) == 0)
            return format_path_find(&inventory->paths[i], FILE_SOFTWARE, NULL);
    return NULL;
}

static bool take_program(Chooser *chooser, const Meta *meta)
{
    const char *path = format_meta_get(meta, "program", "");
    const char *build_id = format_meta_get(meta, "build_id", "");
    if (!is_first_visit(chooser, path))
        return true;
    const JournalEntry *noted = find_software(&chooser->pack->inventory, path);
    Taken now = find_file(path);
    FileState state = noted ? noted->head.state : now.state;
    bool is_same =
        now.path && *path == '/' && state.size == now.state.size &&
        (*build_id ? pack_binary_has_build_id(path, build_id) : state.mtime == now.state.mtime);
    bool is_taken = is_same && take(chooser, "program", path, state);
    if (!is_taken)
        base_remark("%s %s, so a pack could not replay the run\n"
                    "  Put the recorded program back, or record again.",
                    path,
                    is_same    ? "cannot be read"
                    : now.path ? "is no longer the recorded program"
                               : "has gone since it was recorded");
    free(now.path);
    return is_taken;
}

static bool take_programs_of(Chooser *chooser, const Record *record)
{
    bool is_taken = true;
    for (int rank = 0; is_taken && rank < record->size; rank++) {
        char *path = base_format(RANK_FILE_FORMAT, record->ranks_dir, rank);
        Meta meta = {0};
        is_taken = !format_record_read_first_meta(path, &meta) || take_program(chooser, &meta);
        format_meta_free(&meta);
        free(path);
    }
    return is_taken;
}

static bool take_programs(Chooser *chooser)
{
    const Record *record = chooser->pack->record;
    bool is_taken = true;
    for (int number = 1; is_taken && number <= record->job_count; number++) {
        Record job;
        is_taken = format_record_open_job(&job, record, number) && take_programs_of(chooser, &job);
        format_record_close(&job);
    }
    return is_taken;
}

static void consider(Chooser *chooser, const char *path, const FileState *recorded)
{
    if (!is_first_visit(chooser, path))
        return;
    Taken now = find_file(path);
    if (is_systems(path) || is_mpis(path))
        chooser->others++;
    else if (now.path && now.state.size == recorded->size && now.state.mtime == recorded->mtime)
        take(chooser, strstr(basename(path), ".so") ? "library" : "software", path, *recorded);
    else
        pack_contents_leave_out(chooser->pack, path,
                                now.path ? "it has changed since the run"
                                         : "it has gone since the run");
    free(now.path);
}

/* What the job itself built, a replay builds again. */
static void take_noted(Chooser *chooser)
{
    const Inventory *inventory = &chooser->pack->inventory;
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++) {
        const JournalEntry *noted = format_path_find(it, FILE_SOFTWARE, NULL);
        if (noted && !format_path_has(it, FILE_WRITTEN))
            consider(chooser, it->path, &noted->head.state);
    }
}

static Taken find_library(const BinaryFacts *user, const char *name)
{
    Words folders = {0};
    char *list = base_format("%s", getenv("LD_LIBRARY_PATH") ? getenv("LD_LIBRARY_PATH") : "");
    for (char *rest = list, *folder; (folder = strtok_r(rest, ":", &rest));)
        tool_words_add(&folders, base_format("%s", folder));
    tool_words_extend(&folders, user->search.items);
    Taken found = strchr(name, '/') ? find_file(name) : (Taken){0};
    for (size_t i = 0; !found.path && i < folders.count; i++) {
        char *path = base_format("%s/%s", folders.items[i], name);
        found = find_file(path);
        free(path);
    }
    tool_words_free(&folders);
    free(list);
    return found;
}

/* Without a journal, the libraries are those that the loader would find now. With one, this finds
 * only the links through which a library was asked for. */
static void follow_needed(Chooser *chooser, const BinaryFacts *user, const char *name)
{
    Taken found = find_library(user, name);
    if (found.path && !chooser->pack->inventory.journal_count)
        consider(chooser, found.path, &found.state);
    for (size_t i = 0; found.path && i < chooser->count; i++) {
        if (strcmp(chooser->taken[i].path, found.path) != 0)
            continue;
        if (*name == '/')
            pack_contents_leave_out(chooser->pack, name,
                                    "it is linked by its full path, so it must be put there too");
        else
            add_name(chooser, &chooser->taken[i], "/lib", name);
    }
    free(found.path);
}

/* dlopen may have asked for a library through a link. */
static void name_links(Chooser *chooser)
{
    const Inventory *inventory = &chooser->pack->inventory;
    for (size_t i = 0; i < inventory->entry_count; i++) {
        const JournalEntry *link = &inventory->entries[i];
        bool is_link = S_ISLNK(link->head.state.mode) && strstr(basename(link->path), ".so");
        Taken found = is_link ? find_file(link->path) : (Taken){0};
        for (size_t k = 0; found.path && k < chooser->count; k++)
            if (strcmp(chooser->taken[k].path, found.path) == 0)
                add_name(chooser, &chooser->taken[k], "/lib", basename(link->path));
        free(found.path);
    }
}

static bool has_crc(const char *path, uint32_t wanted)
{
    static uint8_t chunk[CHUNK];
    FILE *in = fopen(path, "rbe");
    uLong crc = 0;
    for (size_t size; in && (size = fread(chunk, 1, sizeof chunk, in)) > 0;)
        crc = crc32(crc, chunk, (uInt)size);
    return in && fclose(in) == 0 && crc == wanted;
}

/* Where gdb looks, less the network. */
static Taken find_debug_file(const char *folder, const BinaryFacts *facts)
{
    const char *id = facts->build_id;
    Words paths = {0};
    if (id)
        tool_words_add(&paths, base_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2));
    if (facts->debuglink) {
        tool_words_add(&paths, base_format("%s/%s", folder, facts->debuglink));
        tool_words_add(&paths, base_format("%s/.debug/%s", folder, facts->debuglink));
        tool_words_add(&paths, base_format(DEBUG_FOLDER "%s/%s", folder, facts->debuglink));
    }
    Taken found = {0};
    for (size_t i = 0; !found.path && i < paths.count; i++)
        if (id && i == 0 ? pack_binary_has_build_id(paths.items[i], id)
                         : has_crc(paths.items[i], facts->debuglink_crc))
            found = find_file(paths.items[i]);
    tool_words_free(&paths);
    return found;
}

static void name_by_build_id(Chooser *chooser, const Taken *file, const char *id)
{
    char *name = id ? base_format("%.2s/%s.debug", id, id + 2) : NULL;
    if (name)
        add_name(chooser, file, "/debug/.build-id", name);
    free(name);
}

static void take_shared_dwarf(Chooser *chooser, const char *owner, const char *link)
{
    char *path =
        base_format("%.*s%s", *link == '/' ? 0 : (int)(basename(owner) - owner), owner, link);
    Taken file = find_file(path);
    if (!file.path) {
        pack_contents_leave_out(chooser->pack, path, "this debug information is not there");
    } else if (keep(chooser, "debug", &file)) {
        BinaryFacts facts;
        pack_binary_read(&facts, file.path);
        name_by_build_id(chooser, &file, facts.build_id);
        pack_binary_free(&facts);
    }
    free(file.path);
    free(path);
}

/* A package of split DWARF, beside the binary, stands for all of its .dwo files. */
static void take_split_dwarf(Chooser *chooser, const char *binary, const BinaryFacts *facts)
{
    char *package = base_format("%s.dwp", binary);
    Taken whole = facts->split_names.count ? find_file(package) : (Taken){0};
    if (whole.path && keep(chooser, "debug", &whole))
        add_name(chooser, &whole, "/debug", basename(package));
    for (size_t i = 0; !whole.path && i < facts->split_names.count; i++) {
        Taken part = find_file(facts->split_paths.items[i]);
        if (!part.path)
            pack_contents_leave_out(chooser->pack, facts->split_paths.items[i],
                                    "this debug information is not there");
        else if (keep(chooser, "debug", &part))
            add_name(chooser, &part, "/debug", facts->split_names.items[i]);
        free(part.path);
    }
    free(whole.path);
    free(package);
}

static void take_debug_information(Chooser *chooser, const char *path, const BinaryFacts *facts)
{
    char *folder = base_format("%.*s", (int)(basename(path) - 1 - path), path);
    Taken file = facts->has_dwarf ? (Taken){0} : find_debug_file(folder, facts);
    BinaryFacts separate = {0};
    if (file.path && keep(chooser, "debug", &file)) {
        pack_binary_read(&separate, file.path);
        name_by_build_id(chooser, &file, facts->build_id);
        char *beside = base_format("/root%s", folder);
        if (facts->debuglink) {
            add_name(chooser, &file, beside, facts->debuglink);
            add_name(chooser, &file, "/lib", facts->debuglink);
        }
        free(beside);
    } else if (!facts->has_dwarf && !file.path && (facts->debuglink || !facts->soname)) {
        char *what = base_format("the debug information of %s", path);
        pack_contents_leave_out(chooser->pack, what, "none was found that fits");
        free(what);
    }
    const BinaryFacts *dwarf = facts->has_dwarf ? facts : &separate;
    if (dwarf->altlink)
        take_shared_dwarf(chooser, file.path ? file.path : path, dwarf->altlink);
    take_split_dwarf(chooser, path, dwarf);
    pack_binary_free(&separate);
    free(file.path);
    free(folder);
}

/* `file` is a copy, since the list that it is from may grow. */
static void complete(Chooser *chooser, Taken file)
{
    BinaryFacts facts;
    pack_binary_read(&facts, file.path);
    if (facts.is_elf) {
        add_name(chooser, &file, "/lib", basename(file.path));
        if (facts.soname)
            add_name(chooser, &file, "/lib", facts.soname);
        for (size_t i = 0; i < facts.needed.count; i++)
            follow_needed(chooser, &facts, facts.needed.items[i]);
        take_debug_information(chooser, file.path, &facts);
    }
    pack_binary_free(&facts);
}

bool pack_software_choose(Pack *pack)
{
    Chooser chooser = {.pack = pack};
    bool is_chosen = take_programs(&chooser);
    if (is_chosen)
        take_noted(&chooser);
    for (size_t i = 0; is_chosen && i < chooser.count; i++)
        complete(&chooser, chooser.taken[i]);
    name_links(&chooser);
    char *others = pack->inventory.journal_count
                       ? base_format("%zu files of the system and MPI", chooser.others)
                       : base_format("the libraries of the system and MPI");
    pack_contents_leave_out(pack, others, "the other machine needs its own");
    free(others);
    for (size_t i = 0; i < chooser.count; i++)
        free(chooser.taken[i].path);
    free(chooser.taken);
    base_map_clear(&chooser.seen);
    return is_chosen;
}
