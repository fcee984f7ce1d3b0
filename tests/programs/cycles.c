/* Reads the cycle counter in many ways. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

#include "tests/programs/steer.h"

#define JOIN "shl $32, %rdx; or %rdx, %rax\n"
#define FUNCTION(name, code)                                                                       \
    uint64_t name(void);                                                                           \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name             \
            ":.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name                 \
            "\n.popsection")

FUNCTION(first_in_function, "rdtsc\n.globl moved\nmoved:" JOIN "ret");
FUNCTION(last_in_function, "mov $1, %esi; rdtsc; ret");
FUNCTION(back_to_back, "rdtsc; rdtsc; rdtscp; rdtsc\n" JOIN "ret");
FUNCTION(at_branch_target, "jmp 1f; ud2; 1: rdtsc\n" JOIN "ret");
FUNCTION(before_branch_target, "mov $1, %ecx; rdtsc; 1: dec %ecx; jz 1b\n" JOIN "ret");
FUNCTION(in_short_loop, "mov $9, %ecx; 1: rdtsc; dec %ecx; jnz 1b\n" JOIN "ret");
FUNCTION(before_relative, "rdtsc; mov 1f(%rip), %ecx; add %ecx, %eax; ret\n"
                          ".section .rodata; 1: .long 7; .text");
FUNCTION(over_red_zone, "movq $5, -8(%rsp); movq $6, -128(%rsp); rdtsc; mov -8(%rsp), %rax\n"
                        "add -128(%rsp), %rax; ret");

/* The bytes of rdtsc, as a constant and as data in and after a function. */
FUNCTION(constant, "mov $0x9090310f, %eax; ret");
FUNCTION(table, "mov 1f(%rip), %rax; ret; 1: .quad 0x909090909090310f");
__asm__(".pushsection .text\n.quad 0x0102030405310f06\n.popsection");

#ifdef UNPATCHABLE
FUNCTION(hemmed_in, "jmp 1f; 2: ret; 1: rdtsc; jmp 2b");
uint64_t undescribed(void);
__asm__(".pushsection .text\nundescribed: rdtsc\n" JOIN "ret\n.popsection");
#endif

/* Enough to fill several blocks of the record, which takes libc and zlib. */
enum { MANY = 100000 };

typedef struct {
    uint64_t general[8], flags, mask;
    uint8_t vectors[32][64];
} Registers;

