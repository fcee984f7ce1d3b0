/* Events and threads in words, the same wherever mpirr speaks of them. */
#ifndef LIBFORMAT_DESCRIBE_H
#define LIBFORMAT_DESCRIBE_H

#include "libformat/history.h"

/* Such as "from rank 1, message 17, tag 4, 800 bytes", without the call's name. Ranks are those of
 * the step's communicator, which is named unless it is the world. The caller frees the text. */
char *format_describe_step(const Step *step);

/* The same after the name of the step's call. */
char *format_describe_step_with_call(const Step *step);

/* "main", "main.2" for the second thread that main started, and so on. The caller frees the text.
 */
char *format_describe_thread(uint64_t thread);

/* The same without malloc. Returns `text`. */
enum { THREAD_TEXT_SIZE = 48 };
char *format_spell_thread(uint64_t thread, char text[THREAD_TEXT_SIZE]);

/* What one side did: the name of a call or of an ending, and the rest in words. */
typedef struct {
    const char *name;
    char *text;
} CallText;

/* The caller frees the text. */
CallText format_describe_ending(const RankStatus *status);

#endif
