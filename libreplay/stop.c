#include "libreplay/stop.h"

__attribute__((noinline)) void replay_stop_here(StopReason reason)
{
    __asm__ volatile("" : : "r"(reason) : "memory");
}
