# Each page in docs/commands/ becomes a man page, and a line in mpirr(1). The tarball has the man
# pages, so they depend on nothing that configure makes.
COMMAND_PAGES = $(sort $(wildcard $(srcdir)/docs/commands/*.md))
dist_man1_MANS = man/mpirr.1 $(patsubst %.md,man/mpirr-%.1,$(notdir $(COMMAND_PAGES)))
MAINTAINERCLEANFILES = $(dist_man1_MANS)
MAN_TOOLS = docs/make-man docs/man.sed
EXTRA_DIST += $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.png) docs/commands $(MAN_TOOLS)

MAKE_MAN = $(AM_V_GEN)$(MKDIR_P) man && LOWDOWN='$(LOWDOWN)' $(srcdir)/docs/make-man $(VERSION)

man/mpirr.1: docs/mpirr.md $(COMMAND_PAGES) $(MAN_TOOLS) configure.ac
	$(MAKE_MAN) $< $(COMMAND_PAGES) >$@.new && mv $@.new $@

man/mpirr-%.1: docs/commands/%.md $(MAN_TOOLS) configure.ac
	$(MAKE_MAN) $< >$@.new && mv $@.new $@

# The man pages refer to these.
doc_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.png)

# These two link into docs/, but are installed among its pages.
TOP_PAGES = installed/README.md installed/CHANGELOG.md
nodist_doc_DATA = $(TOP_PAGES)
dist_doc_DATA = LICENSE
CLEANFILES += $(TOP_PAGES)

installed/%.md: %.md
	$(AM_V_GEN)$(MKDIR_P) installed && sed 's|](docs/|](|g' $< >$@.new && mv $@.new $@

commanddocdir = $(docdir)/commands
commanddoc_DATA = $(COMMAND_PAGES)
