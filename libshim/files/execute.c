#include "libshim/files/execute.h"

#include <alloca.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/variables.h"
#include "libshim/core/process.h"
#include "libshim/files/guard.h"
#include "libshim/files/state.h"

enum { HEAD_SIZE = 4096, MOST_ADDED = 4 };

/* Go's runtime makes its own system calls. Its programs have a note of that name. */
static bool is_go_note(const char *head, const ElfW(Phdr) * segment)
{
    for (size_t at = segment->p_offset; segment->p_type == PT_NOTE &&
                                        at - segment->p_offset < segment->p_filesz &&
                                        at < HEAD_SIZE - sizeof(ElfW(Nhdr)) - sizeof "Go";) {
        ElfW(Nhdr) note;
        memcpy(&note, head + at, sizeof note);
        if (strcmp(head + at + sizeof note, "Go") == 0)
            return true;
        at += sizeof note + roundup((size_t)note.n_namesz, 4) + roundup((size_t)note.n_descsz, 4);
    }
    return false;
}

/* Only a 64-bit program that has a loader takes the preload. A script is as its interpreter is. */
static bool bypasses_libc(const char *path)
{
    union {
        ElfW(Ehdr) elf;
        char text[HEAD_SIZE + 1];
    } head;
    for (int depth = 0; depth < 2; depth++) {
        long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        memset(&head, 0, sizeof head);
        KERNEL(pread64, fd, head.text, HEAD_SIZE, 0);
        KERNEL(close, fd);
        if (strncmp(head.text, "#!", 2) != 0)
            break;
        char *name = head.text + 2 + strspn(head.text + 2, " \t");
        name[strcspn(name, " \t\n")] = '\0';
        path = name;
    }
    if (memcmp(head.elf.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    bool has_loader = false;
    for (size_t i = 0; head.elf.e_ident[EI_CLASS] == ELFCLASS64 && i < head.elf.e_phnum; i++) {
        ElfW(Phdr) segment;
        size_t offset = head.elf.e_phoff + i * sizeof segment;
        if (offset > HEAD_SIZE - sizeof segment)
            break;
        memcpy(&segment, head.text + offset, sizeof segment);
        has_loader |= segment.p_type == PT_INTERP;
        if (is_go_note(head.text, &segment))
            return true;
    }
    return !has_loader;
}

/* These only start the job's real program, which then has the preload, and could not do so under
 * the guard. */
static bool is_runner(const char *path)
{
    return strstr(path, "/valgrind/") || strstr(path, "/apptainer") || strstr(path, "/singularity");
}

void shim_execution_prepare(Execution *execution, const Place *program)
{
    execution->error = 0;
    execution->bypasses_libc = false;
    *execution->path = '\0';
    if (!shim_files_are_private())
        return;
    if (program->is_diverted && !program->layers)
        execution->error = program->error ? program->error : ENOENT;
    shim_place_locate(program, execution->path);
    execution->bypasses_libc =
        !execution->error && !is_runner(program->path) && bypasses_libc(execution->path);
    if (!program->is_diverted)
        *execution->path = '\0';
}

static char *const *find_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return environment;
    return NULL;
}

static bool names_preload(const char *list)
{
    return shim_process_names_preload(list, strlen(list)) ||
           strstr(list, strchr(shim_files.preload_setting, '=') + 1);
}

bool shim_execution_make(const Execution *execution, Syscall *call)
{
    if (!shim_files_are_private())
        return false;
    Syscall copy = *call;
    Word *path = shim_syscall_arg(&copy, 'P');
    char *const *given = path[2] ? shim_pointer(path[2]) : (char *[]){NULL};
    size_t count = 0;
    while (given[count])
        count++;
    const char **environment =
        memcpy(alloca((count + MOST_ADDED + 1) * sizeof(char *)), given, count * sizeof(char *));
    if (!find_variable(given, base_variable_names[VARIABLE_TREE]))
        environment[count++] = shim_files.tree_setting;

    /* What had no preload in the run was no rank. */
    char *const *preload = find_variable(given, "LD_PRELOAD");
    bool lacks_preload = !preload || !names_preload(*preload);
    if (lacks_preload && preload) {
        char *list = alloca(strlen(shim_files.preload_setting) + strlen(*preload) + 1);
        stpcpy(stpcpy(stpcpy(list, shim_files.preload_setting), ":"), strchr(*preload, '=') + 1);
        environment[preload - given] = list;
    } else if (lacks_preload) {
        environment[count++] = shim_files.preload_setting;
    }
    if (lacks_preload && !find_variable(given, base_variable_names[VARIABLE_INSIDE_RANK]))
        environment[count++] = VARIABLE_PREFIX "INSIDE_RANK=" PRELOAD_WAS_ADDED;
    if (lacks_preload && !find_variable(given, "ASAN_OPTIONS"))
        environment[count++] = "ASAN_OPTIONS=verify_asan_link_order=0";
    environment[count] = NULL;
    path[2] = (Word)environment;
    if (*execution->path)
        *path = (Word)execution->path;

    bool needs_guard =
        execution->bypasses_libc || (lacks_preload && strchr(shim_files.preload_setting, ' '));
    if (execution->error)
        call->result = -execution->error;
    else
        call->result = needs_guard && !shim_guard_confine() ? -EPERM : shim_syscall_make(&copy);
    return true;
}
