#include "tools/agent/tails.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/variables.h"
#include "libcontrol/agent.h"
#include "libformat/jobs.h"
#include "tools/util/terminal.h"

/* Seconds. */
static const double TICK = 0.05;

void agent_roll_open(Roll *roll, const char *dir, uint64_t pid_namespace)
{
    *roll = (Roll){.pid_namespace = pid_namespace,
                   .path = base_format(ROLL_FILE_FORMAT, dir, base_identity_machine()),
                   .fd = -1};
    tool_tails_open(&roll->tails, dir, 1, false);
}

static void seal(const TailSource *tails, const TailRank *rank)
{
    RankStatus status;
    if (!rank->ended || !format_rank_peek(rank->tail_dir, rank->number, &status))
        return;
    RankFile file;
    if (format_rank_open(&file, tails->dir, rank->number))
        format_rank_seal(&file);
    format_rank_close(&file);
}

/* The lock keeps an agent and a sweeper apart. */
void agent_roll_seal(Roll *roll)
{
    const TailSource *tails = &roll->tails;
    if (roll->ended_when_sealed == tails->ended)
        return;
    roll->ended_when_sealed = tails->ended;
    TEMP_FAILURE_RETRY(flock(roll->fd, LOCK_EX));
    for (int i = 0; i < tails->count; i++)
        seal(tails, &tails->ranks[i]);
    flock(roll->fd, LOCK_UN);
}

bool agent_roll_read(Roll *roll)
{
    if (roll->fd < 0)
        roll->fd = open(roll->path, O_RDWR | O_CLOEXEC);
    TailSource *tails = &roll->tails;
    int job = tails->job;
    for (RollEntry entry; base_read_at(roll->fd, &entry, sizeof entry, roll->offset);) {
        roll->offset += (off_t)sizeof entry;
        if (roll->pid_namespace && entry.pid_namespace != roll->pid_namespace)
            continue;
        if (entry.job > tails->job) {
            const char *dir = tails->record;
            agent_roll_await(roll, 0);
            tool_tails_close(tails);
            tool_tails_open(tails, dir, entry.job, false);
            roll->ended_when_sealed = 0;
        }
        if (entry.job == tails->job)
            tool_tails_add(tails, entry.rank);
    }
    return tails->job != job;
}

bool agent_roll_await(Roll *roll, double seconds)
{
    TailSource *tails = &roll->tails;
    tool_tails_wait(tails, 0);
    for (double end = tool_seconds() + seconds;
         tails->ended < tails->count && tool_seconds() < end;)
        tool_tails_wait(tails, TICK);
    agent_roll_seal(roll);
    return tails->ended == tails->count;
}

void agent_roll_tidy(void)
{
    const char *top = base_variable(VARIABLE_TAIL_DIR);
    if (top)
        format_jobs_remove_empty(top);
}

void agent_roll_close(Roll *roll)
{
    tool_tails_close(&roll->tails);
    if (roll->fd >= 0)
        close(roll->fd);
    free(roll->path);
}
