# Each page in docs/commands/ becomes a man page, and a line in mpirr(1).
COMMAND_PAGES = $(sort $(wildcard $(srcdir)/docs/commands/*.md))
man1_MANS = man/mpirr.1 $(patsubst %.md,man/mpirr-%.1,$(notdir $(COMMAND_PAGES)))
CLEANFILES += $(man1_MANS)
EXTRA_DIST += $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.png) docs/commands docs/man.awk

MAKE_MAN = $(AM_V_GEN)$(MKDIR_P) man && LC_ALL=C $(AWK) -v version=$(VERSION) -f $(srcdir)/docs/man.awk

man/mpirr.1: docs/mpirr.md $(COMMAND_PAGES) docs/man.awk Makefile
	$(MAKE_MAN) $< $(COMMAND_PAGES) >$@.new && mv $@.new $@

man/mpirr-%.1: docs/commands/%.md docs/man.awk Makefile
	$(MAKE_MAN) $< >$@.new && mv $@.new $@

# The man pages refer to these.
doc_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.png)
commanddocdir = $(docdir)/commands
commanddoc_DATA = $(COMMAND_PAGES)
