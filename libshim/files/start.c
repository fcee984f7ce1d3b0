#include "libshim/files/start.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "libshim/core/agent.h"
#include "libshim/core/process.h"
#include "libshim/core/redirect.h"
#include "libshim/core/serial.h"
#include "libshim/files/guard.h"
#include "libshim/files/state.h"
#include "libshim/openmp/runtime.h"
#include "libshim/os/cycles.h"
#include "libshim/os/descriptors.h"
#include "libshim/output/output.h"

static void add_real_path(const char *path)
{
    size_t count = 0;
    while (shim_files.real_paths[count])
        count++;
    if (count + 1 == COUNT_OF(shim_files.real_paths))
        base_fatal("%s names too many paths", base_variable_names[VARIABLE_REAL]);
    shim_files.real_paths[count] = path;
}

static void find_own_paths(void)
{
    static const Variable own[] = {VARIABLE_BOARD, VARIABLE_TRACE, VARIABLE_EXTRACT,
                                   VARIABLE_STEER};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        add_real_path(shim_process_path(own[i]));
    char *list =
        base_variable(VARIABLE_REAL) ? base_format("%s", base_variable(VARIABLE_REAL)) : NULL;
    while (list)
        add_real_path(strsep(&list, ":"));
    shim_files.record_dirs[0] = base_variable(VARIABLE_DIR) ? shim_process_record_dir() : NULL;
    shim_files.record_dirs[1] = shim_process_path(VARIABLE_TAIL_DIR);
    shim.is_in_job = true;
    shim_files.start_dir = shim_process_start_dir();
    shim_files.temporary_dir = getenv("TMPDIR") ? realpath(getenv("TMPDIR"), NULL) : NULL;
}

static int find_loader(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (int i = 0; i < module->dlpi_phnum && module->dlpi_addr == _r_debug.r_ldbase; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags & PF_X) {
            shim_files.loader_start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
            shim_files.loader_size = module->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

/* The loader splits its list at spaces, so the preload goes by a link in the tree. The kernel would
 * write a core file to the real folder. */
static void enter_tree(void)
{
    shim.tree_root = shim_files.tree.root;
    Dl_info self = {0};
    dladdr((void *)enter_tree, &self);
    char *library = realpath(self.dli_fname, NULL);
    char *link = base_format("%s/%s", shim_files.tree.root, basename(self.dli_fname));
    KERNEL(symlinkat, library, AT_FDCWD, link);
    shim_files.preload_setting = base_format("LD_PRELOAD=%s", link);
    shim_files.tree_setting = base_variable_setting(VARIABLE_TREE, shim_files.tree.root);
    free(link);
    free(library);
    shim_files.is_debugged = base_variable(VARIABLE_DEBUG);
    struct rlimit core;
    if (getrlimit(RLIMIT_CORE, &core) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, core.rlim_max});
    shim_guard_start();
    shim_syscalls_enable(WHEN_FILES | WHEN_TREE);
}

void shim_files_start_keeping(void)
{
    shim_files.keeps = true;
}

static void start(void)
{
    shim_agent_start();
    find_own_paths();
    dl_iterate_phdr(find_loader, NULL);
    const char *root = base_variable(VARIABLE_TREE);
    bool has_command = base_variable(VARIABLE_BOARD) || base_variable(VARIABLE_RUN);
    shim_files.is_supervised = root && control_tree_open(&shim_files.tree, root) && has_command;
    if (root && !shim_files.is_supervised && shim_agent_is_needed())
        base_fatal("this host cannot see the job's private files in %s\n  Set TMPDIR to a folder "
                   "that all hosts share.",
                   root);
    /* A tree of its own would be left behind, when it is killed with the rest of the job. */
    if (root && has_command && !shim_files.is_supervised)
        base_fatal("the job's private files in %s are gone, or out of this process's sight", root);
    if (shim_files_are_private())
        control_tree_translate(&shim_files.tree, shim_process_start_dir(), true);
    shim_side_files_start();
    shim_descriptors_start();
    PatchCount count = shim_syscalls_divert();
    shim_syscalls_enable(WHEN_FILES);
    if (shim_files_are_private() && !count.patched)
        base_fatal("libc cannot be patched here, so the real files cannot be protected; --in-place "
                   "or MPIRR_IN_PLACE=1 replays on them");
    if (shim_files_are_private())
        enter_tree();
    if (!count.patched || count.refused) {
        shim_guard_rank();
        shim_side_files_unseen();
    } else {
        shim_output_start();
    }
}

static __attribute__((noinline)) void note_new_library(const void *caller)
{
    static bool has_started, is_ready, may_be_rank;
    if (!environ)
        return;
    int saved = errno;
    bool is_first = !has_started;
    has_started = true;
    if (is_first && (base_variable(VARIABLE_DIR) || base_variable(VARIABLE_TREE)))
        start();
    may_be_rank |= is_first && shim.is_in_job && !shim_process_is_descendant();
    is_ready |= is_first;
    if (is_ready)
        shim_cycles_patch_if_rank();
    if (is_ready && may_be_rank)
        shim_openmp_update();
    if (is_ready)
        shim_serial_update_modules();
    if (shim.is_in_job)
        shim_redirect_update(caller);
    errno = saved;
}

#ifdef __SANITIZE_ADDRESS__
void start_sanitizer(void) __asm__("__asan_init");
#else
static void start_sanitizer(void)
{
}
#endif

/* A preload's constructors run after those of the program's libraries, which may use files. But the
 * start-up code of every library calls this hook for profilers, if anybody defines it. That is too
 * early for a preload that is built with AddressSanitizer, until it has started that. */
EXPORTED void shim_files_start(void) __asm__("__gmon_start__");
__attribute__((constructor(102), no_sanitize("address"))) void shim_files_start(void)
{
    start_sanitizer();
    note_new_library(__builtin_return_address(0));
}
