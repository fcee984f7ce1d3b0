#include "tools/util/debuginfod.h"

#include <stdlib.h>

#include "libbase/support.h"
#include "libbase/variables.h"

static const char URLS[] = "DEBUGINFOD_URLS";

int tool_debuginfod_find(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word crc, char **found)
{
    const char *value = getenv(URLS);
    char *servers = value && *value ? base_format("%s", value) : NULL;
    if (servers)
        unsetenv(URLS);
    int fd = dwfl_standard_find_debuginfo(module, data, name, base, file, link, crc, found);
    if (servers)
        setenv(URLS, servers, true);
    if (servers && fd < 0 && base_variable_flag(VARIABLE_DEBUGINFOD, false)) {
        base_remark("asking debuginfod for the debug information of %s", name);
        fd = dwfl_standard_find_debuginfo(module, data, name, base, file, link, crc, found);
    }
    free(servers);
    return fd;
}

void tool_debuginfod_hide(void)
{
    if (!base_variable_flag(VARIABLE_DEBUGINFOD, false))
        unsetenv(URLS);
}
