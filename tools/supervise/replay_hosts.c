#include "tools/supervise/replay_hosts.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/hosts/mirror.h"
#include "tools/launch/job.h"
#include "tools/launch/launcher.h"
#include "tools/util/draft.h"
#include "tools/util/terminal.h"

/* Seconds: for an agent to answer, and for a job to stand still before its ranks are told so. */
static const double ANSWER = 20, STUCK = 0.3;

/* Seconds between looks at a job that is at work. */
static const double LONGEST_WAIT = 5;

typedef struct {
    Peer *agent; /* NULL unless the rank is on another host, and that is in touch */
    _Alignas(BoardSlot) char known[BOARD_HEAD_SIZE];
} RemoteSlot;

struct ReplayHosts {
    Hub hub;
    Board *board;
    int slots;
    RemoteSlot *remote; /* NULL until an agent calls */
    uint64_t progress;
    double progress_time, busy_time;
    bool is_brief, has_news;
    Peer *tunnel; /* one that has called, and has no pump yet */
    Draft sockets;
    pid_t *pumps;
    size_t pump_count, pump_capacity;
};

static void *find_slot(void *context, int number, BoardSlot **slot)
{
    const Peer *agent = ((void **)context)[1];
    ReplayHosts *hosts = ((void **)context)[0];
    if (number < 0 || number >= hosts->slots || hosts->remote[number].agent != agent)
        return NULL;
    *slot = control_board_slot(hosts->board, number);
    return hosts->remote[number].known;
}

static void send_head(ReplayHosts *hosts, Peer *agent, const Message *request)
{
    int32_t number;
    if (!hosts_message_take(request, &number, sizeof number) || number < 0 ||
        number >= hosts->slots) {
        hosts_link_send(&agent->link, MESSAGE_HEAD, NULL, 0);
        return;
    }
    BoardSlot *slot = control_board_slot(hosts->board, number);
    RemoteSlot *remote = &hosts->remote[number];
    if (request->kind == MESSAGE_CLAIM && remote->agent != agent) {
        slot->relay.is_relayed = true;
        remote->agent = agent;
        memcpy(remote->known, (void *)slot, BOARD_HEAD_SIZE);
    }
    hosts_link_send(&agent->link, MESSAGE_HEAD, (void *)slot, BOARD_HEAD_SIZE);
}

static void hear(void *context, Peer *peer, const Message *message)
{
    ReplayHosts *hosts = context;
    if (peer->hello.role == ROLE_TUNNEL)
        hosts->tunnel = peer;
    if (peer->hello.role != ROLE_AGENT)
        return;
    if (!hosts->remote)
        hosts->remote = base_alloc((size_t)hosts->slots, sizeof *hosts->remote);
    if (!peer->data)
        peer->data = base_alloc(1, sizeof(Patch));
    if (message->kind == MESSAGE_HELLO && hosts->is_brief)
        hosts_link_send(&peer->link, MESSAGE_BRIEF, &(int32_t){true}, sizeof(int32_t));
    hosts->has_news |= message->kind != MESSAGE_BUSY;
    if (message->kind == MESSAGE_BUSY)
        hosts->busy_time = tool_seconds();
    else if (message->kind == MESSAGE_PEEK || message->kind == MESSAGE_CLAIM)
        send_head(hosts, peer, message);
    else if (message->kind == MESSAGE_PATCH)
        hosts_mirror_apply(message, find_slot, (void *[]){hosts, peer}, BOARD_HEAD_SIZE);
    else if (message->kind == MESSAGE_THREADS)
        hosts_mirror_apply_threads(message, find_slot, (void *[]){hosts, peer}, hosts->board);
}

/* An agent goes when its ranks' step or host does. */
static void lose(void *context, Peer *peer)
{
    ReplayHosts *hosts = context;
    if (hosts->tunnel == peer)
        hosts->tunnel = NULL;
    hosts->has_news = true;
    for (int number = 0; peer->data && number < hosts->slots; number++) {
        if (hosts->remote[number].agent != peer)
            continue;
        hosts->remote[number].agent = NULL;
        control_board_slot(hosts->board, number)->relay.process.state = PROCESS_GONE;
    }
    if (peer->data)
        free(((Patch *)peer->data)->data);
    free(peer->data);
}

