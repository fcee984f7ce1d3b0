TOOLS_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS) $(JANSSON_CFLAGS) $(ARCHIVE_CFLAGS) $(CRYPTO_CFLAGS) \
    -DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"' -DSRCDIR='"$(srcdir)"'
TOOLS_LIBS = tools/libtools.a $(COMMON_ARCHIVES) $(DW_LIBS) $(JANSSON_LIBS) $(DEMANGLE_LIBS) \
    $(ARCHIVE_LIBS) $(CRYPTO_LIBS) $(LZ4_LIBS) $(ZLIB_LIBS) -lpthread

# Everything but the subcommands, so that tests can link to it.
noinst_LIBRARIES += tools/libtools.a
tools_libtools_a_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_libtools_a_SOURCES =

bin_PROGRAMS += tools/mpirr
tools_mpirr_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_mpirr_LDADD = $(TOOLS_LIBS)
tools_mpirr_DEPENDENCIES = tools/libtools.a $(COMMON_ARCHIVES)

include tools/util/local.mk
include tools/hosts/local.mk
include tools/launch/local.mk
include tools/outcome/local.mk
include tools/supervise/local.mk
include tools/agent/local.mk
include tools/analysis/local.mk
include tools/trace/local.mk
include tools/export/local.mk
include tools/report/local.mk
include tools/hunt/local.mk
include tools/solo/local.mk
include tools/reverse/local.mk
include tools/debug/local.mk
include tools/pack/local.mk
include tools/commands/local.mk
