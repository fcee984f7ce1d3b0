tools_libtools_a_SOURCES += \
    tools/launch/apptainer.c \
    tools/launch/diagnose.c tools/launch/diagnose.h \
    tools/launch/environment.c tools/launch/environment.h \
    tools/launch/input.c tools/launch/input.h \
    tools/launch/installation.c tools/launch/installation.h \
    tools/launch/job.c tools/launch/job.h tools/launch/job_spec.h \
    tools/launch/launcher.c tools/launch/launcher.h \
    tools/launch/hydra.c tools/launch/openmpi.c tools/launch/srun.c \
    tools/launch/sweepers.c tools/launch/sweepers.h \
    tools/launch/variables.c tools/launch/variables.h \
    tools/launch/leftovers.c tools/launch/leftovers.h \
    tools/launch/reaper.c tools/launch/reaper.h \
    tools/launch/relaunch.c tools/launch/relaunch.h \
    tools/launch/setenv.c tools/launch/setenv.h
