/* Ends each turn of a serial run (libshim/serial/baton.h) where it ended, and gives the baton to
 * the thread that had it next. Within a turn the baton is nobody else's, so it is never put down.
 */
#include <stdatomic.h>

#include "libbase/futex.h"
#include "libbase/map.h"
#include "libreplay/os/sync.h"
#include "libshim/core/thread_status.h"
#include "libshim/os/answer.h"
#include "libshim/os/sync.h"
#include "libshim/serial/baton.h"

enum { BELLS = 64, WATCH_NANOSECONDS = 200000000, STILL_WATCHES = 3 };

static struct {
    TurnSite *sites;
    Probe **probes; /* by the same index; NULL where there is none yet */
    size_t site_count;
    bool has_sites;

    _Atomic uint64_t holder;
    _Atomic uint32_t bells[BELLS]; /* by the hash of a thread's name */

    /* Only the holder writes the rest. */
    _Atomic uint64_t moves;
    atomic_bool is_in_call;
    atomic_bool is_last; /* the record does not say how the turn ended */
    atomic_bool is_due;  /* the turn has made all its calls, and all threads were let go then */
    Turn end;
    uint64_t calls, syscall_visits;
} serial;

static _Atomic uint32_t *bell_of(uint64_t thread)
{
    return &serial.bells[base_hash(thread, 0) % BELLS];
}

static void ring(_Atomic uint32_t *bell)
{
    ++*bell;
    base_futex_wake_all(bell);
}

static const char LACKS_SITE[] = "cannot find the instruction at which a turn ended: the program "
                                 "has been rebuilt, or had a breakpoint there as it started";
static const char WAS_STUCK[] = "has come to where the recording let all threads run at once";

/* `why` finishes "thread main.1 ...", or is NULL if the recording did the same. */
static void let_all_run(const char *why)
{
    shim_serial_stop();
    if (why)
        shim_sync_depart(NULL, why);
    for (size_t i = 0; i < BELLS; i++)
        ring(&serial.bells[i]);
}

/* The holder has begun its turn, or one more call. */
static void prepare_end(void)
{
    serial.syscall_visits = 0;
    if (serial.is_last || serial.calls != serial.end.calls)
        return;
    serial.is_due = serial.end.next == TURN_OF_ALL;
    if (serial.end.site < TURN_AT_SITE)
        return;
    size_t index = serial.end.site - TURN_AT_SITE;
    if (index < serial.site_count && serial.probes[index])
        serial.probes[index]->left = serial.end.visits - 1;
}

static void read_turn(void)
{
    Answer answer;
    uint32_t number = serial.end.number + 1;
    bool is_there = shim_answer_recall(shim_answer_common_key(ANSWER_TURN, ""), &answer) &&
                    answer.size == sizeof(Turn) && ((const Turn *)answer.data)->number == number;
    if (is_there)
        serial.end = *(const Turn *)answer.data;
    serial.is_last = !is_there;
    serial.calls = 0;
    prepare_end();
}

static void end_turn(void)
{
    uint64_t next = serial.end.next;
    read_turn();
    serial.is_in_call = false;
    serial.holder = next;
    ring(bell_of(next));
}

/* The log ends before the libraries' destructors run, and one may wait for a thread. */
static bool is_free_for_all(void)
{
    return serial.is_due ||
           (serial.is_last && serial.is_in_call && shim.status->ending.kind == ENDING_EXIT);
}

/* A site may be in a module that is loaded during the turn, so this is found out late. */
static bool site_is_missing(void)
{
    size_t index = serial.end.site - TURN_AT_SITE;
    return !serial.is_last && serial.calls == serial.end.calls && serial.end.site >= TURN_AT_SITE &&
           (index >= serial.site_count || !serial.probes[index]);
}

