#include "tools/reverse/wire.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CTRL_C = 3, ESCAPE = '}', ESCAPE_FLIP = 0x20 };

static struct {
    int socket;
    void (*at_end)(void);
    bool acknowledges;
    char input[PACKET_BYTES];
    size_t taken, filled;
    char *reply;
    size_t size, capacity;
} wire;

static _Noreturn void hang_up(void)
{
    wire.at_end();
    _exit(0);
}

void reverse_wire_open(int socket, void (*at_end)(void))
{
    wire.at_end = at_end;
    wire.socket = socket;
    wire.acknowledges = true;
}

void reverse_wire_stop_acknowledging(void)
{
    wire.acknowledges = false;
}

/* -1 if none has come, and `flags` has MSG_DONTWAIT. */
static int next_byte(int flags)
{
    while (wire.taken == wire.filled) {
        ssize_t size = recv(wire.socket, wire.input, sizeof wire.input, flags);
        if (size < 0 && errno == EAGAIN)
            return -1;
        if (size == 0 || (size < 0 && errno != EINTR))
            hang_up();
        wire.taken = 0;
        wire.filled = size < 0 ? 0 : (size_t)size;
    }
    return (uint8_t)wire.input[wire.taken++];
}

static void transmit(const char *data, size_t size)
{
    for (ssize_t sent; size; data += sent, size -= (size_t)sent) {
        sent = TEMP_FAILURE_RETRY(send(wire.socket, data, size, MSG_NOSIGNAL));
        if (sent < 0)
            hang_up();
    }
}

/* A local socket garbles nothing, so the checksum is not checked. */
char *reverse_wire_receive(void)
{
    static char packet[PACKET_BYTES + 1];
    while (next_byte(0) != '$')
        ;
    size_t size = 0;
    for (int byte; (byte = next_byte(0)) != '#';)
        if (size < PACKET_BYTES)
            packet[size++] = (char)byte;
    packet[size] = '\0';
    next_byte(0);
    next_byte(0);
    if (wire.acknowledges)
        transmit("+", 1);
    return packet;
}

bool reverse_wire_poll(void)
{
    return next_byte(MSG_DONTWAIT) == CTRL_C;
}

static void put(char byte)
{
    wire.reply = base_reserve(wire.reply, &wire.capacity, wire.size + 2, 1);
    if (!wire.size)
        wire.reply[wire.size++] = '$';
    wire.reply[wire.size++] = byte;
}

void reverse_wire_print(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *at = text; *at; at++)
        put(*at);
}

void reverse_wire_hex(const void *data, size_t size)
{
    for (const uint8_t *at = data; size--; at++) {
        put("0123456789abcdef"[*at / 16]);
        put("0123456789abcdef"[*at % 16]);
    }
}

void reverse_wire_binary(const void *data, size_t size)
{
    for (const char *at = data; size--; at++) {
        bool is_special = *at && strchr("#$}*", *at);
        if (is_special)
            put(ESCAPE);
        put((char)(is_special ? *at ^ ESCAPE_FLIP : *at));
    }
}

void reverse_wire_send(void)
{
    uint8_t sum = 0;
    for (size_t i = 1; i < wire.size; i++)
        sum += (uint8_t)wire.reply[i];
    reverse_wire_print("#%02x", sum);
    transmit(wire.reply, wire.size);
    wire.size = 0;
}

void reverse_wire_say(const char *text)
{
    put('O');
    reverse_wire_hex(text, strlen(text));
    reverse_wire_send();
}

uint64_t reverse_wire_number(char **packet)
{
    uint64_t number = strtoull(*packet, packet, 16);
    *packet += **packet != '\0';
    return number;
}

size_t reverse_wire_bytes(char **packet, void *data, size_t room)
{
    size_t size = 0;
    for (char *at; isxdigit(*(at = *packet)) && isxdigit(at[1]) && size < room; *packet += 2)
        ((uint8_t *)data)[size++] = (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    *packet += **packet && !isalnum(**packet);
    return size;
}

char *reverse_wire_text(char **packet)
{
    size_t room = strlen(*packet) / 2;
    char *text = base_alloc(room + 1, 1);
    reverse_wire_bytes(packet, text, room);
    return text;
}

bool reverse_wire_take(char **packet, const char *prefix)
{
    bool fits = strncmp(*packet, prefix, strlen(prefix)) == 0;
    *packet += fits ? strlen(prefix) : 0;
    return fits;
}
