tools_libtools_a_SOURCES += \
    tools/export/clog2.c \
    tools/export/formats.h \
    tools/export/output.c tools/export/output.h \
    tools/export/perfetto.c \
    tools/export/selection.c tools/export/selection.h \
    tools/export/timeline.c tools/export/timeline.h

if HAVE_OTF2
tools_libtools_a_SOURCES += tools/export/otf2.c tools/export/otf2.h tools/export/otf2_definitions.c
TOOLS_CPPFLAGS += $(OTF2_CFLAGS)
TOOLS_LIBS += $(OTF2_LIBS)
endif
