tools_mpirr_SOURCES = \
    tools/commands/agent.c \
    tools/commands/check.c \
    tools/commands/debug.c \
    tools/commands/diff.c \
    tools/commands/dump.c \
    tools/commands/export.c \
    tools/commands/extract.c \
    tools/commands/gather.c \
    tools/commands/hunt.c \
    tools/commands/info.c \
    tools/commands/main.c \
    tools/commands/messages.c \
    tools/commands/pack.c \
    tools/commands/races.c \
    tools/commands/record.c \
    tools/commands/replay.c \
    tools/commands/report.c
