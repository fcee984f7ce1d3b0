#include "tools/reverse/run.h"

#include <stdlib.h>
#include <string.h>

#include "libbase/support.h"
#include "tools/reverse/copy.h"
#include "tools/reverse/live.h"
#include "tools/reverse/probe.h"
#include "tools/reverse/tick.h"

enum { TRAP_FLAG = 0x100, RESUME_FLAG = 0x10000, PAUSE = 0x90f3 };
enum { FIRST_PATIENCE = 3, MOST_SETTLING_STEPS = 48 };

typedef struct {
    uint64_t address;
    uint8_t size, bytes[JUMP_BYTES], saved[JUMP_BYTES];
} Patch;

typedef struct {
    Process *process;
    const Run *run;
    Points *points;
    Halt halt;
    double began;
    uint64_t checked_tick;
    bool is_due;
    int settling; /* steps since then */

    Patch *patches; /* those that are in the code now */
    size_t patch_count, patch_capacity;
    bool is_armed, is_goal_armed;

    /* The goal's address has either an int3 or the probe. Each is slow for some loop, so they take
     * turns, for twice as many stops each time. */
    Probe *probe;
    bool uses_probe, lacks_probe;
    uint64_t misses, patience;
} Runner;

static void patch(Runner *runner, uint64_t address, const uint8_t *bytes, uint8_t size)
{
    runner->patches = base_reserve(runner->patches, &runner->patch_capacity,
                                   runner->patch_count + 1, sizeof *runner->patches);
    Patch *it = &runner->patches[runner->patch_count];
    *it = (Patch){.address = address, .size = size};
    memcpy(it->bytes, bytes, size);
    if (reverse_process_read(runner->process, address, it->saved, size) == size &&
        memcmp(it->saved, bytes, size) != 0)
        runner->patch_count += reverse_process_write(runner->process, address, bytes, size) > 0;
}

/* In the past, a library's address may hold something else. */
static void plant(Runner *runner, uint64_t address)
{
    if (reverse_process_find_code(runner->process, address, 1))
        patch(runner, address, &(uint8_t){INT3}, 1);
}

/* A patch is gone if its page has been mapped anew. */
static void disarm(Runner *runner)
{
    while (runner->patch_count) {
        const Patch *it = &runner->patches[--runner->patch_count];
        uint64_t now = reverse_process_word(runner->process, it->address);
        if (memcmp(&now, it->bytes, it->size) == 0)
            reverse_process_write(runner->process, it->address, it->saved, it->size);
    }
    runner->is_armed = runner->is_goal_armed = false;
}

static bool is_goal_near(const Runner *runner)
{
    return runner->run->goal && runner->run->goal->process->events == runner->process->events;
}

static uint64_t goal_pc(const Runner *runner)
{
    return runner->run->goal->process->registers.rip;
}

static void arm_goal(Runner *runner)
{
    uint64_t site = goal_pc(runner);
    if (runner->uses_probe && !runner->probe && !runner->lacks_probe) {
        if (!runner->run->pc || runner->run->pc - site >= PAGE_BYTES)
            runner->probe = reverse_probe_make(runner->process, site, runner->points);
        runner->lacks_probe = !runner->probe;
    }
    runner->uses_probe &= !runner->lacks_probe;
    uint8_t jump[JUMP_BYTES];
    if (runner->uses_probe) {
        reverse_probe_arm(runner->probe, runner->process, runner->run->goal, jump);
        patch(runner, site, jump, sizeof jump);
    } else {
        plant(runner, site);
    }
    runner->is_goal_armed = true;
}

static void arm(Runner *runner)
{
    if (runner->is_goal_armed != is_goal_near(runner) || !runner->process->code)
        disarm(runner);
    if (runner->is_armed)
        return;
    if (is_goal_near(runner))
        arm_goal(runner);
    for (size_t i = 0; i < runner->points->count; i++)
        if (reverse_point_is_code(&runner->points->items[i]))
            plant(runner, runner->points->items[i].address);
    if (runner->run->pc)
        plant(runner, runner->run->pc);
    runner->is_armed = true;
}

static bool is_in_goal(const Runner *runner, uint64_t pc)
{
    return is_goal_near(runner) && pc - goal_pc(runner) < (runner->uses_probe ? JUMP_BYTES : 1);
}

