/* The agent of a replay. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/support.h"
#include "libbase/variables.h"
#include "libcontrol/tree_make.h"
#include "libformat/extract.h"
#include "tools/agent/agent.h"
#include "tools/agent/requests.h"
#include "tools/hosts/contact.h"
#include "tools/hosts/mirror.h"
#include "tools/supervise/source_board.h"
#include "tools/util/folder.h"
#include "tools/util/process.h"
#include "tools/util/terminal.h"

/* Seconds: for the supervisor to answer, between looks at /proc, and for those that are waiting to
 * be told that it cannot be reached. */
static const double ANSWER = 600, INSPECTION = 0.08, REFUSING = 1;

typedef struct {
    int number;
    pid_t pid;
    uint64_t start;
    BoardSlot *known;
    SentThreads threads;
    uint64_t progress, idle; /* at the last look */
} OwnSlot;

typedef struct {
    const char *contact;
    Link link;
    char *folder;
    Board *board;
    int slots;
    OwnSlot *own;
    size_t count, capacity;
    Patch patch;
    double inspection_time;
    bool is_brief, is_over;
} Agent;

static OwnSlot *find_own(const Agent *agent, int number)
{
    for (size_t i = 0; i < agent->count; i++)
        if (agent->own[i].number == number)
            return &agent->own[i];
    return NULL;
}

static void *find_slot(void *context, int number, BoardSlot **slot)
{
    const Agent *agent = context;
    const OwnSlot *own = find_own(agent, number);
    *slot = own ? control_board_slot(agent->board, number) : NULL;
    return own ? own->known : NULL;
}

static bool is_alive(const OwnSlot *own)
{
    return own->start && base_process_read(own->pid).start == own->start;
}

static void inspect(const Agent *agent, const OwnSlot *own)
{
    BoardRelay *relay = &control_board_slot(agent->board, own->number)->relay;
    RankSnapshot now = {.process = {.state = PROCESS_GONE}};
    bool lives = is_alive(own);
    if (lives) {
        now = control_board_snapshot(agent->board, own->number);
        tool_board_source_inspect(agent->board, own->number, own->pid, &now);
    }
    relay->process = now.process;
    relay->is_traced = lives && base_variable(VARIABLE_DEBUG) && base_process_is_traced(own->pid);
}

/* A rank that is being extracted writes to a mapped file, which the supervisor then finishes. The
 * extracted job's slots come first. */
static void write_back_spool(int slot)
{
    const char *folder = base_variable(VARIABLE_EXTRACT);
    char *path = folder ? base_format(SPOOL_FILE_FORMAT, folder, slot) : NULL;
    int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        fdatasync(fd);
        close(fd);
    }
    free(path);
}

/* A debugger needs to know where every rank is, at any time. */
static bool is_at_work(OwnSlot *own, const BoardSlot *slot)
{
    uint64_t progress = slot->events + slot->status.calls;
    bool works =
        progress != own->progress || (slot->idle == own->idle && !control_board_is_waiting(slot) &&
                                      slot->relay.process.state == PROCESS_RUNNING);
    own->progress = progress;
    own->idle = slot->idle;
    return works && slot->state == BOARD_RUNNING && !slot->exhausted &&
           !base_variable(VARIABLE_DEBUG);
}

static bool has_news(const BoardSlot *now, const BoardSlot *known)
{
    return now->state != known->state || now->caveats != known->caveats ||
           now->exhausted != known->exhausted ||
           now->status.ending.kind != known->status.ending.kind ||
           (now->relay.process.state == PROCESS_GONE) !=
               (known->relay.process.state == PROCESS_GONE);
}

