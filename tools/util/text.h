/* Words, numbers and lists as people read them. The caller frees what is returned as char *. */
#ifndef TOOLS_UTIL_TEXT_H
#define TOOLS_UTIL_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "libformat/meta.h"

/* Text that is built by printing to `out`. It must not move between open and close. */
typedef struct {
    FILE *out;
    char *data;
    size_t size;
} Text;

FILE *tool_text_open(Text *text);
char *tool_text_close(Text *text);

/* A list of strings that it owns, ending with NULL once it has any. A zeroed one is empty. */
typedef struct {
    char **items;
    size_t count, capacity;
} Words;

/* Takes over `word`. */
void tool_words_add(Words *words, char *word);

/* Adds copies of the words up to a NULL. `more` may be NULL. */
void tool_words_extend(Words *words, char *const *more);

/* Adds a copy of every value of `key`. */
void tool_words_add_meta(Words *words, const Meta *meta, const char *key);
void tool_words_free(Words *words);

/* Whether `text` is part of any of the words up to a NULL. */
bool tool_words_mention(char *const *words, const char *text);

/* The choice that `word` is probably a misspelling of, or NULL. `choices` ends with NULL. */
const char *tool_text_nearest(const char *word, const char *const *choices);

/* Prints text from a record, with control characters spelt out so that a terminal shows them. */
void tool_text_print(FILE *out, const char *text);

/* The same, and frees `text`. */
void tool_text_put(FILE *out, char *text);

/* The same as a line of a table on standard output. */
void tool_text_row(const char *label, char *text);

/* A word, or words up to a NULL, as a shell would take them back. */
char *tool_text_quote(const char *word);
char *tool_text_command(char *const *words);

/* "rank 3" or "ranks 0-2, 5", from ranks in rising order. A long list is cut short. */
char *tool_text_ranks(const int *ranks, size_t count);

/* "812 bytes", "1.4 MiB" */
char *tool_text_size(uint64_t bytes);

/* "SIGSEGV (Segmentation fault)" */
char *tool_text_signal(int number);

static inline const char *tool_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
