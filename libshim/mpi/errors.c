#include "libshim/mpi/errors.h"

#include "libshim/core/ending.h"
#include "libshim/core/help.h"
#include "libshim/core/lost_error.h"

/* On MPICH, a communicator that was never given a handler uses that of a predefined one. */
#ifdef OPEN_MPI
static const bool handlers_fall_back = false;
#else
static const bool handlers_fall_back = true;
#endif

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void on_error(MPI_Comm *comm, int *code, ...)
{
    const Call *call = shim_thread.call;
    shim_thread.raised = (Raised){true, call ? call->id : CALL_NONE, *code, WORD(*comm)};
    if (call)
        shim_lost_error_code = *code;
    else
        shim_errors_raise();
}

void shim_errors_open(void)
{
    REAL(MPI_Comm_create_errhandler)(on_error, &shim_mpi.errors.proxy);
}

/* Makes a harmless mistake, to see what MPI then returns. */
static void try_proxy(MPI_Comm comm)
{
    Raised raised = shim_thread.raised;
    shim_thread.raised.pending = false;
    if (REAL(MPI_Pack_size)(-1, MPI_BYTE, comm, &(int){0}) == MPI_SUCCESS &&
        shim_thread.raised.pending)
        shim_lost_error_recover();
    shim_thread.raised = raised;
}

static void install(const Comm *comm)
{
    if (comm->has_handler && comm->handler == MPI_ERRORS_RETURN)
        return;
    REAL(MPI_Comm_set_errhandler)(comm->handle, shim_mpi.errors.proxy);
    if (!shim_mpi.errors.is_tried && shim_thread.call) {
        shim_mpi.errors.is_tried = true;
        try_proxy(comm->handle);
    }
}

/* Takes over the handler that MPI has for the communicator now. */
static void take_over(Comm *comm)
{
    shim_comm_drop_handler(comm);
    REAL(MPI_Comm_get_errhandler)(comm->handle, &comm->handler);
    comm->has_handler = true;
    install(comm);
}

static bool has_real(const Comm *comm, MPI_Errhandler handler)
{
    MPI_Errhandler real;
    REAL(MPI_Comm_get_errhandler)(comm->handle, &real);
    bool same = real == handler;
    REAL(MPI_Errhandler_free)(&real);
    return same;
}

/* A new reference to the program's handler, which only a communicator can give out. */
static MPI_Errhandler reference_to_handler(const Comm *comm)
{
    MPI_Errhandler handler = comm->has_handler ? comm->handler : MPI_ERRORS_ARE_FATAL;
    REAL(MPI_Comm_set_errhandler)(comm->handle, handler);
    REAL(MPI_Comm_get_errhandler)(comm->handle, &handler);
    install(comm);
    return handler;
}

void shim_errors_adopt_predefined(Comm *comm)
{
    if (!handlers_fall_back || !has_real(comm, MPI_ERRORS_ARE_FATAL))
        take_over(comm);
    else if (comm->number == COMM_ID_WORLD)
        install(comm);
}

void shim_errors_adopt(Comm *comm, Comm *parent, bool ready)
{
    if (parent && (!ready || has_real(comm, shim_mpi.errors.proxy))) {
        comm->has_handler = parent->has_handler;
        if (parent->has_handler)
            comm->handler = reference_to_handler(parent);
    } else if (!parent || !handlers_fall_back || !has_real(comm, MPI_ERRORS_ARE_FATAL)) {
        take_over(comm);
    }
}

int shim_errors_set(Call *call)
{
    int result = shim_forward(call);
    Comm *comm = shim_comm(HANDLE(MPI_Comm, call->args[0]));
    if (result == MPI_SUCCESS && comm->number != COMM_ID_NONE)
        take_over(comm);
    return result;
}

