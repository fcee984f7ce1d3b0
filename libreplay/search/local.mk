libreplay_libreplay_so_SOURCES += \
    libreplay/search/copies.c libreplay/search/copies.h \
    libreplay/search/lines.c libreplay/search/lines.h \
    libreplay/search/names.c libreplay/search/names.h \
    libreplay/search/search.c libreplay/search/search.h \
    libreplay/search/start.c libreplay/search/start.h \
    libreplay/search/state.c libreplay/search/state.h \
    libreplay/search/watch.c libreplay/search/watch.h

preload_PROGRAMS += libreplay/libtaps.so
libreplay_libtaps_so_CFLAGS = $(PRELOAD_CFLAGS) -fno-builtin
libreplay_libtaps_so_LDFLAGS = -shared -Wl,-z,now $(PRELOAD_STRIP)
libreplay_libtaps_so_LDADD = -ldl
libreplay_libtaps_so_SOURCES = libreplay/search/taps.c libreplay/search/taps.h
