#include "tools/hunt/variations.h"

#include <string.h>

#include "libformat/answer.h"
#include "libformat/reading.h"
#include "tools/outcome/files.h"

static unsigned read_clocks(const RankFile *file)
{
    unsigned variations = format_meta_number(&file->meta, "clocks", 1) ? 0 : VARIES_CLOCKS;
    Cursor *cursor = format_cursor_open(file, STREAM_CLOCKS);
    for (const Event *event; (event = format_cursor_next(cursor));)
        variations |= event->call < SOURCE_COUNT && !format_sources[event->call].fields
                          ? VARIES_ENTROPY
                          : VARIES_CLOCKS;
    format_cursor_close(cursor);
    return variations;
}

static unsigned read_answers(const RankFile *file, bool *uses_files)
{
    const uint64_t files = format_answer_key(0, ANSWER_USES_FILES, "");
    const uint64_t signals = format_answer_key(0, ANSWER_GOT_SIGNALS, "");
    const uint64_t machine = format_answer_key(0, ANSWER_SAW_MACHINE, "");
    const uint64_t threads = format_answer_key(0, ANSWER_STARTED_THREADS, "");
    unsigned variations = 0;
    Readings answers;
    format_readings_open_answers(&answers, file);
    for (const Reading *piece; (piece = format_readings_next(&answers));) {
        AnswerHead head = {0};
        if (piece->size >= sizeof head)
            memcpy(&head, piece->entropy, sizeof head);
        *uses_files |= head.key == files;
        variations |= head.key == signals ? VARIES_SIGNALS : 0;
        variations |= head.key == threads ? VARIES_ORDER : 0;
        variations |= head.key == machine ? VARIES_MACHINE : 0;
    }
    format_readings_close(&answers);
    return variations;
}

unsigned hunt_variations_of_rank(const RankFile *file, bool *uses_files)
{
    return read_clocks(file) | read_answers(file, uses_files) |
           (file->status.polls ? VARIES_POLLS : 0);
}

bool hunt_files_were_changed(const Record *record)
{
    Inventory inventory;
    tool_files_read(&inventory, record);
    bool were_changed = inventory.problem;
    for (size_t i = 0; i < inventory.path_count; i++)
        were_changed |= format_path_was_changed(&inventory.paths[i]);
    format_inventory_free(&inventory);
    return were_changed;
}
