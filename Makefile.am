AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/include $(ZLIB_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNING_CFLAGS)

# For code that ends up in a preload. Vector loads of arguments that were just stored would stall.
PRELOAD_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-plt \
    -fno-tree-slp-vectorize

bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md README.md
TESTS =

COMMON_ARCHIVES = libcontrol/libcontrol.a libformat/libformat.a libbase/libbase.a

include libbase/local.mk
include libformat/local.mk
include libcontrol/local.mk
include libshim/local.mk
include librecord/local.mk
include libreplay/local.mk
include libreplay/search/local.mk
include tools/local.mk
include libmpirr/local.mk
include docs/local.mk
include packaging/local.mk
include tests/local.mk
include examples/local.mk
include bench/local.mk

# Folders in EXTRA_DIST go in whole.
dist-hook:
	find "$(distdir)" -name __pycache__ -prune -exec rm -rf {} +
