#include "tools/util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/system.h"
#include "libbase/support.h"

enum { LONGEST_WORD = 40, MOST_RANGES = 12, KIBI = 1024 };

FILE *tool_text_open(Text *text)
{
    text->out = open_memstream(&text->data, &text->size);
    if (!text->out)
        base_fatal("out of memory");
    return text->out;
}

char *tool_text_close(Text *text)
{
    if (fclose(text->out) != 0)
        base_fatal("out of memory");
    return text->data;
}

void tool_words_add(Words *words, char *word)
{
    words->items = (char **)base_reserve((void *)words->items, &words->capacity, words->count + 2,
                                         sizeof *words->items);
    words->items[words->count++] = word;
}

void tool_words_extend(Words *words, char *const *more)
{
    for (; more && *more; more++)
        tool_words_add(words, base_format("%s", *more));
}

void tool_words_add_meta(Words *words, const Meta *meta, const char *key)
{
    for (const char *value = NULL; (value = format_meta_next(meta, key, value));)
        tool_words_add(words, base_format("%s", value));
}

void tool_words_free(Words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free((void *)words->items);
    *words = (Words){0};
}

bool tool_words_mention(char *const *words, const char *text)
{
    for (; *words; words++)
        if (strstr(*words, text))
            return true;
    return false;
}

/* Edits from one word to the other, where swapping two neighbours counts as one. */
static int distance(const char *a, const char *b)
{
    int rows = (int)strnlen(a, LONGEST_WORD);
    int columns = (int)strnlen(b, LONGEST_WORD);
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            int best = i + j;
            if (i > 0 && j > 0)
                best = MIN(cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
                           MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *tool_text_nearest(const char *word, const char *const *choices)
{
    const char *nearest = NULL;
    int least = strlen(word) > 3 ? 3 : 2;
    for (; *choices; choices++) {
        int edits = distance(word, *choices);
        if (edits < least) {
            least = edits;
            nearest = *choices;
        }
    }
    return nearest;
}

void tool_text_print(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (iscntrl((unsigned char)*text))
            fprintf(out, "\\x%02x", *text);
        else
            fputc(*text, out);
    }
}

void tool_text_put(FILE *out, char *text)
{
    tool_text_print(out, text);
    free(text);
}

char *tool_text_quote(const char *word)
{
    bool plain = *word;
    for (const char *at = word; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at);
    if (plain)
        return base_format("%s", word);
    Text text;
    FILE *out = tool_text_open(&text);
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", out);
        fputc(*word, out);
    }
    fputc('\'', out);
    return tool_text_close(&text);
}

char *tool_text_command(char *const *words)
{
    Text text;
    FILE *out = tool_text_open(&text);
    for (size_t i = 0; words && words[i]; i++) {
        char *quoted = tool_text_quote(words[i]);
        fprintf(out, "%s%s", i ? " " : "", quoted);
        free(quoted);
    }
    return tool_text_close(&text);
}

char *tool_text_ranks(const int *ranks, size_t count)
{
    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, "rank%s ", tool_plural(count));
    size_t at = 0;
    for (int ranges = 0; at < count && ranges < MOST_RANGES; ranges++) {
        size_t last = at;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        fprintf(out, "%s%d", at ? ", " : "", ranks[at]);
        if (last > at)
            fprintf(out, "-%d", ranks[last]);
        at = last + 1;
    }
    if (at < count)
        fprintf(out, " and %zu more", count - at);
    return tool_text_close(&text);
}

char *tool_text_size(uint64_t bytes)
{
    if (bytes < KIBI)
        return base_format("%" PRIu64 " byte%s", bytes, tool_plural(bytes));
    const char *unit = "KMGTPE";
    double amount = (double)bytes / KIBI;
    for (; amount >= KIBI; unit++)
        amount /= KIBI;
    return base_format("%.1f %ciB", amount, *unit);
}

char *tool_text_signal(int number)
{
    const char *name = sigabbrev_np(number);
    return name ? base_format("SIG%s (%s)", name, strsignal(number))
                : base_format("signal %d", number);
}

void tool_text_row(const char *label, char *text)
{
    printf("%-11s ", label);
    tool_text_put(stdout, text);
    putchar('\n');
}
