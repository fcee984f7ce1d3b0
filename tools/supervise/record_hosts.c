#include "tools/supervise/record_hosts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/support.h"
#include "tools/hosts/contact.h"
#include "tools/hosts/live.h"
#include "tools/launch/launcher.h"
#include "tools/util/terminal.h"

/* Seconds. An idle host reports several times in STALE. Copying and sealing write to a shared file
 * system, from all hosts at once. */
static const double STALE = 3, ANSWER = 5, WRITING = 60, SWEEPERS_START = 20, TICK = 0.05;

typedef struct {
    HostReport report;
    double time;
} HostNews;

HostReport tool_record_hosts_report(const TailSource *tails, const Monitor *monitor,
                                    double hang_timeout)
{
    HostReport report = {.job = tails->job,
                         .size = tails->size,
                         .ranks = tails->count,
                         .ended = tails->ended,
                         .stopped = -1,
                         .first_dead = tails->first_dead,
                         .first_dead_time = tails->first_dead_time,
                         .idle = monitor->idle};
    for (int i = 0;
         hang_timeout > 0 && monitor->since_progress >= hang_timeout && i < monitor->size; i++)
        if (report.stopped < 0 && monitor->ranks[i].process.state == PROCESS_STOPPED)
            report.stopped = tails->ranks[i].number;
    return report;
}

/* Clocks on different hosts cannot tell which death was first, so it is the first to be heard of.
 */
static void note_death(TailSource *tails, const HostReport *report)
{
    if (report->job == tails->job && tails->first_dead < 0 && report->first_dead >= 0) {
        tails->first_dead = report->first_dead;
        tails->first_dead_time = report->first_dead_time;
    }
}

bool tool_record_hosts_publish(RecordHosts *hosts)
{
    if (hosts->is_published)
        return true;
    hosts->is_published = true;
    return hosts_live_publish(hosts->tails->record, hosts->variables.items);
}

static void greet(RecordHosts *hosts, Peer *peer)
{
    const Hello *hello = &peer->hello;
    tool_record_hosts_publish(hosts);
    hosts->has_viewer |= hello->role == ROLE_VIEWER;
    if (hello->role == ROLE_AGENT) {
        peer->data = base_alloc(1, sizeof(HostNews));
        tool_sweepers_start(&hosts->sweepers, hello->slurm_job, hello->slurm_nodes,
                            hosts->variables.items);
    } else if (hello->role == ROLE_SWEEPER) {
        tool_sweepers_note_arrival(&hosts->sweepers, hello->slurm_job, hello->slurm_tasks);
        hosts->has_new_sweeper = true;
    }
}

static void hear(void *context, Peer *peer, const Message *message)
{
    RecordHosts *hosts = context;
    HostNews *news = peer->data;
    if (message->kind == MESSAGE_HELLO && !news)
        greet(hosts, peer);
    if (message->kind == MESSAGE_REPORT && news &&
        hosts_message_take(message, &news->report, sizeof news->report)) {
        news->time = tool_seconds();
        note_death(hosts->tails, &news->report);
    }
}

static void lose(void *context, Peer *peer)
{
    RecordHosts *hosts = context;
    const HostNews *news = peer->data;
    if (news && news->report.job > hosts->job) {
        hosts->job = news->report.job;
        hosts->departed = 0;
    }
    if (news && news->report.job == hosts->job)
        hosts->departed += news->report.ranks;
    free(peer->data);
}

static void serve(void *hub)
{
    hosts_hub_serve(hub, 0);
}

void tool_record_hosts_follow(RecordHosts *hosts)
{
    tool_tails_serve(hosts->tails, hosts->hub.epoll, serve, &hosts->hub);
}

void tool_record_hosts_open(RecordHosts *hosts, TailSource *tails, double hang_timeout,
                            char *const *command, Words *variables)
{
    *hosts = (RecordHosts){.tails = tails};
    hosts_hub_open(&hosts->hub, &(HubOwner){hear, lose, hosts, {.hang_timeout = hang_timeout}},
                   tool_launcher_interface(command));
    hosts_hub_add_variables(&hosts->hub, variables);
    tool_words_extend(&hosts->variables, variables->items);
    tool_record_hosts_follow(hosts);
}

void tool_record_hosts_close(RecordHosts *hosts)
{
    tool_sweepers_close(&hosts->sweepers);
    hosts_hub_close(&hosts->hub);
    tool_words_free(&hosts->variables);
}

void tool_record_hosts_sweep_own_job(RecordHosts *hosts)
{
    if (hosts->sweepers.slurm_job)
        return;
    Hello own = hosts_contact_hello(ROLE_NONE);
    tool_sweepers_start(&hosts->sweepers, own.slurm_job, own.slurm_nodes, hosts->variables.items);
}

