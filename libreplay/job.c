#include "libreplay/job.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/jobs.h"
#include "libreplay/state.h"
#include "libshim/core/agent.h"
#include "libshim/core/process.h"
#include "libshim/core/state.h"

static bool is_unused(long slot)
{
    shim_agent_peek((int)slot);
    const char *board = base_variable(VARIABLE_BOARD);
    int fd = board ? open(board, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    uint32_t state;
    off_t offset = slot * (off_t)sizeof(BoardSlot) + (off_t)offsetof(BoardSlot, state);
    bool unused = base_read_at(fd, &state, sizeof state, offset) && state == BOARD_ABSENT;
    close(fd);
    return unused;
}

/* Moves past the number and the character that ends it. */
static int take_number(const char **list)
{
    char *end;
    int number = (int)strtol(*list, &end, 10);
    *list = end + (*end != '\0');
    return number;
}

static bool has_entry(const char *list)
{
    return *list && *list != '+';
}

bool replay_job_find(int rank)
{
    const char *list = base_variable(VARIABLE_JOBS);
    if (!list || replayer.slot)
        return true;
    bool found = false;
    int number = 1;
    while (!found && has_entry(list)) {
        number = take_number(&list);
        shim.first_slot = take_number(&list);
        found = rank < take_number(&list) && is_unused(shim.first_slot + rank);
    }
    replayer.is_earlier_job = has_entry(list);
    replayer.job_folder = format_jobs_folder(shim_process_record_dir(), number);
    return found;
}

void replay_job_enter(int rank)
{
    const char *list = base_variable(VARIABLE_JOBS);
    char *second = format_jobs_folder(shim_process_record_dir(), 2);
    if (!list && access(second, F_OK) == 0)
        base_fatal("%s holds several MPI jobs, which only 'mpirr replay' can tell apart",
                   shim_process_record_dir());
    free(second);
    /* The supervisor is about to end the command. */
    if (!replay_job_find(rank) && list && strchr(list, '+'))
        for (;;)
            pause();
}

const char *replay_job_folder(void)
{
    return replayer.job_folder ? replayer.job_folder : shim_process_record_dir();
}

bool replay_job_is_chosen(void)
{
    return !replayer.is_earlier_job;
}
