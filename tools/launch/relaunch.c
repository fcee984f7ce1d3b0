#include "tools/launch/relaunch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/launch/launcher.h"
#include "tools/util/process.h"
#include "tools/util/unpack.h"

/* A relative path means something only in the job's folder, and is given the benefit of the doubt.
 */
static bool is_here(const char *program)
{
    if (strchr(program, '/'))
        return *program != '/' || access(program, X_OK) == 0;
    return tool_process_is_on_path(program);
}

bool tool_relaunch_lacks_launcher(const Record *record)
{
    const char *recorded = format_meta_get(&record->job, "arg", "");
    return tool_launcher_is_mpiexec(recorded) && !is_here(recorded);
}

/* A script may hide srun, but not the step that it made. */
bool tool_relaunch_leaves_host(const Record *record)
{
    const char *step = format_meta_get(&record->meta, "slurm_step", NULL);
    if (tool_srun_is_in(&record->job) ||
        (step && strcmp(step, format_meta_get(&record->job, "slurm_step", "")) != 0))
        return true;
    Words command = {0};
    tool_words_add_meta(&command, &record->job, "arg");
    bool leaves = command.count && tool_launcher_names_hosts(command.items) &&
                  !base_host_is_local(format_meta_get(&record->job, "host", NULL));
    tool_words_free(&command);
    return leaves;
}

/* The recorded one, if it is MPI's own and is here. Otherwise, where both families are installed as
 * Debian does it, each launcher has a name of its own. */
static char *find_launcher(const Record *record)
{
    const char *recorded = format_meta_get(&record->job, "arg", "");
    if (tool_launcher_is_mpiexec(recorded) &&
        (strchr(recorded, '/') ? access(recorded, X_OK) == 0 : is_here(recorded)))
        return base_format("%s", recorded);
    char *own = base_format("/usr/bin/mpiexec.%s", format_meta_get(&record->meta, "abi", ""));
    if (access(own, X_OK) == 0)
        return own;
    free(own);
    return base_format("mpiexec");
}

/* The container may instead hold the launcher, even in a script, and that must not run again. */
static bool is_for_one_rank(const Record *record, const char *launcher, char *const *container)
{
    const char *last = NULL;
    for (const char *word = NULL; (word = format_meta_next(&record->meta, "arg", word));)
        last = word;
    bool ends_alike = false;
    for (char *const *word = container; *word; word++)
        ends_alike = last && strcmp(*word, last) == 0;
    return ends_alike && !tool_launcher_has_mpiexec(container) &&
           !tool_launcher_names_hosts(container) &&
           (tool_launcher_is_mpiexec(launcher) || tool_srun_is_in(&record->job));
}

/* A rank's program and libraries may exist only in its container. A pack brings its own. */
static bool read_container(const Record *record, Words *words)
{
    Words recorded = {0};
    tool_words_add_meta(&recorded, &record->job, "arg");
    char *const *container = tool_pack_software() ? NULL : tool_apptainer_find(recorded.items);
    bool is_usable =
        container && is_here(container[0]) && is_for_one_rank(record, recorded.items[0], container);
    if (is_usable)
        tool_words_extend(words, container);
    tool_words_free(&recorded);
    return is_usable;
}

static void read_program(const Record *record, int rank, Words *words)
{
    char *path = base_format(RANK_FILE_FORMAT, record->ranks_dir, rank);
    Meta own = {0};
    const Meta *meta = format_record_read_first_meta(path, &own) ? &own : &record->meta;
    tool_words_add(words, base_format("%s", format_meta_get(meta, "program", "")));
    const char *word = format_meta_get(meta, "arg", NULL);
    while (word && (word = format_meta_next(meta, "arg", word)))
        tool_words_add(words, base_format("%s", word));
    format_meta_free(&own);
    free(path);
}

static bool same_words(const Words *a, const Words *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = strcmp(a->items[i], b->items[i]) == 0;
    return same;
}

static void add_ranks(Words *command, const Launcher *launcher, int count, const Words *program)
{
    tool_words_extend(command, launcher->local_program_options);
    tool_words_add(command, base_format("-n"));
    tool_words_add(command, base_format("%d", count));
    tool_words_extend(command, program->items);
}

/* Inside an allocation, a launcher that is given no host would use all of the allocation's. */
void tool_relaunch_here(const Record *record, Words *command)
{
    const Launcher *launcher = tool_launcher_for_abi(format_meta_get(&record->meta, "abi", ""));
    tool_words_add(command, find_launcher(record));
    tool_words_extend(command, launcher->local_options);
    Words program = {0};
    if (read_container(record, &program)) {
        add_ranks(command, launcher, record->size, &program);
        tool_words_free(&program);
        return;
    }
    read_program(record, 0, &program);
    for (int first = 0, rank = 1; rank <= record->size; rank++) {
        Words next = {0};
        if (rank < record->size)
            read_program(record, rank, &next);
        if (!same_words(&program, &next)) {
            if (first > 0)
                tool_words_add(command, base_format(":"));
            add_ranks(command, launcher, rank - first, &program);
            first = rank;
        }
        tool_words_free(&program);
        program = next;
    }
}

void tool_relaunch_substitute(const Record *record, Words *command)
{
    tool_relaunch_recorded(record, command);
    free(command->items[0]);
    command->items[0] = find_launcher(record);
}

void tool_relaunch_recorded(const Record *record, Words *command)
{
    if (!format_meta_get(&record->job, "arg", NULL))
        tool_relaunch_here(record, command);
    tool_words_add_meta(command, &record->job, "arg");
}
