/* How an answer of the system's (libshim/os/answer.h) is stored: in STREAM_ANSWERS, as readings,
 * each of which is this head and the next piece of the answer. */
#ifndef LIBFORMAT_ANSWER_H
#define LIBFORMAT_ANSWER_H

#include "libbase/table.h"
#include "libformat/model.h"
#include "libformat/record.h"

typedef struct {
    uint64_t key;
    uint64_t asking; /* the first, from 0, that got this answer */
    uint64_t offset; /* of the piece in the answer */
} AnswerHead;

/* `asker` is 1 + a thread's name, or 0 for a question that all threads share. */
static inline uint64_t format_answer_key(uint64_t asker, const char *topic, const char *subject)
{
    return base_key_of_text(base_key_of_text(asker, topic), subject);
}

/* Shared questions with empty answers, which only say that the rank has used one of the user's
 * files, has started threads, has had them wait for descriptors, has handled a signal, or has asked
 * the machine something that changes between runs. */
#define ANSWER_USES_FILES "uses files"
#define ANSWER_STARTED_THREADS "started threads"
#define ANSWER_LISTENED "listened"
#define ANSWER_GOT_SIGNALS "got signals"
#define ANSWER_SAW_MACHINE "saw the machine"

/* Whether this rank, or some rank, has one of those. */
bool format_rank_has_fact(const RankFile *file, const char *fact);
bool format_record_has_fact(const Record *record, const char *fact);

enum { ANSWER_MAX_PIECE = MODEL_MAX_BLOB - sizeof(AnswerHead) };

#endif
