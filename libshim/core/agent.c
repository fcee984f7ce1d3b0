#include "libshim/core/agent.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "libbase/identity.h"
#include "libbase/kernel.h"
#include "libcontrol/agent.h"
#include "libshim/core/process.h"

/* Another process may have bound the socket, and not yet be listening. */
enum { MOST_TRIES = 2000, NAP_NANOSECONDS = 1000000 };

static struct {
    struct sockaddr_un address;
    socklen_t size; /* 0 if there is no agent */
    bool has_board;
} agent;

bool shim_agent_is_needed(void)
{
    const char *supervisor = base_variable(VARIABLE_SUPERVISOR);
    return supervisor && strlen(supervisor) > SUPERVISOR_DIGITS &&
           strtoull(supervisor + SUPERVISOR_DIGITS + 1, NULL, 16) != base_identity_machine();
}

/* Negative if the agent is not there. */
static long dial(void)
{
    long fd = KERNEL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    long error;
    while ((error = KERNEL(connect, fd, &agent.address, agent.size)) == -EINTR)
        continue;
    struct ucred peer = {0};
    if (!error &&
        KERNEL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.uid == (uid_t)KERNEL(geteuid, 0))
        return fd;
    KERNEL(close, fd);
    return -1;
}

/* Takes as much of the reply as `size` says, which may be none. */
static bool ask(AgentRequestKind kind, int slot, void *reply, size_t size)
{
    long fd = dial();
    AgentRequest request = {kind, slot};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request}, .msg_iovlen = 1};
    long result = KERNEL(sendmsg, fd, &message, MSG_NOSIGNAL);
    while (result > 0 && size && (result = KERNEL(read, fd, reply, size)) == -EINTR)
        result = 1;
    KERNEL(close, fd);
    return result > 0;
}

static char **environment_without_preload(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **list = base_alloc(count + 1, sizeof *list);
    for (size_t from = 0, to = 0; from < count; from++)
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            list[to++] = environ[from];
    return list;
}

/* The agent is nobody's child, and the process between them ends without a signal, so the program
 * sees neither. It has a session of its own, since launchers kill a rank's whole group. */
static void spawn(long listener)
{
    const char *program = base_variable(VARIABLE_COMMAND);
    const char *arguments[] = {program, "agent", NULL};
    char **environment = environment_without_preload();
    long child = KERNEL(clone, 0);
    if (child == 0) {
        KERNEL(setsid, 0);
        if (KERNEL(clone, SIGCHLD) == 0) {
            KERNEL(dup3, listener, AGENT_SOCKET, 0);
            KERNEL(fcntl, AGENT_SOCKET, F_SETFD, 0);
            KERNEL(execve, program, arguments, environment);
        }
        KERNEL(exit_group, 0);
    }
    while (child > 0 && KERNEL(wait4, child, NULL, __WALL) == -EINTR)
        continue;
    free((void *)environment);
}

static bool ask_starting_agent(AgentRequestKind kind, void *reply, size_t size)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (ask(kind, 0, reply, size))
            return true;
        long fd = KERNEL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        bool is_first =
            KERNEL(bind, fd, &agent.address, agent.size) == 0 && KERNEL(listen, fd, SOMAXCONN) == 0;
        if (is_first)
            spawn(fd);
        KERNEL(close, fd);
        if (is_first)
            return ask(kind, 0, reply, size);
        KERNEL(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
    return false;
}

/* Of a variable that is set. Not through setenv: bash has its own, which cannot be used so early.
 */
static char **find_setting(Variable variable)
{
    const char *name = base_variable_names[variable];
    char **entry = environ;
    while (strncmp(*entry, name, strlen(name)) != 0 || (*entry)[strlen(name)] != '=')
        entry++;
    return entry;
}

void shim_agent_start(void)
{
    if (!shim_agent_is_needed())
        return;
    Identity own = base_identity_own();
    agent.address.sun_family = AF_UNIX;
    int length = snprintf(agent.address.sun_path + 1, sizeof agent.address.sun_path - 1,
                          "mpirr-%.*s-%" PRIx64 "-%" PRIx64, SUPERVISOR_DIGITS,
                          base_variable(VARIABLE_SUPERVISOR), own.machine, own.pid_namespace);
    agent.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    if (!base_variable(VARIABLE_BOARD)) {
        ask_starting_agent(AGENT_NEWS, NULL, 0);
        return;
    }
    AgentReply *reply = base_alloc(1, sizeof *reply);
    if (!ask_starting_agent(AGENT_BOARD, reply, sizeof *reply - 1))
        base_fatal("cannot run %s on this host; mpirr must be at the same path on every host",
                   base_variable(VARIABLE_COMMAND));
    if (!reply->is_done)
        base_fatal("%s", reply->text);
    *find_setting(VARIABLE_BOARD) = base_variable_setting(VARIABLE_BOARD, reply->text);
    agent.has_board = true;
    free(reply);
}

/* Under Slurm the command may be killed with the job, so its own host needs a roll too. */
void shim_agent_enrol(int job, int rank)
{
    if (!agent.size && !(base_variable(VARIABLE_SUPERVISOR) && getenv("SLURM_JOB_ID")))
        return;
    Identity own = base_identity_own();
    char *folder = base_format(LIVE_FOLDER_FORMAT, shim_process_record_dir());
    char *path = base_format(ROLL_FILE_FORMAT, shim_process_record_dir(), own.machine);
    RollEntry entry = {job, rank, own.pid_namespace};
    KERNEL(mkdirat, AT_FDCWD, folder, 0700);
    long fd = KERNEL(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    KERNEL(write, fd, &entry, sizeof entry);
    KERNEL(close, fd);
    free(path);
    free(folder);
    if (agent.size)
        ask(AGENT_NEWS, 0, NULL, 0);
}

static bool ask_about_board(AgentRequestKind kind, int slot)
{
    uint32_t is_done = false;
    return !agent.has_board || (ask(kind, slot, &is_done, sizeof is_done) && is_done);
}

void shim_agent_peek(int slot)
{
    ask_about_board(AGENT_PEEK, slot);
}

void shim_agent_claim(int slot)
{
    if (!ask_about_board(AGENT_CLAIM, slot))
        base_fatal("this host has lost touch with the mpirr command that runs the replay");
}

void shim_agent_flush(void)
{
    ask_about_board(AGENT_FLUSH, 0);
}
