/* mpirr debug */
#include <stdlib.h>
#include <string.h>

#include "tools/cli.h"
#include "tools/debug/gdb.h"
#include "tools/ranks.h"

enum { MOST_RANKS = 64 };

static Session session;
static RankList chosen;
static const char *gdb = "gdb";
static const char *replacement;
static bool wait_only;

static void add_ranks(const char *list)
{
    tool_ranks_add(&chosen, list);
}

static const Option options[] = {
    {"rank", 'r', "LIST", "the ranks to debug, such as 3 or 0,4-7", .each = add_ranks},
    {"gdb", 0, "PROGRAM", "run PROGRAM instead of gdb", .text = &gdb},
    {"wait", .help = "start no gdb: print how to attach, as from an IDE", .flag = &wait_only},
    {"command", 'c', "COMMAND", "a shell command to run instead of the recorded one",
     .text = &replacement},
    TOOL_REPLAY_OPTIONS(session.spec),
    {0},
};

static bool list_ranks(const Record *record)
{
    session.ranks = log_alloc(MOST_RANKS, sizeof *session.ranks);
    for (int rank = 0; rank < record->size && chosen.count; rank++) {
        if (!tool_ranks_has(&chosen, rank))
            continue;
        if (session.rank_count == MOST_RANKS)
            tool_cli_refuse("at most %d ranks can be debugged at once", MOST_RANKS);
        session.ranks[session.rank_count++] = rank;
    }
    return tool_ranks_check(&chosen, record);
}

static int wait_for_others(void)
{
    for (size_t i = 0; i < session.rank_count; i++) {
        const BoardSlot *slot = &tool_replay_board(session.replay)[session.ranks[i]];
        log_remark("rank %d is process %d on %s, and waits for a debugger\n"
                   "  here:              gdb -p %d\n"
                   "  from another host: ssh -t %s gdb -p %d\n"
                   "  from an IDE:       attach to process %d, or to 'gdbserver --attach "
                   "localhost:2345 %d'",
                   session.ranks[i], slot->pid, slot->host, slot->pid, slot->host, slot->pid,
                   slot->pid, slot->pid);
    }
    log_remark("Ctrl-C ends the replay");
    while (!tool_job_interruption() && tool_replay_poll(session.replay) != VERDICT_FINISHED)
        debug_session_tend(&session);
    return 0;
}

static int run(const Arguments *arguments)
{
    if (wait_only && arguments->trailing)
        tool_cli_refuse("--wait starts no gdb, so it takes no arguments for one");
    Record record;
    if (!tool_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    char *shell[] = {"sh", "-c", (char *)replacement, NULL};
    session.spec.record = &record;
    session.spec.job.command = replacement ? shell : NULL;
    int status = EXIT_MPIRR;
    if (list_ranks(&record) && debug_session_start(&session))
        status = wait_only ? wait_for_others() : debug_gdb_run(&session, gdb, arguments->trailing);
    debug_session_end(&session);
    tool_record_close(&record);
    return status;
}

TOOL_COMMAND(.name = "debug", .summary = "replay with gdb attached to the rank that failed",
             .usage = "[DIR] [OPTIONS] [-- GDB-ARGUMENTS...]",
             .description =
                 "Replays the record, with gdb attached to the rank that failed first and stopped\n"
                 "before the program's own code. In gdb, 'help mpirr' lists commands for moving\n"
                 "about in the record. Quitting gdb ends the job.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
