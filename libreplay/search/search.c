#include "libreplay/search/search.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "libbase/kernel.h"
#include "libreplay/search/names.h"
#include "libreplay/search/watch.h"
#include "libreplay/state.h"
#include "libreplay/stop.h"
#include "libshim/core/backtrace.h"
#include "libshim/core/modules.h"

/* About a second's worth. */
enum { IMPATIENT_HITS = 30000 };

static const Question *const question = &search.question;

/* The kernel reads the mask before it refuses the request. */
static bool is_readable(Word address)
{
    return KERNEL(rt_sigprocmask, -1, address & ~7UL, NULL, sizeof(uint64_t)) != -EFAULT;
}

/* The memory may have been unmapped. */
static bool read_value(Word address, size_t size, uint8_t *value)
{
    if (address < sizeof(Word) || !is_readable(address) || !is_readable(address + size - 1))
        return false;
    memcpy(value, shim_pointer(address), size);
    return true;
}

static bool has_wanted_value(void)
{
    return search.address && memcmp(search.value, question->value, question->size) == 0;
}

/* How far the rank is. Threads begin their calls in any order, but use up events in one. */
static uint64_t progress(void)
{
    return shim.threaded ? replayer.slot->events : shim.status->calls;
}

static void end(FindingState state)
{
    search.finding->watched = search.address;
    search.finding->is_threaded = shim.threaded;
    search.question.action = SEARCH_NOTHING;
    search.finding->state = state;
}

void search_fail(const char *why)
{
    if (!search_is_on())
        return;
    snprintf(search.finding->text, sizeof search.finding->text, "%s", why);
    end(FINDING_FAILED);
}

void search_take_site(Site *site)
{
    static const char *const runtimes[] = {"libtaps",   "libc.so", "libc-", "libgfortran",
                                           "libstdc++", "libc++",  NULL};
    bool was_busy = search_thread.is_busy;
    search_thread.is_busy = true;
    Backtrace *trace = base_alloc(1, sizeof *trace);
    shim_backtrace_take(NULL, trace);
    for (const Frame *frame = trace->frames; frame < trace->frames + trace->frame_count; frame++) {
        const Module *module = &trace->modules[frame->module % STATUS_MODULES];
        if (!frame->is_ours && frame->module < STATUS_MODULES &&
            !shim_module_name_is_any(basename(module->path), runtimes)) {
            *site = (Site){*module, frame->address};
            break;
        }
    }
    free(trace);
    search_thread.is_busy = was_busy;
}

static void choose_last_write(void)
{
    if (!search_is_on())
        return;
    search.chosen_write = search.writes;
    search.finding->write = search.last;
    search.finding->is_pending = search.pending;
    search.finding->watched = search.address;
    search.finding->state = FINDING_SO_FAR;
}

/* MOMENT_HERE may be now, for all that the value says. */
static void consider(void)
{
    Finding *finding = search.finding;
    if (!search_is_on() || !has_wanted_value())
        return;
    finding->is_pending = search.pending;
    if (finding->candidates && search.chosen_write == search.writes)
        return;
    finding->candidates++;
    choose_last_write();
}

/* Takes in the cell's new value. The caller fills in the rest of `search.last`. */
static void count_write(void)
{
    memcpy(search.last.old_value, search.value, sizeof search.value);
    read_value(search.address, question->size, search.value);
    search.last.call = shim.status->calls;
    search.writes++;
}

static void note_plainly(WriteKind kind, uint64_t from)
{
    search.last = (Write){.kind = kind, .size = question->size, .from = from};
    count_write();
}

static bool has_changed(void)
{
    uint8_t now[SEARCH_VALUE_SIZE];
    return search.address && read_value(search.address, question->size, now) &&
           memcmp(now, search.value, question->size) != 0;
}

static void notice_unseen(void)
{
    if (has_changed())
        note_plainly(WRITE_UNSEEN, search.looked);
    search.looked = progress();
}

static bool is_between_calls(void)
{
    return search.is_here && !question->here.is_in_call && !question->here.pc;
}

static void compare_visit(const Hit *hit)
{
    const Whereabouts *here = &question->here;
    notice_unseen();
    if (!has_wanted_value())
        return;
    const uint64_t *stack = shim_pointer(hit->sp - SEARCH_RED_ZONE);
    int likeness = 1;
    for (int i = 0; i < SEARCH_REGISTERS; i++)
        likeness += hit->registers[i] == here->registers[i];
    for (int i = 0; i < SEARCH_STACK_WORDS && is_readable((Word)&stack[SEARCH_STACK_WORDS]); i++)
        likeness += stack[i] == here->stack[i];
    if (likeness > search.likeness)
        search.finding->candidates = 0;
    search.likeness = MAX(search.likeness, likeness);
    if (likeness == search.likeness)
        consider();
}

