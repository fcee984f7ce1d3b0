tools_mpirr_SOURCES += tools/commands/report.c
tools_libtools_a_SOURCES += \
    tools/report/diagram.c tools/report/diagram.h \
    tools/report/facts.c \
    tools/report/page.c \
    tools/report/report.h \
    tools/report/traffic.c

REPORT_FILES = \
    tools/report/common.js \
    tools/report/diagram.js \
    tools/report/page.css \
    tools/report/page.html \
    tools/report/page.js \
    tools/report/painter.js \
    tools/report/scene.js \
    tools/report/traffic.js
EXTRA_DIST += $(REPORT_FILES)
BUILT_SOURCES += $(REPORT_FILES:=.inc)
CLEANFILES += $(REPORT_FILES:=.inc)
tools/report/libtools_a-page.$(OBJEXT): $(REPORT_FILES:=.inc)

# A file's bytes and a NUL, as the initialiser of an array.
tools/report/%.inc: tools/report/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< >$@.bytes && \
	    sed -e 's/[0-9][0-9]*/&,/g' -e '$$s/$$/ 0/' $@.bytes >$@ && rm $@.bytes
