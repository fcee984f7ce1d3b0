#include "tools/report/source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "tools/util/symbols.h"

enum { BEFORE = 3, AFTER = 2, LONGEST_LINE = 200, LARGEST_FILE = 64 << 20 };

static const char *const SOURCES[] = {
    "*.[cChHfF]", "*.[fF][0-9][0-9]", "*.[fF]pp", "*.for", "*.cc",
    "*.hh",       "*.[ch]pp",         "*.[ch]xx", "*.cu",  "*.cuh",
    "*.in[cl]",   "*.[it]pp",         "*.py",     "*.pyx", NULL};

static char *find(const Record *record, const char *module, const char *file)
{
    if (*file == '/' || base_matches_any(file, (const char *const[]){"*.py", NULL}))
        return base_resolve(format_record_get(record, "cwd", "."), file);
    return tool_symbols_find_source(module, file);
}

static json_t *read_lines(FILE *in, int first, int last)
{
    json_t *lines = json_array();
    char *text = NULL;
    size_t room = 0;
    for (int number = 1; number <= last && getline(&text, &room, in) >= 0; number++) {
        text[MIN(strcspn(text, "\r\n"), LONGEST_LINE)] = '\0';
        if (number >= first)
            json_array_append_new(lines, tool_json_text(text));
    }
    free(text);
    return lines;
}

json_t *report_source(const Record *record, const char *module, const char *file, int line)
{
    char *named = file && line > 0 ? find(record, module, file) : NULL;
    char *path = named ? realpath(named, NULL) : NULL;
    struct stat state;
    bool is_source = path && base_matches_any(path, SOURCES) && stat(path, &state) == 0 &&
                     S_ISREG(state.st_mode) && state.st_size <= LARGEST_FILE;
    FILE *in = is_source ? fopen(path, "re") : NULL;
    free(path);
    free(named);
    if (!in)
        return json_null();
    int first = MAX(line - BEFORE, 1);
    json_t *lines = read_lines(in, first, line + AFTER);
    fclose(in);

    /* Lines belong to the module as it was built, and to a script as it was run. */
    struct stat built;
    long long known =
        base_matches_any(file, (const char *const[]){"*.py", NULL}) || stat(module, &built) != 0
            ? format_meta_number(&record->meta, "time", 0) / BILLION
            : built.st_mtime;
    return json_pack("{si si so sb}", "first", first, "line", line, "lines", lines, "edited",
                     state.st_mtime > known);
}
