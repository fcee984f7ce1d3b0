#include "libreplay/solo/mpi/serve.h"

#include "libreplay/extract/mpi/query.h"
#include "libshim/core/flush.h"
#include "libreplay/solo/mpi/handles.h"

/* This thread's next note, from just past its envelope. */
static Note *take_note(const CallFrame *frame)
{
    for (uint64_t tries = 0;; tries++) {
        if (solo_log_is_over())
            solo_overrun(frame);
        Note *note = extract_note_open();
        if (!note)
            extract_fail_corrupt();
        uint64_t thread = 0;
        Envelope recorded;
        extract_envelope(note, &thread, &recorded);
        if (shim.threaded && thread != shim_thread.name) {
            solo_log_await_turn(thread, tries);
            continue;
        }
        solo.slot->awaits_turn = false;
        if (memcmp(&recorded, &frame->envelope, sizeof recorded) != 0)
            solo_diverge(&frame->envelope);
        return note;
    }
}

int solo_serve(Call *call)
{
    solo_log_reach_call(call);
    CallFrame *frame = extract_frame_begin(call, sizeof *frame);
    bool is_init = format_call_info(call->id)->shape == SHAPE_INIT;
    int own = is_init ? solo_init(call) : solo_handles_prepare(call);
    Note *note = take_note(frame);
    if (own != MPI_SUCCESS &&
        extract_number(&(Note){.reading = true, .in = note->in}, 0) == MPI_SUCCESS)
        extract_fail("%s fails in a single process, with error class %d.",
                     format_call_name(call->id), shim_error_class(own));
    int result = extract_frame_end(frame, note, MPI_SUCCESS);
    shim.status->polls += call->missed;
    solo.slot->events = extract.totals.notes;
    solo.slot->exhausted = solo_log_is_over();
    solo_log_check_end();
    solo_handles_finish(frame, result);
    extract_frame_free(frame);
    return result;
}

int solo_query(Call *call)
{
    if (call->id == CALL_MPI_Win_get_attr)
        return solo_handles_window_attribute(call);
    Idling idling = shim_flush_idling(call->id);
    if (idling == IDLE_REVEALING)
        return solo_serve(call);
    return idling == IDLE_UNSEEN ? MPI_SUCCESS : extract_query(call);
}

/* The window has one rank here, whose memory must not pass for another's. */
int solo_window_map(Call *call)
{
    extract_fail("%s asks for memory that ranks share, which an extract does not have.",
                 format_call_name(call->id));
}
