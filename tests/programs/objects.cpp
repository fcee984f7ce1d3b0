// C++: MPI held by a static object, exceptions, and destructors on a thread's exit.
#include <pthread.h>
#include <stdexcept>
#include <thread>

#include "tests/programs/race.h"

namespace
{

struct Environment {
    Environment()
    {
        int provided;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
        steer_start(WORLD);
        race("race before main");
    }
    ~Environment()
    {
        race("race after main");
        MPI_Finalize();
    }
} environment;

struct RaceOnUnwinding {
    ~RaceOnUnwinding()
    {
        race("race while unwinding");
    }
};

bool destroyed;

struct SetOnUnwinding {
    ~SetOnUnwinding()
    {
        destroyed = true;
    }
};

} // namespace

int main()
{
    try {
        RaceOnUnwinding racer;
        throw std::runtime_error("thrown");
    } catch (const std::exception &error) {
        say("caught: %s", error.what());
    }

    // A second unwinder in the process would skip this destructor.
    std::thread([] {
        SetOnUnwinding setter;
        pthread_exit(nullptr);
    }).join();
    REQUIRE(destroyed);
}