ReplayHosts *tool_replay_hosts_open(Board *board, char *const *command, Words *variables)
{
    ReplayHosts *hosts = base_alloc(1, sizeof *hosts);
    *hosts = (ReplayHosts){.board = board, .slots = control_board_size(board)};
    hosts_hub_open(&hosts->hub, &(HubOwner){hear, lose, hosts, {.slots = hosts->slots}},
                   tool_launcher_interface(command));
    hosts_hub_add_variables(&hosts->hub, variables);
    return hosts;
}

const Hub *tool_replay_hosts_hub(const ReplayHosts *hosts)
{
    return &hosts->hub;
}

void tool_replay_hosts_close(ReplayHosts *hosts)
{
    if (!hosts)
        return;
    for (size_t i = 0; i < hosts->pump_count; i++) {
        kill(hosts->pumps[i], SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(hosts->pumps[i], NULL, 0));
    }
    hosts_hub_ask(&hosts->hub, ROLE_AGENT, MESSAGE_END);
    hosts_hub_await(&hosts->hub, ANSWER);
    hosts_hub_close(&hosts->hub);
    if (hosts->sockets.folder)
        tool_draft_close(&hosts->sockets);
    free(hosts->pumps);
    free(hosts->remote);
    free(hosts);
}

/* A rank on this host looks at the others' slots itself. One elsewhere has to be told. */
static void sum_up_job(BoardSlot *slots, int size, bool is_still)
{
    bool are_finishing = true;
    bool are_stuck = is_still;
    for (int i = 0; i < size && (are_finishing || are_stuck); i++) {
        are_finishing &= control_board_is_finishing(&slots[i]);
        are_stuck = are_stuck && control_board_is_waiting(&slots[i]);
    }
    for (int i = 0; i < size; i++) {
        slots[i].relay.all_are_finishing = are_finishing;
        slots[i].relay.all_are_stuck = are_stuck;
    }
}

static void sum_up(ReplayHosts *hosts)
{
    BoardSlot *slots = control_board_slot(hosts->board, 0);
    uint64_t progress = 0;
    for (int i = 0; i < hosts->slots; i++)
        progress += slots[i].events + slots[i].status.calls;
    if (progress != hosts->progress)
        hosts->progress_time = tool_seconds();
    hosts->progress = progress;
    bool is_still = tool_seconds() > hosts->progress_time + STUCK;
    for (int first = 0; first < hosts->slots; first++) {
        int size = slots[first].first_of;
        if (size > 0 && size <= hosts->slots - first)
            sum_up_job(slots + first, size, is_still);
    }
}

static void send_changes(ReplayHosts *hosts)
{
    if (!hosts->remote)
        return;
    sum_up(hosts);
    for (int number = 0; number < hosts->slots; number++) {
        RemoteSlot *remote = &hosts->remote[number];
        if (remote->agent)
            hosts_mirror_compare(remote->agent->data, control_board_slot(hosts->board, number),
                                 number, remote->known, BOARD_HEAD_SIZE);
    }
    for (Peer *peer = hosts->hub.peers; peer; peer = peer->next)
        if (peer->data)
            hosts_mirror_send(peer->data, &peer->link);
}

static void choose_brevity(ReplayHosts *hosts, double period)
{
    int32_t is_busy = hosts->busy_time && tool_seconds() < hosts->busy_time + STUCK + period;
    if (is_busy != hosts->is_brief)
        hosts_hub_tell(&hosts->hub, ROLE_AGENT, MESSAGE_BRIEF, &is_busy, sizeof is_busy);
    hosts->is_brief = is_busy;
}

/* False if it was woken or interrupted. */
static bool serve_for(ReplayHosts *hosts, double seconds, int wake)
{
    struct pollfd ends[] = {{hosts->hub.epoll, POLLIN, 0}, {wake, POLLIN, 0}};
    for (double end = tool_seconds() + seconds, now; (now = tool_seconds()) < end;) {
        if (poll(ends, COUNT_OF(ends), (int)((end - now) * 1000) + 1) < 0 || ends[1].revents)
            return false;
        if (ends[0].revents)
            hosts_hub_serve(&hosts->hub, 0);
    }
    return !tool_job_interruption();
}

