/* How an answer of the system's (libshim/os/answer.h) is stored: in STREAM_ANSWERS, as readings,
 * each of which is this head and the next piece of the answer. */
#ifndef LIBFORMAT_ANSWER_H
#define LIBFORMAT_ANSWER_H

#include "libformat/model.h"

typedef struct {
    uint64_t key;
    uint64_t asking; /* the first, from 0, that got this answer */
    uint64_t offset; /* of the piece in the answer */
} AnswerHead;

enum { ANSWER_MAX_PIECE = MODEL_MAX_BLOB - sizeof(AnswerHead) };

#endif
