/* The packets that start, move and end the rank, and those that set points. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/reverse/live.h"
#include "tools/reverse/session.h"
#include "tools/reverse/tick.h"
#include "tools/reverse/wire.h"
#include "tools/util/process.h"

/* gdb's own numbers for Linux's signals. */
static int to_gdb(int signal)
{
    static const uint8_t numbers[] = {0,  1,  2,  3,  4,  5,   6,  10, 8,  9,  30,
                                      11, 31, 13, 14, 15, 143, 20, 19, 17, 18, 21,
                                      22, 16, 24, 25, 26, 27,  28, 23, 32, 12, 77};
    return signal < (int)COUNT_OF(numbers) ? numbers[signal] : signal < 64 ? signal + 12 : 78;
}

static int from_gdb(uint64_t number)
{
    for (int signal = 1; signal < NSIG; signal++)
        if ((uint64_t)to_gdb(signal) == number)
            return signal;
    return 0;
}

pid_t reverse_session_take_thread(char **packet)
{
    if (reverse_wire_take(packet, "p"))
        reverse_wire_number(packet);
    pid_t thread = (pid_t)reverse_wire_number(packet);
    return thread < 0 ? 0 : thread;
}

/* The watcher of a private tree has a session of its own, and ends when it has removed that. */
static void kill_child(pid_t pid, void *unused)
{
    (void)unused;
    if (getsid(pid) == getsid(0))
        kill(pid, SIGKILL);
}

void reverse_session_kill(RemoteSession *session)
{
    reverse_tick_stop();
    tool_process_visit_descendants(kill_child, NULL);
    reverse_timeline_end(&session->timeline);
    reverse_points_clear(&session->points);
}

static char *program_of(const Process *live)
{
    char *link = base_format("/proc/%d/exe", live->pid);
    char *path = realpath(link, NULL);
    free(link);
    return path;
}

static void report_point(const Point *point)
{
    if (!point || reverse_point_is_code(point))
        reverse_wire_print(point && point->kind == POINT_HARDWARE_CODE ? "hwbreak:;" : "swbreak:;");
    else
        reverse_wire_print("%s:%" PRIx64 ";", point->kind == POINT_WRITE ? "watch" : "awatch",
                           point->address);
}

static void report_stop(RemoteSession *session)
{
    const Arrival *arrival = &session->arrival;
    if (!session->timeline.live) {
        int status = reverse_live_status();
        if (WIFSIGNALED(status))
            reverse_wire_print("X%02x", to_gdb(WTERMSIG(status)));
        else
            reverse_wire_print("W%02x", WEXITSTATUS(status));
        if (session->pid)
            reverse_wire_print(";process:%x", session->pid);
        return;
    }
    const Process *view = reverse_timeline_view(&session->timeline);
    ArrivalKind kind = arrival->kind;
    int signal = kind == ARRIVED_SIGNAL                        ? arrival->signal
                 : kind == ARRIVED_INTERRUPT                   ? SIGINT
                 : kind == ARRIVED_END || kind == ARRIVED_LOST ? 0
                                                               : SIGTRAP;
    session->examined = 0;
    session->selected = view->running;
    reverse_wire_print("T%02xthread:p%x.%x;", to_gdb(signal), session->pid, view->running);
    char *program = kind == ARRIVED_EXEC ? program_of(view) : NULL;
    if (kind == ARRIVED_POINT) {
        report_point(arrival->point);
    } else if (kind == ARRIVED_BEGINNING) {
        reverse_wire_print("replaylog:begin;");
    } else if (program) {
        reverse_wire_print("exec:");
        reverse_wire_hex(program, strlen(program));
        reverse_wire_print(";");
    }
    free(program);
    /* The point may be gone by the time that gdb asks again. */
    session->arrival = (Arrival){.kind = ARRIVED_STEP};
}

