#include "tools/debug/solo.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

#include "tools/debug/gdb.h"
#include "tools/util/debuginfod.h"
#include "tools/util/cli.h"
#include "tools/launch/environment.h"
#include "tools/launch/installation.h"
#include "tools/reverse/server.h"
#include "tools/solo/extraction.h"
#include "tools/util/text.h"

enum { SCRATCH_NUMBER = 1001 };

/* Threads take turns under the server, so one that spins only keeps the others waiting. */
static char *const NO_SPINNING[] = {"GOMP_SPINCOUNT=0", "KMP_BLOCKTIME=0", NULL};

static json_t *words_json(char *const *words)
{
    json_t *array = json_array();
    for (; words && *words; words++)
        json_array_append_new(array, tool_json_text(*words));
    return array;
}

/* The variables are for the program alone: gdb must not run under the preload. */
static json_t *changed_variables(const SoloLaunch *launch, const char *preload)
{
    static Words before;
    tool_words_extend(&before, environ);
    tool_environment_apply(&(JobSpec){.command = launch->command.items,
                                      .directory = launch->directory,
                                      .variables = launch->variables.items},
                           preload);
    json_t *changed = json_array();
    for (char **entry = environ; *entry; entry++) {
        bool is_new = true;
        for (size_t i = 0; i < before.count; i++)
            is_new &= strcmp(before.items[i], *entry) != 0;
        if (is_new)
            json_array_append_new(changed, tool_json_text(*entry));
    }
    environ = before.items;
    return changed;
}

static char *describe(const SoloLaunch *launch, const RankFile *file, const char *preload,
                      uint64_t from, const char *input, const char *server)
{
    json_t *setup =
        json_pack("{si si sI sI so so so so so so}", "rank", file->rank, "size", file->size,
                  "calls", (json_int_t)file->status.calls, "from", (json_int_t)from, "summary",
                  tool_json_text(format_meta_get(&file->meta, "summary", "")), "command",
                  words_json(launch->command.items), "directory", tool_json_text(launch->directory),
                  "input", tool_json_text(input), "server", tool_json_text(server), "variables",
                  changed_variables(launch, preload));

    /* Quoted twice, it is a string for Python too. */
    json_t *text = tool_json_take(json_dumps(setup, JSON_COMPACT | JSON_ENSURE_ASCII));
    return json_dumps(text, JSON_ENCODE_ANY);
}

static void become_gdb(SoloLaunch *launch, const SoloSpec *spec, const SoloDebugging *how,
                       char *script, const char *preload)
{
    /* Each `run` in gdb must begin with the recorded files, so the program makes the tree. */
    tool_tree_add_variables(&spec->files, &launch->variables);
    char *input =
        launch->input ? base_format("/proc/%d/fd/%d", getpid(), fileno(launch->input)) : NULL;
    char *server = NULL;
#if defined(__x86_64__)
    if (!how->is_native && !(server = reverse_server_start(input, how->budget))) {
        free(input);
        return;
    }
#endif
    if (server)
        tool_words_extend(&launch->variables, NO_SPINNING);
    Words words = {0};
    tool_words_extend(&words, (char *[]){(char *)how->gdb, "-q", "-x", script, "-ex", NULL});
    tool_words_add(&words, base_format("python begin(%s)", describe(launch, spec->file, preload,
                                                                    how->from, input, server)));
    debug_gdb_add_pack_settings(&words);
    tool_words_extend(&words, how->arguments);
    tool_debuginfod_hide();
    execvp(how->gdb, words.items);
    base_remark("cannot run %s: %s", how->gdb, strerror(errno));
    free(server);
    free(input);
}

void debug_solo_exec(SoloSpec spec, const SoloDebugging *how)
{
    wordexp_t typed = {0};
    if (how->line && (wordexp(how->line, &typed, WRDE_NOCMD) != 0 || typed.we_wordc == 0))
        tool_cli_refuse("for a rank alone, --command takes only a program and its arguments");
    spec.command = typed.we_wordv;
    char *script = tool_installation_find("solo.py", "tools/debug/solo.py");
    char *preload = tool_installation_find_preload("solo");
    SoloLaunch launch = {0};
    if (script && preload && tool_solo_prepare(&launch, &spec))
        become_gdb(&launch, &spec, how, script, preload);
    tool_solo_free(&launch);
    free(script);
    free(preload);
}

char *debug_solo_extract(const ReplaySpec *spec, int rank)
{
    const Record *record = spec->record;
    if (rank < 0)
        rank = debug_session_default_rank(record);
    char *folder = control_tree_make_scratch(SCRATCH_NUMBER);
    if (!folder)
        return NULL;
    base_remark("replaying %s once, to take rank %d out of it", record->name, rank);
    char *path = base_format("%s/rank-%d.solo", folder, rank);
    bool *chosen = base_alloc((size_t)record->size, sizeof *chosen);
    chosen[rank] = true;
    ReplaySpec quiet = {
        .record = record,
        .no_env = spec->no_env,
        .job = {.command = spec->job.command, .directory = spec->job.directory, .silent = true}};
    if (!tool_extract(&quiet, chosen, path, true)) {
        free(path);
        path = NULL;
    }
    free(chosen);
    free(folder);
    return path;
}
