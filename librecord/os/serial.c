#include "librecord/os/serial.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>

#include "libbase/futex.h"
#include "libbase/map.h"
#include "libbase/now.h"
#include "libbase/path.h"
#include "libbase/variables.h"
#include "libshim/core/dynamic.h"
#include "libshim/os/answer.h"
#include "libshim/os/hooks.h"
#include "libshim/patch/patch.h"
#include "libshim/serial/baton.h"

/* In nanoseconds. */
enum {
    SLICE = 2000000,
    NAP = 100000,              /* between a waiter's looks at a baton that is often free */
    ARRIVAL = 1000000,         /* how long a store waits for some other thread to want the baton */
    START_ARRIVAL = 20000000,  /* the same if one is starting */
    IDLE_ALLOWANCE = 50000000, /* those waits stop while they exceed this plus a share of the run */
    IDLE_SHARE = 20,
    WATCH = 1000000000, /* between looks at a holder that may be blocked where mpirr cannot see */
};

enum {
    NAPS = 8,
    MOST_GRANTED = 4096,       /* visits to a loop between looks at the clock */
    SPIN_VISITS = 64,          /* a loop that leaves the registers alone for this long is waiting */
    STEERED_VISITS = 8,        /* a site's first visits are all shown to steering */
    RETIRING_VISITS = 1 << 16, /* a store's probe is then removed */
    STUCK_WATCHES = 3,
};

typedef enum { WAITER_ASLEEP, WAITER_ALERT, WAITER_CHOSEN } WaiterState;

typedef struct Waiter {
    struct Waiter *next;
    _Atomic uint32_t state;
} Waiter;

static struct {
    /* `lock` covers these. */
    _Atomic uint32_t lock;
    bool is_held, has_alert;
    Waiter *waiters; /* in the order of their coming */
    _Atomic uint32_t waiter_count;

    _Atomic int expected;
    _Atomic uint64_t moves; /* it grows whenever the baton is let go */
    _Atomic pid_t holder_id;
    const SerialSteering *_Atomic steering;

    /* The baton covers the rest. */
    Turn turn; /* `next` is whose it is, and the rest is how it would end now */
    uint64_t began, turn_began, idled, random, loop_state;
    uint64_t syscall_visits[TURN_AT_SITE - TURN_AT_SYSCALL];
    bool has_syscalls, is_steered_hold;
    Probe *listed; /* those that have been visited since the latest call */
    Probe *ending; /* where the holder has let go, or NULL */
    uint32_t site_count;
    SerialStore store; /* the latest that steering was shown */
} serial;

static uint64_t now(void)
{
    struct timespec time;
    HOOK_REAL(clock_gettime)(CLOCK_MONOTONIC, &time);
    return (uint64_t)base_nanoseconds(time);
}

static void lock(void)
{
    if (!atomic_compare_exchange_strong(&serial.lock, &(uint32_t){0}, 1))
        while (atomic_exchange(&serial.lock, 2))
            base_futex_wait_for(&serial.lock, 2, WATCH);
}

static void unlock(void)
{
    if (atomic_exchange(&serial.lock, 0) == 2)
        base_futex_wake_one(&serial.lock);
}

static uint64_t draw(uint64_t limit)
{
    return base_key(++serial.random, &limit, sizeof limit) % limit;
}

static void count_visits(Probe *probe, uint32_t more)
{
    Site *site = shim_site_of(probe);
    uint32_t visits = site->granted - (uint32_t)probe->left + more;
    site->visits += visits;
    site->total = MIN(site->total + visits, RETIRING_VISITS);
    site->granted = probe->left = 0;
}

static void restart_counts(void)
{
    for (; serial.listed; serial.listed = shim_site_of(serial.listed)->next) {
        count_visits(serial.listed, 0);
        shim_site_of(serial.listed)->visits = 0;
        shim_site_of(serial.listed)->is_listed = false;
    }
    if (serial.has_syscalls)
        memset(serial.syscall_visits, 0, sizeof serial.syscall_visits);
    serial.has_syscalls = false;
}

static uint32_t number_site(Probe *probe)
{
    Site *site = shim_site_of(probe);
    if (!site->number) {
        site->number = ++serial.site_count;
        TurnSite named = {site->number, site->module->key, (Word)probe->start - site->module->bias,
                          probe->site,  probe->size,       site->access.kind == ACCESS_UPDATE};
        shim_answer_keep(shim_answer_common_key(ANSWER_TURN_SITE, ""), &named, sizeof named);
    }
    return TURN_AT_SITE + site->number - 1;
}

