#include "tools/supervise/early.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/record.h"
#include "libformat/writer.h"
#include "tools/util/folder.h"

static void write_empty_rank(const char *dir, int rank, const Meta *model)
{
    Meta meta = {0};
    format_meta_add_number(&meta, "rank", rank);
    for (const char *key = model->text; key < model->text + model->size;) {
        const char *value = key + strlen(key) + 1;
        if (strcmp(key, "rank") != 0 && strcmp(key, "pid") != 0)
            format_meta_add(&meta, key, value);
        key = value + strlen(value) + 1;
    }
    Writer *writer = base_alloc(1, sizeof *writer);
    if (format_writer_open(writer, dir, dir, rank, &meta))
        format_writer_close(writer);
    free(writer->path);
    free(writer->tail_path);
    free(writer->end_path);
    free(writer);
    format_meta_free(&meta);
}

/* A rank may have been killed while it wrote its file. */
static void move_if_whole(const char *early, const char *dir, int rank, Meta *model)
{
    RankFile file;
    if (format_rank_open(&file, early, rank) && file.damage == DAMAGE_NONE && !file.tail) {
        char *path = base_format(RANK_FILE_FORMAT, dir, rank);
        if (rename(file.path, path) == 0 && !model->size)
            format_meta_read_first(path, model);
        free(path);
    }
    format_rank_close(&file);
}

bool tool_early_adopt(const char *dir, bool is_wanted)
{
    char *early = base_format(EARLY_FOLDER_FORMAT, dir);
    DIR *listing = opendir(early);
    Meta model = {0};
    for (const struct dirent *entry; listing && is_wanted && (entry = readdir(listing));)
        if (format_record_rank_of(entry->d_name) >= 0)
            move_if_whole(early, dir, format_record_rank_of(entry->d_name), &model);
    if (listing) {
        closedir(listing);
        tool_folder_remove(early);
    }
    long long size = format_meta_number(&model, "size", 0);
    for (int rank = 0; rank < size; rank++)
        write_empty_rank(dir, rank, &model);
    format_meta_free(&model);
    free(early);
    return size > 0;
}
