# A preload is its own sources, libshim and the libraries below that, and one backend for each
# family of MPI (backends.mk).

preloaddir = $(libdir)/mpirr
preload_PROGRAMS =

# Nothing refers to the entry points, so libshim goes in whole. Its conceal.c counts symbols by the
# SysV hash table. Binding a symbol at its first use would take kilobytes of the program's stack.
SHIM_LINK_FLAGS = -shared -Wl,-Bsymbolic,--hash-style=both,-z,now \
    -Wl,--whole-archive,libshim/libshim.a,--no-whole-archive
SHIM_ARCHIVES = libshim/libshim.a $(COMMON_ARCHIVES)
SHIM_LINK_LIBS = $(COMMON_ARCHIVES) $(ZLIB_LIBS) -ldl -lpthread

# Under gdb, `break add` must not find a function of the preload's, nor `step` enter one. To debug
# or profile a preload itself, link it with `make PRELOAD_STRIP=`.
PRELOAD_STRIP = -s

noinst_LIBRARIES += libshim/libshim.a
libshim_libshim_a_CFLAGS = $(PRELOAD_CFLAGS) $(UNWIND_CFLAGS)
libshim_libshim_a_SOURCES = \
    libshim/core/agent.c libshim/core/agent.h \
    libshim/core/backend.h \
    libshim/core/backtrace.c libshim/core/backtrace.h \
    libshim/core/bind.c libshim/core/bind.h \
    libshim/core/binding.h \
    libshim/core/call.c libshim/core/call.h \
    libshim/core/callback.c libshim/core/callback.h \
    libshim/core/conceal.c libshim/core/conceal.h \
    libshim/core/delivery.c libshim/core/delivery.h \
    libshim/core/digest.h \
    libshim/core/dispatch.c libshim/core/dispatch.h \
    libshim/core/dynamic.c libshim/core/dynamic.h \
    libshim/core/ending.c libshim/core/ending.h \
    libshim/core/entry.c libshim/core/entry.h \
    libshim/core/errhandlers.c libshim/core/errhandlers.h \
    libshim/core/flush.c libshim/core/flush.h \
    libshim/core/help.c libshim/core/help.h \
    libshim/core/lost_error.c libshim/core/lost_error.h \
    libshim/core/modules.c libshim/core/modules.h \
    libshim/core/numbered.h \
    libshim/core/process.c libshim/core/process.h \
    libshim/core/python.c libshim/core/python.h \
    libshim/core/redirect.c libshim/core/redirect.h \
    libshim/core/serial.h \
    libshim/core/shortcut.h \
    libshim/core/srun.c \
    libshim/core/stack.c libshim/core/stack.h \
    libshim/core/state.c libshim/core/state.h \
    libshim/core/thread.c libshim/core/thread.h \
    libshim/core/thread_status.c libshim/core/thread_status.h \
    libshim/core/valgrind.h \
    libshim/core/warning.h \
    libshim/files/calls.c \
    libshim/files/execute.c libshim/files/execute.h \
    libshim/files/files.h \
    libshim/files/guard.c libshim/files/guard.h \
    libshim/files/listing.c libshim/files/listing.h \
    libshim/files/outcome.c libshim/files/outcome.h \
    libshim/files/overlay.c libshim/files/overlay.h \
    libshim/files/owner.c libshim/files/owner.h \
    libshim/files/place.c libshim/files/place.h \
    libshim/files/sockets.c \
    libshim/files/start.c libshim/files/start.h \
    libshim/files/state.c libshim/files/state.h \
    libshim/openmp/atomics.c libshim/openmp/atomics.h \
    libshim/openmp/call.h libshim/openmp/calls.def libshim/openmp/entry.c \
    libshim/openmp/locks.c \
    libshim/openmp/loops.c libshim/openmp/loops.h \
    libshim/openmp/runtime.c libshim/openmp/runtime.h \
    libshim/openmp/state.c libshim/openmp/state.h \
    libshim/openmp/tasks.c libshim/openmp/tasks.h \
    libshim/openmp/tasks_gomp.c libshim/openmp/tasks_kmp.c \
    libshim/openmp/team.c libshim/openmp/team.h \
    libshim/os/answer.c libshim/os/answer.h \
    libshim/os/clock.c libshim/os/clock.h \
    libshim/os/cycles.c libshim/os/cycles.h libshim/os/cycles_entry.c \
    libshim/os/look.h \
    libshim/os/descriptors.c libshim/os/descriptors.h \
    libshim/os/device.c \
    libshim/os/entropy.c \
    libshim/os/entry.c \
    libshim/os/environment.c libshim/os/environment.h \
    libshim/os/exit.c libshim/os/gaps.c \
    libshim/os/handlers.c libshim/os/handlers.h \
    libshim/os/hooks.c libshim/os/hooks.def libshim/os/hooks.h \
    libshim/os/jump.c \
    libshim/os/machine.c libshim/os/machine.h \
    libshim/os/pid.c libshim/os/pid.h \
    libshim/os/procfs.c libshim/os/procfs.h \
    libshim/os/python.c libshim/os/python.h libshim/os/python_api.h \
    libshim/os/python_environment.c libshim/os/python_heap.c \
    libshim/os/python_locks.c libshim/os/python_locks.h \
    libshim/os/python_parking.c libshim/os/python_parking.h \
    libshim/os/risk.c libshim/os/risk.h \
    libshim/os/signals.c libshim/os/signals.h \
    libshim/os/sleep.c \
    libshim/os/sync.c libshim/os/sync.h \
    libshim/os/conditions.c libshim/os/deadline.c libshim/os/once.c \
    libshim/os/statics.c libshim/os/streams.c \
    libshim/os/gil.c libshim/os/gil.h \
    libshim/os/locks.c libshim/os/locks.h \
    libshim/os/syscall.c \
    libshim/os/syscalls.c libshim/os/syscalls.def libshim/os/syscalls.h \
    libshim/os/temporary.c \
    libshim/os/threads.c \
    libshim/output/digest.c libshim/output/digest.h libshim/output/digest_avx2.c \
    libshim/output/output.c libshim/output/output.h \
    libshim/output/writes.c \
    libshim/patch/decoder.c libshim/patch/decoder.h \
    libshim/patch/function.c libshim/patch/function.h \
    libshim/patch/operand.h \
    libshim/patch/patch.c libshim/patch/patch.h \
    libshim/patch/probe.c libshim/patch/probe.h \
    libshim/serial/access.c libshim/serial/access.h \
    libshim/serial/baton.c libshim/serial/baton.h \
    libshim/serial/calls.c \
    libshim/serial/modules.c \
    libshim/serial/sites.c libshim/serial/sites.h

# $(call backends,SIDE)
backends = $(FAMILIES:%=backends/$(1)-%.o)
-include $(srcdir)/libshim/backends.mk
EXTRA_DIST += libshim/backends.mk $(sort $(record_BACKEND) $(replay_BACKEND) $(solo_BACKEND))

clean-local: clean-backends
.PHONY: clean-backends
clean-backends:
	rm -rf backends
