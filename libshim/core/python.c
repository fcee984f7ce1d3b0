#include "libshim/core/python.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "libbase/kernel.h"
#include "libbase/map.h"
#include "libformat/answer.h"
#include "libformat/python.h"
#include "libshim/core/modules.h"

enum { LONGEST_LINE = 1200, MOST_YIELDS = 100000 };

typedef struct {
    PythonVisitor *visit;
    void *context;
    size_t length;
    char line[LONGEST_LINE];
} Reader;

static _Thread_local Reader *reading;

static size_t put_utf8(char *out, unsigned long code)
{
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(size == 1 ? code : (0xff00 >> size) | code);
    return size;
}

/* faulthandler writes what is not ASCII as \xe9, \u20ac or \U0001f600. */
static void unescape(char *out, size_t room, const char *text)
{
    size_t length = 0;
    while (*text && length + 4 < room) {
        size_t count = *text != '\\' ? 0 : text[1] == 'x' ? 2 : text[1] == 'u' ? 4 : 0;
        count = *text == '\\' && text[1] == 'U' ? 8 : count;
        if (count && strspn(text + 2, "0123456789abcdef") >= count) {
            char digits[9] = "";
            length += put_utf8(out + length, strtoul(memcpy(digits, text + 2, count), NULL, 16));
            text += 2 + count;
        } else {
            out[length++] = *text++;
        }
    }
    out[length] = '\0';
}

/* A frame's line reads:   File "halo.py", line 88 in exchange */
static void read_line(Reader *reader)
{
    static const char opening[] = "  File \"";
    static const char middle[] = "\", line ";
    char *file_end = strstr(reader->line, middle);
    char *function = file_end ? strstr(file_end, " in ") : NULL;
    if (!function || strncmp(reader->line, opening, strlen(opening)) != 0)
        return;
    PythonPlace place = {.module.build_id = PYTHON_ID_PREFIX,
                         .line = strtoull(file_end + strlen(middle), NULL, 10)};
    *file_end = '\0';
    unescape(place.module.path, sizeof place.module.path, reader->line + strlen(opening));
    unescape(place.module.build_id + strlen(PYTHON_ID_PREFIX),
             sizeof place.module.build_id - strlen(PYTHON_ID_PREFIX), function + strlen(" in "));
    reader->visit(&place, reader->context);
}

static void read_text(Reader *reader, const char *text, size_t size)
{
    for (const char *end = text + size; text < end; text++) {
        if (*text == '\n') {
            reader->line[reader->length] = '\0';
            reader->length = 0;
            read_line(reader);
        } else if (reader->length + 1 < sizeof reader->line) {
            reader->line[reader->length++] = *text;
        }
    }
}

bool shim_python_take(const char *text, size_t size)
{
    if (reading)
        read_text(reading, text, size);
    return reading;
}

/* faulthandler serves one thread at a time. That one may have died in it, so the wait has an end.
 */
void shim_python_visit(PythonVisitor *visit, void *context)
{
    if (!shim_python_is_present() || reading)
        return;
    for (int yields = 0; atomic_exchange(&shim.python.is_dumping, true); yields++)
        if (yields == MOST_YIELDS || KERNEL(sched_yield, 0) != 0)
            return;
    Reader reader = {visit, context, 0, ""};
    reading = &reader;
    shim.python.dump();
    reading = NULL;
    shim.python.is_dumping = false;
}

void shim_python_visit_text(const char *text, PythonVisitor *visit, void *context)
{
    read_text(&(Reader){visit, context, 0, ""}, text, strlen(text));
}

static void choose(const PythonPlace *place, void *context)
{
    PythonPlace *chosen = context;
    if (!*chosen->module.path || (format_python_is_library(chosen->module.path) &&
                                  !format_python_is_library(place->module.path)))
        *chosen = *place;
}

static bool is_in_library(const void *caller)
{
    static const void *known;
    Module module;
    Word bias;
    ModuleKind kind;
    if (!(known && shim_module_is_same(known, caller)) &&
        !(shim_module_find((Word)caller, &module, &bias, &kind) &&
          (format_python_is_library(module.path) || strstr(module.path, "/mpi4py/"))))
        return false;
    known = caller;
    return true;
}

const PythonPlace *shim_python_find_caller(const void *caller)
{
    static Map places;
    PythonPlace place = {0};
    if (is_in_library(caller))
        shim_python_visit(choose, &place);
    if (!*place.module.path)
        return NULL;
    MapEntry *entry = base_map_put(
        &places, format_answer_key(0, place.module.path, place.module.build_id), place.line);
    if (!entry->pointer)
        entry->pointer = memcpy(base_alloc(1, sizeof place), &place, sizeof place);
    return entry->pointer;
}
