/* A mock of a GPU's memory, for x86-64: pages that fault whenever the processor touches them.
 *
 * Each touch is single-stepped, and put down to the nearest caller outside libc. MPI's stand for a
 * GPU-aware MPI's copies. One by mpirr ends the rank with status 3.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/programs/race.h"

enum { DEVICE_BYTES = 64 << 10, SHORT = 2, LONG = 40, FRAMES = 8, TRAP_FLAG = 256 };

static double *device;
static volatile int by_mpi, by_mpirr;
static void *volatile known_to_be_mpis;

static void step(void *context, bool begins)
{
    mprotect(device, DEVICE_BYTES, begins ? PROT_READ | PROT_WRITE : PROT_NONE);
#if defined(__x86_64__)
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = begins ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
#else
    (void)context;
#endif
}

static void on_touch(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    void *frames[2 * FRAMES];
    int count = backtrace(frames, COUNT_OF(frames));
    int first = 0;
#if defined(__x86_64__)
    while (first < count &&
           (greg_t)frames[first] != ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP])
        first++;
#endif
    for (Dl_info found; first < count && frames[first] != known_to_be_mpis; first++) {
        if (!dladdr(frames[first], &found) || strstr(found.dli_fname, "libc.so"))
            continue;
        const char *name = strrchr(found.dli_fname, '/') + 1;
        if (strstr(" librecord.so libreplay.so libsolo.so libz.so.1", name)) {
            by_mpirr++;
        } else {
            by_mpi++;
            known_to_be_mpis = frames[first];
        }
        break;
    }
    step(context, true);
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    step(context, false);
}

/* As cudaMemcpy. */
static void copy(void *to, const void *from, size_t bytes)
{
    mprotect(device, DEVICE_BYTES, PROT_READ | PROT_WRITE);
    memcpy(to, from, bytes);
    mprotect(device, DEVICE_BYTES, PROT_NONE);
}

static void begin(void)
{
    double values[2 * LONG];
    for (int i = 0; i < COUNT_OF(values); i++)
        values[i] = rank + i / 8.0;
    copy(device, values, sizeof values);
}

static void end(const char *name, int count)
{
    double values[2 * LONG];
    copy(values, device, sizeof values);
    say("%s of %d: %g %g, %d touches by mpirr", name, count, values[count - 1],
        values[LONG + count - 1], by_mpirr);
    REQUIRE(by_mpirr == 0);
    begin();
}

static void exchange(int count)
{
    int peer = 1 - rank;
    double *in = device + LONG;
    MPI_Request request;
    MPI_Isend(device, count, MPI_DOUBLE, peer, 0, WORLD, &request);
    MPI_Recv(in, count, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    end("MPI_Isend", count);
    MPI_Sendrecv(device, 8 * count, MPI_BYTE, peer, 0, in, 8 * count, MPI_BYTE, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    end("MPI_Sendrecv", count);
    MPI_Bcast(device, count, MPI_DOUBLE, 0, WORLD);
    end("MPI_Bcast", count);
    MPI_Allreduce(device, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    end("MPI_Allreduce", count);
    MPI_Iscan(MPI_IN_PLACE, in, count, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    end("MPI_Iscan", count);
}

static void use_window(void)
{
    MPI_Win window;
    MPI_Win_create(device + LONG, SHORT * sizeof *device, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Accumulate(device, SHORT, MPI_DOUBLE, 1 - rank, 0, SHORT, MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    end("MPI_Accumulate", SHORT);
}

int main(void)
{
    steer_init();
    REQUIRE(size == 2);
    backtrace((void *[1]){0}, 1);
    device = mmap(NULL, DEVICE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_touch, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    begin();
    exchange(SHORT);
    exchange(LONG);
    use_window();
    REQUIRE(by_mpi > 0);
    return MPI_Finalize();
}
