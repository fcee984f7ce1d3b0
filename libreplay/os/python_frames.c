/* Gives gdb a thread's Python frames, without Python's debugging symbols. */
#include <inttypes.h>
#include <stdio.h>

#include "libformat/python.h"
#include "libshim/core/python.h"
#include "libshim/core/thread.h"

enum { ROOM = 16384 };

static void add_line(const PythonPlace *place, void *context)
{
    char *end = strchr(context, '\0');
    size_t room = ROOM - (size_t)(end - (char *)context);
    int length =
        snprintf(end, room, "%s\t%" PRIu64 "\t%s\n", format_python_function(place->module.build_id),
                 place->line, place->module.path);
    if ((size_t)length >= room)
        *end = '\0';
}

/* A line for each frame, the innermost first: its function, line and file, with tabs between. */
EXPORTED const char *mpirr_python_frames(void);
const char *mpirr_python_frames(void)
{
    static char text[ROOM];
    *text = '\0';
    if (shim_thread.python_exception)
        shim_python_visit_text(shim_thread.python_exception, add_line, text);
    else
        shim_python_visit(add_line, text);
    return text;
}
