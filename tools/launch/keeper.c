#include "tools/launch/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/util/process.h"
#include "tools/util/terminal.h"

/* Seconds after the command's end at which what it left behind is asked to end, and is killed. */
static const double ASK_AFTER = 0.5, KILL_AFTER = 3;

enum { TICK_MS = 20 };

static void tell(int line, int number)
{
    send(line, &number, sizeof number, MSG_NOSIGNAL);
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
    if (redirect(spec) && (!spec->directory || chdir(spec->directory) == 0))
        execvp(spec->command[0], spec->command);
    int error = errno;
    base_write_all(failure, &error, sizeof error);
    _exit(EXIT_MPIRR);
}

/* The pid, or a negated errno. */
static int start_command(const JobSpec *spec)
{
    int failure[2];
    pid_t pid = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        return -errno;
    if (pid == 0)
        run_command(spec, failure[1]);
    close(failure[1]);
    int error;
    return read(failure[0], &error, sizeof error) == sizeof error ? -error : pid;
}

typedef struct {
    pid_t command; /* 0 once it has ended */
    int status;
    double end_time;
    bool asked, killing;
} Keeper;

/* False once no child is left. */
static bool reap(Keeper *keeper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == keeper->command) {
            keeper->command = 0;
            keeper->status = status;
            keeper->end_time = tool_seconds();
        }
    }
    return pid == 0;
}

static void press(Keeper *keeper)
{
    double overdue = keeper->command ? 0 : tool_seconds() - keeper->end_time;
    if (keeper->killing || overdue > KILL_AFTER) {
        tool_process_signal_children(SIGKILL);
    } else if (overdue > ASK_AFTER && !keeper->asked) {
        keeper->asked = true;
        tool_process_signal_children(SIGTERM);
    }
}

static void keep(Keeper *keeper, int line)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    struct pollfd news[] = {{signalfd(-1, &deaths, SFD_NONBLOCK), POLLIN, 0}, {line, POLLIN, 0}};
    while (reap(keeper)) {
        press(keeper);
        bool calm = keeper->command && !keeper->killing && news[0].fd >= 0;
        poll(news, keeper->killing ? 1 : 2, calm ? -1 : TICK_MS);
        struct signalfd_siginfo death;
        while (read(news[0].fd, &death, sizeof death) > 0)
            continue;
        int number;
        if (keeper->killing || !news[1].revents)
            continue;
        if (recv(line, &number, sizeof number, 0) != sizeof number || number == SIGKILL)
            keeper->killing = true;
        else if (keeper->command)
            kill(keeper->command, number);
    }
}

void tool_keeper_run(const JobSpec *spec, int line)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    Keeper keeper = {.command = start_command(spec)};
    /* In a group of its own, it survives a SIGKILL of mpirr's group, and can clean up after it. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, "mpirr-keeper");
    line = dup2(line, 0);
    closefrom(1);
    tell(line, keeper.command);
    if (keeper.command < 0)
        keeper.command = 0;
    keep(&keeper, line);
    tell(line, keeper.status);
    _exit(0);
}
