/* The arguments of the twelve Wait, Test and Request_get_status calls, in one form. */
#ifndef LIBSHIM_MPI_COMPLETION_H
#define LIBSHIM_MPI_COMPLETION_H

#include "libshim/mpi/message.h"

typedef enum { FORM_ONE, FORM_ALL, FORM_ANY, FORM_SOME } Form;

typedef struct {
    Form form;
    bool blocks;
    bool peeks; /* it leaves the requests as they are */
    int count;
    MPI_Request *requests;
    int *flag;            /* NULL if the call has none */
    int *number;          /* the index for FORM_ANY, the count for FORM_SOME */
    int *indices;         /* for FORM_SOME */
    Word *statuses;       /* the argument */
    MPI_Request by_value; /* what `requests` points to for MPI_Request_get_status */
} Completion;

HOT void shim_completion_read(Call *call, Completion *out)
{
    Word *a = call->args;
    unsigned id = call->id;
    out->peeks = id >= CALL_MPI_Request_get_status;
    out->blocks = !out->peeks && id >= CALL_MPI_Wait;
    out->form = (Form)((id - CALL_MPI_Test) % 4);
    out->flag = out->number = out->indices = NULL;
    if (out->form == FORM_ONE) {
        out->count = 1;
        out->by_value = HANDLE(MPI_Request, a[0]);
        out->requests = out->peeks ? &out->by_value : shim_pointer(a[0]);
    } else {
        out->count = (int)*a++;
        out->requests = shim_pointer(a[0]);
    }
    a++;
    if (out->form >= FORM_ANY)
        out->number = shim_pointer(*a++);
    if (out->form == FORM_SOME)
        out->indices = shim_pointer(*a++);
    else if (!out->blocks)
        out->flag = shim_pointer(*a++);
    out->statuses = a;
}

_Static_assert(CALL_MPI_Testsome == CALL_MPI_Test + 3 && CALL_MPI_Wait == CALL_MPI_Test + 4 &&
                   CALL_MPI_Request_get_status == CALL_MPI_Test + 8,
               "the calls come in fours, in the order of Form");

/* Whether a status argument is NULL, in an MPI where that is not how to ignore it. */
static inline bool shim_status_is_missing(Word argument)
{
    return UNLIKELY(!argument) && (Word)MPI_STATUS_IGNORE != 0;
}

/* Whether the call lacks its requests or a place for a result, so that MPI is going to refuse it.
 */
static inline bool shim_completion_is_malformed(const Completion *c)
{
    if (c->count <= 0)
        return c->count < 0 || (c->form >= FORM_ANY && !c->number) ||
               (c->form != FORM_SOME && !c->blocks && !c->flag) ||
               (c->form == FORM_ANY && shim_status_is_missing(*c->statuses));
    return !c->requests || shim_status_is_missing(*c->statuses) ||
           (c->form >= FORM_ANY && !c->number) ||
           (c->form == FORM_SOME ? !c->indices : !c->blocks && !c->flag);
}

/* Whether it has an array of statuses, and so reports errors in them. */
static inline bool shim_completion_is_plural(const Completion *completion)
{
    return completion->form == FORM_ALL || completion->form == FORM_SOME;
}

/* NULL if the program ignores them. Both of MPI's constants for that have one value. */
static inline MPI_Status *shim_statuses(Word argument)
{
    MPI_Status *statuses = shim_pointer(argument);
    return statuses == MPI_STATUS_IGNORE ? NULL : statuses;
}

/* For a blocking receive that was made in two steps. From MPI_PROC_NULL, MPICH 4.0 gives the right
 * status only in one. */
static inline void shim_status_correct(const Message *message, Word argument)
{
    if (UNLIKELY(message->peer == MPI_PROC_NULL) && shim_statuses(argument)) {
        MPI_Status *status = shim_pointer(argument);
        status->MPI_SOURCE = MPI_PROC_NULL;
        status->MPI_TAG = MPI_ANY_TAG;
    }
}

#endif
