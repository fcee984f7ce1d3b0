#include "librecord/mpi/wait.h"

#include "librecord/mpi/inner.h"
#include "libshim/mpi/progress.h"

enum { POLLS_PER_LISTING = 64, TRIES_PER_LISTING = 16 };

/* Asking about a generalized request would run the program's callback. */
static bool is_known_complete(MPI_Request handle, const Need *need, bool *failed)
{
    if (need->kind == NEED_OTHER)
        return false;
    Raised raised = shim_thread.raised;
    MPI_Status status = {0};
    int done = false;
    int result = REAL(MPI_Request_get_status)(handle, &done, &status);
    shim_thread.raised = raised;
    *failed |= result != MPI_SUCCESS || (done && status.MPI_ERROR != MPI_SUCCESS);
    return done;
}

/* Lists the first active requests from index `from` on; with `failed`, only those not known to be
 * complete, and sets it if one has an error. Returns the index of the first, or the count. */
static int list_needs(const Completion *completion, int from, bool *failed)
{
    Activity *activity = shim_activity();
    int first = completion->count;
    uint8_t count = 0;
    for (int i = from; i < completion->count && count < STATUS_NEEDS; i++) {
        MPI_Request handle = completion->requests[i];
        const RecordRequest *request = shim_request_is_shared(handle) ? NULL : shim_request(handle);
        if (shim_request_is_shared(handle) ||
            !shim_request_is_active(handle, (const Request *)request))
            continue;
        Need need = shim_request_need(handle);
        if (failed &&
            is_known_complete(request ? record_real_handle(request) : handle, &need, failed))
            continue;
        first = count == 0 ? i : first;
        activity->needs[count++] = need;
    }
    activity->need_count = count;
    activity->needs_any = completion->form >= FORM_ANY;
    return first;
}

void record_wait_missed(const Completion *completion)
{
    bool failed = false;
    if (shim.status->polls % POLLS_PER_LISTING == 0)
        list_needs(completion, 0, completion->form == FORM_ALL ? &failed : NULL);
    else if (shim_activity()->need_count == 0)
        list_needs(completion, 0, NULL);
}

/* The blocking call's nonblocking form. */
static bool test(const Completion *c, MPI_Status *statuses, int *result)
{
    int done = false;
    switch (c->form) {
    case FORM_ONE:
        *result = REAL(MPI_Test)(c->requests, &done, statuses);
        break;
    case FORM_ALL:
        *result = REAL(MPI_Testall)(c->count, c->requests, &done, statuses);
        break;
    case FORM_ANY:
        *result = REAL(MPI_Testany)(c->count, c->requests, c->number, &done, statuses);
        break;
    case FORM_SOME:
        *result = REAL(MPI_Testsome)(c->count, c->requests, c->number, c->indices, statuses);
        done = *result == MPI_SUCCESS && *c->number != 0;
        break;
    }
    return done || *result != MPI_SUCCESS;
}

static int block(const Completion *c, MPI_Status *statuses)
{
    switch (c->form) {
    case FORM_ONE:
        return REAL(MPI_Wait)(c->requests, statuses);
    case FORM_ALL:
        return REAL(MPI_Waitall)(c->count, c->requests, statuses);
    case FORM_ANY:
        return REAL(MPI_Waitany)(c->count, c->requests, c->number, statuses);
    default:
        return REAL(MPI_Waitsome)(c->count, c->requests, c->number, c->indices, statuses);
    }
}

static bool needs_are_unknown(const Activity *activity)
{
    for (int i = 0; i < activity->need_count; i++)
        if (activity->needs[i].kind != NEED_OTHER)
            return false;
    return true;
}

/* Open MPI's tests and waits report the error of a persistent request differently, so there one
 * cannot stand in for the other. */
static bool tests_differ(void)
{
#ifdef OPEN_MPI
    return recorder.has_persistent;
#else
    return false;
#endif
}

/* Waits until some request is complete, and leaves it so. False if one cannot be asked about. */
static bool await_any(const Completion *completion)
{
    for (bool failed = false, has_active = true; has_active; shim_thread_give_way()) {
        has_active = false;
        for (int i = 0; i < completion->count; i++) {
            MPI_Request handle = completion->requests[i];
            if (!shim_request_is_active(handle, shim_request(handle)))
                continue;
            Need need = shim_request_need(handle);
            if (shim_request_is_shared(handle) || is_known_complete(handle, &need, &failed) ||
                failed)
                return true;
            if (need.kind == NEED_OTHER)
                return false;
            has_active = true;
        }
    }
    return true;
}

/* Under threads, a request must complete and be logged without the lock being let go. */
static int poll_until_done(const Completion *completion, MPI_Status *statuses)
{
    if (tests_differ() && completion->form != FORM_ALL && await_any(completion))
        return block(completion, statuses);
    int result;
    while (!test(completion, statuses, &result))
        shim_thread_give_way();
    return result;
}

static void let_others_on(void)
{
    shim_thread_give_way();
    if (UNLIKELY(shim_mpi.progress.count))
        shim_progress();
}

bool record_wait_goes_on(const Completion *completion, int first, uint64_t tries)
{
    bool failed = false;
    if (tries % TRIES_PER_LISTING == 0)
        list_needs(completion, first, &failed);
    let_others_on();
    return !failed;
}

/* The requests that are left change as it goes, so it watches them until it can leave the rest to
 * MPI. It does without MPI_Testall, which in MPICH 4.0 fails on partitioned requests. */
static int wait_all(const Completion *completion, MPI_Status *statuses)
{
    const Activity *activity = shim_activity();
    bool failed = false;
    int first = list_needs(completion, 0, &failed);
    while (!failed && !needs_are_unknown(activity)) {
        let_others_on();
        first = list_needs(completion, first, &failed);
    }
    if (UNLIKELY(shim.threaded) && first < completion->count)
        return poll_until_done(completion, statuses);
    return block(completion, statuses);
}

int record_wait(const Completion *completion, MPI_Status *statuses)
{
    int result;
    if (completion->form == FORM_ALL)
        return wait_all(completion, statuses);
    if (completion->form != FORM_ONE && !tests_differ() && test(completion, statuses, &result))
        return result;
    list_needs(completion, 0, NULL);
    return UNLIKELY(shim.threaded) ? poll_until_done(completion, statuses)
                                   : block(completion, statuses);
}
