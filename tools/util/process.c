#include "tools/util/process.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/support.h"

enum { LINE_SIZE = 512 };

static void read_entry(pid_t id, const char *name, char text[LINE_SIZE])
{
    FILE *file = base_process_open(id, name);
    text[file ? fread(text, 1, LINE_SIZE - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

/* The line is "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
static char read_stat(pid_t id, pid_t *parent)
{
    char text[LINE_SIZE];
    read_entry(id, "stat", text);
    const char *rest = strrchr(text, ')');
    if (!rest || strlen(rest) < strlen(") S 1"))
        return 0;
    *parent = (pid_t)strtol(rest + strlen(") S"), NULL, 10);
    return rest[2];
}

char tool_process_state(pid_t id)
{
    pid_t parent;
    return read_stat(id, &parent);
}

pid_t tool_process_parent(pid_t pid)
{
    pid_t parent = 0;
    read_stat(pid, &parent);
    return parent;
}

bool tool_process_is_alive(pid_t pid)
{
    char state = tool_process_state(pid);
    return state != 0 && state != 'Z';
}

bool tool_process_set_has(pid_t pid, const char *set, int signal)
{
    return base_process_figure(pid, "status", set, 16) >> (signal - 1) & 1;
}

bool tool_process_has_pending(pid_t pid, int signal)
{
    return tool_process_set_has(pid, "ShdPnd", signal) ||
           tool_process_set_has(pid, "SigPnd", signal);
}

void tool_process_signal(pid_t pid, int signal)
{
    if (signal && tool_process_state(pid) == 'T' && !tool_process_set_has(pid, "SigBlk", signal))
        syscall(SYS_tgkill, pid, pid, signal);
    else
        kill(pid, signal);
}

/* The line in `syscall` is the number of the system call, and then its arguments. */
ThreadState tool_process_thread_state(pid_t thread)
{
    enum { NUMBER, FUTEX_TIMEOUT = 4, WORDS };
    char state = tool_process_state(thread);
    if (state != 'S')
        return state == 'R' || state == 'D' ? THREAD_BUSY : THREAD_GONE;
    char text[LINE_SIZE];
    read_entry(thread, "syscall", text);
    unsigned long words[WORDS];
    char *rest = text;
    for (int i = 0; i < WORDS; i++)
        words[i] = strtoul(rest, &rest, 0);
    if (words[NUMBER] == SYS_futex && !words[FUTEX_TIMEOUT])
        return THREAD_LOCKED;
    return words[NUMBER] == SYS_clock_nanosleep ? THREAD_NAPPING : THREAD_ASLEEP;
}

/* The next numbered entry of a folder in /proc. At the end, closes it and returns 0. */
static pid_t next_id(DIR *folder)
{
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            return id;
    }
    closedir(folder);
    return 0;
}

void tool_process_visit_threads(pid_t pid, void (*visit)(pid_t thread, void *context),
                                void *context)
{
    char *path = base_format("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    free(path);
    for (pid_t thread; (thread = next_id(threads));)
        visit(thread, context);
}

void tool_process_visit_children(pid_t parent, void (*visit)(pid_t pid, void *context),
                                 void *context)
{
    DIR *all = opendir("/proc");
    for (pid_t pid; (pid = next_id(all));)
        if (tool_process_parent(pid) == parent)
            visit(pid, context);
}

static void send_signal(pid_t pid, void *number)
{
    tool_process_signal(pid, *(int *)number);
}

void tool_process_signal_children_of(pid_t parent, int signal)
{
    tool_process_visit_children(parent, send_signal, &signal);
}

bool tool_process_is_on_path(const char *name)
{
    bool is_found = false;
    char *list = base_format("%s", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    for (char *rest = list, *folder; !is_found && (folder = strtok_r(rest, ":", &rest));) {
        char *path = base_format("%s/%s", folder, name);
        is_found = access(path, X_OK) == 0;
        free(path);
    }
    free(list);
    return is_found;
}

void tool_process_visit_descendants(void (*visit)(pid_t pid, void *context), void *context)
{
    DIR *all = opendir("/proc");
    pid_t self = getpid();
    for (pid_t pid; (pid = next_id(all));) {
        pid_t ancestor = tool_process_parent(pid);
        while (ancestor > 1 && ancestor != self)
            ancestor = tool_process_parent(ancestor);
        if (ancestor == self)
            visit(pid, context);
    }
}

long tool_process_variable(const char *name, long if_unset)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : if_unset;
}
