#include "libbase/variables.h"

#include <stdlib.h>
#include <string.h>

#include "libbase/support.h"

const char *const base_variable_names[VARIABLE_COUNT + 1] = {
#define PUBLIC(name, meaning) VARIABLE_PREFIX #name,
#define PRIVATE PUBLIC
#include "libbase/variables.def"
};

const char *base_variable(Variable variable)
{
    const char *value = getenv(base_variable_names[variable]);
    return value && *value ? value : NULL;
}

bool base_variable_flag(Variable variable, bool fallback)
{
    const char *value = base_variable(variable);
    if (!value)
        return fallback;
    if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
        base_fatal("%s is \"%s\"; it must be 0 or 1", base_variable_names[variable], value);
    return *value == '1';
}

char *base_variable_setting(Variable variable, const char *value)
{
    return base_format("%s%s%s", base_variable_names[variable], value ? "=" : "",
                       value ? value : "");
}
