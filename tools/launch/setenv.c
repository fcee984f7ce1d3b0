#include "tools/launch/setenv.h"

#include <stdlib.h>

#include "libbase/support.h"

void tool_setenv_prepend(const char *name, const char *value, char separator)
{
    const char *rest = getenv(name);
    char *joined =
        rest && *rest ? base_format("%s%c%s", value, separator, rest) : base_format("%s", value);
    setenv(name, joined, 1);
    free(joined);
}
