#include "tools/launch/reaper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/system.h"
#include "libbase/support.h"
#include "tools/launch/launcher.h"
#include "tools/launch/leftovers.h"
#include "tools/util/process.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

/* Seconds after the command's end at which what it left behind gets SIGTERM, and SIGKILL. */
static const double TERMINATE_AFTER = 0.5, KILL_AFTER = 3;

/* Seconds that a launcher has to end its ranks, if killing it would leave them running. */
static const double LONGEST_CANCEL = 10;

enum { TICK_MS = 20 };

static void send_number(int parent, int number)
{
    send(parent, &number, sizeof number, MSG_NOSIGNAL);
}

static bool redirect(const JobSpec *spec)
{
    int null = spec->silent ? open("/dev/null", O_WRONLY | O_CLOEXEC) : 0;
    const int sources[] = {spec->input, spec->output ? spec->output : null,
                           spec->errors ? spec->errors : null};
    for (int target = 0; target < (int)COUNT_OF(sources); target++)
        if (sources[target] && dup2(sources[target], target) < 0)
            return false;
    return true;
}

static bool enter(const JobSpec *spec)
{
    char restored[PATH_MAX];
    return !spec->directory || chdir(spec->directory) == 0 ||
           (spec->tree &&
            control_tree_locate(spec->tree, LAYER_RESTORED, spec->tree->home, restored) &&
            chdir(restored) == 0);
}

/* The command may be in the tree, or be static. Started by a process that has the preload, it is
 * treated like any other program of the job. */
static void execute(const JobSpec *spec)
{
    Words words = {0};
    if (spec->tree)
        tool_words_extend(&words, (char *[]){"nice", "-n", "0", "--", NULL});
    tool_words_extend(&words, spec->command);
    execvp(words.items[0], words.items);
    tool_words_free(&words);
}

static _Noreturn void run_command(const JobSpec *spec, int failure)
{
    if (spec->own_session)
        setsid();
    /* A signal that is pending must not run one of mpirr's handlers. */
    for (int number = 1; number < NSIG; number++)
        if (signal(number, SIG_DFL) == SIG_IGN)
            signal(number, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (redirect(spec) && enter(spec))
        execute(spec);
    int error = errno;
    base_write_all(failure, &error, sizeof error);
    _exit(EXIT_MPIRR);
}

/* False with errno set. */
static bool start_command(const JobSpec *spec, pid_t *started)
{
    int failure[2];
    pid_t pid = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        return false;
    if (pid == 0)
        run_command(spec, failure[1]);
    close(failure[1]);
    int error;
    if (read(failure[0], &error, sizeof error) == sizeof error) {
        errno = error;
        return false;
    }
    *started = pid;
    return true;
}

typedef struct {
    pid_t command; /* 0 once it has ended */
    int status;
    double end_time, kill_time;
    bool terminated, killing;
    Words leftovers;
} Reaper;

/* False once no child is left. */
static bool reap(Reaper *reaper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == reaper->command) {
            reaper->command = 0;
            reaper->status = status;
            reaper->end_time = tool_seconds();
        }
    }
    return pid == 0;
}

static void kill_child(pid_t pid, void *context)
{
    const Reaper *reaper = context;
    bool is_spared = tool_seconds() < reaper->kill_time + LONGEST_CANCEL &&
                     tool_launcher_must_end_itself(base_process_read(pid).name);
    kill(pid, is_spared ? SIGTERM : SIGKILL);
    if (is_spared)
        kill(pid, SIGCONT);
}

static void signal_leftovers(Reaper *reaper)
{
    double overdue = reaper->command ? 0 : tool_seconds() - reaper->end_time;
    if (reaper->killing || overdue > KILL_AFTER) {
        tool_leftovers_note(&reaper->leftovers);
        reaper->kill_time = reaper->kill_time ? reaper->kill_time : tool_seconds();
        tool_process_visit_children(getpid(), kill_child, reaper);
    } else if (overdue > TERMINATE_AFTER && !reaper->terminated) {
        reaper->terminated = true;
        tool_leftovers_note(&reaper->leftovers);
        tool_process_signal_children_of(getpid(), SIGTERM);
    }
}

static void reap_until_empty(Reaper *reaper, int parent)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    struct pollfd events[] = {{signalfd(-1, &deaths, SFD_NONBLOCK), POLLIN, 0},
                              {parent, POLLIN, 0}};
    while (reap(reaper)) {
        signal_leftovers(reaper);
        bool may_sleep = reaper->command && !reaper->killing && events[0].fd >= 0;
        poll(events, reaper->killing ? 1 : 2, may_sleep ? -1 : TICK_MS);
        struct signalfd_siginfo death;
        while (read(events[0].fd, &death, sizeof death) > 0)
            continue;
        int number;
        if (reaper->killing || !events[1].revents)
            continue;
        tool_leftovers_note(&reaper->leftovers);
        if (recv(parent, &number, sizeof number, 0) != sizeof number || number == SIGKILL)
            reaper->killing = true;
        else if (reaper->command)
            tool_process_signal(reaper->command, number);
    }
}

void tool_reaper_run(const JobSpec *spec, int parent)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    Reaper reaper = {0};
    int greeting = start_command(spec, &reaper.command) ? reaper.command : -errno;
    /* In a group of its own, it survives a SIGKILL of mpirr's group, and can clean up after it. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, "mpirr-reaper");
    parent = dup2(parent, 0);
    closefrom(1);
    send_number(parent, greeting);
    reap_until_empty(&reaper, parent);
    tool_leftovers_remove(&reaper.leftovers);
    send_number(parent, reaper.status);
    _exit(0);
}
