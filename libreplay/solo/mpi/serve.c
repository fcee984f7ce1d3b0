#include "libreplay/solo/mpi/serve.h"

#include "libreplay/extract/mpi/query.h"
#include "libreplay/solo/mpi/standin.h"

/* This thread's next note, from just past its envelope. */
static Note *take_note(const Visit *visit)
{
    for (uint64_t tries = 0;; tries++) {
        if (solo_log_is_over())
            solo_overrun(visit);
        Note *note = extract_note_open();
        if (!note)
            extract_fail_corrupt();
        uint64_t thread = 0;
        Envelope recorded;
        extract_envelope(note, &thread, &recorded);
        if (shim_threaded && thread != shim_thread.name) {
            solo_log_await_turn(thread, tries);
            continue;
        }
        solo.slot->awaits_turn = false;
        if (memcmp(&recorded, &visit->envelope, sizeof recorded) != 0)
            solo_diverge(&visit->envelope);
        return note;
    }
}

int solo_serve(Call *call)
{
    solo_log_reach_call(call);
    Visit *visit = extract_visit_begin(call, sizeof *visit);
    bool is_init = format_call_info(call->id)->shape == SHAPE_INIT;
    int own = is_init ? solo_init(call) : solo_standin_prepare(call);
    Note *note = take_note(visit);
    if (own != MPI_SUCCESS &&
        extract_number(&(Note){.reading = true, .in = note->in}, 0) == MPI_SUCCESS)
        extract_fail("%s fails in a single process, with error class %d.",
                     format_call_name(call->id), shim_error_class(own));
    int result = extract_visit_end(visit, note, MPI_SUCCESS);
    shim.status->polls += call->missed;
    solo.slot->events = extract.totals.notes;
    solo.slot->exhausted = solo_log_is_over();
    solo_log_check_end();
    solo_standin_finish(visit, result);
    extract_visit_free(visit);
    return result;
}

/* MPI_Win_sync shows what others have stored, so it has a place in the order of calls. */
int solo_query(Call *call)
{
    if (call->id == CALL_MPI_Win_get_attr)
        return solo_standin_window_attribute(call);
    return call->id == CALL_MPI_Win_sync ? solo_serve(call) : extract_query(call);
}
