tools_libtools_a_SOURCES += \
    tools/analysis/contrast.c tools/analysis/contrast.h \
    tools/analysis/effects.c tools/analysis/effects.h \
    tools/analysis/future.c tools/analysis/future.h \
    tools/analysis/grow.h \
    tools/analysis/audit.c tools/analysis/audit.h \
    tools/analysis/load.c tools/analysis/load.h \
    tools/analysis/order.c tools/analysis/order.h \
    tools/analysis/packed.c tools/analysis/packed.h \
    tools/analysis/pairing.c tools/analysis/pairing.h \
    tools/analysis/difference.c tools/analysis/difference.h \
    tools/analysis/past.c tools/analysis/past.h \
    tools/analysis/places.c tools/analysis/places.h \
    tools/analysis/precedence.c tools/analysis/precedence.h \
    tools/analysis/races.c tools/analysis/races.h \
    tools/analysis/rivals.c tools/analysis/rivals.h \
    tools/analysis/show.c tools/analysis/show.h \
    tools/analysis/sweep.c tools/analysis/sweep.h \
    tools/analysis/tables.c tools/analysis/tables.h \
    tools/analysis/trace.c tools/analysis/trace.h \
    tools/analysis/walk.c tools/analysis/walk.h
