# Only for x86-64. Elsewhere gdb runs a rank alone by itself, and only forward.
if X86_64
TOOLS_LIBS += -lZydis
tools_libtools_a_SOURCES += \
    tools/reverse/backward.c \
    tools/reverse/budget.c tools/reverse/budget.h \
    tools/reverse/condition.c tools/reverse/condition.h \
    tools/reverse/control.c \
    tools/reverse/copy.c tools/reverse/copy.h \
    tools/reverse/edit.c \
    tools/reverse/forward.c \
    tools/reverse/goal.c tools/reverse/goal.h \
    tools/reverse/inspect.c \
    tools/reverse/instruction.c tools/reverse/instruction.h \
    tools/reverse/live.c tools/reverse/live.h \
    tools/reverse/log.c tools/reverse/log.h \
    tools/reverse/points.c tools/reverse/points.h \
    tools/reverse/probe.c tools/reverse/probe.h \
    tools/reverse/process.c tools/reverse/process.h \
    tools/reverse/processor.c tools/reverse/processor.h \
    tools/reverse/registers.c tools/reverse/registers.h \
    tools/reverse/run.c tools/reverse/run.h \
    tools/reverse/server.c tools/reverse/server.h \
    tools/reverse/session.h \
    tools/reverse/start.c tools/reverse/start.h \
    tools/reverse/syscalls.c tools/reverse/syscalls.h \
    tools/reverse/tick.c tools/reverse/tick.h \
    tools/reverse/timeline.c tools/reverse/timeline.h \
    tools/reverse/travel.h \
    tools/reverse/wire.c tools/reverse/wire.h
endif
