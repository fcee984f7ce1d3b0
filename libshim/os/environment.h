/* The variables that the program asks for by name.
 *
 * Each has its recorded value, or is absent as it was; the environment itself is not changed. A
 * variable stays real if it belongs to this very launch, or once the process has set it. Of one
 * that looks secret, the record says only that it was set.
 */
#ifndef LIBSHIM_OS_ENVIRONMENT_H
#define LIBSHIM_OS_ENVIRONMENT_H

/* For a question of the program's. Logs or replaces `value`, which is NULL if there is none. */
const char *shim_environment_exchange(const char *name, const char *value);

#endif
