tools_libtools_a_SOURCES += \
    tools/solo/command.c \
    tools/solo/describe.c \
    tools/solo/extraction.c tools/solo/extraction.h \
    tools/solo/find.c \
    tools/solo/replay.c \
    tools/solo/solo.h
