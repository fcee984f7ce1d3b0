tools_libtools_a_SOURCES += \
    tools/supervise/board.c tools/supervise/board.h \
    tools/supervise/recording.c tools/supervise/recording.h \
    tools/supervise/replay.c tools/supervise/replay.h \
    tools/supervise/stall.c tools/supervise/stall.h \
    tools/supervise/verdict.c tools/supervise/verdict.h \
    tools/supervise/verdict_text.c \
    tools/supervise/watch.c tools/supervise/watch.h
