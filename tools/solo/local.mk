tools_libtools_a_SOURCES += \
    tools/solo/describe.c \
    tools/solo/extraction.c tools/solo/extraction.h \
    tools/solo/launch.c \
    tools/solo/run.c \
    tools/solo/solo.h
