#include "libshim/core/help.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>

#include "libbase/futex.h"
#include "libcontrol/snapshot.h"
#include "libshim/core/stack.h"
#include "libshim/core/thread.h"

/* Nanoseconds between the helper's looks: while it is needed, and at most. */
enum { BUSY_PAUSE = 200000, LONGEST_PAUSE = 16000000 };

/* Nanoseconds outside MPI. A rank that is back within PROMPT of some help was waiting for that, and
 * will do so again, so its patience halves. */
enum { FIRST_PATIENCE = 1000000000, PROMPT = 50000000, MOST_HALVINGS = 13 };

/* How many times as long the helper holds back if it could have to run the program's code. */
enum { RELUCTANCE = 8 };

static struct {
    HelpTask *_Atomic task;
    _Atomic uint32_t offers; /* a helper lives for one of them */
    _Atomic pid_t owner;
    _Atomic uint64_t rounding; /* the owner's */

    atomic_bool is_asked; /* to help at the end of its next call */

    /* The gate. */
    _Atomic uint32_t inside; /* threads of the program */
    _Atomic uint32_t is_helping;

    /* For whoever is helping. */
    uint64_t calls;      /* the rank's count, at the latest look */
    int64_t since, away; /* when that changed, and how long ago */
    int64_t helped_at;   /* 0 if help has not been needed since */
    int halvings;
    struct timespec used; /* the owner's processor time */
} help;

static _Thread_local struct {
    pid_t id;
    const void *entry; /* its outermost call, while it is inside the gate */
    bool is_helping;
} own;

/* The entry of a thread that is inside with no call. */
static const char kept_out;

static pid_t own_id(void)
{
    return own.id ? own.id : (own.id = (pid_t)KERNEL(gettid, 0));
}

/* MPI's progress adds up what others accumulate, and must round as the program has chosen. libm's
 * functions for this would be one more library to link. */
static uint64_t get_rounding(void)
{
    uint64_t state = 0;
#if defined(__x86_64__)
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    state = (uint64_t)x87 << 32 | __builtin_ia32_stmxcsr();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(state));
#endif
    return state;
}