static void send_changes(Agent *agent, bool is_asked)
{
    bool is_busy = false;
    bool inspects = tool_seconds() >= agent->inspection_time + INSPECTION;
    if (inspects)
        agent->inspection_time = tool_seconds();
    for (OwnSlot *own = agent->own; own < agent->own + agent->count; own++) {
        const BoardSlot *slot = control_board_slot(agent->board, own->number);
        BoardState before = own->known->state;
        if (inspects)
            inspect(agent, own);
        is_busy |= is_at_work(own, slot);
        if (is_asked || !agent->is_brief || has_news(slot, own->known)) {
            hosts_mirror_compare(&agent->patch, slot, own->number, own->known, sizeof *slot);
            /* Read after the slot, and sent before it: no state arrives ahead of its threads. */
            hosts_mirror_send_threads(&agent->link, agent->board, own->number, &own->threads);
        }
        if (own->known->state != before && own->known->state > BOARD_RUNNING)
            write_back_spool(own->number);
    }
    hosts_mirror_send(&agent->patch, &agent->link);
    if (is_busy)
        hosts_link_send(&agent->link, MESSAGE_BUSY, NULL, 0);
}

static _Noreturn void run_tunnel(const char *contact, int ready)
{
    int ends[2];
    Link link;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
        !hosts_contact_call(contact, ROLE_TUNNEL, &link, &(Welcome){0}))
        _exit(EXIT_MPIRR);
    close(ready);
    pid_t server = fork();
    if (server == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        signal(SIGCHLD, SIG_DFL);
        execlp("gdbserver", "gdbserver", "--once", "--multi", "-", NULL);
        _exit(EXIT_MPIRR);
    }
    close(ends[1]);
    hosts_link_pump(&link, ends[0]);
    _exit(0);
}

/* Returns once the tunnel has been welcomed, or has failed. */
static void open_tunnel(const Agent *agent)
{
    int ready[2];
    if (!tool_process_is_on_path("gdbserver") || pipe2(ready, O_CLOEXEC) != 0)
        return;
    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0) {
        close(agent->link.fd);
        close(AGENT_SOCKET);
        run_tunnel(agent->contact, ready[1]);
    }
    close(ready[1]);
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ready[0], POLLIN, 0}, 1, -1));
    close(ready[0]);
}

static void send_signal(const Agent *agent, const Message *message)
{
    RankSignal wanted;
    const OwnSlot *own =
        hosts_message_take(message, &wanted, sizeof wanted) ? find_own(agent, wanted.slot) : NULL;
    if (own && is_alive(own))
        kill(own->pid, wanted.number);
}

/* A rank that is held would wait for ever. */
static void end_ranks(Agent *agent)
{
    for (const OwnSlot *own = agent->own; own < agent->own + agent->count; own++) {
        if (is_alive(own))
            kill(own->pid, SIGKILL);
        write_back_spool(own->number);
    }
    agent->is_over = true;
}

static void obey(Agent *agent, const Message *message)
{
    int32_t is_brief;
    switch (message->kind) {
    case MESSAGE_PATCH:
        hosts_mirror_apply(message, find_slot, agent, sizeof(BoardSlot));
        return;
    case MESSAGE_BRIEF:
        agent->is_brief = hosts_message_take(message, &is_brief, sizeof is_brief) && is_brief;
        return;
    case MESSAGE_FLUSH:
        agent->inspection_time = 0;
        send_changes(agent, true);
        break;
    case MESSAGE_SIGNAL:
        send_signal(agent, message);
        break;
    case MESSAGE_DEBUG:
        open_tunnel(agent);
        break;
    case MESSAGE_END:
        end_ranks(agent);
        break;
    default:
        return;
    }
    hosts_link_send(&agent->link, MESSAGE_DONE, NULL, 0);
}

static void adopt(Agent *agent, const Caller *caller)
{
    agent->own = base_reserve(agent->own, &agent->capacity, agent->count + 1, sizeof *agent->own);
    OwnSlot *own = &agent->own[agent->count++];
    *own = (OwnSlot){.number = caller->request.slot, .known = base_alloc(1, sizeof *own->known)};
    memcpy((void *)own->known, (void *)control_board_slot(agent->board, own->number),
           BOARD_HEAD_SIZE);
}

