#include "tools/reverse/probe.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "libbase/support.h"

enum { MOST_MOVED = 64, TEST_BYTES = 40 * MOST_KEYS + 32, BODY_BYTES = 32 * MOST_MOVED };

/* The first page has the data, since a store near code that runs is slow. */
enum { SAVED_RCX = 0, SPILL = 16, STUB_BYTES = 4 * PAGE_BYTES };

enum { RCX = 1, LOW_DISTANCE = 0x060606 };

/* Invalid opcodes, as the top byte of a distance: the nearest first. */
static const uint8_t TOP_BYTES[] = {0x06, 0x07, 0x0e, 0x16, 0xea, 0x1e, 0x27, 0xd6, 0x2f,
                                    0xd4, 0xce, 0x37, 0x3f, 0x60, 0x61, 0x9a, 0x82};

typedef struct {
    uint64_t from, to; /* in the program, and in the body */
    uint64_t pushed;   /* for a call: where in the body its return address is on the stack */
} Moved;

struct Probe {
    uint64_t site, data, entry;
    Moved moved[MOST_MOVED + 1];
    size_t moved_count;
    size_t keys_added; /* the goal's, when the test was written; or SIZE_MAX */
};

typedef struct {
    uint64_t address;
    uint8_t bytes[TEST_BYTES + BODY_BYTES];
    size_t size;
    bool is_out_of_reach;
} Code;

static void emit(Code *code, const void *bytes, size_t size)
{
    memcpy(code->bytes + code->size, bytes, size);
    code->size += size;
}

#define EMIT(code, ...) emit(code, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

/* Sets four bytes to the distance from the end of the code so far. */
static void aim(Code *code, size_t at, uint64_t target)
{
    int64_t distance = (int64_t)(target - (code->address + code->size));
    code->is_out_of_reach |= distance != (int32_t)distance;
    memcpy(code->bytes + at, &distance, sizeof(int32_t));
}

static void emit_distance(Code *code, uint64_t target)
{
    code->size += sizeof(int32_t);
    aim(code, code->size - sizeof(int32_t), target);
}

static void emit_jump(Code *code, uint64_t target)
{
    EMIT(code, 0xe9);
    emit_distance(code, target);
}

static void emit_instruction(Code *code, const Instruction *instruction)
{
    emit(code, instruction->bytes, instruction->length);
    if (instruction->displacement_at)
        aim(code, code->size - instruction->length + instruction->displacement_at,
            instruction->target);
}

/* The callee must find the program's own return address. */
static void emit_call(Code *code, Instruction call, Moved *moved)
{
    bool is_direct = call.kind == INSTRUCTION_CALL;
    EMIT(code, 0xff, 0x35, is_direct ? JUMP_BYTES : call.length, 0, 0, 0); /* push N(%rip) */
    moved->pushed = code->address + code->size;
    if (is_direct) {
        emit_jump(code, call.target);
    } else {
        call.bytes[call.modrm_at] ^= (0x2 ^ 0x4) << 3; /* call becomes jmp */
        emit_instruction(code, &call);
    }
    emit(code, &(uint64_t){moved->from + call.length}, sizeof(uint64_t));
}

static uint64_t destination(const Probe *probe, uint64_t target)
{
    for (size_t i = 1; i < probe->moved_count; i++)
        if (probe->moved[i].from == target)
            return probe->moved[i].to;
    return target == probe->site ? probe->entry : target;
}

/* What cannot move runs where it is, if the jump has left it whole. */
static bool emit_body(Probe *probe, Code *code, const Process *copy, const Points *points)
{
    *code = (Code){.address = probe->entry + TEST_BYTES};
    uint64_t from = probe->site;
    for (size_t i = 0;; i++) {
        Instruction it = reverse_instruction_at(copy, from);
        Moved *moved = &probe->moved[i];
        *moved = (Moved){from, code->address + code->size, 0};
        bool is_whole = from >= probe->site + JUMP_BYTES;
        bool is_call = it.kind == INSTRUCTION_CALL || it.kind == INSTRUCTION_INDIRECT_CALL;
        bool is_last = i == MOST_MOVED || !it.length;
        if (is_last || it.kind > INSTRUCTION_REPEATED || (is_call && is_whole) ||
            reverse_points_cover(points, from, 1)) {
            if (!is_whole)
                return false;
            emit_jump(code, from);
        } else if (is_call) {
            emit_call(code, it, moved);
        } else if (it.kind == INSTRUCTION_JUMP) {
            emit_jump(code, destination(probe, it.target));
        } else if (it.kind == INSTRUCTION_BRANCH) {
            EMIT(code, 0x0f, 0x80 | it.condition);
            emit_distance(code, destination(probe, it.target));
        } else {
            emit_instruction(code, &it);
        }
        from += it.length;
        if (is_last) {
            probe->moved_count = i + 1;
            return true;
        }
    }
}

