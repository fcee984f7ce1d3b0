/* gdb writes to a rank to set a variable, and also to call a function: it moves the registers to
 * the function, continues to its return, and puts them back. A call is no part of the run, so
 * history keeps only its effects. */
#include "tools/reverse/travel.h"

static bool is_same_place(const Registers *one, const Registers *other)
{
    return one->rip == other->rip && one->rsp == other->rsp;
}

static const Registers *registers_of(const Process *process, pid_t id)
{
    const Thread *thread = reverse_process_thread(process, id);
    return id == process->running || !thread ? &process->registers : &thread->registers;
}

Process *reverse_edit_begin(Timeline *timeline, pid_t thread)
{
    Process *view = reverse_timeline_view(timeline);
    if (view == timeline->live && (!thread || thread == view->running)) {
        if (!timeline->is_edited)
            reverse_timeline_cut(timeline);
        timeline->is_edited = true;
        return view;
    }
    if (!timeline->diversion) {
        timeline->diversion = reverse_process_fork(view);
        timeline->diversion->is_diverted = true;
        timeline->diversion_ran = false;
    }
    if (thread && thread != timeline->diversion->running) {
        reverse_process_save_thread(timeline->diversion);
        reverse_process_load_thread(timeline->diversion, thread);
    }
    return timeline->diversion;
}

/* The checkpoint that a call began at, if the live process has just been put back there. */
static Checkpoint *find_call_site(const Timeline *timeline)
{
    const Registers *now = &timeline->live->registers;
    Checkpoint *site = timeline->last;
    while (site && !(site->is_call_site && is_same_place(&site->goal.process->registers, now)))
        site = site->previous;
    return !site || is_same_place(&timeline->last->goal.process->registers, now) ? NULL : site;
}

static void keep_edit(Timeline *timeline)
{
    Checkpoint *site = find_call_site(timeline);
    timeline->is_edited = false;
    if (site) {
        reverse_timeline_go_to(timeline, site);
        while (timeline->last != site)
            reverse_timeline_remove(timeline, timeline->last);
    }
    Checkpoint *before = timeline->last;
    bool has_left = !is_same_place(&before->goal.process->registers, &timeline->live->registers);
    before->is_call_site = has_left;
    reverse_timeline_add_gap(timeline, GAP_EDIT);
    reverse_timeline_go_to(timeline, timeline->last);
}

bool reverse_edit_end(Timeline *timeline, bool is_forward)
{
    Process *diversion = timeline->diversion;
    if (diversion) {
        timeline->diversion = NULL;
        const Registers *origin = registers_of(reverse_timeline_view(timeline), diversion->running);
        if (is_forward && !is_same_place(origin, &diversion->registers)) {
            timeline->diversion = diversion;
            timeline->diversion_ran = true;
            return true;
        }
        if (!timeline->diversion_ran)
            timeline->say("The past cannot be changed, so your change is undone. 'run' starts a "
                          "run that can be.\n");
        reverse_process_free(diversion);
    }
    if (timeline->is_edited)
        keep_edit(timeline);
    return false;
}
