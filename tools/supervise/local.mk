tools_libtools_a_SOURCES += \
    tools/supervise/earlier_jobs.c tools/supervise/earlier_jobs.h \
    tools/supervise/advice.c tools/supervise/advice.h \
    tools/supervise/early.c tools/supervise/early.h \
    tools/supervise/judge.c tools/supervise/judge.h \
    tools/supervise/monitor.c tools/supervise/monitor.h \
    tools/supervise/other_files.c tools/supervise/other_files.h \
    tools/supervise/output.c tools/supervise/output.h \
    tools/supervise/record_hosts.c tools/supervise/record_hosts.h \
    tools/supervise/record_job.c tools/supervise/record_job.h \
    tools/supervise/record_task.c tools/supervise/record_task.h \
    tools/supervise/record_watch.c tools/supervise/record_watch.h \
    tools/supervise/replay_hosts.c tools/supervise/replay_hosts.h \
    tools/supervise/replay.c tools/supervise/replay.h \
    tools/supervise/replay_job.c tools/supervise/replay_job.h \
    tools/supervise/seal.c tools/supervise/seal.h \
    tools/supervise/source.c tools/supervise/source.h \
    tools/supervise/source_board.c tools/supervise/source_board.h \
    tools/supervise/source_tails.c tools/supervise/source_tails.h \
    tools/supervise/supervisor.c tools/supervise/supervisor.h \
    tools/supervise/tree.c tools/supervise/tree.h \
    tools/supervise/verdict.h \
    tools/supervise/evidence.h \
    tools/supervise/verdict_text.c tools/supervise/verdict_text.h \
    tools/supervise/waiting.c tools/supervise/waiting.h
