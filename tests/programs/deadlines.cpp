// Waits in every way that takes an absolute deadline, for something that never comes.
//
// With a number as its argument, and skew.c preloaded, it only reads clocks that are so many
// seconds ahead. With "wait", as in a replay of that, each wait must last as long as it was meant
// to.
#include <dlfcn.h>
#include <semaphore.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <future>

#include "tests/programs/steer.h"

namespace
{

const long BILLION = 1000000000, LENGTH = BILLION / 50;
bool waits;

// Asks libc itself, past the preloads.
long real_nanoseconds()
{
    static auto get = reinterpret_cast<decltype(&clock_gettime)>(
        dlsym(dlopen("libc.so.6", RTLD_LAZY), "clock_gettime"));
    timespec now;
    get(CLOCK_MONOTONIC, &now);
    return now.tv_sec * BILLION + now.tv_nsec;
}

void check(const char *name, clockid_t clock, const std::function<void(const timespec *)> &wait)
{
    long began = real_nanoseconds();
    timespec now;
    clock_gettime(clock, &now);
    long end = now.tv_sec * BILLION + now.tv_nsec + LENGTH;
    timespec deadline = {end / BILLION, end % BILLION};
    say("%s until %ld", name, end);
    if (waits) {
        wait(&deadline);
        require(real_nanoseconds() - began >= LENGTH, name, __FILE__, __LINE__);
    }
}

#define CHECK(clock, call) check(#call, clock, [&](const timespec *at) { call; })

template <typename Clock> typename Clock::time_point point(const timespec *at)
{
    return typename Clock::time_point(std::chrono::nanoseconds(at->tv_sec * BILLION + at->tv_nsec));
}

void wait_on_condition(clockid_t clock, bool names_clock, const timespec *at)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_condattr_t attributes;
    pthread_cond_t condition;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, names_clock ? CLOCK_REALTIME : clock);
    pthread_cond_init(&condition, &attributes);
    pthread_mutex_lock(&mutex);
    while ((names_clock ? pthread_cond_clockwait(&condition, &mutex, clock, at)
                        : pthread_cond_timedwait(&condition, &mutex, at)) == 0)
        continue;
}

void wait_on_timer(clockid_t clock, const timespec *at)
{
    int fd = timerfd_create(clock, 0);
    itimerspec setting = {{0, 0}, *at};
    uint64_t count;
    REQUIRE(timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, nullptr) == 0);
    REQUIRE(read(fd, &count, sizeof count) == sizeof count);
    close(fd);
}

pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
sem_t never, holding, done;

void *hold(void *)
{
    pthread_mutex_lock(&held);
    pthread_rwlock_wrlock(&written);
    sem_post(&holding);
    sem_wait(&done);
    return nullptr;
}

void check_all(pthread_t holder)
{
    for (clockid_t clock : {CLOCK_REALTIME, CLOCK_MONOTONIC}) {
        CHECK(clock, wait_on_condition(clock, false, at));
        CHECK(clock, wait_on_condition(clock, true, at));
        CHECK(clock, wait_on_timer(clock, at));
        CHECK(clock, clock_nanosleep(clock, TIMER_ABSTIME, at, nullptr));
        CHECK(clock, sem_clockwait(&never, clock, at));
        CHECK(clock, pthread_mutex_clocklock(&held, clock, at));
        CHECK(clock, pthread_rwlock_clockrdlock(&written, clock, at));
        CHECK(clock, pthread_rwlock_clockwrlock(&written, clock, at));
        CHECK(clock, pthread_clockjoin_np(holder, nullptr, clock, at));
    }
    CHECK(CLOCK_REALTIME, sem_timedwait(&never, at));
    CHECK(CLOCK_REALTIME, pthread_mutex_timedlock(&held, at));
    CHECK(CLOCK_REALTIME, pthread_rwlock_timedrdlock(&written, at));
    CHECK(CLOCK_REALTIME, pthread_rwlock_timedwrlock(&written, at));
    CHECK(CLOCK_REALTIME, pthread_timedjoin_np(holder, nullptr, at));

    mtx_t mutex;
    cnd_t condition;
    mtx_init(&mutex, mtx_timed);
    cnd_init(&condition);
    mtx_lock(&mutex);
    CHECK(CLOCK_REALTIME, cnd_timedwait(&condition, &mutex, at));

    std::promise<int> promise;
    std::future<int> future = promise.get_future();
    CHECK(CLOCK_REALTIME, future.wait_until(point<std::chrono::system_clock>(at)));
    CHECK(CLOCK_MONOTONIC, future.wait_until(point<std::chrono::steady_clock>(at)));
}

} // namespace

int main(int, char **argv)
{
    steer_init();
    waits = strcmp(argv[1], "wait") == 0;
    for (sem_t *semaphore : {&never, &holding, &done})
        sem_init(semaphore, 0, 0);
    pthread_t holder;
    REQUIRE(pthread_create(&holder, nullptr, hold, nullptr) == 0);
    sem_wait(&holding);

    auto skew = reinterpret_cast<void (*)(long)>(dlsym(RTLD_DEFAULT, "skew_set"));
    if (!waits)
        skew(strtol(argv[1], nullptr, 10));
    check_all(holder);
    if (!waits)
        skew(0);

    sem_post(&done);
    pthread_join(holder, nullptr);
    return MPI_Finalize();
}
