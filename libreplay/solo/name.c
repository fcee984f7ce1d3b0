/* Gives a rank alone the argv[0] that it had in the job.
 *
 * The program may have been found through PATH then, and now be started by its full path, by a
 * debugger, or as another build. Programs print that name, and send it to other ranks.
 */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "libbase/support.h"
#include "libshim/core/process.h"

/* A debugger's shell is not the program. An interpreter finds its libraries by its name, so one
 * that the user has chosen keeps it. */
static bool is_the_program(const Meta *meta, const char *name)
{
    return dlsym(RTLD_DEFAULT, "PMPI_Get_version") ||
           strcmp(name, format_meta_get(meta, "program", "")) == 0;
}

static __attribute__((constructor(103))) void restore_name(int count, char **values)
{
    const char *path = shim_process_is_descendant() ? NULL : shim_process_path(VARIABLE_DIR);
    Meta meta = {0};
    if (path && count > 0)
        format_meta_read_first(path, &meta);
    const char *recorded = format_meta_get(&meta, "arg", NULL);
    if (recorded && is_the_program(&meta, values[0])) {
        program_invocation_name = values[0] = base_format("%s", recorded);
        program_invocation_short_name = basename(values[0]);
    }
    format_meta_free(&meta);
    dlerror();
}
