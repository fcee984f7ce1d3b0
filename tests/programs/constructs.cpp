/* OpenMP's tasks with C++ objects: each copy is made and destroyed once, with its alignment, and
 * reference counts in a team take no steps. The thread whose number is the timing makes them. */
#include <atomic>
#include <cstdint>
#include <memory>
#include <omp.h>
#include <unistd.h>

#include "tests/programs/steer.h"

static std::atomic<int> living, next_ticket;
static uint64_t trails[3];
static int total;

struct alignas(32) Counted {
    /* NOLINTNEXTLINE(misc-non-private-member-variables-in-classes) */
    std::shared_ptr<int> value;
    explicit Counted(int number) : value(std::make_shared<int>(number))
    {
        living++;
    }
    Counted(const Counted &other) : value(other.value)
    {
        living++;
    }
    ~Counted()
    {
        living--;
    }
};

static void take(const Counted &item)
{
    REQUIRE(reinterpret_cast<uintptr_t>(&item) % alignof(Counted) == 0);
    usleep(100);
    uint64_t &trail = trails[omp_get_thread_num()];
    trail = trail * 1000003 + static_cast<uint64_t>(*item.value * 100 + next_ticket++);
#pragma omp atomic
    total += *item.value;
}

int main()
{
    steer_init();
    steer_round();
    int winner = -1;
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num() != timing)
            gate_wait(0);
#pragma omp single
        {
            gate_open(0);
            winner = omp_get_thread_num();
            for (int i = 0; i < 20; i++) {
                Counted item(i);
#pragma omp task firstprivate(item)
                take(item);
            }
            Counted item(7);
#pragma omp taskloop firstprivate(item) num_tasks(6)
            for (int i = 0; i < 12; i++)
                take(item);
        }
    }
    say("race winner %d", winner);
    say("varies %lx %lx %lx", trails[0], trails[1], trails[2]);
    say("total %d, and %d are left", total, living.load());
    return MPI_Finalize();
}
