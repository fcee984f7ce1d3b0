#include "tools/debug/solo.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

#include "tools/util/debuginfod.h"
#include "tools/util/cli.h"
#include "tools/launch/environment.h"
#include "tools/launch/installation.h"
#include "tools/util/text.h"

/* gdb's process record knows neither the instructions of libc's widest string functions, nor the
 * one with which the loader saves registers when it binds a function late. It takes a step for each
 * byte of a repeated move. */
static char *const FOR_RECORDING[] = {
    "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX,-AVX2,-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD,"
    "-AVX_Fast_Unaligned_Load,-BMI1,-BMI2,-FMA,-MOVBE,-XSAVE,-XSAVEC:"
    "glibc.cpu.x86_rep_movsb_threshold=0x7fffffff:glibc.cpu.x86_rep_stosb_threshold=0x7fffffff",
    "LD_BIND_NOW=1", NULL};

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
                      uint64_t record_from)
{
    char *input =
        launch->input ? base_format("/proc/%d/fd/%d", getpid(), fileno(launch->input)) : NULL;
    json_t *setup =
        json_pack("{si si sI sI so so so so so}", "rank", file->rank, "size", file->size, "calls",
                  (json_int_t)file->status.calls, "record_from", (json_int_t)record_from, "summary",
                  tool_json_text(format_meta_get(&file->meta, "summary", "")), "command",
                  words_json(launch->command.items), "directory", tool_json_text(launch->directory),
                  "input", tool_json_take(input), "variables", changed_variables(launch, preload));

    /* Quoted twice, it is a string for Python too. */
    json_t *text = tool_json_take(json_dumps(setup, JSON_COMPACT | JSON_ENSURE_ASCII));
    return json_dumps(text, JSON_ENCODE_ANY);
}

void debug_solo_exec(SoloSpec spec, const char *line, uint64_t record_from, const char *gdb,
                     char *const *arguments)
{
    wordexp_t typed = {0};
    if (line && (wordexp(line, &typed, WRDE_NOCMD) != 0 || typed.we_wordc == 0))
        tool_cli_refuse("for an extract, --command takes only a program and its arguments");
    spec.command = typed.we_wordv;
    char *script = tool_installation_find("solo.py", "tools/debug/solo.py");
    char *preload = tool_installation_find_preload("solo");
    SoloLaunch launch = {0};
    if (script && preload && tool_solo_prepare(&launch, &spec)) {
        /* Each `run` in gdb must begin with the recorded files, so the program makes the tree. */
        tool_tree_add_variables(&spec.files, &launch.variables);
        if (record_from)
            tool_words_extend(&launch.variables, FOR_RECORDING);
        Words words = {0};
        tool_words_extend(&words, (char *[]){(char *)gdb, "-q", "-x", script, "-ex", NULL});
        tool_words_add(&words, base_format("python begin(%s)",
                                           describe(&launch, spec.file, preload, record_from)));
        tool_words_extend(&words, arguments);
        tool_debuginfod_hide();
        execvp(gdb, words.items);
        base_remark("cannot run %s: %s", gdb, strerror(errno));
    }
    tool_solo_free(&launch);
    free(script);
    free(preload);
}
