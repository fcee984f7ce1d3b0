tools_libtools_a_SOURCES += \
    tools/debug/gdb.c tools/debug/gdb.h \
    tools/debug/pdb.c tools/debug/pdb.h \
    tools/debug/position.c tools/debug/position.h \
    tools/debug/relay.c tools/debug/relay.h \
    tools/debug/search.c tools/debug/search.h \
    tools/debug/session.c tools/debug/session.h \
    tools/debug/solo.c tools/debug/solo.h

gdbscriptdir = $(pkglibdir)
dist_gdbscript_DATA = tools/debug/mpirr.py tools/debug/mpirr_commands.py tools/debug/solo.py
dist_gdbscript_DATA += tools/debug/mpirr_origin.py tools/debug/mpirr_ranks.py
dist_gdbscript_DATA += tools/debug/mpirr_frames.py
dist_gdbscript_DATA += tools/debug/start_pdb.py
