# The reader API. Libtool is not used, because it cannot install to a path with a space.
API_ARCHIVES = libformat/libformat.a libbase/libbase.a

pkginclude_HEADERS = include/mpirr/reader.h

apiexecdir = $(libdir)
apiexec_PROGRAMS = libmpirr/libmpirr.so.1
libmpirr_libmpirr_so_1_SOURCES = libmpirr/reader.c
libmpirr_libmpirr_so_1_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
libmpirr_libmpirr_so_1_LDFLAGS = -shared -Wl,-soname,libmpirr.so.1,--as-needed \
    -Wl,--version-script=$(srcdir)/libmpirr/libmpirr.map
libmpirr_libmpirr_so_1_LDADD = $(API_ARCHIVES) $(ZLIB_LIBS)
libmpirr_libmpirr_so_1_DEPENDENCIES = $(API_ARCHIVES) libmpirr/libmpirr.map
EXTRA_DIST += libmpirr/libmpirr.map

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = libmpirr/mpirr.pc

install-exec-hook:
	ln -sf libmpirr.so.1 "$(DESTDIR)$(libdir)/libmpirr.so"

uninstall-local:
	rm -f "$(DESTDIR)$(libdir)/libmpirr.so"
