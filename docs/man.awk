# Makes a man page of the first file; each further file adds its summary to a list of subcommands.
#
# It is awk so that a build needs no Markdown tool. It knows what the pages use: headings,
# paragraphs, bullets, code blocks, tables, and `code`, **bold** and [links](...) within a line.
# A table becomes a list of tagged paragraphs, which fits a terminal of any width.

function escape(text,    out, i, c) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : c == "`" ? "\\(ga" : \
                   c == "^" ? "\\(ha" : c == "~" ? "\\(ti" : c)
    }
    return out
}

# A subcommand's page is a man page too, and the others are installed beside each other.
function link(markup,    label, target) {
    label = substr(markup, 2, index(markup, "](") - 2)
    target = substr(markup, length(label) + 4)
    gsub(/`/, "", label)
    sub(/(#.*)?\)$/, "", target)
    if (target == "")
        return escape(label)
    if (name == "mpirr" ? sub(/^commands\//, "", target) : target !~ /\//) {
        sub(/\.md$/, "", target)
        if (label == target || label == "mpirr " target)
            return "\\fBmpirr\\-" target "\\fR(1)"
        return escape(label) " (\\fBmpirr\\-" target "\\fR(1))"
    }
    sub(/^\.\.\//, "", target)
    return (label == target || label == "docs/" target ? "" : escape(label) " in ") "\\fI" escape(target) "\\fR"
}

function inline(text,    out, markup) {
    while (match(text, /`[^`]+`|\*\*[^*]+\*\*|\[[^]]+\]\([^)]+\)/)) {
        out = out escape(substr(text, 1, RSTART - 1))
        markup = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        if (markup ~ /^\[/) {
            out = out link(markup)
        } else {
            gsub(/`|^\*\*|\*\*$/, "", markup)
            out = out "\\fB" escape(markup) "\\fR"
        }
    }
    return out escape(text)
}

function put(text) {
    print (text ~ /^\./ ? "\\&" : "") text
}

# Text waits for the end of its paragraph, because markup may span lines.
function enter(new) {
    if (pending != "")
        put(inline(pending))
    pending = ""
    if (block == "code")
        print ".EE\n.RE"
    block = new
    blanks = 0
}

function table_row(line,    cells, count, i) {
    gsub(/\\\|/, "\001", line)
    gsub(/^\| *| *\|$/, "", line)
    count = split(line, cells, / *\| */)
    for (i = 1; i <= count; i++)
        gsub(/\001/, "|", cells[i])
    if (block != "table") {
        enter("table")
        for (i = 1; i <= count; i++)
            heads[i] = cells[i]
    } else if (cells[1] !~ /^:?---/) {
        print ".TP"
        put(inline(cells[1]))
        put(inline(cells[2]))
        for (i = 3; i <= count; i++)
            if (cells[i] != "")
                print ".br\n" inline(heads[i] ": " cells[i])
    }
}

function code_line(line) {
    if (block != "code") {
        enter("code")
        print ".PP\n.RS 4\n.EX"
    }
    for (; blanks > 0; blanks--)
        print ""
    put(escape(line))
}

FNR == 1 {
    name = substr($0, 3)
    gsub(/ /, "-", name)
    summary = ""
    files++
    next
}
summary == "" && NF {
    summary = $0
    if (files == 1) {
        printf ".TH %s 1 \"\" \"mpirr %s\" \"mpirr manual\"\n.nr HY 0\n.nh\n.ad l\n", toupper(name), version
        sub(/\.$/, "", summary)
        print ".SH NAME\n" escape(name) " \\- " escape(tolower(substr(summary, 1, 1)) substr(summary, 2))
    } else {
        enter("")
        print (files == 2 ? ".SH SUBCOMMANDS\n" : "") ".TP\n.BR " escape(name) " (1)"
        put(inline(summary))
    }
    next
}
files > 1 { next }

/^```/ { enter(""); fenced = !fenced; next }
fenced { code_line($0); next }
!NF { if (block == "code") blanks++; else enter(""); next }
/^## / { enter(""); print ".SH " escape(toupper(substr($0, 4))); next }
/^###+ / { enter(""); sub(/^#+ /, ""); print ".SS " inline($0); next }
/^    / && pending == "" { code_line(substr($0, 5)); next }
/^\|/ { table_row($0); next }
/^!\[/ { next }
/^[-*] / { enter("text"); print ".IP \\(bu 3"; pending = substr($0, 3); next }
/^[0-9]+\. / { enter("text"); print ".IP " $1 " 4"; pending = substr($0, length($1) + 2); next }
block != "text" { enter("text"); print ".PP" }
{ sub(/^ +/, ""); pending = pending (pending == "" ? "" : " ") $0 }

END {
    enter("")
    if (files == 1)
        print ".SH SEE ALSO\n.BR mpirr (1)"
}
