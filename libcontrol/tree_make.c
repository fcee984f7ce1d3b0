#include "libcontrol/tree_make.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/kernel.h"
#include "libbase/map.h"
#include "libbase/process.h"
#include "libbase/support.h"
#include "libbase/table.h"
#include "libcontrol/tree_restore.h"

enum {
    WATCH_MICROSECONDS = 100000,
    WAIT_MICROSECONDS = 2000,
    OPEN_FOLDERS = 16,
    MOST_PROBLEMS = 8
};

/* What a tree's name begins with. A pid means something only on one host and in one namespace. */
static char *name_prefix(void)
{
    char place[HOST_NAME_MAX + PATH_MAX] = "";
    gethostname(place, HOST_NAME_MAX - 1);
    base_path_read_link("/proc/self/ns/pid", place + strlen(place));
    return base_format("mpirr-%08x-", (uint32_t)base_key_of_text(geteuid(), place));
}

static int make_writable(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)walk;
    if ((type == FTW_D || type == FTW_DNR) && (about->st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    return 0;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)about;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

/* A placeholder is no result, and nor is a folder that only led to a temporary file. */
static int tidy_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)walk;
    if (type == FTW_F && S_ISREG(about->st_mode) && about->st_mode & TREE_PLACEHOLDER)
        unlink(path);
    else if (type == FTW_DP && strstr(path, "/" TREE_OUTSIDE))
        rmdir(path);
    return 0;
}

/* Once it has another name, a process that is still dying can add nothing to it. */
static void remove_root(const char *root)
{
    Tree *tree = base_alloc(1, sizeof *tree);
    if (control_tree_open(tree, root) && !base_path_below(tree->outputs, root)) {
        control_tree_drop_unwritten(tree);
        nftw(tree->outputs, tidy_entry, OPEN_FOLDERS, FTW_PHYS | FTW_DEPTH);
    }
    free(tree);
    char *doomed = base_format("%s.old", root);
    const char *path = rename(root, doomed) == 0 ? doomed : root;
    for (int tries = 0; tries < 4 && access(path, F_OK) == 0; tries++) {
        nftw(path, make_writable, OPEN_FOLDERS, FTW_PHYS);
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_PHYS | FTW_DEPTH);
    }
    free(doomed);
}

static bool is_own_folder(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0 && S_ISDIR(about.st_mode) && about.st_uid == geteuid();
}

static void remove_abandoned(const char *parent, const char *prefix)
{
    DIR *folder = opendir(parent);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        char *end;
        pid_t owner = (pid_t)strtol(entry->d_name + strlen(prefix), &end, 10);
        char *root = base_format("%s/%s", parent, entry->d_name);
        if (*end == '-' && base_process_read(owner).start != strtoull(end + 1, NULL, 10) &&
            is_own_folder(root))
            remove_root(root);
        free(root);
    }
    if (folder)
        closedir(folder);
}

static _Noreturn void watch(const char *root, pid_t owner, uint64_t start)
{
    setsid();
    prctl(PR_SET_NAME, "mpirr-tree");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    base_process_close_all_but(-1);
    if (chdir("/") != 0)
        _exit(1);
    while (access(root, F_OK) == 0) {
        if (base_process_read(owner).start != start)
            remove_root(root);
        usleep(WATCH_MICROSECONDS);
    }
    _exit(0);
}

/* The watcher is nobody's child, so that no launcher waits for it. */
static void start_watcher(const char *root, pid_t owner, uint64_t start)
{
    pid_t child = fork();
    if (child == 0 && fork() == 0)
        watch(root, owner, start);
    if (child == 0)
        _exit(0);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && count <= 2 && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return folder && count <= 2;
}

static bool claim_outputs(Tree *tree, const char *wanted)
{
    char *own = base_format("%s/outputs", tree->root);
    const char *path = wanted ? wanted : own;
    bool is_made = base_make_folder(path);
    bool is_taken = !is_made && errno == EEXIST && !is_empty_folder(path);
    bool is_claimed = !is_taken && (is_made || errno == EEXIST) && realpath(path, tree->outputs);
    if (is_taken)
        base_remark(
            "%s is not an empty folder, and mpirr never overwrites; name another for the outputs",
            path);
    else if (!is_claimed)
        base_remark("cannot create %s: %s", path, strerror(errno));
    free(own);
    return is_claimed;
}

