/* The packets that read and change the rank where it stands. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "tools/reverse/registers.h"
#include "tools/reverse/session.h"
#include "tools/reverse/wire.h"

enum { MOST_DATA = PACKET_BYTES / 2 - 16 };

/* glibc tells debuggers where a link map has its module's number, in the third of three ints. */
static const char MODULE_FIELD[] = "_thread_db_link_map_l_tls_modid";
static uint64_t module_field;

static uint8_t data[MOST_DATA];

/* With the registers as they are now. False if there is no such thread. */
static bool get_thread(const Process *view, pid_t id, Thread *thread)
{
    const Thread *found = reverse_process_thread(view, id ? id : view->running);
    if (!found)
        return false;
    *thread = *found;
    if (thread->id == view->running) {
        thread->registers = view->registers;
        reverse_process_get_vectors(view, &thread->vectors);
    }
    thread->registers.orig_rax = UINT64_MAX;
    return true;
}

static bool read_registers(const RemoteSession *session, const Process *view)
{
    Thread thread;
    if (!get_thread(view, session->examined, &thread))
        return false;
    for (size_t number = 0, size; (size = reverse_registers_get(&thread, number, data)); number++)
        reverse_wire_hex(data, size);
    return true;
}

static bool write_register(RemoteSession *session, const Process *view, char *packet)
{
    uint64_t number = reverse_wire_number(&packet);
    uint8_t old[MOST_REGISTER_BYTES];
    size_t size = reverse_wire_bytes(&packet, data, sizeof old);
    Thread thread;
    if (!get_thread(view, session->examined, &thread) ||
        reverse_registers_get(&thread, number, old) != size)
        return false;
    if (memcmp(old, data, size) == 0)
        return true;
    Process *process = reverse_edit_begin(&session->timeline, thread.id);
    reverse_registers_set(&thread, number, data);
    process->registers = thread.registers;
    process->is_dirty = true;
    reverse_process_set_vectors(process, &thread.vectors);
    return true;
}

static bool read_memory(const Process *view, char *packet)
{
    uint64_t address = reverse_wire_number(&packet);
    size_t size = reverse_wire_number(&packet);
    size = reverse_process_read(view, address, data, MIN(size, sizeof data));
    reverse_wire_hex(data, size);
    return size;
}

static bool write_memory(RemoteSession *session, char *packet)
{
    uint64_t address = reverse_wire_number(&packet);
    size_t size = reverse_wire_number(&packet);
    return reverse_wire_bytes(&packet, data, sizeof data) == size &&
           reverse_process_write(reverse_edit_begin(&session->timeline, 0), address, data, size) ==
               size;
}

/* The thread's second word leads to a table with two words for each module. */
static bool locate_thread_local(const Process *view, char *packet)
{
    Thread thread;
    if (!module_field || !get_thread(view, reverse_session_take_thread(&packet), &thread))
        return false;
    uint64_t offset = reverse_wire_number(&packet);
    uint64_t link_map = reverse_wire_number(&packet);
    uint64_t module = reverse_process_word(
        view, link_map + (uint32_t)reverse_process_word(view, module_field + 8));
    uint64_t table = reverse_process_word(view, thread.registers.fs_base + 8);
    uint64_t block = reverse_process_word(view, table + 16 * module);
    if (!module || module > reverse_process_word(view, table - 16) || !block || block == UINT64_MAX)
        return false;
    reverse_wire_print("%" PRIx64, block + offset);
    return true;
}

static void exchange_symbol(char *packet)
{
    if (strcmp(packet, ":") == 0) {
        reverse_wire_print("qSymbol:");
        reverse_wire_hex(MODULE_FIELD, strlen(MODULE_FIELD));
    } else {
        module_field = reverse_wire_number(&packet);
        reverse_wire_print("OK");
    }
}

/* The packet ends with an offset and a length. */
static void transfer(char *packet, const void *object, size_t size)
{
    char *range = strrchr(packet, ':') ? strrchr(packet, ':') + 1 : packet;
    uint64_t offset = reverse_wire_number(&range);
    uint64_t length = reverse_wire_number(&range);
    offset = MIN(offset, size);
    length = MIN(MIN(length, MOST_DATA), size - offset);
    reverse_wire_print(offset + length < size ? "m" : "l");
    reverse_wire_binary((const char *)object + offset, length);
}

