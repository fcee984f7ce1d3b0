// Clocks and entropy through the C++ runtime, also from a static constructor.
#include <chrono>
#include <random>

#include "tests/programs/steer.h"

template <typename Clock> static long now() noexcept
{
    return Clock::now().time_since_epoch().count();
}

static const long started = now<std::chrono::steady_clock>();

int main()
{
    std::random_device device;
    unsigned early = device();
    steer_init();
    say("steady_clock %ld %ld", started, now<std::chrono::steady_clock>());
    say("system_clock %ld", now<std::chrono::system_clock>());
    say("random_device %u %u", early, device());
    return MPI_Finalize();
}
