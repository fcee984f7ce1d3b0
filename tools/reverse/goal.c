#include "tools/reverse/goal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/reverse/instruction.h"
#include "tools/reverse/syscalls.h"

enum { GENERAL_COUNT = 16, RCX = 1, R11 = 11, ARITHMETIC_FLAGS = 0xcd5 };
enum { CHUNK_PAGES = 64, MAP_PAGES = 4096, KEYS_AT_ONCE = 4 };

/* Only a sanitizer's shadow is larger, and that follows the rest. */
static const uint64_t LARGEST_MAPPING = UINT64_C(1) << 40;

/* The bits of /proc/PID/pagemap for a page that is present or swapped. */
static const uint64_t PAGE_EXISTS = UINT64_C(3) << 62;

static void add_key(Goal *goal, Key key)
{
    for (size_t i = 0; i < reverse_goal_key_count(goal); i++)
        if (goal->keys[i].kind == key.kind && goal->keys[i].place == key.place)
            return;
    goal->keys[goal->keys_added++ % MOST_KEYS] = key;
}

static uint64_t general(const Registers *r, int number)
{
    const uint64_t all[] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                            r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    return all[number];
}

/* A checkpoint before a system call may have been taken back from inside it, which loses two
 * registers. */
static bool has_same_general(Goal *goal, const Process *copy)
{
    const Registers *wanted = &goal->process->registers;
    bool is_call = reverse_instruction_at(goal->process, wanted->rip).kind == INSTRUCTION_SYSCALL;
    bool is_same = true;
    for (int i = 0; i < GENERAL_COUNT; i++) {
        uint64_t value = general(wanted, i);
        uint64_t difference = value ^ general(&copy->registers, i);
        if (!difference || (is_call && (i == RCX || i == R11)))
            continue;
        int offset = (uint32_t)difference ? 0 : 4;
        add_key(goal, (Key){KEY_GENERAL, (uint32_t)(value >> 8 * offset), 16 * i + offset});
        is_same = false;
    }
    return is_same;
}

static bool has_same_vectors(Goal *goal, const Process *copy)
{
    Vectors wanted;
    Vectors now;
    reverse_process_get_vectors(goal->process, &wanted);
    reverse_process_get_vectors(copy, &now);
    int found = 0;
    for (size_t at = VECTORS_XMM; at < VECTORS_XMM_END && found < KEYS_AT_ONCE; at += 4) {
        Key key = {KEY_XMM, 0, at - VECTORS_XMM};
        memcpy(&key.value, wanted.bytes + at, sizeof key.value);
        if (memcmp(now.bytes + at, &key.value, sizeof key.value) != 0 && ++found)
            add_key(goal, key);
    }
    /* On some processors the area ends with the protection keys, which the kernel changes. */
    size_t end = __builtin_cpu_supports("avx512f") ? 2432 : VECTORS_EXTENDED + 256;
    return !found &&
           !memcmp(now.bytes + VECTORS_ST, wanted.bytes + VECTORS_ST, VECTORS_XMM - VECTORS_ST) &&
           !memcmp(now.bytes + VECTORS_EXTENDED, wanted.bytes + VECTORS_EXTENDED,
                   end - VECTORS_EXTENDED);
}

static bool has_same_keys(const Goal *goal, const Process *copy)
{
    for (const Key *key = goal->keys; key < goal->keys + reverse_goal_key_count(goal); key++)
        if (key->kind == KEY_MEMORY &&
            (uint32_t)reverse_process_word(copy, key->place) != key->value)
            return false;
    return true;
}

typedef struct {
    uint64_t address;
    bool is_inside;
} Inquiry;

static void inquire(uint64_t address, uint64_t size, void *context)
{
    Inquiry *inquiry = context;
    inquiry->is_inside |= inquiry->address + 4 > address && inquiry->address < address + size;
}

