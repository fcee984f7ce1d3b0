/* mpirr debug */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "tools/util/cli.h"
#include "tools/debug/gdb.h"
#include "tools/debug/pdb.h"
#include "tools/debug/solo.h"
#include "tools/util/ranks.h"

enum { MOST_RANKS = 64 };

static Session session;
static RankList chosen;
static const char *gdb = "gdb";
static const char *replacement;
static const char *budget;
static bool wait_only, reverse, no_reverse, no_verify;
static bool pdb;
static long long from_call = -1;

static const Option options[] = {
    {"rank", 'r', "LIST", "the ranks to debug, such as 3 or 0,4-7", .ranks = &chosen},
    {"gdb", 0, "PROGRAM", "run PROGRAM instead of gdb", .text = &gdb},
    {"pdb", .help = "for an extract of a Python program: use pdb, not gdb", .flag = &pdb},
    {"wait", .help = "start no gdb: print how to attach, as from an IDE", .flag = &wait_only},
    {"command", 'c', "COMMAND", "a shell command to run instead of the recorded one",
     .text = &replacement},
    {"reverse", .help = "for a record: extract the rank, so that it can run backwards",
     .flag = &reverse},
    {"from", 0, "CALL", "the same, and run to this call first", .number = &from_call},
    {"checkpoint-memory", 0, "SIZE", "for going backwards (default: a quarter of the memory)",
     .text = &budget},
    {"no-reverse", .help = "for an extract: let gdb run it natively, forward only",
     .flag = &no_reverse},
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
                    "  from an IDE:       attach to process %d, or run 'gdbserver --attach "
                    "localhost:2345 %d' and connect to that port",
                    session.ranks[i], pid, process.host, pid, process.host, pid, pid, pid);
    }
    base_remark("Ctrl-C ends the replay");
    while (!tool_job_interruption() && tool_replay_poll(session.replay) != VERDICT_FINISHED)
        debug_session_tend(&session);
    return 0;
}

/* Refuses what does not suit a rank alone. Returns the rank that was named, or -1. */
static int settle_alone(SoloDebugging *how)
{
    if (wait_only || session.spec.partial)
        tool_cli_refuse("%s is for the ranks of a job, not for one alone",
                        wait_only ? "--wait" : "--partial");
    if (chosen.count > 1 || (chosen.count && chosen.ranges->first != chosen.ranges->last))
        tool_cli_refuse("an extract runs one rank");
    if (no_reverse && (reverse || budget))
        tool_cli_refuse("--no-reverse does not go with --reverse or --checkpoint-memory");
#if !defined(__x86_64__)
    if (reverse)
        tool_cli_refuse("going backwards needs an x86-64 processor");
#endif
    long long bytes = 0;
    if (budget && (!base_parse_size(budget, &bytes) || !bytes))
        tool_cli_refuse("--checkpoint-memory takes a size, such as 2G, not '%s'", budget);
    how->budget = (uint64_t)bytes;
    return chosen.count ? (int)chosen.ranges->first : -1;
}

/* The caller frees the path. NULL after a remark. */
static char *extract_rank(const char *name, int rank)
{
    Record record;
    if (!format_record_open(&record, name))
        return NULL;
    session.spec.record = &record;
    char *path =
        tool_ranks_check(&chosen, &record) ? debug_solo_extract(&session.spec, rank) : NULL;
    session.spec.record = NULL;
    format_record_close(&record);
    return path;
}

static int run_alone(const Arguments *arguments)
{
    const char *name = arguments->operands[0];
    SoloDebugging how = {.gdb = gdb,
                         .arguments = arguments->trailing,
                         .line = tool_solo_is_named(name) ? replacement : NULL,
                         .from = (uint64_t)MAX(from_call, 0),
                         .is_native = no_reverse};
    int rank = settle_alone(&how);
    char *path = tool_solo_is_named(name) ? base_format("%s", name) : extract_rank(name, rank);
    RankFile file;
    bool is_open = path && tool_solo_open(&file, path, rank);
    free(path);
    if (!is_open)
        return EXIT_MPIRR;
    long long calls = (long long)file.status.calls;
    if (from_call >= 0 && (from_call < 2 || from_call > calls))
        tool_cli_refuse("--from takes a call from 2 to %lld, after MPI has started", calls);
    SoloSpec spec = {&file,
                     NULL,
                     session.spec.job.directory,
                     session.spec.no_env,
                     no_verify,
                     session.spec.files};
    if (pdb)
        debug_pdb_exec(spec);
    else
        debug_solo_exec(spec, &how);
    format_rank_close(&file);
    return EXIT_MPIRR;
}

/* An IDE that has been given mpirr as its gdb asks this first, and will not wait for a replay. */
static void answer_version(char *const *arguments)
{
    for (; arguments && *arguments; arguments++) {
        if (strcmp(*arguments, "--version") == 0) {
            execlp(gdb, gdb, "--version", NULL);
            base_fatal("cannot run %s: %s", gdb, strerror(errno));
        }
    }
}

static int run(const Arguments *arguments)
{
    answer_version(arguments->trailing);
    tool_tree_settle(&session.spec.files);
    if (pdb && !tool_solo_is_named(arguments->operands[0]))
        tool_cli_refuse("--pdb needs an extract; 'mpirr extract' makes one");
    if (pdb && (reverse || from_call >= 0 || replacement || arguments->trailing))
        tool_cli_refuse("--pdb takes no --reverse, --from, --command or arguments for gdb");
    static char *shell[] = {"sh", "-c", NULL, NULL};
    shell[2] = (char *)replacement;
    session.spec.job.command = replacement ? shell : NULL;
    if (tool_solo_is_named(arguments->operands[0]) || reverse || from_call >= 0)
        return run_alone(arguments);
    if (no_verify || no_reverse || budget)
        tool_cli_refuse("--no-verify, --no-reverse and --checkpoint-memory are for a rank alone; "
                        "give an extract, or --reverse");
    if (wait_only && arguments->trailing)
        tool_cli_refuse("--wait starts no gdb, so it takes no arguments for one");
    Record record;
    if (!format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    session.spec.record = &record;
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
                 "about in the record. Quitting gdb ends the job. Given the extract SOLO, or\n"
                 "with --reverse, gdb runs one rank alone, and can go backwards.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
