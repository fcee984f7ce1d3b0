#include "libformat/environment.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "libbase/support.h"

bool format_environment_name_is_secret(const char *name)
{
    static const char *const patterns[] = {"*KEY*",
                                           "*SECRET*",
                                           "*TOKEN*",
                                           "*PASSW*",
                                           "*PASSPHRASE*",
                                           "*PASSCODE*",
                                           "*PASS",
                                           "*PASS_*",
                                           "*?PWD",
                                           "*_PW",
                                           "*CRED*",
                                           "*AUTH*",
                                           "*COOKIE*",
                                           "*PRIVATE*",
                                           "*_PAT",
                                           "*JWT*",
                                           "*_DSN",
                                           "*WEBHOOK*",
                                           "*SESSION*",
                                           "*SIGNATURE*",
                                           "*BEARER*",
                                           "*CONNECTION_STRING*",
                                           NULL};
    return base_matches_any(name, patterns);
}

/* As in scheme://user:password@host, where a token may also stand for both. */
static bool has_login(const char *value)
{
    for (const char *at = value; (at = strstr(at, "://")); at++)
        if (strchr(at, '@'))
            return true;
    const char *host = strchr(value, '@');
    return host && memchr(value, ':', (size_t)(host - value)) &&
           !memchr(value, '/', (size_t)(host - value));
}

bool format_environment_value_is_secret(const char *value)
{
    static const char *const parts[] = {"password", "passwd=", "pwd=",    "secret=",   "token=",
                                        "key=",     "sig=",    "bearer ", "-----BEGIN"};
    static const char *const starts[] = {"ghp_",  "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-",
                                         "xoxp-", "sk-",  "hf_",  "AKIA",        "eyJ"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(value, parts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(value, starts[i], strlen(starts[i])) == 0 && strlen(value) >= 20)
            return true;
    return has_login(value);
}

bool format_environment_is_search_path(const char *name)
{
    static const char *const names[] = {"PATH",       "LD_LIBRARY_PATH", "PYTHONPATH",
                                        "PYTHONHOME", "PYTHONUSERBASE",  "PERL5LIB",
                                        "R_LIBS",     "JULIA_LOAD_PATH", "JULIA_DEPOT_PATH",
                                        "CLASSPATH",  "HDF5_PLUGIN_PATH"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool format_environment_is_listed(Variable list, const char *name)
{
    for (const char *rest = base_variable(list); rest && *rest;) {
        char pattern[256];
        size_t length = strcspn(rest, ",");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, rest);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        rest += length + (rest[length] == ',');
    }
    return false;
}
