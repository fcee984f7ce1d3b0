#include "tools/agent/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libbase/process.h"

/* A caller sends its request at once, unless it has just been stopped. */
enum { REQUEST_SECONDS = 5 };

static void close_inherited(void)
{
    base_process_close_all_but(AGENT_SOCKET);
    for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
        fd = open("/dev/null", O_RDWR);
}

bool agent_requests_open(void)
{
    int listens = 0;
    getsockopt(AGENT_SOCKET, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    if (!listens)
        return false;
    close_inherited();
    return fcntl(AGENT_SOCKET, F_SETFL, O_NONBLOCK) == 0 &&
           fcntl(AGENT_SOCKET, F_SETFD, FD_CLOEXEC) == 0 && chdir("/") == 0;
}

bool agent_requests_take(Caller *caller)
{
    for (int fd; (fd = accept4(AGENT_SOCKET, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        struct ucred peer;
        struct timeval limit = {.tv_sec = REQUEST_SECONDS};
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.uid == geteuid() &&
            TEMP_FAILURE_RETRY(recv(fd, &caller->request, sizeof caller->request, 0)) ==
                sizeof caller->request) {
            caller->pid = peer.pid;
            caller->fd = fd;
            return true;
        }
    }
    return false;
}

void agent_requests_reply(const Caller *caller, bool is_done, const char *text)
{
    AgentReply reply = {.is_done = is_done};
    snprintf(reply.text, sizeof reply.text, "%s", text);
    send(caller->fd, &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(caller->fd);
}
