#include "libshim/core/dispatch.h"

#include "libshim/core/bind.h"
#include "libshim/core/errhandlers.h"
#include "libshim/core/flush.h"
#include "libshim/core/help.h"
#include "libshim/core/modules.h"
#include "libshim/core/serial.h"
#include "libshim/core/thread_status.h"

/* The others leave no event, so a replay need not make the same ones. */
static bool is_counted(Shape shape)
{
    return shape != SHAPE_LOCAL && shape != SHAPE_ABORT && shape != SHAPE_COMM_INFO &&
           shape != SHAPE_ERRHANDLER_SET && shape != SHAPE_ERRHANDLER_GET && shape != SHAPE_QUERY &&
           shape != SHAPE_TOOL_INIT && shape != SHAPE_WIN_MAP;
}

static Handler handler_of(Shape shape)
{
    return shim.backend->around && is_counted(shape) ? shim.backend->around
                                                     : shim.backend->handlers[shape];
}

static int shortcut_for_any(Call *call)
{
    if (!shim_shortcut_begin(call, call->id))
        return shim_dispatch(call);
    return shim_shortcut_end(call, shim.handlers[call->id](call));
}

static bool is_forwarded(Shape shape)
{
    return shape == SHAPE_LOCAL || (shape == SHAPE_QUERY && !shim.queries_wanted);
}

static int forward(Call *call)
{
    return shim.queries_wanted ? shim_dispatch(call) : shim_forward(call);
}

/* NULL for a call that needs shim_dispatch's checks. One that makes a window may offer help. */
static Handler shortcut_of(unsigned id)
{
    Shape shape = format_call_info(id)->shape;
    if (!shim_binding->real[id] || id == CALL_MPI_Get_processor_name ||
        shim_errhandlers_are_made_by(id))
        return NULL;
    if (is_forwarded(shape))
        return forward;
    if (shim.deferred || shim.is_serial || shim_threads_are_serialized() || !is_counted(shape) ||
        shim_flush_watches(id) || shape == SHAPE_WIN_CREATE || shape == SHAPE_WIN_SHARE)
        return NULL;
    const Handler *own = shim.backend->shortcuts;
    shim.handlers[id] = handler_of(shape);
    return own && own[id] ? own[id] : shortcut_for_any;
}

static int shortcut_through_gate(Call *call)
{
    shim_help_enter(call);
    int result = shim.gated_shortcuts[call->id](call);
    shim_help_leave(call);
    return result;
}

void shim_dispatch_enable(bool enable)
{
    shim.enabled = enable;
    for (unsigned id = 1; id < CALL_COUNT; id++) {
        Handler shortcut = enable ? shortcut_of(id) : NULL;
        if (shortcut && shim.has_gate) {
            shim.gated_shortcuts[id] = shortcut;
            shortcut = shortcut_through_gate;
        }
        shim.shortcuts[id][false] = shortcut;
        shim.shortcuts[id][true] = shim_binding->tools[id] ? NULL : shim.shortcuts[id][false];
    }
}

void shim_dispatch_leave_board(void)
{
    shim.status = &shim.unrecorded;
}

void shim_dispatch_defer(void (*task)(void))
{
    shim.deferred = task;
    shim_dispatch_enable(shim.enabled);
}

bool shim_dispatch_is_enabled(void)
{
    return shim.enabled;
}

/* The error handler runs last, as the program's own code: it may call MPI, or never return. */
HOT int end(const Call *call, Call *outer, bool counted, int result)
{
    shim_thread.call = outer;
    if (UNLIKELY(shim_thread.raised.pending)) {
        shim.backend->raise();
        result = shim.mpi_loses_errors ? 0 : result;
    }
    if (counted && outer)
        shim_activity()->call = outer->id;
    else if (counted)
        shim_activity_end(shim_activity(), call);
    if (UNLIKELY(shim_thread.kept_error.handler))
        shim_errhandlers_run();
    if (UNLIKELY(shim_thread.has_signals) && counted && !outer)
        shim_delivery_after_call();
    return result;
}

