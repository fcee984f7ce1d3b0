# A backend is the part of a preload that knows mpi.h, compiled for one family of MPI. It is made of
# every source in the folders below. Automake cannot repeat a rule, so GNU make reads this directly.

record_BACKEND = libshim/mpi librecord/mpi librecord/steer
replay_BACKEND = libshim/mpi libreplay/mpi libreplay/observe/mpi libreplay/extract/mpi \
    libreplay/search/mpi
solo_BACKEND = libshim/mpi libreplay/solo/mpi libreplay/extract/mpi

mpich_INCLUDES = $(MPICH_CPPFLAGS)
openmpi_INCLUDES = $(OPENMPI_CPPFLAGS)
abi_INCLUDES = $(ABI_CPPFLAGS)

# $(call backend_objects,SIDE,FAMILY)
backend_objects = $(patsubst $(srcdir)/%.c,backends/$(2)/%.o, \
    $(sort $(wildcard $($(1)_BACKEND:%=$(srcdir)/%/*.c))))

define FAMILY_RULE
backends/$(1)/%.o: $(srcdir)/%.c
	@$(MKDIR_P) $$(@D)
	$$(AM_V_CC)$$(CC) $$(DEFS) -I. $$(AM_CPPFLAGS) $$(CPPFLAGS) $$(PRELOAD_CFLAGS) $$($(1)_INCLUDES) $$(CFLAGS) -MT $$@ -MD -MP -c -o $$@ $$<
endef

# The backends have the same names inside, so each becomes one object with a single global symbol.
define BACKEND_RULE
backends/$(1)-$(2).o: $(call backend_objects,$(1),$(2))
	$$(AM_V_GEN)$$(CC) -r -nostdlib $$^ -o $$@.whole && \
	    $$(OBJCOPY) --wildcard --keep-global-symbol='shim_backend_*' $$@.whole $$@ && rm $$@.whole
-include $(patsubst %.o,%.d,$(call backend_objects,$(1),$(2)))
endef

$(foreach family,$(FAMILIES),$(eval $(call FAMILY_RULE,$(family))) \
    $(foreach side,record replay solo,$(eval $(call BACKEND_RULE,$(side),$(family)))))
