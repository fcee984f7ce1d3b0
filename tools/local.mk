TOOLS_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS) $(JANSSON_CFLAGS) \
    -DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"'
TOOLS_LIBS = tools/libtools.a liblog/liblog.a $(DW_LIBS) $(JANSSON_LIBS) $(DEMANGLE_LIBS) \
    $(ZLIB_LIBS) -lpthread

# What subcommands share. One file a line.
noinst_LIBRARIES += tools/libtools.a
tools_libtools_a_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_libtools_a_SOURCES = tools/cli.c tools/cli.h
tools_libtools_a_SOURCES += tools/debug/gdb.c tools/debug/gdb.h
tools_libtools_a_SOURCES += tools/debug/position.c tools/debug/position.h
tools_libtools_a_SOURCES += tools/debug/session.c tools/debug/session.h
tools_libtools_a_SOURCES += tools/debug/solo.c tools/debug/solo.h
tools_libtools_a_SOURCES += tools/board.c tools/board.h
tools_libtools_a_SOURCES += tools/diagnose.c tools/diagnose.h
tools_libtools_a_SOURCES += tools/environment.c tools/environment.h
tools_libtools_a_SOURCES += tools/events.c tools/events.h
tools_libtools_a_SOURCES += tools/folder.c tools/folder.h
tools_libtools_a_SOURCES += tools/input.c tools/input.h
tools_libtools_a_SOURCES += tools/job.c tools/job.h
tools_libtools_a_SOURCES += tools/json.c tools/json.h
tools_libtools_a_SOURCES += tools/keeper.c tools/keeper.h
tools_libtools_a_SOURCES += tools/launch.c tools/launch.h
tools_libtools_a_SOURCES += tools/process.c tools/process.h
tools_libtools_a_SOURCES += tools/ranks.c tools/ranks.h
tools_libtools_a_SOURCES += tools/record.c tools/record.h
tools_libtools_a_SOURCES += tools/recording.c tools/recording.h
tools_libtools_a_SOURCES += tools/replay.c tools/replay.h
tools_libtools_a_SOURCES += tools/stall.c tools/stall.h
tools_libtools_a_SOURCES += tools/story.c tools/story.h
tools_libtools_a_SOURCES += tools/story_json.c
tools_libtools_a_SOURCES += tools/story_text.c
tools_libtools_a_SOURCES += tools/symbols.c tools/symbols.h
tools_libtools_a_SOURCES += tools/terminal.c tools/terminal.h
tools_libtools_a_SOURCES += tools/text.c tools/text.h
tools_libtools_a_SOURCES += tools/verdict.c tools/verdict.h
tools_libtools_a_SOURCES += tools/verdict_text.c
tools_libtools_a_SOURCES += tools/waits.c tools/waits.h
tools_libtools_a_SOURCES += tools/watch.c tools/watch.h

gdbscriptdir = $(pkglibdir)
dist_gdbscript_DATA = tools/debug/mpirr.py tools/debug/solo.py

bin_PROGRAMS += tools/mpirr
tools_mpirr_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_mpirr_LDADD = $(TOOLS_LIBS)
tools_mpirr_DEPENDENCIES = tools/libtools.a liblog/liblog.a
tools_mpirr_SOURCES = tools/main.c
tools_mpirr_SOURCES += tools/commands/replay.c
tools_mpirr_SOURCES += tools/commands/record.c
tools_mpirr_SOURCES += tools/commands/debug.c
tools_mpirr_SOURCES += tools/commands/gather.c
tools_mpirr_SOURCES += tools/commands/info.c
tools_mpirr_SOURCES += tools/commands/dump.c
tools_mpirr_SOURCES += tools/commands/check.c
