#include "libshim/os/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

#include "libbase/now.h"
#include "libshim/core/bind.h"
#include "libshim/core/delivery.h"
#include "libshim/os/gil.h"
#include "libshim/os/hooks.h"
#include "libshim/os/look.h"

enum { MILLION = 1000000 };

/* Stands for every clock whose id has a process's or a thread's id in it. */
enum { CLOCK_OF_ANOTHER = -1 };

atomic_bool shim_clock_is_off;
void (*shim_look_observer)(uint64_t key);

#define WEAK __attribute__((weak, visibility("default")))

extern int PyGILState_Check(void) WEAK;

/* Python reads the clock each time that a thread has to wait for the interpreter's lock. Whatever
 * it reads for the program, it reads with that lock held. */
static bool is_housekeeping(Source source, const void *caller)
{
    return UNLIKELY(PyGILState_Check) &&
           (source == SOURCE_CLOCK_GETTIME || source == SOURCE_GETTIMEOFDAY) &&
           shim_module_is_same(caller, (const void *)PyGILState_Check) && !PyGILState_Check();
}

/* A handler's reads have series of their own, so that one which runs a little earlier or later in a
 * replay takes none of the thread's. */
static uint64_t series_thread(void)
{
    return UNLIKELY(shim_thread.in_handler) ? ((shim_thread.name + 1) << THREAD_NAME_BITS) - 1
                                            : shim_thread.name;
}

void shim_clock_submit(Source source, int clock, Reading *reading, const void *caller)
{
    int saved = errno;
    bool is_programs = !is_housekeeping(source, caller);
    if (is_programs && source != SOURCE_ANSWER && !shim_thread.call)
        shim_delivery_event();
    shim_thread.in_clock = true;
    atomic_signal_fence(memory_order_seq_cst);
    reading->series = (Series){series_thread(), source, clock};
    reading->anchor = shim_thread.anchor;
    shim_side_read(reading, !is_programs);
    atomic_signal_fence(memory_order_seq_cst);
    shim_thread.in_clock = false;
    if (UNLIKELY(shim_gil_mutex) && source != SOURCE_ANSWER && source != SOURCE_CYCLES)
        shim_gil_note_place(caller);
    errno = saved;
}

static int64_t submit_number(Source source, int clock, int64_t number, const void *caller)
{
    Reading reading;
    reading.fields[0] = number;
    shim_clock_submit(source, clock, &reading, caller);
    return reading.fields[0];
}

void shim_clock_submit_timespec(clockid_t clock, struct timespec *time, const void *caller)
{
    int64_t nanoseconds = submit_number(SOURCE_CLOCK_GETTIME, clock < 0 ? CLOCK_OF_ANOTHER : clock,
                                        base_nanoseconds(*time), caller);
    *time = base_timespec(nanoseconds);
}

static int64_t to_microseconds(struct timeval time)
{
    return time.tv_sec * MILLION + time.tv_usec;
}

static struct timeval from_microseconds(int64_t microseconds)
{
    return (struct timeval){microseconds / MILLION, microseconds % MILLION};
}

/* Clang links a sanitizer into the program, whose reads then all come through its interceptor. From
 * Clang 17 on, that has the longer name. */
extern char old_interceptor[] __asm__("__interceptor_clock_gettime") WEAK;
extern char new_interceptor[] __asm__("___interceptor_clock_gettime") WEAK;

/* Any other read from that module is the sanitizer's allocator's, which holds its lock meanwhile.
 */
