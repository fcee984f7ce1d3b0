/* The status of a replayed rank that has no supervisor to give one. */
#ifndef LIBREPLAY_OS_STATUS_H
#define LIBREPLAY_OS_STATUS_H

/* For a rank that is ending with another result than the recorded one. Exits with EXIT_MPIRR,
 * unless the user accepts that or is debugging it. */
void replay_status_reject_result(void);

#endif