/* Which of its instructions libc's memset uses depends on the alignment, so there the depth of the
 * stack stands for the instruction. */
static Occurrence count_store(const Hit *hit)
{
    bool is_libc = hit->pc - search.libc.start < search.libc.size;
    bool is_main = hit->thread->name == 0;
    uint16_t depth = (uint16_t)((is_main ? search.names.shown.stack_start : 0) - hit->sp);
    return search_names_count(hit->thread, SORT_STORE, is_libc ? 0 : hit->pc,
                              is_libc ? 1U + (is_main ? depth : 0) : 0);
}

static WatchNext take_store(const Hit *hit)
{
    if (hit->own->is_busy)
        return WATCH_ON;
    if (hit->thread->is_mpis || (hit->thread->call && (hit->own->calls || !shim.enabled))) {
        hit->own->has_written_in_call = true;
        return WATCH_ON;
    }
    Occurrence store = count_store(hit);
    bool is_anchored = !shim.threaded && store.anchor == shim.status->calls;
    note_plainly(WRITE_STORE, is_anchored ? store.anchor : question->from);
    search.last.moment = (Moment){.kind = MOMENT_STORE, .at = store};
    if (is_between_calls())
        consider();
    if (!search_awaits(MOMENT_STORE) || !search_names_equal(&store, &question->moment.at))
        return WATCH_ON;
    search.finding->thread_id = hit->id;
    search.finding->pc = hit->pc;
    search.finding->call = shim.status->calls;
    memcpy(search.finding->value, search.value, sizeof search.value);
    return WATCH_HAND_OVER;
}

static WatchNext take_hit(const Hit *hit)
{
    if (!search_is_on())
        return WATCH_OFF;
    if (++search.finding->hits > IMPATIENT_HITS && !question->is_patient) {
        search.finding->has_given_up = true;
        return WATCH_OFF;
    }
    if (hit->is_store)
        return take_store(hit);
    compare_visit(hit);
    return WATCH_ON;
}

static void hand_over(void)
{
    replayer.is_debugged = true;
    end(FINDING_DONE);
}

static void update_watch(void)
{
    bool compares = search.is_here && question->here.pc;
    if (!search_is_on() || !search.address || progress() < question->from ||
        search.finding->has_given_up || (search.is_watching && compares == search.is_comparing))
        return;
    search.is_watching = true;
    search.is_comparing = compares;
    bool was_busy = search_thread.is_busy;
    search_thread.is_busy = true;
    const char *problem = search_watch((Watch){
        search.address, question->size, compares ? question->here.pc : 0, take_hit, hand_over});
    if (problem)
        search_fail(problem);
    search_thread.is_busy = was_busy;
}

void search_begin_watching(Word address, Write first, const char *function)
{
    search.address = address;
    search.looked = progress();
    search_note(first, function);
    update_watch();
}

bool search_overlap(Word start, size_t size, Write *write)
{
    Word first = MAX(start, search.address);
    Word past = MIN(start + size, search.address + question->size);
    write->skip = (uint32_t)(first - search.address);
    write->size = (uint32_t)(past - first);
    return search.address && first < past;
}

void search_note(Write write, const char *function)
{
    search.last = write;
    search.last.from = progress() - (progress() && search_thread.calls);
    count_write();
    snprintf(search.last.function, sizeof search.last.function, "%s", function);
    search_thread.has_written_in_call = false;
    if (has_wanted_value() && !write.site.address && write.kind != WRITE_NONE)
        search_take_site(&search.last.site);
    if (is_between_calls())
        consider();
}

static void fail_on_value(void)
{
    search_fail(search.address ? "it holds another value in another replay, as an address or "
                                 "uninitialised memory may"
                               : "its block was not allocated at the same point in another replay");
}

void search_arrive(const char *function, Word source, size_t size)
{
    Finding *finding = search.finding;
    bool was_busy = search_thread.is_busy;
    search_thread.is_busy = true;
    finding->call = shim.status->calls;
    finding->thread_id = (int32_t)KERNEL(gettid, 0);
    snprintf(finding->function, sizeof finding->function, "%s", function);
    search_take_site(&finding->site);
    if (read_value(source, size, finding->value)) {
        finding->address = source;
        finding->size = (uint32_t)size;
        finding->cell = search_names_cell(source);
    }
    SearchAction action = question->action;
    if (action == SEARCH_WATCH) {
        if (!search_thread.calls)
            notice_unseen();
        choose_last_write();
    }
    if (action == SEARCH_WATCH && !has_wanted_value() && (!source || source == search.address))
        fail_on_value();
    else
        end(FINDING_DONE);
    if (action == SEARCH_LAND)
        replay_stop_await_debugger();
    search_thread.is_busy = was_busy;
}

