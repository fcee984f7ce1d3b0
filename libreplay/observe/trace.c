#include "libreplay/observe/trace.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "libreplay/log.h"
#include "libshim/core/backtrace.h"
#include "libshim/core/modules.h"
#include "libshim/core/process.h"
#include "libshim/core/python.h"
#include "libbase/now.h"

enum { SITE_VARIANTS = 2 * SITE_CHOICE, BINDING_FRAMES = 24 };

/* One thread's calls to one function from one address. */
struct Caller {
    uint16_t call;
    uint64_t thread;
    Word address;
    Module module;
    int64_t sites[SITE_VARIANTS]; /* by flags: 1 + the site's number, or 0 */
};

static Tracer *const tracer = &observing.tracer;

/* The only clock that different hosts agree on. */
static uint64_t now(void)
{
    return base_now(CLOCK_REALTIME);
}

static void put(Entry entry)
{
    format_entries_write(&tracer->writer, &entry);
}

bool replay_trace_open(void)
{
    const char *folder = shim_process_path(VARIABLE_TRACE);
    if (!folder)
        return false;
    const RankFile *file = &replayer.file;
    tracer->path = base_format(TRACE_RANK_FORMAT, folder, file->rank);
    Meta meta = {0};
    format_meta_add_number(&meta, "rank", file->rank);
    format_meta_add(&meta, "run", format_meta_get(&file->meta, "run", ""));
    format_entries_create(&tracer->writer, tracer->path, &meta);
    format_meta_free(&meta);
    if (tracer->writer.error)
        base_fatal("cannot create %s: %s", tracer->path, strerror(tracer->writer.error));
    format_history_open(&tracer->history, file);
    tracer->last_set = base_alloc((size_t)file->size, sizeof *tracer->last_set);
    shim_backtrace_prepare();
    return true;
}

static bool is_in_wrapper(const void *address)
{
    enum { OTHER = 1, WRAPPER };
    uintptr_t kind = (uintptr_t)base_map_get(&tracer->wrappers, (Word)address, 0);
    if (!kind) {
        Dl_info about;
        bool is_named = dladdr((const char *)address - 1, &about) && about.dli_sname;
        kind = is_named && format_call_is_symbol(about.dli_sname) ? WRAPPER : OTHER;
        base_map_put(&tracer->wrappers, (Word)address, 0)->number = kind;
    }
    return kind == WRAPPER;
}

/* Only a call through MPI's Fortran or C++ layer, or through a PMPI wrapper, needs the stack
 * unwound. Frames of MPI itself mean that the call is a callback's, which is the program too. */
static const void *program_address(const Call *call)
{
    if (LIKELY(call->by_public_name && shim_module_kind(call->caller) == MODULE_PROGRAM &&
               !is_in_wrapper(call->caller)))
        return call->caller;
    void *addresses[BINDING_FRAMES];
    int count = shim_backtrace_addresses(addresses, BINDING_FRAMES);
    const void *found = NULL;
    bool is_outside = false;
    for (int i = 0; i < count; i++) {
        is_outside |= addresses[i] == call->caller;
        ModuleKind kind = shim_module_kind(addresses[i]);
        if (found && kind == MODULE_MPI)
            break;
        if (is_outside && kind == MODULE_PROGRAM)
            found = is_in_wrapper(addresses[i]) ? NULL : found ? found : addresses[i];
    }
    return found ? found : call->caller;
}

static Caller *find_caller(const Call *call)
{
    const void *code = program_address(call);
    const PythonPlace *python = shim_python_caller(code);
    Word address = python ? (Word)python : (Word)code - 1;
    MapEntry *entry = base_map_put(&tracer->callers, address << 16 | call->id, shim_thread.name);
    if (!entry->pointer) {
        Caller *caller = entry->pointer = base_alloc(1, sizeof *caller);
        Word bias = 0;
        ModuleKind kind;
        if (python)
            caller->module = python->module;
        else
            shim_module_find(address, &caller->module, &bias, &kind);
        caller->call = call->id;
        caller->thread = shim_thread.name;
        caller->address = python ? python->line : address - bias;
    }
    return entry->pointer;
}

void replay_trace_begin(TracedCall *traced, const Call *call)
{
    traced->caller = find_caller(call);
    traced->flags = 0;
    traced->start = now();
    tracer->in_event = false;
}

static void write_piece(const TracedCall *traced, uint64_t end, uint64_t events)
{
    Caller *caller = traced->caller;
    int64_t *site = &caller->sites[traced->flags];
    if (!*site) {
        *site = ++tracer->site_count;
        put((Entry){ENTRY_SITE,
                    .site = {caller->call, traced->flags, (int64_t)caller->thread,
                             (int64_t)caller->address},
                    .texts = {caller->module.path, caller->module.build_id}});
    }
    uint64_t start = MAX(traced->start, tracer->written_time);
    end = MAX(end, start);
    put((Entry){ENTRY_CALL,
                .call = {*site - 1, (int64_t)(start - tracer->written_time), (int64_t)(end - start),
                         (int64_t)(events - tracer->written_events)}});
    tracer->written_time = end;
    tracer->written_events = events;
}