static void log_turn(uint64_t next)
{
    serial.turn.site = serial.ending ? number_site(serial.ending) : serial.turn.site;
    serial.turn.number++;
    serial.turn.next = next;
    shim_answer_keep(shim_answer_common_key(ANSWER_TURN, ""), &serial.turn, sizeof serial.turn);
}

/* A thread that takes the baton back before any other has had it goes on with its turn. */
static void begin_turn(void)
{
    if (serial.turn.next != shim_thread.name) {
        log_turn(shim_thread.name);
        restart_counts();
        serial.turn.calls = 0;
        serial.turn_began = now();
        serial.holder_id = (pid_t)KERNEL(gettid, 0);
    }
    serial.ending = NULL;
    serial.turn.site = 0;
    serial.turn.visits = 0;
}

static void unlink_waiter(Waiter *waiter)
{
    Waiter **link = &serial.waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
    serial.waiter_count--;
    serial.has_alert &= waiter->state != WAITER_ALERT;
}

/* Most calls return at once, so the baton is only put down, with one waiter awake to look at it. */
static void let_go(bool hands_on)
{
    serial.moves++;
    lock();
    Waiter *waiter = serial.waiters;
    serial.is_held = waiter && hands_on;
    if (serial.is_held) {
        for (uint64_t skipped = draw(2) ? draw(serial.waiter_count) : 0; skipped; skipped--)
            waiter = waiter->next;
        unlink_waiter(waiter);
        waiter->state = WAITER_CHOSEN;
    } else if (waiter && !serial.has_alert) {
        serial.has_alert = true;
        waiter->state = WAITER_ALERT;
    } else {
        waiter = NULL;
    }
    unlock();
    if (waiter)
        base_futex_wake_one(&waiter->state);
}

static bool holder_sleeps(void)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", serial.holder_id);
    base_path_read_text(text, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") S", 3) == 0;
}

/* The holder may be waiting for one of the threads that wait for it. The lock is held. */
static void give_up(void)
{
    shim_serial_stop();
    base_remark("warning: a thread has blocked where --serial cannot let another run; the rank's "
                "threads run at once from here on, so a replay may differ");
    log_turn(TURN_OF_ALL);
    for (Waiter *waiter = serial.waiters; waiter; waiter = waiter->next)
        base_futex_wake_one(&waiter->state);
}

void shim_side_serial_take(void)
{
    Waiter self = {0};
    lock();
    if (serial.is_held) {
        Waiter **link = &serial.waiters;
        while (*link)
            link = &(*link)->next;
        *link = &self;
        serial.waiter_count++;
    }
    bool is_listed = serial.is_held;
    for (int naps = 0, watches = 0;
         serial.is_held && self.state != WAITER_CHOSEN && shim_serial_is_on();) {
        if (self.state == WAITER_ALERT && naps++ == NAPS) {
            self.state = WAITER_ASLEEP;
            serial.has_alert = false;
            naps = 0;
        }
        uint32_t state = self.state;
        uint64_t moves = serial.moves;
        unlock();
        bool is_long =
            !base_futex_wait_for(&self.state, state, state == WAITER_ALERT ? NAP : WATCH) &&
            state != WAITER_ALERT;
        watches = is_long && moves == serial.moves && holder_sleeps() ? watches + 1 : 0;
        lock();
        if (watches == STUCK_WATCHES && moves == serial.moves && shim_serial_is_on())
            give_up();
    }
    if (is_listed && self.state != WAITER_CHOSEN)
        unlink_waiter(&self);
    serial.is_held = true;
    unlock();
    if (shim_serial_is_on())
        begin_turn();
}

static bool slice_is_over(void)
{
    return serial.waiter_count && now() - serial.turn_began > SLICE;
}

void shim_side_serial_leave(bool is_long)
{
    serial.turn.calls++;
    restart_counts();
    let_go(is_long || slice_is_over());
}

bool shim_side_serial_reach_syscall(unsigned number, bool would_block)
{
    serial.has_syscalls = true;
    serial.syscall_visits[number]++;
    if (would_block) {
        serial.turn.site = TURN_AT_SYSCALL + number;
        serial.turn.visits = serial.syscall_visits[number];
        let_go(true);
    }
    return would_block;
}

static bool loop_gives_way(const Site *site, const Word registers[REGISTER_COUNT])
{
    if (!serial.waiter_count || site->visits < SPIN_VISITS)
        return site->visits > 1 && slice_is_over();
    uint64_t before = serial.loop_state;
    serial.loop_state = base_key((Word)site, registers, sizeof(Word[REGISTER_COUNT]));
    return serial.loop_state == before || slice_is_over();
}