/* A folder if `target` is NULL, and otherwise a link. */
static bool add(const Tree *tree, const char *name, const char *target)
{
    char *path = base_format("%s/%s", tree->root, name);
    bool is_made = (target ? symlink(target, path) : mkdir(path, 0700)) == 0;
    if (!is_made)
        base_remark("cannot create %s: %s", path, strerror(errno));
    free(path);
    return is_made;
}

static bool fill(Tree *tree, const TreeSpec *spec)
{
    if (!realpath(spec->home, tree->home))
        base_path_join(tree->home, spec->home, "", "");
    if (!claim_outputs(tree, spec->outputs) || !add(tree, "written", tree->outputs) ||
        !add(tree, "restored", NULL) || !add(tree, "marks", NULL))
        return false;
    /* The program may have a folder of the same name. */
    if (spec->outputs && !base_path_below(tree->home, tree->outputs))
        control_tree_mark(tree, tree->outputs, TREE_HIDDEN);
    char place[PATH_MAX];
    control_tree_prepare(tree, LAYER_RESTORED, tree->home, place);
    mkdir(place, 0777);
    return (!spec->record || control_tree_restore(tree, spec->record, spec->is_quiet)) &&
           add(tree, "home", tree->home);
}

static bool share(Tree *tree, const char *root)
{
    while (is_own_folder(root)) {
        if (control_tree_open(tree, root))
            return true;
        usleep(WAIT_MICROSECONDS);
    }
    base_remark("the private tree %s could not be made", root);
    return false;
}

static char *find_parent(void)
{
    const char *wanted = getenv("TMPDIR");
    char *parent = wanted && *wanted ? realpath(wanted, NULL) : NULL;
    parent = parent ? parent : realpath("/tmp", NULL);
    return parent ? parent : base_format("/tmp");
}

char *control_tree_make_scratch(unsigned number)
{
    char *parent = find_parent();
    char *prefix = name_prefix();
    uint64_t start = base_process_read(getpid()).start;
    char *root = base_format("%s/%s%d-%llu-scratch%u", parent, prefix, getpid(),
                             (unsigned long long)start, number);
    if (mkdir(root, 0700) == 0) {
        start_watcher(root, getpid(), start);
        remove_abandoned(parent, prefix);
    } else {
        base_remark("cannot create %s: %s; set TMPDIR", root, strerror(errno));
        free(root);
        root = NULL;
    }
    free(prefix);
    free(parent);
    return root;
}

bool control_tree_make(Tree *tree, const TreeSpec *spec)
{
    char *parent = spec->parent ? realpath(spec->parent, NULL) : NULL;
    parent = parent ? parent : find_parent();
    char *prefix = name_prefix();
    uint64_t start = base_process_read(spec->owner).start;
    char *root = base_format("%s/%s%d-%llu-%u", parent, prefix, spec->owner,
                             (unsigned long long)start, spec->number);
    *tree->root = '\0';
    bool is_ready = false;
    if (mkdir(root, 0700) == 0) {
        start_watcher(root, spec->owner, start);
        remove_abandoned(parent, prefix);
        is_ready = base_path_join(tree->root, root, "", "") && fill(tree, spec);
        if (!is_ready)
            control_tree_remove(tree);
    } else if (errno == EEXIST) {
        is_ready = share(tree, root);
    } else {
        base_remark(
            "cannot create %s: %s; set TMPDIR to a folder with room for what the job writes", root,
            strerror(errno));
    }
    free(root);
    free(prefix);
    free(parent);
    return is_ready;
}

/* The file is emptied and not removed, so that it still shows that there have been problems. */
void control_tree_print_problems(const Tree *tree)
{
    char *path = base_format("%s/problems", tree->root);
    FILE *in = *tree->root ? fopen(path, "re") : NULL;
    Map said = {0};
    char *line = NULL;
    for (size_t room = 0;
         in && said.count <= MOST_PROBLEMS && getdelim(&line, &room, '\0', in) > 0;) {
        MapEntry *entry = base_map_put(&said, base_key_of_text(0, line), 0);
        if (!entry->number)
            base_remark("%s",
                        said.count <= MOST_PROBLEMS ? line : "and there are more such problems");
        entry->number = 1;
    }
    if (in) {
        fclose(in);
        KERNEL(truncate, path, 0);
    }
    base_map_clear(&said);
    free(line);
    free(path);
}

void control_tree_remove(Tree *tree)
{
    if (*tree->root)
        remove_root(tree->root);
    *tree->root = '\0';
}
