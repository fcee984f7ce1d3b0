/* Takes up the Question of MPIRR_SEARCH, as early as the process is known to be a rank. */
#ifndef LIBREPLAY_SEARCH_START_H
#define LIBREPLAY_SEARCH_START_H

/* Does nothing without that variable, or a second time. */
void search_start(int rank);

#endif