/* The kernel may have filled a waiting thread's buffer before the log says so. */
static bool is_unsettled(const Process *process, uint64_t address)
{
    Inquiry inquiry = {address, false};
    for (const Thread *it = process->threads; it < process->threads + process->thread_count; it++)
        if (it->in_kernel)
            reverse_syscall_outputs(process, &it->registers, UINT32_MAX, inquire, &inquiry);
    return inquiry.is_inside;
}

/* These return how many keys they have found. */
static int compare_chunk(Goal *goal, const Process *copy, uint64_t start, uint64_t end)
{
    static uint32_t wanted[CHUNK_PAGES * PAGE_BYTES / 4];
    static uint32_t now[CHUNK_PAGES * PAGE_BYTES / 4];
    size_t size = reverse_process_read(goal->process, start, wanted, end - start);
    size = reverse_process_read(copy, start, now, size);
    if (memcmp(wanted, now, size) == 0)
        return 0;
    /* From the far end, since an array that is being filled is the last to agree there. */
    int found = 0;
    for (size_t i = size / 4; i-- && found < KEYS_AT_ONCE;)
        if (wanted[i] != now[i] && !is_unsettled(goal->process, start + 4 * i) && ++found)
            add_key(goal, (Key){KEY_MEMORY, wanted[i], start + 4 * i});
    return found;
}

/* A page that neither has touched is the same in both. */
static int compare_range(Goal *goal, const Process *copy, const int pagemaps[2], uint64_t start,
                         uint64_t end)
{
    static uint64_t pages[2][MAP_PAGES];
    for (uint64_t first = start / PAGE_BYTES; first < end / PAGE_BYTES; first += MAP_PAGES) {
        size_t count = MIN(MAP_PAGES, end / PAGE_BYTES - first);
        for (int i = 0; i < 2; i++)
            if (!base_read_at(pagemaps[i], pages[i], count * 8, (off_t)first * 8))
                memset(pages[i], UINT8_MAX, count * 8);
        for (size_t at = 0, run = 0; at < count; at += MAX(run, 1)) {
            for (run = 0; at + run < count && run < CHUNK_PAGES &&
                          (pages[0][at + run] | pages[1][at + run]) & PAGE_EXISTS;)
                run++;
            uint64_t from = (first + at) * PAGE_BYTES;
            int found =
                run ? compare_chunk(goal, copy, MAX(from, start), from + run * PAGE_BYTES) : 0;
            if (found)
                return found;
        }
    }
    return 0;
}

static int open_pagemap(const Process *process)
{
    char *path = base_format("/proc/%d/pagemap", process->pid);
    int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    return pagemap;
}

/* From the top, so that the stack and its loop counters come first. */
static bool has_same_memory(Goal *goal, const Process *copy)
{
    int pagemaps[] = {open_pagemap(goal->process), open_pagemap(copy)};
    uint64_t stack = (copy->registers.rsp - RED_ZONE) & ~UINT64_C(3);
    size_t count;
    Mapping *all = reverse_process_mappings(goal->process, &count);
    int found = 0;
    while (count-- && !found) {
        const Mapping *it = &all[count];
        bool has_dead_part = it->is_stack && stack >= it->start && stack < it->end;
        if (it->writable && it->end - it->start < LARGEST_MAPPING)
            found = compare_range(goal, copy, pagemaps, has_dead_part ? stack : it->start, it->end);
    }
    free(all);
    close(pagemaps[0]);
    close(pagemaps[1]);
    return !found;
}

bool reverse_goal_is_reached(Goal *goal, const Process *copy)
{
    const Process *wanted = goal->process;
    if (copy->events != wanted->events || copy->registers.rip != wanted->registers.rip ||
        !has_same_general(goal, copy) || !has_same_vectors(goal, copy) ||
        !has_same_keys(goal, copy) || (!goal->is_proven && !has_same_memory(goal, copy)) ||
        (copy->registers.eflags ^ wanted->registers.eflags) & ARITHMETIC_FLAGS)
        return false;
    goal->is_proven = goal->keys_added <= MOST_KEYS;
    return true;
}
