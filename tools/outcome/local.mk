tools_libtools_a_SOURCES += \
    tools/outcome/outcome.h \
    tools/outcome/collectives.c tools/outcome/collectives.h \
    tools/outcome/cycle.c tools/outcome/cycle.h \
    tools/outcome/files.c tools/outcome/files.h \
    tools/outcome/fit.c tools/outcome/fit.h \
    tools/outcome/jobs.c tools/outcome/jobs.h \
    tools/outcome/summary.c tools/outcome/summary.h \
    tools/outcome/summary_json.c \
    tools/outcome/summary_text.c \
    tools/outcome/thread_text.c tools/outcome/thread_text.h \
    tools/outcome/waits.c tools/outcome/waits.h