static bool store_gives_way(Probe *probe, const Word registers[REGISTER_COUNT], bool may_end)
{
    Site *site = shim_site_of(probe);
    if (site->total < site->due || site->due > RETIRING_VISITS)
        return false;
    const SerialSteering *steering = serial.steering;
    site->due = site->total + 1 +
                (steering && site->total < STEERED_VISITS ? 0 : (uint32_t)draw(site->total));
    if (!may_end)
        return false;
    serial.store =
        (SerialStore){probe->start + probe->site,
                      shim_operand_address(&site->access.operand, registers), site->follows_load};
    serial.is_steered_hold = steering && steering->wants(&serial.store);
    return serial.is_steered_hold || draw(site->follows_load ? 2 : 8) == 0;
}

bool shim_side_serial_reach(Probe *probe, const Word registers[REGISTER_COUNT], bool may_end)
{
    Site *site = shim_site_of(probe);
    count_visits(probe, 1);
    if (!site->is_listed) {
        site->is_listed = true;
        site->next = serial.listed;
        serial.listed = probe;
    }
    bool is_store = site->access.kind > ACCESS_LOAD;
    bool ends = is_store && store_gives_way(probe, registers, may_end);
    uint32_t granted = MOST_GRANTED;
    if (site->is_loop) {
        ends = ends || (may_end && loop_gives_way(site, registers));
        granted = (uint32_t)MIN(granted, site->visits * 3);
    }
    if (is_store && site->due <= RETIRING_VISITS)
        granted = MIN(granted, site->due - site->total - 1);
    else if (!site->is_loop && !ends)
        shim_probe_remove(probe);
    probe->left = site->granted = granted;
    return ends;
}

/* The threads that are to race may not have got here yet, if they have just been started or woken.
 */
static void await_company(void)
{
    uint64_t start = now();
    if (serial.idled > IDLE_ALLOWANCE + (start - serial.began) / IDLE_SHARE)
        return;
    while (!serial.waiter_count && now() - start < (serial.expected > 0 ? START_ARRIVAL : ARRIVAL))
        KERNEL(nanosleep, &(struct timespec){.tv_nsec = NAP}, NULL);
    serial.idled += now() - start;
}

bool shim_side_serial_give_way(Probe *probe)
{
    const Site *site = shim_site_of(probe);
    bool is_steered = serial.is_steered_hold;
    serial.is_steered_hold = false;
    if (!is_steered && site->follows_load && !serial.waiter_count)
        await_company();
    if (!is_steered && !serial.waiter_count)
        return false;
    SerialStore store = serial.store;
    uint32_t number = serial.turn.number;
    serial.ending = probe;
    serial.turn.visits = site->visits;
    let_go(true);
    if (is_steered)
        serial.steering->hold(&store);
    shim_side_serial_take();
    return shim_serial_is_on() && serial.turn.number != number;
}

void shim_side_serial_expect(int threads)
{
    serial.expected += threads;
}

/* Which stores an allocator makes depends on addresses, and on mpirr's own calls to it. */
static void add_module(const struct dl_phdr_info *info, const SiteModule *module)
{
    if (!shim_sites_add_all(info, module, !shim_dynamic_symbol(info, "malloc")))
        base_remark(
            "warning: --serial cannot patch %s, so a thread that spins there never gives way",
            *info->dlpi_name ? info->dlpi_name : "the program");
}

void shim_side_serial_update_modules(void)
{
    if (shim_serial_is_on())
        shim_sites_visit_new_modules(add_module);
}

bool shim_side_serial_start(void)
{
    if (!base_variable_flag(VARIABLE_SERIAL, false))
        return false;
    if (!base_variable_flag(VARIABLE_THREADS, true))
        base_fatal("%s=1 needs the order of threads, which %s=0 leaves out",
                   base_variable_names[VARIABLE_SERIAL], base_variable_names[VARIABLE_THREADS]);
    shim_answer_note(ANSWER_SERIAL);
    shim_patch_prepare();
    shim_sites_visit_new_modules(add_module);
    serial.is_held = true;
    serial.holder_id = (pid_t)KERNEL(gettid, 0);
    serial.turn.next = shim_thread.name;
    serial.began = serial.turn_began = now();
    if (!serial.steering)
        serial.random = base_hash(serial.began, 0);
    return true;
}

void record_serial_steer(const SerialSteering *steering, uint64_t seed)
{
    if (!shim_serial_is_on())
        serial.random = seed;
    serial.steering = steering;
}
