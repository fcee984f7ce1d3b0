/* mpirr debug */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/util/cli.h"
#include "tools/debug/gdb.h"
#include "tools/debug/pdb.h"
#include "tools/debug/solo.h"
#include "tools/util/ranks.h"

enum { MOST_RANKS = 64, CALLS_IN_REVERSE = 10 };

static Session session;
static RankList chosen;
static const char *gdb = "gdb";
static const char *replacement;
static bool wait_only, reverse, no_verify;
static bool pdb;
static long long from_call = -1;

static void add_ranks(const char *list)
{
    tool_cli_add_ranks(&chosen, list);
}

static const Option options[] = {
    {"rank", 'r', "LIST", "the ranks to debug, such as 3 or 0,4-7", .each = add_ranks},
    {"gdb", 0, "PROGRAM", "run PROGRAM instead of gdb", .text = &gdb},
    {"pdb", .help = "for an extract of a Python program: use pdb, not gdb", .flag = &pdb},
    {"wait", .help = "start no gdb: print how to attach, as from an IDE", .flag = &wait_only},
    {"command", 'c', "COMMAND", "a shell command to run instead of the recorded one",
     .text = &replacement},
    {"reverse", .help = "for an extract: record its last calls, to step backwards",
     .flag = &reverse},
    {"from", 0, "CALL", "the same, from this call on", .number = &from_call},
    {"no-verify", .help = "for an extract: do not check the data that the rank sends",
     .flag = &no_verify},
    TOOL_REPLAY_OPTIONS(session.spec),
    TOOL_TREE_OPTIONS(session.spec.files),
    {0},
};

static bool list_ranks(const Record *record)
{
    session.ranks = base_alloc(MOST_RANKS, sizeof *session.ranks);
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
        BoardProcess process = debug_session_process(&session, session.ranks[i]);
        pid_t pid = process.pid ? process.pid : process.own_pid;
        base_remark("rank %d is process %d on %s, and waits for a debugger\n"
                    "  here:              gdb -p %d\n"
                    "  from another host: ssh -t %s gdb -p %d\n"
                    "  from an IDE:       attach to process %d, or to 'gdbserver --attach "
                    "localhost:2345 %d'",
                    session.ranks[i], pid, process.host, pid, process.host, pid, pid, pid);
    }
    base_remark("Ctrl-C ends the replay");
    while (!tool_job_interruption() && tool_replay_poll(session.replay) != VERDICT_FINISHED)
        debug_session_tend(&session);
    return 0;
}

static int run_alone(const Arguments *arguments)
{
    if (wait_only || session.spec.partial)
        tool_cli_refuse("%s is for records", wait_only ? "--wait" : "--partial");
    if (chosen.count > 1 || (chosen.count && chosen.ranges->first != chosen.ranges->last))
        tool_cli_refuse("an extract runs one rank");
    RankFile file;
    if (!tool_solo_open(&file, arguments->operands[0], chosen.count ? chosen.ranges->first : -1))
        return EXIT_MPIRR;
    long long calls = (long long)file.status.calls;
    if (reverse && from_call < 0)
        from_call = MAX(calls - CALLS_IN_REVERSE + 1, 2);
    if (from_call >= 0 && (from_call < 2 || from_call > calls))
        tool_cli_refuse("recording can begin at calls 2 to %lld, after MPI has started", calls);
    SoloSpec spec = {&file,
                     NULL,
                     session.spec.job.directory,
                     session.spec.no_env,
                     no_verify,
                     session.spec.files};
    if (pdb)
        debug_pdb_exec(spec);
    else
        debug_solo_exec(spec, replacement, (uint64_t)MAX(from_call, 0), gdb, arguments->trailing);
    format_rank_close(&file);
    return EXIT_MPIRR;
}

static int run(const Arguments *arguments)
{
    tool_tree_settle(&session.spec.files);
    if (pdb && !tool_solo_is_named(arguments->operands[0]))
        tool_cli_refuse("--pdb needs an extract; 'mpirr extract' makes one");
    if (pdb && (reverse || from_call >= 0 || replacement || arguments->trailing))
        tool_cli_refuse("--pdb takes no --reverse, --from, --command or arguments for gdb");
    if (tool_solo_is_named(arguments->operands[0]))
        return run_alone(arguments);
    if (reverse || from_call >= 0 || no_verify)
        tool_cli_refuse(
            "--reverse, --from and --no-verify need an extract; 'mpirr extract' makes one");
    if (wait_only && arguments->trailing)
        tool_cli_refuse("--wait starts no gdb, so it takes no arguments for one");
    Record record;
    if (!format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    char *shell[] = {"sh", "-c", (char *)replacement, NULL};
    session.spec.record = &record;
    session.spec.job.command = replacement ? shell : NULL;
    int status = EXIT_MPIRR;
    if (list_ranks(&record) && debug_session_start(&session))
        status = wait_only ? wait_for_others() : debug_gdb_run(&session, gdb, arguments->trailing);
    debug_session_end(&session);
    format_record_close(&record);
    return status;
}

TOOL_COMMAND(.name = "debug", .summary = "replay with gdb attached to the rank that failed",
             .usage = "[DIR | SOLO] [OPTIONS] [-- GDB-ARGUMENTS...]",
             .description =
                 "Replays the record, with gdb attached to the rank that failed first and stopped\n"
                 "before the program's own code. In gdb, 'help mpirr' lists commands for moving\n"
                 "about in the record. Quitting gdb ends the job. Given the extract SOLO, gdb\n"
                 "runs that rank alone, and can step backwards.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
