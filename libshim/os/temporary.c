/* The names that mkstemp and its kin make up, from entropy that libc gets for itself. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "libshim/os/answer.h"
#include "libshim/os/machine.h"

static uint64_t key_of(const Hook *hook, const char *pattern)
{
    return shim_answer_key(shim_hook_name(hook->id), pattern ? pattern : "");
}

/* NULL if the record has none, or the call failed in the run. */
static const char *recall_name(uint64_t key)
{
    Answer answer;
    return shim_answer_recall(key, &answer) && answer.size ? answer.data : NULL;
}

static void keep_name(uint64_t key, const char *name)
{
    shim_answer_keep(key, name, name ? strlen(name) : 0);
}

/* These are the calls that libc made in the run, so they have their recorded outcomes. */
static int create(Hook *hook, const char *name)
{
    if (hook->id == HOOK_mkdtemp)
        return mkdir(name, S_IRWXU);
    if (hook->id == HOOK_mktemp)
        return 0;
    const Word *given = shim_hook_arg(hook, 'o');
    int flags = given ? (int)*given & ~O_ACCMODE : 0;
    return open(name, flags | O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
}

Word shim_on_fill_template(Hook *hook)
{
    if (!shim_answer_is_programs(hook->caller))
        return shim_hook_forward(hook);
    char *template = shim_pointer(hook->args[0]);
    bool returns_name = hook->id == HOOK_mkdtemp || hook->id == HOOK_mktemp;
    uint64_t key = key_of(hook, template);
    const char *name = recall_name(key);
    int made = name && strlen(name) == strlen(template) ? create(hook, name) : -1;
    if (made >= 0) {
        memcpy(template, name, strlen(name) + 1);
        return returns_name ? (Word) template : (Word)made;
    }
    Word result = shim_hook_forward(hook);
    keep_name(key, (returns_name ? result != 0 : (int)result >= 0) ? template : NULL);
    return result;
}

Word shim_on_make_name(Hook *hook)
{
    char *real = shim_pointer(shim_hook_forward(hook));
    if (!real || !shim_answer_is_programs(hook->caller))
        return (Word)real;
    uint64_t key = key_of(hook, NULL);
    const char *name = recall_name(key);
    if (name && hook->id == HOOK_tempnam) {
        free(real);
        return (Word)strdup(name);
    }
    if (name && strlen(name) < L_tmpnam)
        memcpy(real, name, strlen(name) + 1);
    keep_name(key, real);
    return (Word)real;
}
