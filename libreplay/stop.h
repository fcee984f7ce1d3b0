/* The one place where a debugger can catch every stop that concerns the record. */
#ifndef LIBREPLAY_STOP_H
#define LIBREPLAY_STOP_H

typedef enum {
    STOP_REQUESTED, /* at the board's stop_call or stop_events */
    STOP_PARKED,
    STOP_DIVERGED,
} StopReason;

void replay_stop_here(StopReason reason);

#endif
