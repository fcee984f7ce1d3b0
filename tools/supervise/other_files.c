#include "tools/supervise/other_files.h"

#include "tools/outcome/files.h"

/* A temporary file is no result. */
static bool is_others_result(const PathHistory *history)
{
    const JournalEntry *removed = format_path_find(history, FILE_REMOVED, NULL);
    const JournalEntry *written = format_path_find(history, FILE_WRITTEN, NULL);
    return (format_path_has(history, FILE_BY_CHILD) || format_path_has(history, FILE_BY_SCRIPT)) &&
           (!removed || (written && written > removed));
}

OtherFiles tool_other_files_count(const Record *record)
{
    OtherFiles others = {0};
    Inventory files;
    tool_files_read(&files, record);
    for (size_t i = 0; i < files.path_count; i++)
        others.uncompared += is_others_result(&files.paths[i]);
    format_inventory_free(&files);
    return others;
}
