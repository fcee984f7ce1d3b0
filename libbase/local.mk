noinst_LIBRARIES += libbase/libbase.a
libbase_libbase_a_CFLAGS = $(PRELOAD_CFLAGS)
libbase_libbase_a_SOURCES = \
    libbase/futex.h \
    libbase/hex.h \
    libbase/identity.c libbase/identity.h \
    libbase/kernel.h \
    libbase/map.c libbase/map.h \
    libbase/now.h \
    libbase/path.c libbase/path.h \
    libbase/process.c libbase/process.h \
    libbase/scratch.c libbase/scratch.h \
    libbase/spare.c libbase/spare.h \
    libbase/support.c libbase/support.h \
    libbase/system.h \
    libbase/table.c libbase/table.h \
    libbase/variables.c libbase/variables.def libbase/variables.h \
    libbase/varint.h
