tools_libtools_a_SOURCES += \
    tools/hunt/culprit.c tools/hunt/culprit.h \
    tools/hunt/culprit_text.c \
    tools/hunt/explore.c tools/hunt/explore.h \
    tools/hunt/folder.c tools/hunt/folder.h \
    tools/hunt/hunt.c tools/hunt/hunt.h \
    tools/hunt/lead.c tools/hunt/lead.h \
    tools/hunt/plan.c \
    tools/hunt/script.c tools/hunt/script.h \
    tools/hunt/trial.c tools/hunt/trial.h