static void set_rounding(uint64_t state)
{
#if defined(__x86_64__)
    uint16_t x87 = (uint16_t)(state >> 32);
    __asm__ volatile("fnclex; fldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((uint32_t)state);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(state));
#else
    (void)state;
#endif
}

/* A child has no helper. That of a vfork has the rank's memory, but may have closed MPI's
 * descriptors. */
static bool is_rank(void)
{
    return KERNEL(getpid, 0) == shim.rank_pid;
}

/* The thread counts as in MPI meanwhile, so that a replay does not take it for stuck. */
static void await_helper(void)
{
    Call *call = shim_thread.call;
    shim_thread.call = call ? call : &(Call){0};
    while (help.is_helping)
        base_futex_wait(&help.is_helping, true);
    shim_thread.call = call;
}

/* A signal handler may have interrupted its own thread's help. */
static void come_in(const void *entry)
{
    if (!own.entry) {
        for (help.inside++; UNLIKELY(help.is_helping) && !own.is_helping && is_rank();
             help.inside++) {
            help.inside--;
            await_helper();
        }
    }
    own.entry = entry;
}

static void go_out(void)
{
    own.entry = NULL;
    help.inside--;
}

void shim_help_enter(const Call *call)
{
    if ((!own.entry || own.entry == &kept_out) && !shim_thread.call && !shim_thread.is_mpis)
        come_in(call);
}

/* Not every call makes progress, so a rank that keeps making some may still have to help. */
void shim_help_leave(const Call *call)
{
    if (own.entry != call)
        return;
    if (format_call_info(call->id)->shape > SHAPE_QUERY) {
        atomic_store_explicit(&help.owner, own_id(), memory_order_relaxed);
        atomic_store_explicit(&help.rounding, get_rounding(), memory_order_relaxed);
        if (UNLIKELY(help.is_asked) && atomic_exchange(&help.is_asked, false))
            shim_help_others();
    }
    go_out();
}

void shim_help_abandon_call(void)
{
    if (own.entry && !shim_thread.call)
        go_out();
}

void shim_help_keep_out(void)
{
    if (shim.has_gate && !own.entry && !own.is_helping && is_rank())
        come_in(&kept_out);
}

void shim_help_let_in(void)
{
    if (own.entry == &kept_out && is_rank())
        go_out();
}

static int64_t patience(void)
{
    return FIRST_PATIENCE >> help.halvings;
}

bool shim_help_is_overdue(void)
{
    return help.away >= patience();
}

static int64_t look(void)
{
    int64_t now = base_kernel_now(CLOCK_MONOTONIC);
    if (help.calls != shim.status->calls) {
        if (help.helped_at)
            help.halvings =
                now - help.helped_at < PROMPT ? MIN(help.halvings + 1, MOST_HALVINGS) : 0;
        help.calls = shim.status->calls;
        help.since = now;
        help.helped_at = 0;
    }
    help.away = now - help.since;
    return now;
}

/* A loop of local calls is seldom outside, but each of them soon ends. */
static bool has_mpi_to_itself(void)
{
    enum { YIELDS = 64 };
    uint32_t own_count = own.entry != NULL;
    for (int i = 0; i < YIELDS && help.inside != own_count; i++)
        KERNEL(sched_yield, 0);
    return help.inside == own_count;
}

/* Returns whether a rank outside MPI was needed. */
static bool help_if(bool (*is_due)(void))
{
    own.is_helping = true;
    if (atomic_exchange(&help.is_helping, true))
        return own.is_helping = false;
    bool was_needed = false;
    int64_t now = look();
    if ((!is_due || is_due()) && has_mpi_to_itself()) {
        shim_lock();
        HelpTask *task = help.task;
        if (task)
            shim_stack_run(task, &was_needed);
        shim_unlock();
    }
    was_needed &= help.away > 0;
    if (was_needed)
        help.helped_at = now;
    help.is_helping = false;
    own.is_helping = false;
    base_futex_wake_all(&help.is_helping);
    return was_needed;
}

void shim_help_others(void)
{
    if (LIKELY(!help.task) || !shim.enabled || shim_thread.call || shim_thread.locked ||
        shim_thread.in_handler || help.owner != own_id() || !is_rank())
        return;
    int saved = errno;
    shim_thread.call = &(Call){0};
    help_if(NULL);
    shim_thread.call = NULL;
    errno = saved;
}

/* Whether the owner has had a processor since the latest look. Asking /proc would take a descriptor
 * that the program may be counting on. */
static bool has_owner_run(void)
{
    enum { CLOCK_OF_THREAD = 6, CLOCK_BITS = 3 };
    struct timespec used = {0};
    KERNEL(clock_gettime, (clockid_t)(~(unsigned)help.owner << CLOCK_BITS | CLOCK_OF_THREAD),
           &used);
    bool has_run = used.tv_sec != help.used.tv_sec || used.tv_nsec != help.used.tv_nsec;
    help.used = used;
    return has_run;
}

static bool needs_helper(void)
{
    bool has_run = has_owner_run();
    set_rounding(help.rounding);
    help.is_asked = !help.away;
    if (!shim.enabled || shim.status->activity.state == ACTIVITY_INSIDE)
        return false;
    if (shim.has_user_operation)
        return help.away >= RELUCTANCE * patience();
    return help.away ? !has_run || shim_help_is_overdue() : shim.threaded;
}

static void *run_helper(void *offer)
{
    pthread_setname_np(pthread_self(), HELPER_NAME);
    shim_thread.call = &(Call){0};
    for (int64_t pause = LONGEST_PAUSE; help.offers == (Word)offer;) {
        base_futex_wait_for(&help.offers, (uint32_t)(Word)offer, pause);
        pause = help_if(needs_helper) ? BUSY_PAUSE : MIN(2 * pause, LONGEST_PAUSE);
    }
    shim_thread.call = NULL;
    return NULL;
}

/* It must take none of the program's signals, but a crash of its own is the rank's. */
static void start_helper(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_helper, shim_pointer(help.offers)) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* MPI may not survive its libraries' destructors, which come after a preload's. */
static __attribute__((destructor)) void end_help(void)
{
    shim_help_keep_out();
    help.task = NULL;
}

bool shim_help_make_gate(void)
{
    if (shim.has_gate || shim.threaded)
        return false;
    come_in(shim_thread.call);
    return shim.has_gate = true;
}

void shim_help_offer(HelpTask *task)
{
    if (task == help.task)
        return;
    shim.has_offered_help = true;
    help.owner = own_id();
    help.rounding = get_rounding();
    help.task = task;
    help.offers++;
    base_futex_wake_all(&help.offers);
    if (task)
        start_helper();
}