static void conclude(void)
{
    if (search.finding->candidates || search.finding->has_given_up) {
        if (search.finding->has_given_up && !search.finding->candidates)
            choose_last_write();
        end(FINDING_DONE);
    } else {
        fail_on_value();
    }
}

/* A call lies below the frames of all functions that have not returned. */
static void forget_if_popped(const Call *call)
{
    if (question->cell.kind == CELL_STACK && shim_thread.name == 0 && search.address &&
        search.address < (Word)(call + 1) && (Word)call < search.names.shown.stack_high)
        note_plainly(WRITE_LEFTOVER, progress());
}

/* Under MPI_THREAD_MULTIPLE a position in the record says nothing exact about one thread. */
static void enter_here(void)
{
    const Whereabouts *here = &question->here;
    bool is_past =
        shim.threaded ? replayer.slot->events > here->events : shim.status->calls > here->calls;
    search.is_here |= is_past || (shim.threaded ? replayer.slot->events == here->events
                                                : shim.status->calls == here->calls);
    if (search.is_here && !here->pc && (is_past || here->is_in_call || shim.threaded))
        consider();
    bool is_at_start = search.is_here && here->is_in_call && !here->is_at_end && !shim.threaded &&
                       replayer.slot->events >= here->events;
    if (is_past || is_at_start)
        conclude();
}

void search_enter_call(const Call *call)
{
    search_thread.calls++;
    search_thread.has_written_in_call = false;
    notice_unseen();
    if (search_awaits(MOMENT_HERE))
        enter_here();
    forget_if_popped(call);
    update_watch();
}

static void leave_here(const Call *call)
{
    const Whereabouts *here = &question->here;
    if (shim.threaded ? replayer.slot->events != here->events : shim.status->calls != here->calls)
        return;
    search.is_here = true;
    /* A collective's event is used up before it runs. */
    bool has_ended = replayer.slot->events <= here->events &&
                     format_call_info(call->id)->shape != SHAPE_COLLECTIVE;
    if (here->is_in_call && has_ended && has_wanted_value())
        search.finding->candidates = 0;
    if (!here->pc && !search.finding->candidates)
        consider();
    if (here->is_in_call && !shim.threaded)
        conclude();
}

Moment search_call_end(void)
{
    return (Moment){.kind = MOMENT_CALL_END,
                    .at = {.thread = shim_thread.name, .anchor = shim_thread.anchor}};
}

void search_leave_call(const Call *call)
{
    const char *name = format_call_name(call->id);
    Moment now = search_call_end();
    /* A collective may write a rank's own data back over itself. */
    bool has_written =
        search_thread.has_written_in_call && format_call_info(call->id)->shape != SHAPE_COLLECTIVE;
    if (search.address && (has_written || has_changed()))
        search_note((Write){.kind = WRITE_MPI, .size = question->size, .moment = now}, name);
    forget_if_popped(call);
    search.looked = progress();
    if (search_awaits(MOMENT_CALL_END) && search_names_equal(&now.at, &question->moment.at))
        search_arrive(name, 0, 0);
    if (search_awaits(MOMENT_HERE))
        leave_here(call);
    update_watch();
    search_thread.calls -= search_thread.calls > 0;
}

void search_finish(void)
{
    if (!search_awaits(MOMENT_HERE) || !search.is_here)
        return;
    if (!search_thread.calls)
        notice_unseen();
    if (question->here.is_at_end && has_wanted_value())
        search.finding->candidates = 0;
    if (!question->here.pc && !(search_thread.calls && search.finding->candidates))
        consider();
    conclude();
}

static int find_libc(struct dl_phdr_info *info, size_t size, void *address)
{
    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        search.libc.start = info->dlpi_addr + segment->p_vaddr;
        search.libc.size = segment->p_memsz;
        if (segment->p_type == PT_LOAD && (Word)address - search.libc.start < search.libc.size)
            return 1;
    }
    return 0;
}

void search_open(void)
{
    const Cell *cell = &question->cell;
    shim_backtrace_prepare();
    dl_iterate_phdr(find_libc, (void *)dl_iterate_phdr);
    search.is_here = search_awaits(MOMENT_HERE) && shim.status->calls >= question->here.calls;
    if (search_watches() && cell->kind != CELL_HEAP)
        search_begin_watching(
            cell->offset + (cell->kind == CELL_STACK ? search.names.shown.stack_start : 0),
            (Write){.kind = cell->kind == CELL_STACK ? WRITE_LEFTOVER : WRITE_NONE,
                    .size = question->size},
            "");
}
