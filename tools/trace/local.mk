tools_libtools_a_SOURCES += \
    tools/trace/store.c tools/trace/store.h
