#include "libbase/identity.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "libbase/kernel.h"
#include "libbase/path.h"
#include "libbase/process.h"
#include "libbase/support.h"
#include "libbase/table.h"

uint64_t base_identity_machine(void)
{
    static _Atomic uint64_t machine;
    if (machine)
        return machine;
    struct utsname names = {0};
    char boot[40] = "";
    KERNEL(uname, &names);
    base_path_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    machine = base_key_of_text(base_key_of_text(0, boot), names.nodename);
    return machine;
}

static uint64_t namespace_of(pid_t pid)
{
    char path[32] = "/proc/self/ns/pid";
    if (pid != PROCESS_SELF)
        snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    struct stat about = {0};
    KERNEL(newfstatat, AT_FDCWD, path, &about, 0);
    return about.st_ino;
}

Identity base_identity_own(void)
{
    return (Identity){base_identity_machine(), namespace_of(PROCESS_SELF),
                      base_process_read(PROCESS_SELF).start, KERNEL(getpid, 0)};
}

bool base_identity_is_near(const Identity *identity)
{
    return identity->machine == base_identity_machine() &&
           identity->pid_namespace == namespace_of(PROCESS_SELF);
}

/* The line has its pid in each namespace, from that of /proc inwards. */
static long innermost_pid(pid_t pid)
{
    char line[256];
    FILE *status = base_process_open(pid, "status");
    long inner = 0;
    while (status && !inner && fgets(line, sizeof line, status))
        if (strncmp(line, "NSpid:\t", strlen("NSpid:\t")) == 0)
            inner = strtol(strrchr(line, '\t'), NULL, 10);
    if (status)
        fclose(status);
    return inner;
}

static bool is_same(pid_t pid, const Identity *identity)
{
    return pid > 0 && namespace_of(pid) == identity->pid_namespace &&
           innermost_pid(pid) == identity->pid;
}

static pid_t search(const Identity *identity)
{
    static pid_t earlier[1024];
    pid_t *hint = &earlier[(identity->pid_namespace + (uint64_t)identity->pid) % COUNT_OF(earlier)];
    if (is_same(*hint, identity))
        return *hint;
    pid_t found = 0;
    DIR *all = opendir("/proc");
    for (const struct dirent *entry; all && !found && (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_same(pid, identity))
            found = pid;
    }
    if (all)
        closedir(all);
    return *hint = found;
}

pid_t base_identity_find(const Identity *identity)
{
    if (identity->machine != base_identity_machine() || identity->pid <= 0 || !identity->start)
        return 0;
    pid_t pid = base_identity_is_near(identity) ? (pid_t)identity->pid : search(identity);
    return pid > 0 && base_process_read(pid).start == identity->start ? pid : 0;
}
