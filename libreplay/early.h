/* Replays a job in which a rank failed before MPI_Init, so that no rank got through that call. */
#ifndef LIBREPLAY_EARLY_H
#define LIBREPLAY_EARLY_H

/* For MPI_Init. In such a record, this is the rank's end, and the function does not return. */
void replay_early_reach_init(void);

#endif
