# Rearranges a page of the manual as a man page is laid out. It is Markdown before and after.

# The patterns see the whole page.
:more
$!{N;b more}

# The title and the sentence under it become the section NAME, and the other headings move up.
s/^# mpirr /# mpirr-/
s/^# ([^\n]*)\n\n(.)([^\n]*)\.\n/# NAME\n\n\1 - \l\2\3\n/
s/^## (.*)/# \U\1/gM
s/^###/##/gM

# A link names a subcommand's man page, or else a file of the installed manual.
s/^!\[.*//gM
s/\[`?(mpirr )?([a-z]+)`?\]\((commands\/)?\2\.md(#[^)]*)?\)/**mpirr-\2**(1)/g
s/\[([a-z-]+\.md)\]\([^)]*\)/*\1*/g
s/\[([^]]*)\]\((\.\.\/)?([^)#]+)[^)]*\)/\1 (*\3*)/g

# A table of two columns becomes a list of definitions, which fits a terminal of any width.
s/^.*\n\|---\|---\|$//gM
s/^\| ([^|\n]*) \| ([^|\n]*) \|$/\1\n: \2\n/gM
