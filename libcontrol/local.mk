noinst_LIBRARIES += libcontrol/libcontrol.a
libcontrol_libcontrol_a_CFLAGS = $(PRELOAD_CFLAGS)
libcontrol_libcontrol_a_SOURCES = \
    libcontrol/board.c libcontrol/board.h \
    libcontrol/snapshot.c libcontrol/snapshot.h \
    libcontrol/plan.h
