/* The arguments of the four probes, in one form. */
#ifndef LIBSHIM_MPI_PROBE_H
#define LIBSHIM_MPI_PROBE_H

#include "libshim/mpi/message.h"

typedef struct {
    Message wanted;
    Event event;        /* with the envelope as given; a receive if the probe takes its message */
    int *flag;          /* NULL if it blocks */
    MPI_Message *taken; /* NULL if it leaves the message */
    Word *status;       /* the argument */
    bool polls;
} Probe;

HOT Probe shim_probe_read(Call *call)
{
    bool polls = call->id == CALL_MPI_Iprobe || call->id == CALL_MPI_Improbe;
    bool takes = call->id == CALL_MPI_Mprobe || call->id == CALL_MPI_Improbe;
    Word *a = call->args;
    Message wanted = {.peer = (int)a[0], .tag = (int)a[1], .comm = HANDLE(MPI_Comm, a[2])};
    Event event = shim_message_event(call, takes ? EVENT_RECEIVE : EVENT_PROBE,
                                     shim_comm(wanted.comm), &wanted);
    event.flags |= takes ? FLAG_DIRECT : 0;
    return (Probe){wanted,
                   event,
                   polls ? shim_pointer(a[3]) : NULL,
                   takes ? shim_pointer(a[3 + polls]) : NULL,
                   &a[3 + polls + takes],
                   polls};
}

/* Probes once. Returns whether that found a message or failed. */
static inline bool shim_probe_try(const Probe *probe, MPI_Status *status, int *result)
{
    const Message *m = &probe->wanted;
    int found = false;
    *result = probe->taken
                  ? REAL(MPI_Improbe)(m->peer, m->tag, m->comm, &found, probe->taken, status)
                  : REAL(MPI_Iprobe)(m->peer, m->tag, m->comm, &found, status);
    return found || *result != MPI_SUCCESS;
}

#endif
