/* What a job on many hosts costs its supervisor.
 *
 *     bench/hosts [SECONDS]
 *
 * The supervisor is the real one, less the launcher and the judge. The hosts are simulated by one
 * process, with a link over loopback for each. A recording's hosts all wait, which is when they
 * report most. A replay's ranks all make progress. It prints the supervisor's processor time, and
 * what it was sent.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/now.h"
#include "libbase/support.h"
#include "libbase/variables.h"
#include "tools/hosts/contact.h"
#include "tools/hosts/mirror.h"
#include "tools/supervise/record_hosts.h"
#include "tools/supervise/source_board.h"
#include "tools/util/draft.h"
#include "tools/util/terminal.h"

typedef struct {
    int hosts, ranks;
    bool replays;
} Layout;

static double seconds = 10;

static void send_slots(Link *link, int first, int count, uint64_t calls)
{
    static BoardSlot slot;
    static BoardSlot known;
    Patch patch = {0};
    for (int number = first; number < first + count; number++) {
        known.state = BOARD_ABSENT;
        known.events = known.receives = known.status.calls = 0;
        slot.state = BOARD_RUNNING;
        slot.events = slot.receives = slot.status.calls = calls;
        hosts_mirror_compare(&patch, &slot, number, &known, sizeof slot);
    }
    hosts_mirror_send(&patch, link);
    free(patch.data);
}

static void answer(Link *link, int first, int count, uint64_t round, int32_t *is_brief)
{
    hosts_link_read(link, 0);
    for (Message message; hosts_link_next(link, &message);) {
        if (message.kind == MESSAGE_BRIEF)
            hosts_message_take(&message, is_brief, sizeof *is_brief);
        if (message.kind == MESSAGE_FLUSH)
            send_slots(link, first, count, round);
        if (message.kind == MESSAGE_FLUSH || message.kind == MESSAGE_END)
            hosts_link_send(link, MESSAGE_DONE, NULL, 0);
    }
}

static _Noreturn void simulate(const char *contact, Layout layout)
{
    int each = layout.ranks / layout.hosts;
    Link *links = base_alloc((size_t)layout.hosts, sizeof *links);
    for (int host = 0; host < layout.hosts; host++) {
        if (!hosts_contact_call(contact, ROLE_AGENT, &links[host], &(Welcome){0}))
            base_fatal("host %d cannot call", host);
        for (int32_t slot = host * each; layout.replays && slot < (host + 1) * each; slot++)
            hosts_link_send(&links[host], MESSAGE_CLAIM, &slot, sizeof slot);
    }
    int32_t is_brief = false;
    for (uint64_t round = 1;; round++) {
        for (int host = 0; host < layout.hosts; host++) {
            HostReport report = {
                1, layout.ranks, each, .stopped = -1, .first_dead = -1, .idle = (double)round};
            answer(&links[host], host * each, each, round, &is_brief);
            if (layout.replays && (!is_brief || round == 1))
                send_slots(&links[host], host * each, each, round);
            if (layout.replays)
                hosts_link_send(&links[host], MESSAGE_BUSY, NULL, 0);
            else
                hosts_link_send(&links[host], MESSAGE_REPORT, &report, sizeof report);
        }
        usleep((useconds_t)(hosts_mirror_period(layout.replays ? layout.ranks : RANK_LIMIT) * 1e6));
    }
}

static pid_t start_hosts(const Words *variables, Layout layout)
{
    fflush(stdout);
    pid_t pid = fork();
    if (pid == 0)
        simulate(strchr(variables->items[0], '=') + 1, layout);
    return pid;
}

/* Runs turns of the supervisor's loop until one says that all ranks are seen, and then measures. */
static void measure(Layout layout, bool (*turn)(void *), void *context, const Hub *hub)
{
    while (!turn(context))
        continue;
    uint64_t messages = hub->messages;
    uint64_t bytes = hub->bytes;
    uint64_t used = base_now(CLOCK_PROCESS_CPUTIME_ID);
    double began = tool_seconds();
    while (tool_seconds() < began + seconds)
        turn(context);
    double lasted = tool_seconds() - began;
    printf("| %s | %d | %d | %.2f%% | %.0f | %.0f |\n", layout.replays ? "replay" : "record",
           layout.hosts, layout.ranks,
           (double)(base_now(CLOCK_PROCESS_CPUTIME_ID) - used) / 1e7 / lasted,
           (double)(hub->messages - messages) / lasted,
           (double)(hub->bytes - bytes) / 1e3 / lasted);
}

static Monitor monitor;

static bool record_turn(void *context)
{
    RecordHosts *hosts = context;
    hosts->tails->base.wait(&hosts->tails->base);
    tool_monitor_sample(&monitor, &hosts->tails->base, tool_seconds());
    return tool_record_hosts_sum(hosts, &monitor).idle > 0;
}

static bool replay_turn(void *context)
{
    BoardSource *source = context;
    tool_replay_hosts_wait(source->hosts, -1);
    tool_monitor_sample(&monitor, &source->base, tool_seconds());
    return monitor.ranks[source->size - 1].state == BOARD_RUNNING;
}

static void end_hosts(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static char *const LAUNCHER[] = {"mpiexec", NULL};

static void record(const char *folder, Layout layout, Words *variables)
{
    TailSource tails;
    RecordHosts hosts;
    tool_tails_open(&tails, folder, 1, true);
    tool_record_hosts_open(&hosts, &tails, 0, LAUNCHER, variables);
    tool_monitor_init(&monitor, tool_monitor_recording_rules(0), tool_seconds());
    pid_t pid = start_hosts(variables, layout);
    measure(layout, record_turn, &hosts, &hosts.hub);
    end_hosts(pid);
    tool_record_hosts_close(&hosts);
    tool_tails_close(&tails);
}

static void replay(const char *folder, Layout layout, Words *variables)
{
    BoardSource source;
    RunSummary recorded = {.record = &(Record){.size = layout.ranks}, .first_failed = -1};
    if (!tool_board_source_open(&source, &recorded, 0, folder))
        exit(1);
    source.base.find_blocked = NULL;
    source.hosts = tool_replay_hosts_open(source.board, LAUNCHER, variables);
    tool_monitor_init(&monitor, tool_monitor_replay_rules(), tool_seconds());
    pid_t pid = start_hosts(variables, layout);
    measure(layout, replay_turn, &source, tool_replay_hosts_hub(source.hosts));
    end_hosts(pid);
    tool_board_source_close(&source);
}

int main(int argc, char **argv)
{
    static const Layout layouts[] = {{100, 1000, false}, {100, 10000, false}, {500, 10000, false},
                                     {100, 1000, true},  {100, 10000, true},  {500, 10000, true}};
    seconds = argc > 1 ? strtod(argv[1], NULL) : seconds;
    setenv(base_variable_names[VARIABLE_INTERFACE], "lo", true);
    unsetenv("SLURM_JOB_ID");
    puts("| Job | Hosts | Ranks | Of one core | Messages a second | kB a second |");
    puts("|---|---|---|---|---|---|");
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        Draft draft;
        Words variables = {0};
        if (!tool_draft_open_temporary(&draft, "hosts"))
            return 1;
        (layouts[i].replays ? replay : record)(draft.folder, layouts[i], &variables);
        tool_monitor_free(&monitor);
        tool_words_free(&variables);
        tool_draft_close(&draft);
    }
    return 0;
}
