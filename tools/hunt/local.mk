tools_libtools_a_SOURCES += \
    tools/hunt/culprit.c tools/hunt/culprit.h \
    tools/hunt/culprit_text.c \
    tools/hunt/explore.c tools/hunt/explore.h \
    tools/hunt/folder.c tools/hunt/folder.h \
    tools/hunt/hunt.c tools/hunt/hunt.h \
    tools/hunt/alternative.c tools/hunt/alternative.h \
    tools/hunt/plan.c \
    tools/hunt/schedule.c tools/hunt/schedule.h \
    tools/hunt/threads.c tools/hunt/threads.h \
    tools/hunt/trial.c tools/hunt/trial.h \
    tools/hunt/variations.c tools/hunt/variations.h