void tool_replay_hosts_wait(ReplayHosts *hosts, int wake)
{
    send_changes(hosts);
    double period = hosts_mirror_period(hosts->remote ? hosts->slots : 0);
    double end = tool_seconds() + LONGEST_WAIT;
    bool was_brief = hosts->is_brief;
    hosts->has_news = false;
    while (serve_for(hosts, period, wake)) {
        choose_brevity(hosts, period);
        if (!hosts->is_brief || hosts->has_news || tool_seconds() > end)
            break;
    }
    if (was_brief || hosts->is_brief)
        tool_replay_hosts_flush(hosts);
}

void tool_replay_hosts_flush(ReplayHosts *hosts)
{
    if (!hosts || !hosts->remote)
        return;
    send_changes(hosts);
    hosts_hub_ask(&hosts->hub, ROLE_AGENT, MESSAGE_FLUSH);
    hosts_hub_await(&hosts->hub, ANSWER);
}

static Peer *agent_of(const ReplayHosts *hosts, int slot)
{
    return hosts && hosts->remote ? hosts->remote[slot].agent : NULL;
}

void tool_replay_hosts_signal(ReplayHosts *hosts, int slot, int number)
{
    Peer *agent = agent_of(hosts, slot);
    if (!agent)
        return;
    hosts_link_send(&agent->link, MESSAGE_SIGNAL, &(RankSignal){slot, number}, sizeof(RankSignal));
    agent->is_asked = true;
    hosts_hub_await(&hosts->hub, ANSWER);
}

/* In a folder that only the user can enter. -1 after a remark. */
static int listen_for_gdb(ReplayHosts *hosts, struct sockaddr_un *address)
{
    if (!hosts->sockets.folder &&
        !tool_draft_open(&hosts->sockets, "cannot make a socket for gdb", "/tmp/mpirr-gdb-")) {
        hosts->sockets = (Draft){0};
        return -1;
    }
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "%s/%zu", hosts->sockets.folder,
             hosts->pump_count);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)address, sizeof *address) == 0 && listen(fd, 1) == 0)
        return fd;
    tool_draft_fail(&hosts->sockets);
    if (fd >= 0)
        close(fd);
    return -1;
}

/* A process of its own, since gdb asks many small questions and the supervisor's loop is slow. */
static _Noreturn void pump(Link *tunnel, int listener)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsid();
    int gdb = TEMP_FAILURE_RETRY(accept(listener, NULL, NULL));
    if (gdb >= 0)
        hosts_link_pump(tunnel, gdb);
    shutdown(tunnel->fd, SHUT_RDWR);
    _exit(0);
}

char *tool_replay_hosts_debug(ReplayHosts *hosts, int slot)
{
    Peer *agent = agent_of(hosts, slot);
    if (agent) {
        hosts_link_send(&agent->link, MESSAGE_DEBUG, NULL, 0);
        agent->is_asked = true;
        hosts_hub_await(&hosts->hub, ANSWER);
    }
    if (!agent || !hosts->tunnel) {
        base_remark("cannot run gdbserver on %s; it must be on the job's PATH there",
                    control_board_process(hosts->board, slot).host);
        return NULL;
    }
    struct sockaddr_un address;
    int listener = listen_for_gdb(hosts, &address);
    if (listener < 0)
        return NULL;
    pid_t pid = fork();
    if (pid < 0)
        base_fatal("cannot start a process: %s", strerror(errno));
    if (pid == 0)
        pump(&hosts->tunnel->link, listener);
    close(listener);
    hosts_hub_drop(&hosts->hub, hosts->tunnel);
    hosts->pumps = base_reserve(hosts->pumps, &hosts->pump_capacity, hosts->pump_count + 1,
                                sizeof *hosts->pumps);
    hosts->pumps[hosts->pump_count++] = pid;
    return base_format("%s", address.sun_path);
}
