#include "libreplay/search/start.h"

#include "libbase/variables.h"
#include "libreplay/guess.h"
#include "libreplay/job.h"
#include "libreplay/log.h"
#include "libreplay/search/copies.h"
#include "libreplay/search/lines.h"
#include "libreplay/search/names.h"
#include "libreplay/search/search.h"
#include "libreplay/stop.h"

void search_start(int rank)
{
    Question *question = &search.question;
    if (search.is_begun || rank < 0 || !replay_job_is_chosen() ||
        !control_search_decode(base_variable(VARIABLE_SEARCH), question, sizeof *question))
        return;
    search.is_begun = true;
    search_thread.is_busy = true;
    search.finding = (Finding *)replay_log_slot(rank)->finding;
    if (question->rank >= 0 && question->rank != rank)
        question->action = SEARCH_NOTHING;
    if (question->action == SEARCH_MATCH && question->moment.peer != rank)
        question->moment.ordinal = question->from = 0;
    replay_stop_admit_debugger();
    search_names_open();
    search_copies_open();
    if (search_awaits(MOMENT_LINE))
        search_lines_open();
    if (search_is_on())
        search_open();
    search_thread.is_busy = false;
}

/* One constructor does both, so that a rank has its names before it waits for a debugger. */
static __attribute__((constructor)) void start_early(void)
{
    if (!base_variable(VARIABLE_SEARCH) && !base_variable(VARIABLE_DEBUG))
        return;
    int rank = replay_guess_rank();
    search_start(rank);
    search_thread.is_busy = true;
    replay_stop_at_gate(rank);
    search_thread.is_busy = false;
}
