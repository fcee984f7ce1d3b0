/* As locks.c, for what C++ builds on pthreads. */
#include <array>
#include <chrono>
#include <condition_variable>
#include <future>
#include <iostream>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "tests/programs/steer.h"

namespace
{
constexpr int THREADS = 4, ROUNDS = 24;
thread_local unsigned long long seed, seen;
thread_local int me;
unsigned long long shared;

void mix(unsigned long long &digest, unsigned long long value)
{
    digest = (digest + value + 1) * 1099511628211U;
}

void nap()
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    std::this_thread::sleep_for(std::chrono::microseconds((seed >> 33) % 300));
}

template <class Round> void race(const char *name, Round round)
{
    std::vector<std::future<unsigned long long>> results;
    results.reserve(THREADS);
    for (int i = 0; i < THREADS; i++)
        results.push_back(std::async(std::launch::async, [=] {
            me = i;
            seed = timing * THREADS + i;
            for (int number = 0; number < ROUNDS; number++) {
                nap();
                round(number);
            }
            return seen;
        }));
    unsigned long long digest = 0;
    for (auto &result : results)
        mix(digest, result.get());
    mix(digest, std::exchange(shared, 0));
    say("race %s %llx", name, digest);
}

std::mutex mutex;
std::condition_variable condition;

void meet()
{
    static int arrivals;
    std::unique_lock<std::mutex> lock(mutex);
    int goal = (arrivals++ / THREADS + 1) * THREADS;
    condition.notify_all();
    condition.wait(lock, [=] { return arrivals >= goal; });
}

/* The first attempt at each fails. */
int initialise(int number)
{
    static std::array<int, ROUNDS> attempts;
    std::lock_guard<std::mutex> lock(mutex);
    if (attempts.at(number)++ == 0)
        throw std::runtime_error("once more");
    return me;
}

template <int Number> int winner()
{
    static const int first = initialise(Number);
    return first;
}

template <int... Numbers> int winner_of(int number, std::integer_sequence<int, Numbers...>)
{
    constexpr std::array<int (*)(), sizeof...(Numbers)> all = {winner<Numbers>...};
    return all.at(number)();
}
} // namespace

int main()
{
    steer_init();
    const std::chrono::microseconds moment(100);
    std::shared_timed_mutex table;
    race("shared_mutex", [&](int round) {
        if ((round + me) % 2) {
            std::shared_lock<std::shared_timed_mutex> lock(table);
            mix(seen, shared);
        } else if (std::unique_lock<std::shared_timed_mutex> lock{table, moment}) {
            mix(shared, me);
            nap();
        }
    });
    bool is_taken = false;
    race("condition_variable", [&](int) {
        std::unique_lock<std::mutex> lock(mutex);
        while (!condition.wait_for(lock, moment, [&] { return !is_taken; }))
            mix(seen, 1);
        is_taken = true;
        lock.unlock();
        mix(shared, me);
        nap();
        lock.lock();
        is_taken = false;
        condition.notify_one();
    });
    std::array<std::once_flag, ROUNDS> flags;
    race("call_once", [&](int round) {
        meet();
        nap();
        std::call_once(flags.at(round), [] { mix(shared, me); });
    });
    race("static", [](int round) {
        meet();
        nap();
        try {
            mix(seen, winner_of(round, std::make_integer_sequence<int, ROUNDS>()));
        } catch (const std::runtime_error &) {
            mix(seen, THREADS);
        }
    });
    race("cout", [](int round) {
        std::cout << "thread " + std::to_string(me) + " in round " + std::to_string(round) + "\n";
        std::lock_guard<std::mutex> lock(mutex);
        mix(shared, me);
    });
    MPI_Finalize();
}
