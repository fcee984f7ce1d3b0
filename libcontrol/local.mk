noinst_LIBRARIES += libcontrol/libcontrol.a
libcontrol_libcontrol_a_CFLAGS = $(PRELOAD_CFLAGS)
libcontrol_libcontrol_a_SOURCES = \
    libcontrol/board.h \
    libcontrol/plan.h
