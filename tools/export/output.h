/* Puts a file or a folder in place whole, or not at all.
 *
 * It is written under another name by a child process, so that nothing is left behind however the
 * writing ends. Only something empty, or earlier output of the same kind, is ever replaced.
 */
#ifndef TOOLS_EXPORT_OUTPUT_H
#define TOOLS_EXPORT_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include "libbase/support.h"

enum { OUTPUT_SIGNATURE_REACH = 1024 };

/* Exactly one of the writers is set. A writer that fails calls export_output_fail. */
typedef struct {
    const char *what;      /* such as "a report" */
    const char *signature; /* found within OUTPUT_SIGNATURE_REACH bytes of the start */
    void (*write_file)(FILE *out, const void *subject);

    void (*write_folder)(const char *dir, const void *subject);
    const char *anchor;         /* the file in the folder that has the signature */
    const char *const *members; /* patterns for all that the folder may hold; ends with NULL */
} OutputKind;

/* False, after a remark, if `path` may not or cannot be written. "-" is standard output. */
bool export_output_check(const OutputKind *kind, const char *path);

/* Checks, writes and says so. False after a remark. */
bool export_output_write(const OutputKind *kind, const char *path, const void *subject);

_Noreturn void export_output_fail(const char *reason);

#endif
