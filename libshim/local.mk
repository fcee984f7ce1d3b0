# A preload is its own sources, libshim and liblog, and one backend for each family of MPI. The
# files under a folder named mpi/ make up the backends, and are compiled once for each family.

preloaddir = $(libdir)/mpirr
preload_PROGRAMS =

# Nothing refers to the entry points, so libshim goes in whole. Its conceal.c counts symbols by the
# SysV hash table.
SHIM_LINK_FLAGS = -shared -Wl,-Bsymbolic,--hash-style=both \
    -Wl,--whole-archive,libshim/libshim.a,--no-whole-archive

# Under gdb, `break add` must not find a function of the preload's, nor `step` enter one. To debug
# or profile a preload itself, link it with `make PRELOAD_STRIP=`.
PRELOAD_STRIP = -s

# The backends have the same names inside, so each becomes one object with a single global symbol.
LINK_BACKEND = $(AM_V_GEN)$(CC) -r -nostdlib -Wl,--whole-archive $^ -o $@.whole && \
    $(OBJCOPY) --wildcard --keep-global-symbol='shim_backend_*' $@.whole $@ && rm $@.whole

SHIM_SOURCES = \
    libshim/backtrace.c libshim/backtrace.h \
    libshim/bind.c libshim/bind.h \
    libshim/call.h \
    libshim/clock.c libshim/clock.h \
    libshim/conceal.c libshim/conceal.h \
    libshim/device.c \
    libshim/digest.h \
    libshim/dispatch.c libshim/dispatch.h \
    libshim/ending.c libshim/ending.h \
    libshim/entropy.c \
    libshim/entry.c libshim/entry.h \
    libshim/interpose.c libshim/interpose.h \
    libshim/jump.c \
    libshim/modules.c libshim/modules.h \
    libshim/process.c libshim/process.h \
    libshim/swallow.c libshim/swallow.h \
    libshim/thread.c libshim/thread.h \
    libshim/warning.h

SHIM_MPI_SOURCES = \
    libshim/mpi/abi.h \
    libshim/mpi/bits.c libshim/mpi/bits.h \
    libshim/mpi/collective.c libshim/mpi/collective.h \
    libshim/mpi/comm.c libshim/mpi/comm.h \
    libshim/mpi/completion.h \
    libshim/mpi/epoch.c libshim/mpi/epoch.h \
    libshim/mpi/errors.c libshim/mpi/errors.h \
    libshim/mpi/message.c libshim/mpi/message.h \
    libshim/mpi/outbox.c libshim/mpi/outbox.h \
    libshim/mpi/plain.c libshim/mpi/plain.h \
    libshim/mpi/probe.h \
    libshim/mpi/progress.c libshim/mpi/progress.h \
    libshim/mpi/request.c libshim/mpi/request.h \
    libshim/mpi/result.c libshim/mpi/result.h \
    libshim/mpi/settings.c libshim/mpi/settings.h \
    libshim/mpi/shadow.c libshim/mpi/shadow.h \
    libshim/mpi/window.c libshim/mpi/window.h \
    libshim/mpi/world.c libshim/mpi/world.h

noinst_LIBRARIES += libshim/libshim.a
libshim_libshim_a_SOURCES = $(SHIM_SOURCES)
libshim_libshim_a_CFLAGS = $(PRELOAD_CFLAGS) $(UNWIND_CFLAGS)
SHIM_ARCHIVES = libshim/libshim.a liblog/liblog.a
SHIM_LINK_LIBS = liblog/liblog.a $(ZLIB_LIBS) -ldl -lpthread

if HAVE_MPICH
noinst_LIBRARIES += libshim/libmpich.a
libshim_libmpich_a_SOURCES = $(SHIM_MPI_SOURCES)
libshim_libmpich_a_CFLAGS = $(PRELOAD_CFLAGS) $(MPICH_CPPFLAGS)
endif

if HAVE_OPENMPI
noinst_LIBRARIES += libshim/libopenmpi.a
libshim_libopenmpi_a_SOURCES = $(SHIM_MPI_SOURCES)
libshim_libopenmpi_a_CFLAGS = $(PRELOAD_CFLAGS) $(OPENMPI_CPPFLAGS)
endif
