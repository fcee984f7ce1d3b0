tools_libtools_a_SOURCES += \
    tools/launch/diagnose.c tools/launch/diagnose.h \
    tools/launch/environment.c tools/launch/environment.h \
    tools/launch/input.c tools/launch/input.h \
    tools/launch/job.c tools/launch/job.h \
    tools/launch/keeper.c tools/launch/keeper.h \
    tools/launch/launch.c tools/launch/launch.h
