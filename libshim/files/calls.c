/* Takes each system call that names a file through the steps of files.h. */
#include <string.h>

#include "libshim/core/help.h"
#include "libshim/core/stack.h"
#include "libshim/files/execute.h"
#include "libshim/files/outcome.h"
#include "libshim/files/overlay.h"
#include "libshim/files/state.h"
#include "libshim/os/answer.h"
#include "libshim/os/descriptors.h"
#include "libshim/os/procfs.h"
#include "libshim/output/output.h"
#include "libshim/os/look.h"

/* What is known before the stack is changed. */
typedef struct {
    Syscall *syscall;
    FileAction action;
    int folder;
    const char *text; /* empty if the call is about the descriptor `folder` */
    int flags;        /* as for open */
    Execution *execution;
    bool is_done;
} Request;

static Word argument(Syscall *syscall, char role, Word fallback)
{
    const Word *word = shim_syscall_arg(syscall, role);
    return word ? *word : fallback;
}

static bool is_question(FileAction action)
{
    return action >= ACTION_STAT && action <= ACTION_LIST;
}

static bool may_write(const Request *request)
{
    return request->action >= ACTION_CREATE || request->flags & (O_ACCMODE | O_CREAT | O_TRUNC);
}

static bool follows_last_link(const Request *request)
{
    Word flags = argument(request->syscall, 'f', 0);
    if (shim_syscall_arg(request->syscall, 'L'))
        return request->action == ACTION_LINK && flags & AT_SYMLINK_FOLLOW;
    return !(flags & AT_SYMLINK_NOFOLLOW) && !(request->flags & O_NOFOLLOW) &&
           !(request->flags & O_CREAT && request->flags & O_EXCL);
}

static void find(const Request *request, Place *place, int folder, const char *text, bool follows)
{
    bool is_harmless = !may_write(request) || !shim_files_are_private();
    if (!shim_owner_is_mpirr(text) && !(is_harmless && shim_owner_is_kernel(text))) {
        shim_place_find(place, folder, text, follows);
        return;
    }
    base_path_join(place->path, text, "", "");
    place->about = (struct stat){0};
    place->layers = place->layer = LAYER_NONE;
    place->owner = OWNER_MACHINE;
    place->error = place->is_diverted = 0;
}

/* The path counts as it is spelt, so that a replay in another folder asks the same questions. */
static uint64_t key_of(const Request *request)
{
    bool has_folder = *request->text != '/' && shim_descriptor_has(request->folder, MARK_ANSWERED);
    const uint64_t manner[] = {request->action, follows_last_link(request),
                               (unsigned)request->flags & (O_ACCMODE | O_DIRECTORY),
                               request->syscall->number == SYS_statx,
                               has_folder ? shim_descriptor_key(request->folder) : 0};
    return base_key(shim_answer_key("file", request->text), manner, sizeof manner);
}

/* As with --in-place or --no-files: opens come here only for the sake of the output. */
static bool is_only_watching(void)
{
    return !shim_files.keeps && !shim_files_are_private();
}

static bool is_answered(const Request *request, const FileCall *call)
{
    if (!shim_answer_is_wanted() || is_only_watching() || request->action == ACTION_INSPECT ||
        request->action == ACTION_EXECUTE)
        return false;
    if (!*request->text)
        return is_question(request->action) && shim_descriptor_has(request->folder, MARK_ANSWERED);
    return call->place.owner == OWNER_USER && !call->is_loaders;
}

static void make(const Request *request, FileCall *call)
{
    Syscall *syscall = request->syscall;
    bool is_by_descriptor = request->action == ACTION_STAT && !*request->text;
    if (shim_files.keeps && !is_by_descriptor)
        shim_side_file_before(call);
    if (shim_files_are_private() && !is_by_descriptor)
        syscall->result = shim_overlay_make(call);
    else
        shim_syscall_make(syscall);
    if (shim_files.keeps && !is_by_descriptor)
        shim_side_file_after(call);
}

static void answer(const Request *request, FileCall *call)
{
    Syscall *syscall = request->syscall;
    uint64_t key = key_of(request);
    shim_answer_note(ANSWER_USES_FILES);
    if (is_question(request->action)) {
        if (shim_answer_recall_syscall(syscall, key))
            return;
        make(request, call);
        shim_answer_keep_syscall(syscall, key);
        return;
    }
    if (!shim_outcome_recall(call, key)) {
        make(request, call);
        shim_outcome_keep(call, key);
    }
    if (request->action == ACTION_OPEN)
        shim_descriptor_mark(syscall->result, MARK_ANSWERED, key);
}

/* Opening a pipe or a device may block, and changes no file. */
static bool is_left_alone(const FileCall *call)
{
    mode_t mode = call->place.about.st_mode;
    if (call->action == ACTION_OPEN && !call->place.is_diverted && mode && !S_ISREG(mode) &&
        !S_ISDIR(mode))
        return true;
    return call->place.owner == OWNER_MACHINE &&
           (!call->has_other || call->other.owner == OWNER_MACHINE);
}

/* /proc/self/exe and its kin name a file by where it really is. */
static bool read_kernels_link(Syscall *syscall, const char *text)
{
    char target[PATH_MAX];
    size_t room = (unsigned)*shim_syscall_arg(syscall, 'n');
    if (!base_path_read_link(text, target) ||
        !control_tree_translate(&shim_files.tree, target, true))
        return false;
    syscall->result = (long)strnlen(target, room);
    memcpy(shim_pointer(*shim_syscall_arg(syscall, 'b')), target, (size_t)syscall->result);
    return true;
}

