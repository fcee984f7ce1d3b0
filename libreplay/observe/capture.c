#include "libreplay/observe/capture.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <unistd.h>

#include "libreplay/extract/serialize.h"
#include "libreplay/log.h"
#include "libreplay/observe/state.h"
#include "libshim/core/process.h"

/* The command stops the job once it sees the file. */
void extract_fail(const char *format, ...)
{
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    char *text = base_format("rank %d %s", replayer.file.rank, reason);
    if (symlink(text, base_format(REFUSAL_FILE_FORMAT, observing.capture_folder)) != 0 &&
        errno != EEXIST)
        base_remark("%s", text);
    _exit(EXIT_MPIRR);
}

/* Output that a crash finds in the buffer is lost, so a rank alone has to buffer as this one does.
 */
static int buffering_of_output(void)
{
    if (__fbufsize(stdout) == 1)
        return _IONBF;
    return __flbf(stdout) || isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF;
}

bool replay_capture_open(void)
{
    observing.capture_folder = shim_process_path(VARIABLE_EXTRACT);
    if (!observing.capture_folder)
        return false;
    Spool *spool = format_spool_open(observing.capture_folder, replayer.file.rank, false);
    if (!spool && errno != ENOENT)
        extract_fail("cannot write its extract in %s: %s", observing.capture_folder,
                     strerror(errno));
    if (!spool)
        return false;
    spool->buffering = buffering_of_output();
    spool->started = true;
    extract_open_to_capture(spool);
    shim.queries_wanted = true;
    return true;
}