void shim_side_serial_take(void)
{
    _Atomic uint32_t *bell = bell_of(shim_thread.name);
    bool is_waiting = false;
    for (int watches = 0; shim_serial_is_on();) {
        uint32_t rung = *bell;
        uint64_t moves = serial.moves;
        if (serial.holder == shim_thread.name) {
            serial.is_in_call = false;
            break;
        }
        if (!is_waiting)
            shim_wait_begin(WAIT_TURN, NULL, false);
        is_waiting = true;
        shim_wait_name_holder(serial.holder);
        bool is_long = !base_futex_wait_for(bell, rung, WATCH_NANOSECONDS);
        watches = is_long && moves == serial.moves ? watches + 1 : 0;
        if (watches >= STILL_WATCHES && is_free_for_all())
            let_all_run(serial.is_due ? WAS_STUCK : NULL);
        else if (watches >= STILL_WATCHES && site_is_missing())
            let_all_run(LACKS_SITE);
        else if (is_long && shim_sync_is_replayed() && replay_sync_is_stuck())
            let_all_run("waits for a serial turn, and the thread before it is stuck in its own");
    }
    if (is_waiting)
        shim_wait_end();
}

void shim_side_serial_leave(bool is_long)
{
    (void)is_long;
    serial.moves++;
    serial.calls++;
    serial.is_in_call = true;
    if (serial.is_last || serial.calls < serial.end.calls)
        return;
    if (serial.calls > serial.end.calls)
        let_all_run(serial.is_due ? WAS_STUCK
                    : site_is_missing()
                        ? LACKS_SITE
                        : "has gone past the place where its turn ended in the serial recording");
    else if (serial.end.site || serial.end.next == TURN_OF_ALL)
        prepare_end();
    else
        end_turn();
}

bool shim_side_serial_reach(Probe *probe, const Word registers[REGISTER_COUNT], bool may_end)
{
    (void)registers;
    probe->left = UINT64_MAX;
    return may_end && !serial.is_last && serial.calls == serial.end.calls &&
           serial.end.site == TURN_AT_SITE + shim_site_of(probe)->number - 1;
}

bool shim_side_serial_give_way(Probe *probe)
{
    (void)probe;
    serial.moves++;
    end_turn();
    shim_side_serial_take();
    return shim_serial_is_on();
}

bool shim_side_serial_reach_syscall(unsigned number, bool would_block)
{
    (void)would_block;
    bool ends = !serial.is_last && serial.calls == serial.end.calls &&
                serial.end.site == TURN_AT_SYSCALL + number &&
                ++serial.syscall_visits == serial.end.visits;
    if (ends) {
        serial.moves++;
        end_turn();
    }
    return ends;
}

void shim_side_serial_expect(int threads)
{
    (void)threads;
}

static void read_sites(void)
{
    size_t capacity = 0;
    Answer answer;
    while (shim_answer_recall(shim_answer_common_key(ANSWER_TURN_SITE, ""), &answer) &&
           answer.size == sizeof(TurnSite) &&
           ((const TurnSite *)answer.data)->number == serial.site_count + 1) {
        serial.sites = base_reserve(serial.sites, &capacity, serial.site_count + 1, answer.size);
        serial.sites[serial.site_count++] = *(const TurnSite *)answer.data;
    }
    if (serial.site_count) {
        serial.probes = base_alloc(serial.site_count, sizeof(Probe *));
        shim_patch_prepare();
    }
}

static void add_module(const struct dl_phdr_info *info, const SiteModule *module)
{
    shim_sites_add_recorded(info, module, serial.sites, serial.site_count, serial.probes);
}

/* The sooner the better: a debugger's breakpoint keeps a probe out. */
void shim_side_serial_update_modules(void)
{
    if (!serial.has_sites)
        read_sites();
    serial.has_sites = true;
    if (!serial.site_count)
        return;
    bool was_missing = site_is_missing();
    shim_sites_visit_new_modules(add_module);
    if (was_missing)
        prepare_end();
}

bool shim_side_serial_start(void)
{
    if (!shim_answer_recall(shim_answer_common_key(ANSWER_SERIAL, ""), &(Answer){0}))
        return false;
    shim_side_serial_update_modules();
    serial.holder = shim_thread.name;
    read_turn();
    return true;
}
