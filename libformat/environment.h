/* Which variables of the environment a record may hold.
 *
 * An environment has the job's settings, but also passwords, and records are sent to other people.
 * So a record has only the variables that there is a reason to keep, and none that looks secret
 * unless the user has named it.
 */
#ifndef LIBFORMAT_ENVIRONMENT_H
#define LIBFORMAT_ENVIRONMENT_H

#include <stdbool.h>

#include "libbase/variables.h"

bool format_environment_name_is_secret(const char *name);
bool format_environment_value_is_secret(const char *value);

/* Whether the variable says where programs, libraries or modules are. */
bool format_environment_is_search_path(const char *name);

/* Whether the name fits one of the patterns, with commas between them, in one of mpirr's. */
bool format_environment_is_listed(Variable list, const char *name);

#endif
