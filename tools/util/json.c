#include "tools/util/json.h"

#include <stdlib.h>
#include <string.h>

#include "libbase/support.h"
#include "tools/util/text.h"

enum { LONGEST_CHARACTER = 4 };

/* The length of the character at `text`, or 0 if Jansson would refuse it. */
static size_t character_length(const char *text)
{
    for (size_t length = 1; length <= LONGEST_CHARACTER && text[length - 1]; length++) {
        json_t *character = json_stringn(text, length);
        if (character) {
            json_decref(character);
            return length;
        }
    }
    return 0;
}

json_t *tool_json_text(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string || !text)
        return string;
    Text mended;
    FILE *out = tool_text_open(&mended);
    while (*text) {
        size_t length = character_length(text);
        if (length)
            fwrite(text, 1, length, out);
        else
            fputs("\xef\xbf\xbd", out);
        text += length ? length : 1;
    }
    string = json_string(tool_text_close(&mended));
    free(mended.data);
    return string;
}

json_t *tool_json_take(char *text)
{
    json_t *string = tool_json_text(text);
    free(text);
    return string;
}

json_t *tool_json_known(int64_t number)
{
    return number < 0 ? json_null() : json_integer(number);
}

json_t *tool_json_meta(const Meta *meta, const char *key)
{
    json_t *array = json_array();
    for (const char *value = NULL; (value = format_meta_next(meta, key, value));)
        json_array_append_new(array, tool_json_text(value));
    return array;
}

void tool_json_print(json_t *document)
{
    if (!document)
        base_fatal("out of memory");
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(document);
}
