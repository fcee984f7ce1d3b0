#include "libreplay/os/answer.h"

#include "libformat/answer.h"
#include "libformat/reading.h"
#include "libshim/os/answer.h"

typedef struct {
    uint64_t asking;
    char *data;
    size_t size;
} Change;

typedef struct {
    Change *changes;
    size_t count, capacity;
    _Atomic uint64_t askings;
} Question;

static const Map *_Atomic questions;

static void add_piece(Question *question, const AnswerHead *head, const uint8_t *piece, size_t size)
{
    if (head->offset == 0) {
        question->changes = base_reserve(question->changes, &question->capacity,
                                         question->count + 1, sizeof(Change));
        question->changes[question->count++].asking = head->asking;
    }
    Change *change = question->count ? &question->changes[question->count - 1] : NULL;
    if (!change || change->size != head->offset)
        return;
    /* A text that a damaged record leaves open still ends. */
    change->data = base_resize(change->data, change->size + size + 1, 1);
    *(char *)mempcpy(change->data + change->size, piece, size) = '\0';
    change->size += size;
}

void replay_answers_load(const RankFile *file)
{
    Map *map = base_alloc(1, sizeof *map);
    Readings all;
    format_readings_open_answers(&all, file);
    for (const Reading *reading; (reading = format_readings_next(&all));) {
        AnswerHead head;
        if (reading->series.source != SOURCE_ANSWER || reading->size < sizeof head)
            continue;
        memcpy(&head, reading->entropy, sizeof head);
        MapEntry *entry = base_map_put(map, head.key, 0);
        if (!entry->pointer)
            entry->pointer = base_alloc(1, sizeof(Question));
        add_piece(entry->pointer, &head, reading->entropy + sizeof head,
                  reading->size - sizeof head);
    }
    format_readings_close(&all);
    questions = map;
    shim_answers_are_on = true;
}

bool shim_answer_recall(uint64_t key, Answer *answer)
{
    Question *question = questions ? base_map_get(questions, key, 0) : NULL;
    if (!question || question->count == 0)
        return false;
    uint64_t asking = question->askings++;
    size_t low = 0;
    for (size_t high = question->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(question->changes[middle].asking <= asking ? &low : &high) = middle;
    }
    *answer = (Answer){question->changes[low].data, question->changes[low].size};
    return true;
}

void shim_answer_keep(uint64_t key, const void *data, size_t size)
{
    (void)key;
    (void)data;
    (void)size;
}