#define EACH(numbers, code) ".irp n," numbers "\n" code "\n.endr\n"
#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* clang-format off */
/* Loads registers from `in`, reads the counter, and stores them in `out`. */
#define AROUND_READ(load, store)                                                                   \
    __asm__ volatile(load "mov (%1), %%rcx; mov 8(%1), %%rsi; mov 16(%1), %%rdi\n"                 \
                     EACH("8,9,10,11", "mov 8 * \\n - 40(%1), %%r\\n")                             \
                     "lea -128(%%rsp), %%rsp; push 64(%1); popf\n"                                 \
                     "rdtsc\n"                                                                     \
                     "pushf; pop 64(%2); cld; lea 128(%%rsp), %%rsp\n"                             \
                     "mov %%rcx, (%2); mov %%rsi, 8(%2); mov %%rdi, 16(%2)\n"                      \
                     EACH("8,9,10,11", "mov %%r\\n, 8 * \\n - 40(%2)") store                       \
                     : "=&a"(count)                                                                \
                     : "r"(in), "r"(out)                                                           \
                     : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc", "memory")
/* clang-format on */

/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
static __attribute__((noipa)) uint64_t read_among(const Registers *in, Registers *out, int width)
{
    uint64_t count;
    if (width == 64)
        AROUND_READ(EACH(ALL, "vmovdqu64 80 + 64 * \\n(%1), %%zmm\\n") "kmovw 72(%1), %%k1\n",
                    EACH(ALL, "vmovdqu64 %%zmm\\n, 80 + 64 * \\n(%2)") "kmovw %%k1, 72(%2)\n");
    else if (width == 32)
        AROUND_READ(EACH(LOW, "vmovdqu 80 + 64 * \\n(%1), %%ymm\\n"),
                    EACH(LOW, "vmovdqu %%ymm\\n, 80 + 64 * \\n(%2)"));
    else
        AROUND_READ(EACH(LOW, "movups 80 + 64 * \\n(%1), %%xmm\\n"),
                    EACH(LOW, "movups %%xmm\\n, 80 + 64 * \\n(%2)"));
    return count;
}

static uint64_t keep_registers(void)
{
    enum { STATUS_AND_DIRECTION = 0xcd5 };
    int width = __builtin_cpu_supports("avx512f") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
    Registers in;
    for (size_t i = 0; i < sizeof in; i++)
        ((uint8_t *)&in)[i] = (uint8_t)(i % 251 + 1);
    uint64_t sum = 0;
    for (int i = 0; i < MANY; i++) {
        Registers out = {0};
        in.flags = (uint64_t)i & STATUS_AND_DIRECTION;
        sum += read_among(&in, &out, width);
        REQUIRE((out.flags & STATUS_AND_DIRECTION) == in.flags);
        REQUIRE(memcmp(in.general, out.general, 7 * sizeof(uint64_t)) == 0);
        REQUIRE(width < 64 || (uint16_t)in.mask == out.mask);
        for (int n = 0; n < (width == 64 ? 32 : 16); n++)
            REQUIRE(memcmp(in.vectors[n], out.vectors[n], (size_t)width) == 0);
    }
    return sum;
}

static void *add_up(void *sum)
{
    for (int i = 0; i < MANY; i++)
        *(uint64_t *)sum += __rdtsc();
    return NULL;
}

static uint64_t in_threads(void)
{
    uint64_t sums[2] = {0};
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, add_up, &sums[1]) == 0);
    add_up(&sums[0]);
    pthread_join(other, NULL);
    return sums[0] ^ sums[1];
}

/* The timing chooses the processor, if there are several. */
static void on_processor(void)
{
    cpu_set_t allowed;
    cpu_set_t one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int i = 0, found = 0; i < CPU_SETSIZE && found <= timing; i++) {
        CPU_ZERO(&one);
        CPU_SET(i, &one);
        found += CPU_ISSET(i, &allowed) && sched_setaffinity(0, sizeof one, &one) == 0;
    }
    unsigned processor;
    say("race rdtscp %llu", __rdtscp(&processor));
    say("varies processor %u", processor);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static uint64_t in_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin != NULL);
    uint64_t count = *(uint64_t *)dlsym(plugin, "at_load");
    dlclose(plugin);
    return count;
}

#define SHOW(value) say("race %s %" PRIu64, #value, (uint64_t)(value))

static void read_in_shapes(void)
{
    SHOW(first_in_function());
    SHOW(last_in_function());
    SHOW(back_to_back());
    SHOW(at_branch_target());
    SHOW(before_branch_target());
    SHOW(in_short_loop());
    SHOW(before_relative());
    REQUIRE(over_red_zone() == 11 && constant() == 0x9090310f && table() == 0x909090909090310f);
#ifdef UNPATCHABLE
    REQUIRE(hemmed_in() != undescribed());
#endif
}

static uint64_t before_main;

static __attribute__((constructor)) void start(void)
{
    before_main = __rdtsc();
}

int main(int argc, char **argv)
{
    steer_init();
    SHOW(before_main);
    read_in_shapes();
    MPI_Barrier(MPI_COMM_WORLD);
    if (getenv("STEER_EXTRA"))
        first_in_function();
    MPI_Barrier(MPI_COMM_WORLD);
    read_in_shapes();
    if (argc > 1 && strcmp(argv[1], "crash") == 0)
        abort();
    if (argc > 2) {
        SHOW(in_plugin(argv[2]));
        SHOW(in_plugin(argv[2]));
        on_processor();
        SHOW(keep_registers());
        SHOW(in_threads());
    }
    MPI_Finalize();
    return 0;
}
