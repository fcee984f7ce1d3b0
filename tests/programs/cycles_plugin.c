/* A library that reads the cycle counter as soon as it is loaded. */
#include <stdint.h>
#include <x86intrin.h>

uint64_t at_load;

static __attribute__((constructor)) void load(void)
{
    at_load = __rdtsc();
}
