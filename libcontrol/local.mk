noinst_LIBRARIES += libcontrol/libcontrol.a
libcontrol_libcontrol_a_CFLAGS = $(PRELOAD_CFLAGS)
libcontrol_libcontrol_a_SOURCES = \
    libcontrol/agent.h \
    libcontrol/board.c libcontrol/board.h \
    libcontrol/snapshot.c libcontrol/snapshot.h \
    libcontrol/holds.h \
    libcontrol/plan.h \
    libcontrol/search.c libcontrol/search.h \
    libcontrol/tree.c libcontrol/tree.h \
    libcontrol/tree_make.c libcontrol/tree_make.h \
    libcontrol/tree_restore.c libcontrol/tree_restore.h
