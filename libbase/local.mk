noinst_LIBRARIES += libbase/libbase.a
libbase_libbase_a_CFLAGS = $(PRELOAD_CFLAGS)
libbase_libbase_a_SOURCES = \
    libbase/map.c libbase/map.h \
    libbase/now.h \
    libbase/scratch.c libbase/scratch.h \
    libbase/support.c libbase/support.h \
    libbase/variables.c libbase/variables.def libbase/variables.h \
    libbase/varint.h
