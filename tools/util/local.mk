tools_libtools_a_SOURCES += \
    tools/util/cli.c tools/util/cli.h \
    tools/util/debuginfod.c tools/util/debuginfod.h \
    tools/util/draft.c tools/util/draft.h \
    tools/util/folder.c tools/util/folder.h \
    tools/util/json.c tools/util/json.h \
    tools/util/process.c tools/util/process.h \
    tools/util/ranks.c tools/util/ranks.h \
    tools/util/symbols.c tools/util/symbols.h \
    tools/util/terminal.c tools/util/terminal.h \
    tools/util/text.c tools/util/text.h \
    tools/util/unpack.c tools/util/unpack.h