/* A slot that the board lacks is for the rank to complain of. */
static bool fetch_head(Agent *agent, const Caller *caller)
{
    int32_t number = caller->request.slot;
    bool claims = caller->request.kind == AGENT_CLAIM;
    if (number < 0 || number >= agent->slots)
        return true;
    if (!find_own(agent, number)) {
        hosts_link_send(&agent->link, claims ? MESSAGE_CLAIM : MESSAGE_PEEK, &number,
                        sizeof number);
        Message reply;
        bool has_come;
        while ((has_come = hosts_link_await(&agent->link, &reply, ANSWER)) &&
               reply.kind != MESSAGE_HEAD)
            obey(agent, &reply);
        if (!has_come ||
            !hosts_message_take(&reply, (void *)control_board_slot(agent->board, number),
                                BOARD_HEAD_SIZE))
            return false;
        if (claims)
            adopt(agent, caller);
    }
    OwnSlot *own = claims ? find_own(agent, number) : NULL;
    if (own) {
        own->pid = caller->pid;
        own->start = base_process_read(caller->pid).start;
        inspect(agent, own);
    }
    return true;
}

static void answer(Agent *agent, const Caller *caller)
{
    bool is_done = true;
    if (caller->request.kind == AGENT_PEEK || caller->request.kind == AGENT_CLAIM)
        is_done = fetch_head(agent, caller);
    else if (caller->request.kind == AGENT_FLUSH)
        send_changes(agent, true);
    agent_requests_reply(caller, is_done, control_board_path(agent->board));
}

static void serve(Agent *agent)
{
    double period = hosts_mirror_period(agent->slots);
    for (double next = 0; !agent->link.is_broken && !agent->is_over;) {
        if (tool_seconds() >= next) {
            send_changes(agent, false);
            next = tool_seconds() + period;
        }
        struct pollfd ends[] = {{agent->link.fd, POLLIN, 0}, {AGENT_SOCKET, POLLIN, 0}};
        double left = next - tool_seconds();
        poll(ends, COUNT_OF(ends), left > 0 ? (int)(left * 1000) + 1 : 0);
        for (Caller caller; agent_requests_take(&caller);)
            answer(agent, &caller);
        hosts_link_read(&agent->link, 0);
        for (Message message; hosts_link_next(&agent->link, &message);)
            obey(agent, &message);
    }
    end_ranks(agent);
}

/* Takes over `problem`. */
static void refuse(char *problem)
{
    do
        for (Caller caller; agent_requests_take(&caller);)
            agent_requests_reply(&caller, false, problem);
    while (poll(&(struct pollfd){AGENT_SOCKET, POLLIN, 0}, 1, (int)(REFUSING * 1000)) > 0);
    free(problem);
}

void agent_serve_replay(const char *contact)
{
    Agent agent = {.contact = contact};
    Welcome welcome;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    if (!hosts_contact_call(contact, ROLE_AGENT, &agent.link, &welcome)) {
        char *where = hosts_contact_describe(contact);
        refuse(base_format("%s cannot reach the mpirr command at %s\n  Run it on one of the job's "
                           "hosts, or name an interface that they can reach in MPIRR_INTERFACE.",
                           host, where));
        free(where);
        return;
    }
    agent.slots = welcome.slots;
    agent.folder = control_tree_make_scratch(0);
    agent.board = agent.folder ? control_board_create_sparse(agent.folder, agent.slots) : NULL;
    if (agent.board) {
        serve(&agent);
        control_board_remove(agent.board);
    } else {
        refuse(base_format("cannot create a file in %s on %s; set TMPDIR", tool_folder_temporary(),
                           host));
    }
    if (agent.folder)
        tool_folder_remove(agent.folder);
    for (size_t i = 0; i < agent.count; i++) {
        free(agent.own[i].known);
        free(agent.own[i].threads.hashes);
    }
    free(agent.own);
    free(agent.patch.data);
    free(agent.folder);
    hosts_link_close(&agent.link);
}
