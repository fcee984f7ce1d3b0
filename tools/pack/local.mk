tools_libtools_a_SOURCES += \
    tools/pack/archive.c \
    tools/pack/binary.c tools/pack/binary.h \
    tools/pack/contents.c \
    tools/pack/pack.h \
    tools/pack/software.c