static bool is_planted(const Runner *runner, uint64_t address)
{
    for (size_t i = 0; i < runner->patch_count; i++)
        if (runner->patches[i].address == address && runner->patches[i].size == 1)
            return true;
    return false;
}

static bool check_time(void *context)
{
    Runner *runner = context;
    uint64_t tick = reverse_tick_count();
    if (tick != runner->checked_tick && !runner->run->steps && runner->run->seconds > 0)
        runner->is_due |=
            reverse_process_seconds(runner->process) - runner->began >= runner->run->seconds;
    runner->checked_tick = tick;
    return runner->is_due |= reverse_tick_is_interrupted();
}

static Trap resume(Runner *runner, bool step, uint64_t alarm)
{
    Process *process = runner->process;
    Resume request = {.step = step, .alarm = alarm, .is_due = check_time, .context = runner};
    reverse_points_set_registers(runner->points, process);
    Trap trap = (process->is_live ? reverse_live_resume : reverse_copy_resume)(process, &request);
    ProbePart part = runner->probe ? reverse_probe_leave(runner->probe, process) : PROBE_OUTSIDE;
    if (trap == TRAP_STEP && part != PROBE_TEST && !runner->halt.watchpoint)
        runner->halt.watchpoint = reverse_points_accessed(runner->points, process);
    if (trap == TRAP_TICK && alarm && request.signal.si_signo == SIGALRM)
        runner->is_due = true;
    uint64_t pc = process->registers.rip;
    if (trap == TRAP_INT3 && part == PROBE_OUTSIDE) {
        if (is_planted(runner, pc - 1))
            reverse_process_set_pc(process, pc - 1);
        else
            trap = TRAP_FAULT;
    } else if (trap == TRAP_FAULT && request.signal.si_signo == SIGILL && runner->is_goal_armed &&
               part == PROBE_OUTSIDE && is_in_goal(runner, pc)) {
        trap = TRAP_INT3;
    }
    if (trap == TRAP_FAULT || trap == TRAP_SIGNAL)
        runner->halt.signal = request.signal;
    return trap;
}

/* A signal that comes meanwhile is reported at the end. */
static Trap finish_repeating(Runner *runner, const Instruction *instruction)
{
    uint64_t pc = runner->process->registers.rip;
    plant(runner, pc + instruction->length);
    bool has_signal = false;
    Trap trap;
    do {
        trap = resume(runner, false, 0);
        has_signal |= trap == TRAP_SIGNAL;
    } while (runner->process->registers.rip == pc && (trap < TRAP_FAULT || trap == TRAP_SIGNAL));
    disarm(runner);
    return trap >= TRAP_FAULT ? trap : has_signal ? TRAP_SIGNAL : TRAP_STEP;
}

static Trap step(Runner *runner)
{
    Process *process = runner->process;
    disarm(runner);
    Instruction instruction = reverse_instruction_at(process, process->registers.rip);
    if (instruction.kind == INSTRUCTION_REPEATED)
        return finish_repeating(runner, &instruction);
    Trap trap;
    while ((trap = resume(runner, true, 0)) == TRAP_TICK)
        ;
    if (trap == TRAP_STEP && instruction.kind == INSTRUCTION_PUSH_FLAGS) {
        uint64_t flags = reverse_process_word(process, process->registers.rsp) & ~TRAP_FLAG;
        reverse_process_write(process, process->registers.rsp, &flags, sizeof flags);
    }
    return trap;
}

static Trap run_freely(Runner *runner)
{
    Process *process = runner->process;
    arm(runner);
    Trap trap = resume(runner, false, runner->run->alarm);
    bool may_be_halfway = trap == TRAP_TICK || trap == TRAP_SIGNAL ||
                          (trap == TRAP_STEP && process->registers.eflags & RESUME_FLAG);
    if (!may_be_halfway)
        return trap;
    disarm(runner);
    uint64_t pc = process->registers.rip;
    runner->halt.has_paused = (uint16_t)reverse_process_word(process, pc - 2) == PAUSE;
    Instruction instruction = reverse_instruction_at(process, pc);
    /* At a breakpoint it has not begun, unless it was stepped past that, and so to its end. */
    if (instruction.kind != INSTRUCTION_REPEATED || reverse_points_cover(runner->points, pc, 1) ||
        (trap != TRAP_STEP && is_goal_near(runner) && pc == goal_pc(runner) &&
         reverse_goal_is_reached(runner->run->goal, process)))
        return trap;
    Trap last = finish_repeating(runner, &instruction);
    return last == TRAP_STEP ? trap : last;
}