/* What gdb asks of /proc is meant of the process that is shown. */
static char *take_path(const RemoteSession *session, char **packet)
{
    char *path = reverse_wire_text(packet);
    char *own = base_format("/proc/%d/", session->pid);
    char *task = base_format("task/%d/", session->pid);
    char *rest = path;
    if (session->timeline.live && reverse_wire_take(&rest, own)) {
        reverse_wire_take(&rest, task);
        char *meant =
            base_format("/proc/%d/%s", reverse_timeline_view(&session->timeline)->pid, rest);
        free(path);
        path = meant;
    }
    free(own);
    free(task);
    return path;
}

/* Files are only read. */
static bool answer_file(const RemoteSession *session, char *packet)
{
    char *path = NULL;
    ssize_t result;
    bool has_data = false;
    if (reverse_wire_take(&packet, "open:")) {
        result = open(path = take_path(session, &packet), O_RDONLY | O_CLOEXEC);
    } else if (reverse_wire_take(&packet, "close:")) {
        result = close((int)reverse_wire_number(&packet));
    } else if ((has_data = reverse_wire_take(&packet, "readlink:"))) {
        result = readlink(path = take_path(session, &packet), (char *)data, sizeof data);
    } else if ((has_data = reverse_wire_take(&packet, "pread:"))) {
        int file = (int)reverse_wire_number(&packet);
        uint64_t size = reverse_wire_number(&packet);
        result = pread(file, data, MIN(size, sizeof data), (off_t)reverse_wire_number(&packet));
    } else {
        return false;
    }
    if (result < 0)
        reverse_wire_print("F-1,%x", errno);
    else
        reverse_wire_print(has_data ? "F%zx;" : "F%zx", result);
    if (result > 0 && has_data)
        reverse_wire_binary(data, (size_t)result);
    free(path);
    return true;
}

static bool answer_object(const RemoteSession *session, char *packet)
{
    size_t size = 0;
    if (reverse_wire_take(&packet, "features:read:")) {
        char *description = reverse_registers_describe();
        transfer(packet, description, strlen(description));
        free(description);
    } else if (reverse_wire_take(&packet, "auxv:read:")) {
        const void *auxv = reverse_start_auxv(&size);
        transfer(packet, auxv, size);
    } else if (reverse_wire_take(&packet, "siginfo:read:") && session->timeline.live) {
        transfer(packet, &session->timeline.at->signal, sizeof(siginfo_t));
    } else {
        return false;
    }
    return true;
}

static bool answer_threads(RemoteSession *session, const Process *view, char *packet)
{
    if (strcmp(packet, "qfThreadInfo") == 0 && view) {
        for (size_t i = 0; i < view->thread_count; i++)
            reverse_wire_print("%cp%x.%x", i ? ',' : 'm', session->pid, view->threads[i].id);
    } else if (strcmp(packet, "qfThreadInfo") == 0 || strcmp(packet, "qsThreadInfo") == 0) {
        reverse_wire_print("l");
    } else if (strcmp(packet, "qC") == 0 && view) {
        reverse_wire_print("QCp%x.%x", session->pid, view->running);
    } else if (reverse_wire_take(&packet, "qAttached")) {
        reverse_wire_print("0");
    } else if (reverse_wire_take(&packet, "Hg")) {
        session->examined = reverse_session_take_thread(&packet);
        reverse_wire_print("OK");
    } else if (reverse_wire_take(&packet, "T")) {
        pid_t thread = reverse_session_take_thread(&packet);
        reverse_wire_print(view && reverse_process_thread(view, thread) ? "OK" : "E01");
    } else {
        return false;
    }
    return true;
}

bool reverse_answer_inspection(RemoteSession *session, char *packet)
{
    const Process *view = session->timeline.live ? reverse_timeline_view(&session->timeline) : NULL;
    bool is_done = true;
    if (reverse_wire_take(&packet, "qXfer:"))
        return answer_object(session, packet);
    if (reverse_wire_take(&packet, "vFile:"))
        return answer_file(session, packet);
    if (reverse_wire_take(&packet, "qSymbol:"))
        exchange_symbol(packet);
    else if (reverse_wire_take(&packet, "qGetTLSAddr:"))
        is_done = view && locate_thread_local(view, packet);
    else if (*packet == 'g')
        is_done = view && read_registers(session, view);
    else if (*packet == 'm')
        is_done = view && read_memory(view, packet + 1);
    else if (*packet == 'P')
        is_done = view && write_register(session, view, packet + 1);
    else if (*packet == 'M')
        is_done = view && write_memory(session, packet + 1);
    else
        return answer_threads(session, view, packet);
    if (!is_done || *packet == 'P' || *packet == 'M')
        reverse_wire_print(is_done ? "OK" : "E01");
    return true;
}