static void explain(RemoteSession *session)
{
    ArrivalKind kind = session->arrival.kind;
    if (kind == ARRIVED_EXEC)
        reverse_points_clear(&session->points);
    if (kind == ARRIVED_END)
        reverse_wire_say(
            "The rank is about to exit. Go back from here, or 'continue' to let it.\n");
    if (kind == ARRIVED_BEGINNING && session->timeline.is_truncated)
        reverse_wire_say("The run before this point was given up to stay within the checkpoints' "
                         "budget. 'run' starts it again.\n");
    if (kind == ARRIVED_LOST)
        reverse_wire_say(
            "A part of the run did not come out the same when it was run again, so it was SKIPPED, "
            "with any breakpoints and stores in it.\nThe rank may use rdrand, a device, or memory "
            "that another process writes. You can go on from here.\n");
}

static void travel(RemoteSession *session, Journey journey, bool is_forward)
{
    Timeline *timeline = &session->timeline;
    if (!timeline->live) {
        reverse_wire_print("E01");
        return;
    }
    journey.points = &session->points;
    reverse_tick_start(reverse_wire_poll);
    session->arrival.kind = ARRIVED_STEP;
    if (is_forward && !journey.stepped && session->shortcut.pc) {
        session->arrival = reverse_go_back_to(timeline, session->shortcut.pc,
                                              session->shortcut.counter, session->shortcut.value);
        session->shortcut.pc = 0;
    }
    /* Before a shortcut gdb may step off a breakpoint, and that must not get in the way. */
    if (session->arrival.kind == ARRIVED_STEP && !session->shortcut.pc)
        session->arrival =
            (is_forward ? reverse_go_forward : reverse_go_backward)(timeline, &journey);
    reverse_tick_stop();
    explain(session);
    report_stop(session);
}

static void answer_resume(RemoteSession *session, char *actions)
{
    Journey journey = {0};
    pid_t running = session->timeline.live ? reverse_timeline_view(&session->timeline)->running : 0;
    int count = 0;
    for (char *action; (action = strsep(&actions, ";")); count++) {
        char letter = *action++;
        int signal = letter == 'C' || letter == 'S' ? from_gdb(reverse_wire_number(&action)) : 0;
        reverse_wire_take(&action, ":");
        pid_t thread = reverse_session_take_thread(&action);
        if (letter == 's' || letter == 'S')
            journey.stepped = thread ? thread : running;
        journey.signal = signal ? signal : journey.signal;
        journey.only = count ? 0 : thread;
    }
    travel(session, journey, true);
}

static void answer_point(RemoteSession *session, char *packet)
{
    bool inserts = *packet++ == 'Z';
    Point point = {.kind = (PointKind)reverse_wire_number(&packet)};
    point.address = reverse_wire_number(&packet);
    point.size = reverse_wire_number(&packet);
    /* The processor cannot watch reads alone, and gdb makes do with accesses. */
    if (point.kind == POINT_READ || point.kind > POINT_ACCESS)
        return;
    bool is_done = true;
    if (inserts) {
        while (point.condition_count < MOST_CONDITIONS && reverse_wire_take(&packet, "X")) {
            Condition *condition = &point.conditions[point.condition_count++];
            size_t size = reverse_wire_number(&packet) % PACKET_BYTES;
            condition->code = base_alloc(size + 1, 1);
            condition->size = reverse_wire_bytes(&packet, condition->code, size);
        }
        /* With more than fit, gdb tests them all. */
        while (*packet == 'X' && point.condition_count)
            free(point.conditions[--point.condition_count].code);
        is_done = reverse_points_add(&session->points, &point);
    } else {
        reverse_points_remove(&session->points, &point);
    }
    reverse_wire_print(is_done ? "OK" : "E01");
}