/* A checkpoint is best where one instruction has room for the probe's jump. */
static bool has_settled(Runner *runner)
{
    disarm(runner);
    Instruction it = reverse_instruction_at(runner->process, runner->process->registers.rip);
    return runner->settling++ >= MOST_SETTLING_STEPS ||
           (runner->settling > 1 && it.kind <= INSTRUCTION_INDIRECT_CALL &&
            it.length >= JUMP_BYTES);
}

static void check_goal(Runner *runner, bool was_free)
{
    if (!is_in_goal(runner, runner->process->registers.rip))
        return;
    disarm(runner);
    runner->halt.has_arrived = reverse_goal_is_reached(runner->run->goal, runner->process);
    if (was_free && ++runner->misses >= runner->patience) {
        runner->uses_probe = !runner->uses_probe;
        runner->patience *= 2;
        runner->misses = 0;
    }
}

/* Whether to halt. `before` is the thread that was running. */
static bool check_points(Runner *runner, pid_t before, bool was_free)
{
    const Run *run = runner->run;
    const Process *process = runner->process;
    Halt *halt = &runner->halt;
    const Point *changed = reverse_points_changed(runner->points, process);
    halt->watchpoint = changed ? changed : halt->watchpoint;
    halt->breakpoint = reverse_points_breakpoint(runner->points, process);
    if (run->only && before != run->only)
        halt->watchpoint = NULL;
    if (run->only && process->running != run->only)
        halt->breakpoint = NULL;
    halt->has_left = before == run->leaving && process->running != before;
    halt->traps += (was_free && halt->trap == TRAP_STEP) || halt->has_left ||
                   reverse_points_cover(runner->points, process->registers.rip, 1);
    runner->is_due |= run->traps && halt->traps >= run->traps;
    bool is_hit = halt->watchpoint || halt->has_left || (halt->breakpoint && !halt->has_arrived);
    return is_hit && halt->hits++ >= run->skips;
}

/* True at the end of the run. */
static bool advance(Runner *runner)
{
    const Run *run = runner->run;
    Process *process = runner->process;
    Halt *halt = &runner->halt;
    uint64_t pc = process->registers.rip;
    pid_t before = process->running;
    bool is_free = !run->steps && !runner->is_due && pc != run->pc && !is_in_goal(runner, pc) &&
                   !reverse_points_cover(runner->points, pc, 1);
    halt->watchpoint = halt->breakpoint = NULL;
    halt->trap = is_free ? run_freely(runner) : step(runner);
    if (halt->trap >= TRAP_EXIT)
        return true;
    halt->steps += !is_free;
    check_goal(runner, is_free);
    /* Only the live process gets signals, and each has a checkpoint. */
    if (halt->trap == TRAP_FAULT && run->goal)
        halt->trap = halt->has_arrived ? TRAP_STEP : TRAP_LOST;
    if (run->goal && process->events > run->goal->process->events)
        halt->trap = TRAP_LOST;
    bool has_moved = is_free || halt->trap < TRAP_FAULT || process->registers.rip != pc;
    if (halt->trap == TRAP_LOST || !has_moved || check_points(runner, before, is_free))
        return true;
    return halt->has_arrived || halt->trap >= TRAP_FAULT ||
           (run->steps && halt->steps == run->steps) ||
           (run->events && process->events >= run->events) ||
           (run->pc && process->registers.rip == run->pc) ||
           (process->running != before && process->running == run->entering) ||
           (check_time(runner) && (halt->is_due = run->steps || has_settled(runner)));
}

Halt reverse_run(Process *process, const Run *run)
{
    static Points none;
    Runner runner = {.process = process,
                     .run = run,
                     .points = run->points ? run->points : &none,
                     .began = reverse_process_seconds(process),
                     .uses_probe = run->goal && run->goal->keys_added,
                     .patience = run->goal && run->goal->keys_added ? 64 : FIRST_PATIENCE};
    if (run->goal && reverse_goal_is_reached(run->goal, process))
        return (Halt){.has_arrived = true, .is_empty = true};
    reverse_points_changed(runner.points, process);
    while (!advance(&runner))
        ;
    disarm(&runner);
    reverse_probe_free(runner.probe, process);
    free(runner.patches);
    runner.halt.seconds = process->pid ? reverse_process_seconds(process) - runner.began : 0;
    return runner.halt;
}
