#include "libreplay/search/lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libreplay/search/search.h"
#include "libshim/os/descriptors.h"
#include "libshim/output/output.h"

static const Question *const question = &search.question;

static void keep_line(const char *text, bool is_buffered)
{
    Finding *finding = search.finding;
    snprintf(finding->text, sizeof finding->text, "%s", text);
    finding->line = search.lines.count;
    finding->is_buffered = is_buffered;
}

/* If no later line matches, the first of all serves. */
static void take_line(const char *text, bool is_buffered)
{
    uint64_t number = ++search.lines.count;
    if (question->action != SEARCH_MATCH) {
        if (number != question->moment.ordinal)
            return;
        keep_line(text, is_buffered);
        search_arrive("write", 0, 0);
    } else if (regexec(&search.lines.pattern, text, 0, NULL, 0) == 0) {
        bool is_later = number > question->moment.ordinal && shim.status->calls >= question->from;
        if (is_later || !search.finding->line)
            keep_line(text, is_buffered);
        search.finding->state = FINDING_SO_FAR;
        if (is_later)
            search_arrive("write", 0, 0);
    }
}

static void take_bytes(bool is_error, const char *bytes, size_t size, bool has_more)
{
    __typeof__(search.lines.unfinished[0]) *line = &search.lines.unfinished[is_error];
    for (size_t i = 0; i < size && search_is_on(); i++) {
        line->text = base_reserve(line->text, &line->capacity, line->size + 1, 1);
        line->text[line->size++] = (char)(bytes[i] == '\n' ? '\0' : bytes[i]);
        if (bytes[i] == '\n') {
            line->size = 0;
            take_line(line->text, has_more || i + 1 < size);
        }
    }
}

static void see_write(const Syscall *call, bool is_error)
{
    if (!search_is_on() || search_thread.is_busy || shim_thread.call ||
        (call->number != SYS_write && call->number != SYS_writev))
        return;
    search_thread.is_busy = true;
    struct iovec whole = {shim_pointer(call->args[1]), call->args[2]};
    const struct iovec *parts = call->number == SYS_writev ? whole.iov_base : &whole;
    size_t count = call->number == SYS_writev ? (unsigned)whole.iov_len : 1;
    for (size_t i = 0; i < count; i++)
        take_bytes(is_error, parts[i].iov_base, parts[i].iov_len, i + 1 < count);
    search_thread.is_busy = false;
}

/* Each line is to be written when it is printed, and not when a buffer is full. */
void search_lines_open(void)
{
    if (!shim_output.is_on) {
        search_fail("its writes cannot be followed on this system");
        return;
    }
    if (question->action == SEARCH_MATCH &&
        regcomp(&search.lines.pattern, question->pattern, REG_EXTENDED | REG_NOSUB) != 0) {
        search_fail("it cannot use that pattern");
        return;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    setenv("PYTHONUNBUFFERED", "1", true);
    shim_descriptor_set_output(STDERR_FILENO, NULL, 0);
    shim_output.onlooker = see_write;
}