void tool_record_hosts_await_sweepers(RecordHosts *hosts)
{
    double end = tool_seconds() + SWEEPERS_START;
    while (tool_sweepers_are_starting(&hosts->sweepers) && tool_seconds() < end)
        hosts_hub_serve(&hosts->hub, TICK);
}

static void serve_viewers(RecordHosts *hosts)
{
    while (hosts->has_viewer) {
        hosts->has_viewer = false;
        hosts_hub_ask(&hosts->hub, ROLE_AGENT, MESSAGE_COPY);
        tool_tails_copy(hosts->tails);
        hosts_hub_await(&hosts->hub, WRITING);
        hosts_hub_tell(&hosts->hub, ROLE_VIEWER, MESSAGE_DONE, NULL, 0);
    }
}

static void add(HostReport *sum, const HostReport *report, bool is_fresh)
{
    sum->size = MAX(sum->size, report->size);
    sum->ranks += report->ranks;
    sum->ended += report->ended;
    sum->stopped = sum->stopped < 0 ? report->stopped : sum->stopped;
    if (report->ended < report->ranks)
        sum->idle = MIN(sum->idle, is_fresh ? report->idle : 0);
}

JobSums tool_record_hosts_sum(RecordHosts *hosts, const Monitor *monitor)
{
    serve_viewers(hosts);
    TailSource *tails = hosts->tails;
    HostReport own =
        tool_record_hosts_report(tails, monitor, hosts->hub.owner.welcome.hang_timeout);
    HostReport sum = {.stopped = -1, .idle = INFINITY};
    add(&sum, &own, true);
    double now = tool_seconds();
    for (const Peer *peer = hosts->hub.peers; peer; peer = peer->next) {
        const HostNews *news = peer->data;
        if (news && news->report.job == tails->job) {
            add(&sum, &news->report, now < news->time + STALE);
            note_death(tails, &news->report);
        }
    }
    int departed = hosts->job == tails->job ? hosts->departed : 0;
    tails->elsewhere = sum.ranks - own.ranks + departed;
    bool is_in_sight = sum.size > 0 && sum.ranks == sum.size;
    double idle = is_in_sight && sum.ended < sum.ranks ? sum.idle : 0;
    /* The others may have waited long for a host that worked until its ranks ended. */
    hosts->work_time = MAX(hosts->work_time, now - idle);
    return (JobSums){.idle = tails->elsewhere ? now - hosts->work_time : idle,
                     .is_in_sight = is_in_sight,
                     .has_lost_sight = departed > 0,
                     .has_ended = sum.ended == sum.ranks,
                     .stopped = sum.stopped};
}

void tool_record_hosts_terminate(RecordHosts *hosts, pid_t reaper)
{
    hosts_hub_ask(&hosts->hub, ROLE_AGENT, MESSAGE_FREEZE);
    tool_tails_freeze(hosts->tails, reaper);
    hosts_hub_await(&hosts->hub, ANSWER);
    hosts_hub_ask(&hosts->hub, ROLE_AGENT, MESSAGE_TERMINATE);
    tool_tails_terminate(hosts->tails);
    hosts_hub_await(&hosts->hub, ANSWER);
    hosts_hub_tell(&hosts->hub, ROLE_AGENT, MESSAGE_THAW, NULL, 0);
}

void tool_record_hosts_leave_ending(RecordHosts *hosts, const BlockFile *file, const Meta *ending)
{
    hosts->has_new_sweeper = false;
    EndingPlace place = {file->offset, file->file_id, file->position};
    char *message = base_alloc(1, sizeof place + ending->size);
    memcpy(message, &place, sizeof place);
    memcpy(message + sizeof place, ending->text, ending->size);
    for (Peer *peer = hosts->hub.peers; peer; peer = peer->next)
        if (peer->hello.role == ROLE_SWEEPER && peer->hello.slurm_task == 0)
            hosts_link_send(&peer->link, MESSAGE_ENDING, message, sizeof place + ending->size);
    free(message);
}

/* A short job may be over before its agents have reported. They come before the sweepers, since an
 * agent has to see a rank's tail to report its death. */
void tool_record_hosts_finish(RecordHosts *hosts)
{
    TailSource *tails = hosts->tails;
    for (double end = tool_seconds() + ANSWER; tool_seconds() < end;) {
        tails->base.count_ranks(&tails->base);
        tool_record_hosts_sum(hosts, &(Monitor){0});
        if (tails->count + tails->elsewhere >= tails->known)
            break;
        hosts_hub_serve(&hosts->hub, TICK);
    }
    hosts_hub_ask(&hosts->hub, ROLE_AGENT, MESSAGE_END);
    hosts_hub_await(&hosts->hub, WRITING);
    tool_record_hosts_await_sweepers(hosts);
    hosts_hub_ask(&hosts->hub, ROLE_SWEEPER, MESSAGE_END);
    hosts_hub_await(&hosts->hub, WRITING);
}