static bool is_sanitizers(const void *caller)
{
    static _Atomic size_t size;
    const char *interceptor = new_interceptor ? new_interceptor : old_interceptor;
    if (LIKELY(!interceptor) || !shim_module_is_same(caller, interceptor))
        return false;
    const ElfW(Sym) *symbol = NULL;
    if (!size && dladdr1(interceptor, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
        size = symbol->st_size;
    return size && (Word)caller - (Word)interceptor >= size;
}

/* Of an address, only the place in its page is the same from run to run. */
static inline void look_at_clock(const void *caller)
{
    enum { PLACE_IN_PAGE = 0xfff };
    if (UNLIKELY(shim_look_observer) && shim_clock_is_programs(caller))
        shim_look_observer((Word)caller & PLACE_IN_PAGE);
}

Word shim_on_clock_gettime(Hook *hook)
{
    clockid_t clock = (clockid_t)hook->args[0];
    struct timespec *time = shim_pointer(hook->args[1]);
    look_at_clock(hook->caller);
    int result = (int)shim_hook_forward(hook);
    if (result == 0 && shim_clock_is_programs(hook->caller) && !is_sanitizers(hook->caller))
        shim_clock_submit_timespec(clock, time, hook->caller);
    return result;
}

Word shim_on_timespec_get(Hook *hook)
{
    struct timespec *time = shim_pointer(hook->args[0]);
    look_at_clock(hook->caller);
    int result = (int)shim_hook_forward(hook);
    if (result == TIME_UTC && shim_clock_is_programs(hook->caller))
        shim_clock_submit_timespec(CLOCK_REALTIME, time, hook->caller);
    return result;
}

Word shim_on_gettimeofday(Hook *hook)
{
    struct timeval *time = shim_pointer(hook->args[0]);
    look_at_clock(hook->caller);
    int result = (int)shim_hook_forward(hook);
    if (result == 0 && time && shim_clock_is_programs(hook->caller))
        *time = from_microseconds(
            submit_number(SOURCE_GETTIMEOFDAY, 0, to_microseconds(*time), hook->caller));
    return result;
}

Word shim_on_time(Hook *hook)
{
    time_t *out = shim_pointer(hook->args[0]);
    hook->args[0] = 0;
    look_at_clock(hook->caller);
    time_t now = (time_t)shim_hook_forward(hook);
    if (shim_clock_is_programs(hook->caller))
        now = submit_number(SOURCE_TIME, 0, now, hook->caller);
    if (out)
        *out = now;
    return now;
}

Word shim_on_clock(Hook *hook)
{
    clock_t used = (clock_t)shim_hook_forward(hook);
    return shim_clock_is_programs(hook->caller) ? submit_number(SOURCE_CLOCK, 0, used, hook->caller)
                                                : used;
}

Word shim_on_times(Hook *hook)
{
    struct tms *out = shim_pointer(hook->args[0]);
    struct tms unwanted;
    out = out ? out : &unwanted;
    hook->args[0] = (Word)out;
    clock_t now = (clock_t)shim_hook_forward(hook);
    if (now == -1 || !shim_clock_is_programs(hook->caller))
        return now;
    Reading reading = {
        .fields = {now, out->tms_utime, out->tms_stime, out->tms_cutime, out->tms_cstime}};
    shim_clock_submit(SOURCE_TIMES, 0, &reading, hook->caller);
    const int64_t *fields = reading.fields;
    *out = (struct tms){fields[1], fields[2], fields[3], fields[4]};
    return fields[0];
}

/* Two times, and then nothing but counters. */
_Static_assert(sizeof(struct rusage) == (READING_FIELDS + 2) * sizeof(int64_t), "struct rusage");

Word shim_on_getrusage(Hook *hook)
{
    int who = (int)hook->args[0];
    struct rusage *usage = shim_pointer(hook->args[1]);
    int result = (int)shim_hook_forward(hook);
    if (result != 0 || !shim_clock_is_programs(hook->caller))
        return result;
    char *counters = (char *)usage + offsetof(struct rusage, ru_maxrss);
    size_t size = sizeof *usage - offsetof(struct rusage, ru_maxrss);
    Reading reading = {
        .fields = {to_microseconds(usage->ru_utime), to_microseconds(usage->ru_stime)}};
    memcpy(&reading.fields[2], counters, size);
    shim_clock_submit(SOURCE_GETRUSAGE, who, &reading, hook->caller);
    usage->ru_utime = from_microseconds(reading.fields[0]);
    usage->ru_stime = from_microseconds(reading.fields[1]);
    memcpy(counters, &reading.fields[2], size);
    return result;
}

static void bind_wtime(void)
{
    static _Thread_local bool is_bound;
    if (UNLIKELY(!is_bound))
        shim_bind(&(Call){.id = CALL_MPI_Wtime});
    is_bound = true;
}

/* This is no counted call: a loop that only reads the clock is not getting anywhere. */
static double read_wtime(const void *caller)
{
    double (*real)(void) = (double (*)(void))shim_binding->real[CALL_MPI_Wtime];
    if (!shim_clock_is_programs(caller))
        return real();
    look_at_clock(caller);
    Reading reading;
    shim_thread.in_clock = true;
    format_reading_set_seconds(&reading, real());
    shim_thread.in_clock = false;
    shim_clock_submit(SOURCE_WTIME, 0, &reading, caller);
    return format_reading_seconds(&reading);
}

EXPORTED double PMPI_Wtime(void);
double PMPI_Wtime(void)
{
    bind_wtime();
    return read_wtime(__builtin_return_address(0));
}

EXPORTED double MPI_Wtime(void);
double MPI_Wtime(void)
{
    bind_wtime();
    double (*tool)(void) = (double (*)(void))shim_binding->tools[CALL_MPI_Wtime];
    return tool ? tool() : read_wtime(__builtin_return_address(0));
}
