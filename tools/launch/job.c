#include "tools/launch/job.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/launch/environment.h"
#include "tools/launch/installation.h"
#include "tools/launch/reaper.h"
#include "tools/util/terminal.h"

enum { SIGNAL_LOG = 16 };

/* A Ctrl-C this many seconds after the first request to end kills the job outright. */
static const double SECOND_INTERRUPT = 1;

static volatile struct {
    sig_atomic_t number, from_terminal;
} signal_log[SIGNAL_LOG];
static volatile sig_atomic_t signal_count, interruption;

static bool asks_to_end(int number)
{
    return number != SIGUSR1 && number != SIGUSR2;
}

static void note_signal(int number, siginfo_t *about, void *context)
{
    (void)context;
    signal_log[signal_count % SIGNAL_LOG].number = number;
    signal_log[signal_count % SIGNAL_LOG].from_terminal =
        about->si_code == SI_KERNEL && number != SIGHUP;
    signal_count++;
    if (!interruption && asks_to_end(number))
        interruption = number;
}

static void do_nothing(int number)
{
    (void)number;
}

void tool_job_catch_signals(void)
{
    static const int passed[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        struct sigaction before;
        sigaction(passed[i], &action, &before);
        if (passed[i] == SIGHUP && before.sa_handler == SIG_IGN)
            sigaction(SIGHUP, &before, NULL);
    }
    /* A failed write must not keep mpirr from cleaning up. A job would inherit SIG_IGN. */
    static const int survived[] = {SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(survived); i++)
        if (signal(survived[i], do_nothing) == SIG_IGN)
            signal(survived[i], SIG_IGN);
}

int tool_job_interruption(void)
{
    return interruption;
}

/* A reaper that has left a request unread gives ECONNRESET once, ahead of what it has sent. */
static bool receive_number(const Job *job, int *number)
{
    ssize_t size;
    do
        size = recv(job->socket, number, sizeof *number, 0);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    return size == sizeof *number;
}

static void send_signal(const Job *job, int number)
{
    send(job->socket, &number, sizeof number, MSG_NOSIGNAL);
}

/* The reaper notes them before it passes on any signal, and 0 is none. */
void tool_job_note_files(const Job *job)
{
    if (!job->ended)
        send_signal(job, 0);
}

static void collect_status(Job *job)
{
    int status;
    if (!receive_number(job, &status))
        status = W_EXITCODE(0, SIGKILL);
    close(job->socket);
    TEMP_FAILURE_RETRY(waitpid(job->reaper, NULL, 0));
    job->ended = true;
    job->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    job->status = job->signal ? SHELL_SIGNAL_BASE + job->signal : WEXITSTATUS(status);
}

/* False with errno set. */
static bool start_reaper(Job *job, const JobSpec *spec, const char *preload)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    job->signals_seen = (unsigned)signal_count;
    job->reaper = fork();
    int answer = -errno;
    if (job->reaper == 0) {
        tool_environment_apply(spec, preload);
        tool_reaper_run(spec, ends[1]);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    job->socket = ends[0];
    if (job->reaper < 0) {
        close(job->socket);
        errno = -answer;
        return false;
    }
    if (!receive_number(job, &answer))
        answer = -ECHILD;
    if (answer < 0) {
        collect_status(job);
        errno = -answer;
        return false;
    }
    job->pid = answer;
    return true;
}

bool tool_job_start(Job *job, const JobSpec *spec)
{
    *job = (Job){.own_session = spec->own_session, .ended = true, .status = EXIT_MPIRR};
    if (spec->directory && !spec->tree && access(spec->directory, X_OK) != 0) {
        base_remark("cannot enter %s: %s", spec->directory, strerror(errno));
        return false;
    }
    char *preload = spec->preload ? tool_installation_find_preload(spec->preload) : NULL;
    if (spec->preload && !preload)
        return false;
    bool started = start_reaper(job, spec, preload);
    if (!started)
        base_remark("cannot run %s: %s", spec->command[0], strerror(errno));
    free(preload);
    job->ended = !started;
    job->status = started ? 0 : EXIT_MPIRR;
    return started;
}

/* The terminal signals the whole foreground group, so the command has those already. */
static void pass_signals(Job *job)
{
    for (; job->signals_seen != (unsigned)signal_count; job->signals_seen++) {
        int number = signal_log[job->signals_seen % SIGNAL_LOG].number;
        if (job->own_session || !signal_log[job->signals_seen % SIGNAL_LOG].from_terminal)
            send_signal(job, number);
        if (asks_to_end(number) && !job->interrupted) {
            job->interrupted = number;
            job->interrupt_time = tool_seconds();
        } else if (number == SIGINT && tool_seconds() > job->interrupt_time + SECOND_INTERRUPT) {
            send_signal(job, SIGKILL);
        }
    }
    /* One that came just before the job began. */
    if (interruption && !job->interrupted) {
        job->interrupted = interruption;
        job->interrupt_time = tool_seconds();
        send_signal(job, interruption);
    }
}

bool tool_job_poll(Job *job, double seconds)
{
    if (job->ended)
        return true;
    bool ending = poll(&(struct pollfd){job->socket, POLLIN, 0}, 1, (int)(seconds * 1000)) > 0;
    pass_signals(job);
    if (ending)
        collect_status(job);
    return ending;
}

void tool_job_terminate(Job *job)
{
    if (!job->ended && !job->terminated)
        send_signal(job, SIGTERM);
    job->terminated = true;
}

void tool_job_stop(Job *job, double grace)
{
    if (job->ended)
        return;
    if (grace > 0)
        tool_job_terminate(job);
    for (double end = tool_seconds() + grace, now; (now = tool_seconds()) < end;)
        if (tool_job_poll(job, end - now))
            return;
    send_signal(job, SIGKILL);
    collect_status(job);
}