int shim_errors_get(Call *call)
{
    int result = shim_forward(call);
    MPI_Errhandler *handler = shim_pointer(call->args[1]);
    if (result == MPI_SUCCESS && *handler == shim_mpi.errors.proxy) {
        Comm comm = *shim_comm(HANDLE(MPI_Comm, call->args[0]));
        comm.handle = HANDLE(MPI_Comm, call->args[0]);
        REAL(MPI_Errhandler_free)(handler);
        *handler = reference_to_handler(&comm);
    }
    return result;
}

/* The communicator whose handler serves `handle`. One that MPI made for itself has none. */
static Comm responsible_for(MPI_Comm handle)
{
    const Comm *comm = shim_comm(handle);
    for (uint32_t number = COMM_ID_WORLD; number <= COMM_ID_SELF && !comm->has_handler; number++)
        if (shim_comm_numbered(number))
            comm = shim_comm_numbered(number);
    if (comm->has_handler)
        return *comm;
    return (Comm){.handle = handle, .handler = MPI_ERRORS_ARE_FATAL};
}

/* The headers may be older than MPI_ERRORS_ABORT. */
static bool is_fatal(MPI_Errhandler handler)
{
#ifdef OPEN_MPI
    MPI_Errhandler aborts = shim_bind_symbol("ompi_mpi_errors_abort");
#elif defined(MPI_ABI_VERSION)
    MPI_Errhandler aborts = MPI_ERRORS_ABORT;
#else
    MPI_Errhandler aborts = 0x54000003;
#endif
    return handler == MPI_ERRORS_ARE_FATAL || handler == aborts;
}

/* MPI will blame MPI_Comm_call_errhandler, so the call that failed is named first. */
static void report_fatal(const Raised *raised)
{
    char text[MPI_MAX_ERROR_STRING + 1] = "";
    int length;
    int class = shim_error_class(raised->code);
    if (raised->call != CALL_NONE) {
        REAL(MPI_Error_string)(class, text, &length);
        base_remark("rank %d: %s failed: %s", shim_mpi.world.rank, format_call_name(raised->call),
                    text);
    }
    REAL(MPI_Error_string)(raised->code, text, &length);
    shim_ending_note(ENDING_MPI_ERROR, class, text);
}

/* The handler may have freed the communicator, or given it another handler. */
static void restore_proxy(void)
{
    if (shim_mpi.errors.is_exposed && shim_comm(shim_mpi.errors.exposed)->number != COMM_ID_NONE)
        install(shim_comm(shim_mpi.errors.exposed));
    shim_mpi.errors.is_exposed = false;
    shim_dispatch_defer(NULL);
}

/* A handler that throws or jumps does not come back here, so the next call covers for it. */
void shim_errors_raise(void)
{
    Raised raised = shim_thread.raised;
    shim_thread.raised.pending = false;
    bool was_locked = shim_thread.locked;
    shim_lock();
    Comm comm = responsible_for(HANDLE(MPI_Comm, raised.comm));
    if (!was_locked)
        shim_unlock();
    if (is_fatal(comm.handler))
        report_fatal(&raised);

    shim_lock();
    restore_proxy();
    REAL(MPI_Comm_set_errhandler)(comm.handle, comm.handler);
    shim_mpi.errors.exposed = comm.handle;
    shim_mpi.errors.is_exposed = true;
    shim_dispatch_defer(restore_proxy);
    if (!was_locked)
        shim_unlock();
    shim_help_abandon_call();
    REAL(MPI_Comm_call_errhandler)(comm.handle, raised.code);
    shim_help_keep_out();
    if (is_fatal(comm.handler))
        shim_ending_await();

    shim_lock();
    restore_proxy();
    if (!was_locked)
        shim_unlock();
    shim_help_let_in();
}

Event shim_errors_event(const Call *call, int code)
{
    const Raised *raised = &shim_thread.raised;
    return (Event){.kind = EVENT_ERROR,
                   .call = call->id,
                   .comm = raised->pending ? shim_comm(HANDLE(MPI_Comm, raised->comm))->number : 0,
                   .index = shim_error_class(code),
                   .bytes = (int64_t)shim.status->folded};
}
