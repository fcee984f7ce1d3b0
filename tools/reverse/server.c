#include "tools/reverse/server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "libcontrol/tree_make.h"
#include "tools/reverse/budget.h"
#include "tools/reverse/session.h"
#include "tools/reverse/wire.h"

enum { SCRATCH_NUMBER = 1000 };

static RemoteSession session;

static void end_rank(void)
{
    reverse_session_kill(&session);
}

static void ignore(int number)
{
    (void)number;
}

static bool answer_greeting(char *packet)
{
    if (reverse_wire_take(&packet, "qSupported")) {
        reverse_wire_print("PacketSize=%x;QStartNoAckMode+;multiprocess+;swbreak+;hwbreak+;"
                           "exec-events+;ReverseContinue+;ReverseStep+;ConditionalBreakpoints+;"
                           "qXfer:features:read+;qXfer:auxv:read+;qXfer:siginfo:read+;"
                           "vContSupported+;QEnvironmentHexEncoded+;"
                           "QEnvironmentUnset+;QEnvironmentReset+;QSetWorkingDir+",
                           PACKET_BYTES);
    } else if (strcmp(packet, "QStartNoAckMode") == 0) {
        reverse_wire_stop_acknowledging();
        reverse_wire_print("OK");
    } else {
        return false;
    }
    return true;
}

/* The signals of the terminal are for gdb, so the server and the rank have a session of their own.
 * When gdb ends, the socket says so. A handler, unlike ignoring, does not pass to the rank. */
static _Noreturn void serve(int listener, pid_t gdb)
{
    setsid();
    prctl(PR_SET_NAME, "mpirr-reverse");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int connection = getppid() == gdb ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (connection < 0)
        _exit(EXIT_MPIRR);
    close(listener);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = ignore}, NULL);
    prctl(PR_SET_PDEATHSIG, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    base_fatal_observer = end_rank;
    reverse_wire_open(connection, end_rank);
    for (;; reverse_wire_send()) {
        char *packet = reverse_wire_receive();
        if (!answer_greeting(packet) && !reverse_answer_control(&session, packet))
            reverse_answer_inspection(&session, packet);
    }
}

/* The socket is in a folder that only the user can enter. A descriptor of that gives it a name
 * that is short enough and has no spaces; gdb inherits it. */
char *reverse_server_start(const char *input, uint64_t budget)
{
    char *folder = control_tree_make_scratch(SCRATCH_NUMBER);
    if (!folder)
        return NULL;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int place = open(folder, O_PATH | O_DIRECTORY);
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/gdb", place);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    pid_t gdb = getpid();
    pid_t pid = -1;
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0 || (pid = fork()) < 0)
        base_remark("cannot make a socket for gdb in %s: %s", folder, strerror(errno));
    free(folder);
    if (pid == 0) {
        close(place);
        session.launch.input = input;
        session.timeline.budget = budget ? budget : reverse_budget_default();
        session.timeline.say = reverse_wire_say;
        serve(listener, gdb);
    }
    if (listener >= 0)
        close(listener);
    return pid < 0 ? NULL : base_format("%s", address.sun_path);
}
