/* The agent of a job that is being recorded. */
#include <string.h>

#include "libbase/process.h"
#include "tools/agent/agent.h"
#include "tools/agent/requests.h"
#include "tools/agent/tails.h"
#include "tools/hosts/contact.h"
#include "tools/supervise/record_hosts.h"
#include "tools/util/terminal.h"

/* Seconds: of one wait, and for ranks to end once their launcher has. */
static const double TICK = 0.1, LAST_RANKS = 3;

typedef struct {
    Link link;
    Welcome welcome;
    Roll roll;
    Monitor monitor;
    HostReport sent;
    pid_t starter; /* the process that started it, which may be yet to become a rank */
    uint64_t starter_start;
} Agent;

static void watch_job(Agent *agent)
{
    tool_monitor_free(&agent->monitor);
    tool_monitor_init(&agent->monitor, tool_monitor_recording_rules(agent->welcome.hang_timeout),
                      tool_seconds());
    tool_tails_wake_on(&agent->roll.tails, AGENT_SOCKET);
    tool_tails_wake_on(&agent->roll.tails, agent->link.fd);
}

static void take_news(Agent *agent)
{
    bool has_news = false;
    for (Caller caller; agent_requests_take(&caller); has_news = true) {
        if (!agent->starter) {
            agent->starter = caller.pid;
            agent->starter_start = base_process_read(caller.pid).start;
        }
        agent_requests_reply(&caller, true, "");
    }
    if (has_news && agent_roll_read(&agent->roll))
        watch_job(agent);
}

static void report(Agent *agent)
{
    HostReport now =
        tool_record_hosts_report(&agent->roll.tails, &agent->monitor, agent->welcome.hang_timeout);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): it has no padding, and no NaN */
    if (memcmp(&now, &agent->sent, sizeof now) != 0)
        hosts_link_send(&agent->link, MESSAGE_REPORT, &now, sizeof now);
    agent->sent = now;
}

static void obey(Agent *agent, const Message *message)
{
    TailSource *tails = &agent->roll.tails;
    switch (message->kind) {
    case MESSAGE_THAW:
        tool_tails_thaw(tails);
        return;
    case MESSAGE_COPY:
        tool_tails_copy(tails);
        break;
    case MESSAGE_FREEZE:
        tool_tails_freeze(tails, 0);
        break;
    case MESSAGE_TERMINATE:
        tool_tails_terminate(tails);
        agent_roll_seal(&agent->roll);
        break;
    case MESSAGE_END:
        agent_roll_await(&agent->roll, LAST_RANKS);
        agent_roll_tidy();
        report(agent);
        break;
    default:
        return;
    }
    hosts_link_send(&agent->link, MESSAGE_DONE, NULL, 0);
}

/* Without a supervisor, it stays to seal the ranks that are left. */
static bool is_needed(const Agent *agent)
{
    const TailSource *tails = &agent->roll.tails;
    return agent->link.fd >= 0 || tails->ended < tails->count ||
           (!tails->count && agent->starter_start &&
            base_process_read(agent->starter).start == agent->starter_start);
}

void agent_serve_recording(const char *contact, const char *dir)
{
    Agent agent = {0};
    TailSource *tails = &agent.roll.tails;
    hosts_contact_call(contact, ROLE_AGENT, &agent.link, &agent.welcome);
    agent_roll_open(&agent.roll, dir, base_identity_own().pid_namespace);
    watch_job(&agent);
    do {
        tool_tails_wait(tails, TICK);
        take_news(&agent);
        tool_monitor_sample(&agent.monitor, &tails->base, tool_seconds());
        report(&agent);
        agent_roll_seal(&agent.roll);
        hosts_link_read(&agent.link, 0);
        for (Message message; hosts_link_next(&agent.link, &message);)
            obey(&agent, &message);
        if (agent.link.is_broken) {
            hosts_link_close(&agent.link);
            tool_tails_thaw(tails);
        }
    } while (is_needed(&agent));
    agent_roll_seal(&agent.roll);
    agent_roll_tidy();
    agent_roll_close(&agent.roll);
    tool_monitor_free(&agent.monitor);
}