Probe *reverse_probe_make(Process *copy, uint64_t site, const Points *points)
{
    static Code code;
    Probe *probe = base_alloc(1, sizeof *probe);
    for (size_t i = 0; i < COUNT_OF(TOP_BYTES); i++) {
        int32_t distance = (int32_t)((uint32_t)TOP_BYTES[i] << 24 | LOW_DISTANCE);
        uint64_t entry = site + JUMP_BYTES + (uint64_t)distance;
        *probe = (Probe){.site = site,
                         .data = (entry / PAGE_BYTES - 1) * PAGE_BYTES,
                         .entry = entry,
                         .keys_added = SIZE_MAX};
        /* The first pass learns where each instruction goes. */
        if (reverse_points_cover(points, site, JUMP_BYTES) ||
            !emit_body(probe, &code, copy, points))
            break;
        emit_body(probe, &code, copy, points);
        if (code.is_out_of_reach)
            continue;
        uint64_t mapped = (uint64_t)INJECT(copy, mmap, probe->data, STUB_BYTES,
                                           PROT_READ | PROT_WRITE | PROT_EXEC,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, UINT64_MAX);
        if (mapped == probe->data) {
            reverse_process_write(copy, code.address, code.bytes, code.size);
            return probe;
        }
        if (!reverse_is_error(mapped))
            INJECT(copy, munmap, mapped, STUB_BYTES);
    }
    free(probe);
    return NULL;
}

void reverse_probe_free(Probe *probe, Process *copy)
{
    if (probe && copy->pid)
        INJECT(copy, munmap, probe->data, STUB_BYTES);
    free(probe);
}

/* Into %ecx. */
static void emit_load(const Probe *probe, Code *code, const Key *key)
{
    uint8_t number = (uint8_t)(key->place / 16);
    uint8_t modrm = (uint8_t)(number % 8 << 3);
    uint8_t rex = number < 8 ? 0x40 : 0x44;
    bool is_rcx = key->kind == KEY_GENERAL && number == RCX;
    if (key->kind == KEY_MEMORY) {
        EMIT(code, 0x48, 0xb9); /* movabs $place, %rcx; mov (%rcx), %ecx */
        emit(code, &key->place, sizeof key->place);
        EMIT(code, 0x8b, 0x09);
        return;
    }
    if (key->kind == KEY_GENERAL && !is_rcx && key->place % 16 == 0) {
        EMIT(code, rex, 0x89, 0xc1 | modrm); /* mov %r32, %ecx */
        return;
    }
    if (key->kind == KEY_XMM)
        EMIT(code, rex, 0x0f, 0x11, 0x05 | modrm); /* movups %xmm, spill */
    else if (!is_rcx)
        EMIT(code, rex | 8, 0x89, 0x05 | modrm); /* mov %r64, spill */
    if (!is_rcx)
        emit_distance(code, probe->data + SPILL);
    EMIT(code, 0x8b, 0x0d);
    emit_distance(code, probe->data + (is_rcx ? SAVED_RCX : SPILL) + key->place % 16);
}

void reverse_probe_arm(Probe *probe, Process *copy, const Goal *goal, uint8_t jump[JUMP_BYTES])
{
    static Code code;
    code.address = probe->site;
    code.size = 0;
    emit_jump(&code, probe->entry);
    memcpy(jump, code.bytes, JUMP_BYTES);
    if (probe->keys_added == goal->keys_added)
        return;
    probe->keys_added = goal->keys_added;
    code.address = probe->entry;
    code.size = 0;
    EMIT(&code, 0x48, 0x89, 0x0d); /* mov %rcx, saved */
    emit_distance(&code, probe->data + SAVED_RCX);
    for (const Key *key = goal->keys; key < goal->keys + reverse_goal_key_count(goal); key++) {
        emit_load(probe, &code, key);
        EMIT(&code, 0x8d, 0x89); /* lea -value(%rcx), %ecx */
        emit(&code, &(uint32_t){-key->value}, sizeof key->value);
        EMIT(&code, 0xe3, 12, 0x48, 0x8b, 0x0d); /* jrcxz next; mov saved, %rcx; jmp body */
        emit_distance(&code, probe->data + SAVED_RCX);
        emit_jump(&code, probe->moved[0].to);
    }
    EMIT(&code, INT3);
    reverse_process_write(copy, code.address, code.bytes, code.size);
}

ProbePart reverse_probe_leave(const Probe *probe, Process *copy)
{
    uint64_t pc = copy->registers.rip;
    if (pc - probe->data >= STUB_BYTES)
        return PROBE_OUTSIDE;
    if (pc < probe->moved[0].to) {
        if (pc > probe->entry)
            copy->registers.rcx = reverse_process_word(copy, probe->data + SAVED_RCX);
        reverse_process_set_pc(copy, probe->site);
        return pc > probe->entry ? PROBE_TEST : PROBE_BODY;
    }
    const Moved *moved = probe->moved + probe->moved_count - 1;
    while (moved->to > pc)
        moved--;
    if (pc == moved->pushed)
        copy->registers.rsp += sizeof(uint64_t);
    reverse_process_set_pc(copy, moved->from);
    return PROBE_BODY;
}
