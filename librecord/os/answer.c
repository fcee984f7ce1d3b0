/* Logs each answer of the system's that differs from the last one to the same question. */
#include "libshim/os/answer.h"

#include <sys/param.h>

#include "libformat/answer.h"
#include "libshim/core/stack.h"
#include "libshim/os/clock.h"

enum { ASKINGS, LAST_DIGEST };

static Table questions;

typedef struct {
    AnswerHead head;
    Answer answer;
} NewAnswer;

static void log_pieces(void *context)
{
    NewAnswer *new = context;
    uint8_t piece[MODEL_MAX_BLOB];
    do {
        size_t size = MIN(new->answer.size - new->head.offset, ANSWER_MAX_PIECE);
        memcpy(piece, &new->head, sizeof new->head);
        if (size)
            memcpy(piece + sizeof new->head, (const char *)new->answer.data + new->head.offset,
                   size);
        Reading reading = {.entropy = piece, .size = sizeof new->head + size};
        shim_clock_submit(SOURCE_ANSWER, 0, &reading, NULL);
        new->head.offset += size;
    } while (new->head.offset < new->answer.size);
}

bool shim_answer_recall(uint64_t key, Answer *answer)
{
    (void)key;
    (void)answer;
    return false;
}

void shim_answer_keep(uint64_t key, const void *data, size_t size)
{
    TableSlot *slot = base_table_put(&questions, key, NULL);
    uint64_t asking = slot->values[ASKINGS]++;
    uint64_t digest = base_key(0, data, size);
    if (atomic_exchange(&slot->values[LAST_DIGEST], digest) != digest)
        shim_stack_run(log_pieces, &(NewAnswer){{key, asking, 0}, {data, size}});
}
