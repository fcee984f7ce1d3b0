/* Finds the extract that an operand names. */
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/solo/solo.h"

static int is_extract(const struct dirent *entry)
{
    return fnmatch("rank-*.solo", entry->d_name, 0) == 0;
}

/* The number of extracts in a folder. `first` may be NULL. */
static int count_extracts(const char *dir, char **first)
{
    struct dirent **entries;
    int count = scandir(dir, &entries, is_extract, versionsort);
    if (count > 0 && first)
        *first = base_format("%s/%s", dir, entries[0]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    if (count >= 0)
        free((void *)entries);
    return count;
}

bool tool_solo_is_named(const char *name)
{
    struct stat about;
    if (!name || stat(name, &about) != 0)
        return false;
    if (!S_ISDIR(about.st_mode))
        return format_record_rank_of(basename(name)) < 0;
    char *path = base_format(RANK_FILE_FORMAT, name, 0);
    bool is_record = access(path, F_OK) == 0;
    free(path);
    return !is_record && count_extracts(name, NULL) > 0;
}

char *tool_solo_find(const char *name, long long rank)
{
    char *first = NULL;
    int count = count_extracts(name, &first);
    if (count <= 0)
        return base_format("%s", name);
    if (count == 1 && rank < 0)
        return first;
    if (rank < 0)
        base_remark("%s holds %d extracts; name one, such as %s", name, count, first);
    free(first);
    return rank < 0 ? NULL : base_format("%s/rank-%lld.solo", name, rank);
}

bool tool_solo_open(RankFile *file, const char *name, long long rank)
{
    char *path = tool_solo_find(name, rank);
    if (!path)
        return false;
    bool opened = format_extract_open(file, path);
    if (!opened)
        base_remark("%s", file->problem);
    else if (rank >= 0 && rank != file->rank)
        base_remark("%s holds rank %d, not rank %lld", path, file->rank, rank);
    free(path);
    if (opened && (rank < 0 || rank == file->rank))
        return true;
    format_rank_close(file);
    return false;
}