/* A callback of the program that ends in a tail call leaves MPI's return address behind. But no MPI
 * makes these calls to itself under their public names. */
static bool is_from_mpi(const Call *call, Shape shape)
{
    if (call->by_public_name &&
        (format_shape_is_point_to_point(shape) || shape == SHAPE_COMM_FREE || shape == SHAPE_ABORT))
        return false;
    ModuleKind kind = shim_module_kind(call->caller);
    return kind == MODULE_MPI || kind == MODULE_MPIRR;
}

static int dispatch_checked(Call *call)
{
    void *stub = LIKELY(shim_binding->library) ? NULL : shim_bind_stub(call);
    if (stub)
        return shim_invoke(stub, call->args);
    shim_bind(call);
    if (call->by_public_name && shim_binding->tools[call->id])
        return shim_invoke(shim_binding->tools[call->id], call->args);
    if (!shim_binding->real[call->id])
        base_fatal("the program calls %s, which its MPI library lacks", format_call_name(call->id));
    Shape shape = format_call_info(call->id)->shape;
    if (shim_errhandlers_are_made_by(call->id))
        shim_errhandlers_replace(call);
    if (is_forwarded(shape) || (shape == SHAPE_QUERY && is_from_mpi(call, shape)))
        return shim_forward(call);
    Call *outer = shim_thread.call;
    if (outer ? !shim.enabled || is_from_mpi(call, shape) : !shim.enabled && shape != SHAPE_INIT)
        return shim_forward(call);
    if (shim_flush_is_idle(call)) {
        if (shim.has_batches)
            shim_help_others();
        if (!shim.queries_wanted)
            return shim_forward(call);
        shape = SHAPE_QUERY;
    }

    bool was_locked = shim_thread.locked;
    bool counted = is_counted(shape);
    if (shim_thread.has_signals && counted && !outer)
        shim_delivery_before_call();
    bool has_left = counted && !outer && shim_serial_leave(false);
    shim_thread.call = call;
    shim_lock();
    if (shim.deferred)
        shim.deferred();
    if (counted) {
        shim_thread_status_enter_call();
        shim_activity_begin(shim_activity(), call->id);
        uint64_t number = ++shim.status->calls;
        shim_thread.anchor = shim.threaded ? shim_thread.anchor + 1 : number;
        if (shim_thread.has_signals)
            shim_delivery_in_call();
        if (shim.enabled && shim_threads_are_serialized() && shim.backend->serialized_call)
            shim.backend->serialized_call();
        if (shim.has_batches && shim.backend->run_batches)
            shim.backend->run_batches(call);
    }
    int result = (shim.enabled ? handler_of(shape) : shim.backend->handlers[shape])(call);
    if (!was_locked)
        shim_unlock();
    shim_thread_status_move();
    if (UNLIKELY(has_left)) {
        shim_thread.call = NULL;
        shim_serial_take();
    }
    return end(call, outer, counted, result);
}

int shim_dispatch(Call *call)
{
    if (shim.has_gate)
        shim_help_enter(call);
    int result = dispatch_checked(call);
    if (shim.has_gate)
        shim_help_leave(call);
    if (call->id == CALL_MPI_Get_processor_name && result == 0)
        shim_machine_exchange_processor_name(call);
    return result;
}

bool shim_shortcut_begin_locked(Call *call)
{
    if (shim_thread.locked)
        return false;
    shim_thread.call = call;
    shim_thread_lock();
    if (UNLIKELY(shim.deferred))
        shim.deferred();
    shim_thread_status_enter_call();
    shim_activity_begin(shim_activity(), call->id);
    shim.status->calls++;
    shim_thread.anchor++;
    return true;
}

int shim_shortcut_end_slowly(const Call *call, int result)
{
    shim_unlock();
    shim_thread_status_move();
    return end(call, NULL, true, result);
}
