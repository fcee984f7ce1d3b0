tools_libtools_a_SOURCES += \
    tools/agent/agent.h \
    tools/agent/recording.c \
    tools/agent/replay.c \
    tools/agent/requests.c tools/agent/requests.h \
    tools/agent/sweeper.c \
    tools/agent/tails.c tools/agent/tails.h
