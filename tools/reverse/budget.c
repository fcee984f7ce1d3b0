#include "tools/reverse/budget.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/support.h"

/* A batch job's limit is on its control group, or on one above that. */
static uint64_t group_limit(uint64_t limit)
{
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char *line = NULL;
    for (size_t size = 0; groups && getline(&line, &size, groups) > 0;) {
        bool is_old = strstr(line, ":memory:");
        char *group = is_old || strncmp(line, "0::", 3) == 0 ? strchr(line, '/') : NULL;
        for (char *end = group ? strchrnul(group, '\n') : NULL; end; end = strrchr(group, '/')) {
            *end = '\0';
            char *path = base_format("/sys/fs/cgroup%s%s/memory.%s", is_old ? "/memory" : "", group,
                                     is_old ? "limit_in_bytes" : "max");
            FILE *file = fopen(path, "re");
            char text[32];
            uint64_t bytes = file && fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
            limit = bytes ? MIN(limit, bytes) : limit;
            if (file)
                fclose(file);
            free(path);
        }
    }
    free(line);
    if (groups)
        fclose(groups);
    return limit;
}

uint64_t reverse_budget_default(void)
{
    return group_limit((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE)) / 4;
}