static void handle(void *context)
{
    Request *request = context;
    Syscall *syscall = request->syscall;
    const char *other = shim_pointer(argument(syscall, 'Q', 0));
    FileCall call;
    call.syscall = syscall;
    call.action = request->action;
    call.flags = request->flags;
    call.is_loaders = (Word)syscall->site - shim_files.loader_start < shim_files.loader_size;
    call.has_other = other;
    call.found = (FileFinding){0};
    if (request->action != ACTION_STAT || *request->text) {
        find(request, &call.place, request->folder, request->text, follows_last_link(request));
        if (other)
            find(request, &call.other, (int)argument(syscall, 'E', (Word)AT_FDCWD), other, false);
        if (request->execution) {
            if (shim_files.keeps)
                shim_side_file_before(&call);
            shim_execution_prepare(request->execution, &call.place);
            return;
        }
        if (is_left_alone(&call) && (*request->text || !is_answered(request, &call))) {
            request->is_done = request->action == ACTION_READ_LINK && shim_files_are_private() &&
                               read_kernels_link(syscall, request->text);
            return;
        }
    }
    if (is_answered(request, &call))
        answer(request, &call);
    else
        make(request, &call);
    if (request->action == ACTION_OPEN && call.place.owner == OWNER_USER)
        shim_output_opened(syscall->result, call.place.path, request->flags,
                           (unsigned)argument(syscall, 'm', 0));
    request->is_done = true;
}

/* False for a call that has no file after all, and is the kernel's to refuse. */
static bool read_request(Request *request, Syscall *syscall)
{
    FileAction action = shim_syscall_rows[syscall->number].action;
    const char *text = shim_pointer(argument(syscall, 'P', argument(syscall, 'L', 0)));
    int folder = (int)argument(syscall, 'D', argument(syscall, 'd', (Word)AT_FDCWD));
    int flags =
        (int)argument(syscall, 'o', action == ACTION_OPEN ? O_CREAT | O_WRONLY | O_TRUNC : 0);
    *request = (Request){syscall, action, folder, text ? text : "", flags, NULL, false};
    const Word *other = shim_syscall_arg(syscall, 'Q');
    if (other && (!*other || !*(const char *)shim_pointer(*other)))
        return false;
    if (*request->text)
        return true;
    if (action == ACTION_STAT)
        return shim_descriptor_has(folder, MARK_ANSWERED) && shim_answer_is_wanted();
    return shim_syscall_arg(syscall, 'd') || argument(syscall, 'f', 0) & AT_EMPTY_PATH ||
           (action == ACTION_SET && !text && folder != AT_FDCWD);
}

/* The child of a vfork never comes back from this call to return a stack of mpirr's. */
static __attribute__((noinline)) bool execute(Request *request)
{
    Execution execution;
    request->execution = &execution;
    shim_stack_run(handle, request);
    return shim_execution_make(&execution, request->syscall);
}

/* A change that comes through /proc/PID/cwd or the like must still go to the private tree. */
static bool handle_in_procfs(const Request *request)
{
    if (is_question(request->action) || (request->action == ACTION_OPEN && !may_write(request)))
        return shim_procfs_handle(request->syscall, request->folder, request->text);
    return !shim_files_are_private() && request->action != ACTION_EXECUTE &&
           shim_procfs_redirect(request->syscall, request->text);
}

bool shim_sys_file(Syscall *syscall)
{
    Request request;
    bool has_file = read_request(&request, syscall);
    if (request.action == ACTION_UNSUPPORTED) {
        syscall->result = -ENOSYS;
        return true;
    }
    /* malloc reads files of /proc and /sys, and MPI must not be called from there. */
    if (has_file && strncmp(request.text, "/proc/", 6) != 0 &&
        strncmp(request.text, "/sys/", 5) != 0)
        shim_help_others();
    if (has_file && handle_in_procfs(&request))
        return true;
    if (is_only_watching() && (request.action != ACTION_OPEN || !(request.flags & O_ACCMODE)))
        return false;
    if (has_file && request.action == ACTION_EXECUTE)
        return execute(&request);
    if (has_file && *request.text && shim_answer_is_wanted())
        shim_look_at_file(request.text);
    if (has_file)
        shim_stack_run(handle, &request);
    /* The guard lets through only mpirr's own calls. */
    if (!request.is_done && shim_files_are_private() && may_write(&request)) {
        shim_syscall_make(syscall);
        return true;
    }
    return request.is_done;
}

static void get_folder(void *context)
{
    Syscall *syscall = context;
    char path[PATH_MAX];
    syscall->result = KERNEL(getcwd, path, sizeof path);
    if (syscall->result < 0)
        return;
    control_tree_translate(&shim_files.tree, path, true);
    size_t size = strlen(path) + 1;
    syscall->result = size <= syscall->args[1] ? (long)size : -ERANGE;
    if (syscall->result > 0)
        memcpy(shim_pointer(syscall->args[0]), path, size);
}

bool shim_sys_getcwd(Syscall *syscall)
{
    shim_stack_run(get_folder, syscall);
    return true;
}
