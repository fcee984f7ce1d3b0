#include "libshim/serial/baton.h"

#include <errno.h>
#include <stdatomic.h>

#include "libshim/core/dispatch.h"
#include "libshim/os/answer.h"
#include "libshim/os/syscalls.h"

static struct {
    atomic_bool is_on;
    pthread_key_t key; /* its destructor ends a thread's last turn */
} baton;

bool shim_serial_is_on(void)
{
    return baton.is_on;
}

void shim_serial_stop(void)
{
    baton.is_on = false;
}

void shim_serial_let_go(bool is_long)
{
    shim_thread.has_baton = false;
    if (baton.is_on)
        shim_side_serial_leave(is_long);
}

void shim_serial_take(void)
{
    if (!baton.is_on || shim_thread.has_baton || shim_thread.call || !shim_thread_is_named())
        return;
    int saved = errno;
    shim_side_serial_take();
    shim_thread.has_baton = baton.is_on;
    errno = saved;
}

static void end_thread(void *round)
{
    if ((Word)round < THREAD_LAST_ROUND)
        pthread_setspecific(baton.key, (char *)round + 1);
    else if (shim_thread.has_baton)
        shim_serial_let_go(true);
}

static void stop_in_child(void)
{
    baton.is_on = shim_thread.has_baton = false;
}

/* From now on, the system calls that stdio and `system` block in come to shim_serial_syscall. */
static void watch_syscalls(void)
{
    static const int numbers[] = {SYS_read, SYS_readv, SYS_write, SYS_writev, SYS_wait4};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        shim_syscalls_watch(numbers[i]);
}

void shim_serial_decide(void)
{
    if (!shim_answer_is_wanted() || atomic_exchange(&shim.is_serial_decided, true))
        return;
    shim_thread.in_clock = true;
    if (shim_side_serial_start()) {
        pthread_key_create(&baton.key, end_thread);
        pthread_setspecific(baton.key, shim_pointer(1));
        pthread_atfork(NULL, NULL, stop_in_child);
        watch_syscalls();
        shim.is_serial = shim_thread.has_baton = true;
        baton.is_on = true;
        shim_dispatch_enable(shim_dispatch_is_enabled());
        if (shim_sites_is_interpreted())
            shim_serial_let_go(true);
    }
    shim_thread.in_clock = false;
}

bool shim_serial_expect_thread(const void *caller)
{
    if (shim_sites_is_runtime(caller) || !shim_answer_is_programs(caller))
        return false;
    shim_serial_decide();
    if (baton.is_on)
        shim_side_serial_expect(1);
    return baton.is_on;
}

void shim_serial_forget_thread(void)
{
    shim_side_serial_expect(-1);
}

void shim_serial_begin_thread(bool is_programs)
{
    if (!baton.is_on)
        return;
    pthread_setspecific(baton.key, shim_pointer(1));
    if (is_programs) {
        shim_serial_take();
        shim_side_serial_expect(-1);
    }
}

void shim_serial_update_modules(void)
{
    if (shim_thread.call || shim_thread.in_clock || shim_thread.is_mpis || !shim_answers_are_on)
        return;
    shim_thread.in_clock = true;
    shim_side_serial_update_modules();
    shim_thread.in_clock = false;
}

void shim_probe_reached(Probe *probe, const Word registers[REGISTER_COUNT])
{
    enum { NULL_PAGE = 4096 };
    if (!baton.is_on) {
        shim_thread.has_baton = false;
        return;
    }
    int saved = errno;
    shim_thread.has_baton = false;
    const Access *access = &shim_site_of(probe)->access;
    if (shim_side_serial_reach(probe, registers, shim_serial_may_switch())) {
        Word address = shim_operand_address(&access->operand, registers);
        void *operand = shim_pointer(address);
        size_t size = access->kind == ACCESS_UPDATE && address >= NULL_PAGE ? access->size : 0;
        uint64_t loaded;
        if (size)
            memcpy(&loaded, operand, size);
        if (shim_side_serial_give_way(probe) && size && memcmp(operand, &loaded, size) != 0)
            memcpy(operand, &loaded, size);
    }
    shim_thread.has_baton = baton.is_on;
    errno = saved;
}
