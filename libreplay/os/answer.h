/* Gives the program the answers that the system gave it (libshim/os/answer.h). They are all held in
 * memory, since a question may come at any time. */
#ifndef LIBREPLAY_OS_ANSWER_H
#define LIBREPLAY_OS_ANSWER_H

#include "libformat/reader.h"

/* Takes the answers from this record from now on. */
void replay_answers_load(const RankFile *file);

#endif
