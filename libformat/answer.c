#include "libformat/answer.h"

#include <string.h>

#include "libformat/reading.h"

bool format_rank_has_fact(const RankFile *file, const char *fact)
{
    uint64_t key = format_answer_key(0, fact, "");
    bool is_there = false;
    Readings answers;
    format_readings_open_answers(&answers, file);
    for (const Reading *piece; !is_there && (piece = format_readings_next(&answers));)
        is_there =
            piece->size >= sizeof(AnswerHead) && memcmp(piece->entropy, &key, sizeof key) == 0;
    format_readings_close(&answers);
    return is_there;
}

bool format_record_has_fact(const Record *record, const char *fact)
{
    bool is_there = false;
    for (int rank = 0; rank < record->size && !is_there; rank++) {
        RankFile file;
        is_there =
            format_record_open_rank(record, rank, &file) && format_rank_has_fact(&file, fact);
        format_rank_close(&file);
    }
    return is_there;
}