static void interrupt(uint64_t time)
{
    if (!tracer->open)
        return;
    TracedCall piece = *tracer->open;
    piece.flags &= ~(unsigned)SITE_CHOICE;
    write_piece(&piece, time, tracer->events - tracer->in_event);
    tracer->open->flags |= SITE_RESUMED;
    tracer->open = NULL;
}

static void write_polls(void)
{
    if (tracer->polls.caller)
        write_piece(&tracer->polls, tracer->polls_end, tracer->polls_events);
    tracer->polls.caller = NULL;
}

static void open_piece(TracedCall *traced)
{
    if (tracer->open == traced)
        return;
    interrupt(traced->start);
    write_polls();
    tracer->open = traced;
}

void replay_trace_end(TracedCall *traced)
{
    tracer->in_event = false;
    if (traced->flags & SITE_POLLS) {
        interrupt(traced->start);
        if (!tracer->polls.caller)
            tracer->polls = (TracedCall){traced->caller, traced->start, SITE_POLLS};
        tracer->polls_end = now();
        tracer->polls_events = tracer->events;
        return;
    }
    open_piece(traced);
    write_piece(traced, now(), tracer->events);
    tracer->open = NULL;
}

const Step *replay_trace_step(const Event *event, uint64_t position)
{
    tracer->in_event = position != POSITION_FOLDED;
    if (position == POSITION_FOLDED) {
        tracer->step =
            (Step){.event = *event, .comm = format_history_comm(&tracer->history, event->comm)};
        return &tracer->step;
    }
    for (; tracer->events <= position; tracer->events++)
        if (!format_history_next(&tracer->history, &tracer->step))
            base_fatal("%s is corrupt at event %llu", replayer.file.path,
                       (unsigned long long)tracer->events);
    return &tracer->step;
}

int64_t replay_trace_comm(const HistoryComm *comm)
{
    if (!comm->size)
        return -1;
    MapEntry *entry = base_map_put(&tracer->comms, comm->serial, 0);
    if (!entry->number) {
        entry->number = tracer->comms.count;
        put((Entry){ENTRY_COMM, .comm = {comm->size, comm->remote_size}, .texts = {comm->name}});
        for (size_t i = 0; i < comm->range_count; i++) {
            const MemberRange *range = &comm->ranges[i];
            put((Entry){ENTRY_MEMBERS, .members = {range->first, range->stride, range->count}});
        }
    }
    return (int64_t)entry->number - 1;
}

int64_t replay_trace_set(const bool *marks)
{
    int size = replayer.file.size;
    int count = 0;
    for (int rank = 0; rank < size; rank++)
        count += marks[rank];
    if (count == 0)
        return 0;
    if (memcmp(marks, tracer->last_set, (size_t)size) == 0)
        return tracer->set_count;
    memcpy(tracer->last_set, marks, (size_t)size);
    put((Entry){ENTRY_SET, .set = {count}});
    for (int first = 0, end = 0; first < size; first = ++end) {
        while (end < size && marks[end])
            end++;
        if (end > first)
            put((Entry){ENTRY_MEMBERS, .members = {first, 1, end - first}});
    }
    return ++tracer->set_count;
}

int64_t replay_trace_operation(TracedCall *traced, Entry *entry)
{
    open_piece(traced);
    if (entry->kind == ENTRY_RECEIVE)
        entry->receive.event =
            (int64_t)(tracer->events - tracer->in_event - tracer->written_events);
    put(*entry);
    return tracer->begun[entry->kind == ENTRY_SEND      ? DONE_SEND
                         : entry->kind == ENTRY_RECEIVE ? DONE_RECEIVE
                                                        : DONE_COLLECTIVE]++;
}

void replay_trace_done(TracedCall *traced, DoneKind kind, int64_t ordinal, int64_t bytes)
{
    open_piece(traced);
    put((Entry){ENTRY_DONE, .done = {kind, tracer->begun[kind] - 1 - ordinal, bytes}});
}

void replay_trace_cancel(TracedCall *traced, int64_t receive)
{
    open_piece(traced);
    put((Entry){ENTRY_CANCEL, .cancel = {tracer->begun[DONE_RECEIVE] - 1 - receive}});
}

void replay_trace_close(TracedCall *unfinished)
{
    tracer->in_event = false;
    bool is_unfinished = unfinished || tracer->open;
    if (unfinished)
        open_piece(unfinished);
    interrupt(now());
    write_polls();
    if (!format_entries_finish(&tracer->writer, is_unfinished))
        base_remark("cannot write %s: %s", tracer->path, strerror(errno));
}
