#include "libbase/variables.h"

#include <ctype.h>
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

bool base_parse_size(const char *text, long long *size)
{
    static const char units[] = "KMGT";
    char *end;
    double number = strtod(text, &end);
    const char *rest = end + strspn(end, " ");
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        number *= (double)(1024LL << 10 * (unit - units));
        rest += 1 + (rest[1] == 'i');
    }
    rest += *rest == 'B' || *rest == 'b';
    bool is_size = end != text && !*rest && number >= 0 && number < 0x1p62;
    *size = is_size ? (long long)number : 0;
    return is_size;
}

long long base_variable_size(Variable variable, long long fallback)
{
    const char *value = base_variable(variable);
    if (value && !base_parse_size(value, &fallback))
        base_fatal("%s is \"%s\"; it must be a size, such as 2G", base_variable_names[variable],
                   value);
    return fallback;
}

char *base_variable_setting(Variable variable, const char *value)
{
    return base_format("%s%s%s", base_variable_names[variable], value ? "=" : "",
                       value ? value : "");
}
