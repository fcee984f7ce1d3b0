tools_libtools_a_SOURCES += \
    tools/report/diagram.c tools/report/diagram.h \
    tools/report/ending.c \
    tools/report/facts.c \
    tools/report/page.c \
    tools/report/report.h \
    tools/report/source.c tools/report/source.h \
    tools/report/traffic.c

REPORT_FILES = \
    tools/report/common.js \
    tools/report/describe.js \
    tools/report/diagram.js \
    tools/report/input.js \
    tools/report/page.css \
    tools/report/page.html \
    tools/report/page.js \
    tools/report/painter.js \
    tools/report/scene.js \
    tools/report/traffic.js
EXTRA_DIST += $(REPORT_FILES)

# page.c embeds them, which the compiler's list of dependencies does not show.
tools/report/libtools_a-page.$(OBJEXT): $(REPORT_FILES)
