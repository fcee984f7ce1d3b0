/* Works out how to start an extract's program: its command, folder, variables and input. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/path.h"
#include "libbase/variables.h"
#include "tools/launch/variables.h"
#include "tools/pack/binary.h"
#include "tools/solo/solo.h"
#include "tools/util/text.h"
#include "tools/util/unpack.h"

/* An open pack's copy of the program, or NULL. The original is better while it lasts, since an
 * interpreter finds its modules from its own path. Nothing comes out of a pack executable. */
static char *find_packed_program(const Meta *meta, const char *program)
{
    char *copy = tool_pack_locate(program);
    if (strcmp(copy, program) != 0 &&
        !(access(program, X_OK) == 0 &&
          pack_binary_has_build_id(program, format_meta_get(meta, "build_id", ""))) &&
        chmod(copy, S_IRWXU) == 0)
        return copy;
    free(copy);
    return NULL;
}

/* The name that it was started by is best: a Python environment is a symbolic link. On another
 * machine, the program may be in the current folder. */
static char *find_program(const Meta *meta, const char *directory)
{
    const char *program = format_meta_get(meta, "program", "");
    char *packed = find_packed_program(meta, program);
    if (packed)
        return packed;
    const char *typed = format_meta_get(meta, "arg", "");
    char *path = base_resolve(directory ? directory : ".", typed);
    bool is_there = access(program, X_OK) == 0;
    bool as_typed = strchr(typed, '/') &&
                    (is_there ? base_path_is_same(path, program) : access(path, X_OK) == 0);
    free(path);
    if (as_typed || is_there)
        return base_format("%s", as_typed ? typed : program);
    return access(basename(program), X_OK) == 0 ? realpath(basename(program), NULL) : NULL;
}

static bool choose_command(SoloLaunch *launch, const SoloSpec *spec)
{
    const Meta *meta = &spec->file->meta;
    launch->directory = spec->directory;
    if (spec->command) {
        tool_words_extend(&launch->command, spec->command);
        return true;
    }
    if (!launch->directory)
        launch->directory = tool_replay_enterable(format_meta_get(meta, "cwd", NULL));
    char *program = find_program(meta, launch->directory);
    bool found = program;
    tool_words_add(&launch->command, found ? program : base_format("PROGRAM"));
    for (const char *word = format_meta_get(meta, "arg", NULL);
         word && (word = format_meta_next(meta, "arg", word));)
        tool_words_add(&launch->command, base_format("%s", word));
    if (!found) {
        char *command = tool_text_command(launch->command.items);
        char *name = tool_text_quote(spec->file->path);
        fputs("mpirr: the recorded program is not here: ", stderr);
        tool_text_print(stderr, format_meta_get(meta, "program", ""));
        fprintf(stderr, "\n  Name your build of it: mpirr replay %s -- ", name);
        tool_text_put(stderr, command);
        fputc('\n', stderr);
        free(name);
    }
    return found;
}

/* The job's settings of MPI are for other hardware, and nothing is sent. */
static void choose_variables(Words *variables, const SoloSpec *spec, const char *path)
{
    const Meta *meta = &spec->file->meta;
    for (const char *entry = NULL; !spec->no_env && (entry = format_meta_next(meta, "env", entry));)
        if (fnmatch("@(OMP_+([A-Z_])|ARMCI_+([A-Z_])|+([A-Z])_NUM_THREADS)=*", entry,
                    FNM_EXTMATCH) == 0)
            tool_words_add(variables, base_format("%s", entry));
    tool_variables_restore(variables, meta, spec->no_env);
    tool_words_add(variables, base_variable_setting(VARIABLE_DIR, path));
    tool_words_add(variables, base_variable_setting(VARIABLE_VERIFY, spec->no_verify ? "0" : "1"));
    tool_words_add(variables, base_variable_setting(VARIABLE_BOARD, NULL));

    /* A rank writes to a pipe or a terminal. To a file, these would hold back more at a crash. */
    tool_words_add(variables, base_format("GFORTRAN_UNBUFFERED_PRECONNECTED=y"));
    if (format_meta_number(meta, "buffering", _IOFBF) == _IOLBF)
        tool_words_add(variables, base_format("PYTHONUNBUFFERED=1"));
}

static bool unpack_input(SoloLaunch *launch, const RankFile *file)
{
    if (strcmp(format_meta_get(&file->meta, "stdin", ""), "terminal") == 0)
        return true;
    launch->input = tmpfile();
    bool written = launch->input;
    SectionReader reader;
    format_section_open(&reader, file, SECTION_INPUT);
    for (; written && format_section_fill(&reader, 1); reader.left.at = reader.left.end)
        written = base_write_all(fileno(launch->input), reader.left.at,
                                 (size_t)(reader.left.end - reader.left.at));
    if (written)
        lseek(fileno(launch->input), 0, SEEK_SET);
    else
        base_remark("cannot unpack the rank's standard input: %s", strerror(errno));
    format_section_close(&reader);
    return written;
}

bool tool_solo_prepare(SoloLaunch *launch, const SoloSpec *spec)
{
    *launch = (SoloLaunch){0};
    char *path = realpath(spec->file->path, NULL);
    choose_variables(&launch->variables, spec, path ? path : spec->file->path);
    free(path);
    return choose_command(launch, spec) && unpack_input(launch, spec->file);
}

void tool_solo_free(SoloLaunch *launch)
{
    tool_words_free(&launch->command);
    tool_words_free(&launch->variables);
    if (launch->input)
        fclose(launch->input);
}
