#include "libformat/status.h"

#include <sys/param.h>

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

void format_activity_sanitize(Activity *activity)
{
    activity->need_count = MIN(activity->need_count, STATUS_NEEDS);
    if (activity->state > ACTIVITY_POLLING)
        activity->state = ACTIVITY_UNUSED;
}

void format_status_sanitize(RankStatus *status)
{
    format_activity_sanitize(&status->activity);
    Ending *ending = &status->ending;
    if (ending->kind > ENDING_MPI_ERROR ||
        (ending->kind == ENDING_KILLED && status->calls > ending->calls))
        ending->kind = ENDING_NONE;
    TERMINATE(ending->text);
    format_backtrace_sanitize(&ending->backtrace);
}

void format_backtrace_sanitize(Backtrace *trace)
{
    trace->frame_count = MIN(trace->frame_count, STATUS_FRAMES);
    trace->module_count = MIN(trace->module_count, STATUS_MODULES);
    for (uint32_t i = 0; i < trace->frame_count; i++)
        if (trace->frames[i].module >= trace->module_count)
            trace->frames[i].module = STATUS_MODULES;
    for (int i = 0; i < STATUS_MODULES; i++)
        format_module_sanitize(&trace->modules[i]);
}

void format_module_sanitize(Module *module)
{
    TERMINATE(module->path);
    TERMINATE(module->build_id);
}