static void answer_run(RemoteSession *session, char *packet)
{
    reverse_session_kill(session);
    tool_words_free(&session->launch.command);
    for (char *word; (word = strsep(&packet, ";"));)
        tool_words_add(&session->launch.command, reverse_wire_text(&word));
    Process *live = reverse_start(&session->launch);
    if (!live) {
        reverse_wire_print("E01");
        return;
    }
    session->pid = live->pid;
    reverse_timeline_begin(&session->timeline, live);
    report_stop(session);
}

static void describe_history(const Timeline *timeline)
{
    size_t count = 0;
    for (const Checkpoint *it = timeline->first; it; it = it->next)
        count++;
    double here = reverse_timeline_seconds_to(timeline, timeline->at) + timeline->seconds;
    double end = reverse_timeline_seconds_to(timeline, timeline->last);
    char *budget = tool_text_size(timeline->budget);
    char *weight = tool_text_size(reverse_timeline_weigh(timeline));
    char *text =
        base_format("This is %.2f s into %.2f s of history, with %zu checkpoint%s in %s of "
                    "the %s allowed.\n",
                    here, here > end ? here : end, count, tool_plural(count), weight, budget);
    reverse_wire_say(text);
    free(text);
    free(weight);
    free(budget);
}

/* For tools/debug/solo.py. */
static void answer_monitor(RemoteSession *session, char *packet)
{
    char *command = reverse_wire_text(&packet);
    char *rest = command;
    if (reverse_wire_take(&rest, "shortcut ")) {
        session->shortcut.pc = reverse_wire_number(&rest);
        session->shortcut.counter = reverse_wire_number(&rest);
        session->shortcut.value = reverse_wire_number(&rest);
    } else if (reverse_wire_take(&rest, "thread ")) {
        session->selected = (pid_t)reverse_wire_number(&rest);
    } else if (strcmp(command, "history") == 0 && session->timeline.live) {
        describe_history(&session->timeline);
    } else {
        reverse_wire_say("See 'help mpirr' for the commands.\n");
    }
    free(command);
    reverse_wire_print("OK");
}

static bool answer_setting(RemoteSession *session, char *packet)
{
    Launch *launch = &session->launch;
    if (reverse_wire_take(&packet, "QEnvironmentHexEncoded:") ||
        reverse_wire_take(&packet, "QEnvironmentUnset:")) {
        tool_words_add(&launch->variables, reverse_wire_text(&packet));
    } else if (strcmp(packet, "QEnvironmentReset") == 0) {
        tool_words_free(&launch->variables);
    } else if (reverse_wire_take(&packet, "QSetWorkingDir:")) {
        free(launch->directory);
        launch->directory = *packet ? reverse_wire_text(&packet) : NULL;
    } else if (reverse_wire_take(&packet, "Hc")) {
        session->resumed = reverse_session_take_thread(&packet);
    } else if (reverse_wire_take(&packet, "vKill")) {
        reverse_session_kill(session);
    } else if (strcmp(packet, "!") != 0) {
        return false;
    }
    reverse_wire_print("OK");
    return true;
}

bool reverse_answer_control(RemoteSession *session, char *packet)
{
    pid_t alone = session->resumed;
    if (strcmp(packet, "?") == 0)
        report_stop(session);
    else if (strcmp(packet, "vCont?") == 0)
        reverse_wire_print("vCont;c;C;s;S");
    else if (reverse_wire_take(&packet, "vCont;"))
        answer_resume(session, packet);
    else if (strcmp(packet, "bc") == 0)
        travel(session, (Journey){.only = alone}, false);
    else if (strcmp(packet, "bs") == 0)
        travel(session, (Journey){.stepped = alone ? alone : session->selected, .only = alone},
               false);
    else if (*packet == 'Z' || *packet == 'z')
        answer_point(session, packet);
    else if (reverse_wire_take(&packet, "vRun;"))
        answer_run(session, packet);
    else if (reverse_wire_take(&packet, "qRcmd,"))
        answer_monitor(session, packet);
    else
        return answer_setting(session, packet);
    return true;
}
