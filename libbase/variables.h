/* The variables through which users and the mpirr command instruct the preloads. */
#ifndef LIBBASE_VARIABLES_H
#define LIBBASE_VARIABLES_H

#include <stdbool.h>

#define VARIABLE_PREFIX "MPIRR_"

typedef enum {
#define PUBLIC(name, meaning) VARIABLE_##name,
#define PRIVATE PUBLIC
#include "libbase/variables.def"
#undef PUBLIC
#undef PRIVATE
    VARIABLE_COUNT
} Variable;

/* With the prefix. NULL follows the last. */
extern const char *const base_variable_names[VARIABLE_COUNT + 1];

/* NULL if it is unset or empty. */
const char *base_variable(Variable variable);

/* Whether it is 1; `fallback` if it is unset or empty. Ends the process unless it is 0 or 1. */
bool base_variable_flag(Variable variable, bool fallback);

/* A number of bytes, such as 4096, 1.5G or 200MiB; each unit is 1,024 of the one before. */
bool base_parse_size(const char *text, long long *size);

/* The same of a variable; `fallback` if it is unset or empty. Ends the process if it is no size. */
long long base_variable_size(Variable variable, long long fallback);

/* "NAME=VALUE", or only "NAME" if `value` is NULL, which tells a job to unset it. The caller frees
 * it. */
char *base_variable_setting(Variable variable, const char *value);

#endif
