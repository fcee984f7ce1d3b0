/* The packets of gdb's remote protocol, on the server's one connection. */
#ifndef TOOLS_REVERSE_WIRE_H
#define TOOLS_REVERSE_WIRE_H

#include <stdint.h>

#include "libbase/support.h"

enum { PACKET_BYTES = 1 << 16 };

/* When gdb has gone, any function here calls `at_end` and ends the process. */
void reverse_wire_open(int socket, void (*at_end)(void));
void reverse_wire_stop_acknowledging(void);

/* The next packet, which lasts until the next call. */
char *reverse_wire_receive(void);

/* Whether gdb has sent Ctrl-C. It does not wait. */
bool reverse_wire_poll(void);

/* These add to the reply. */
void reverse_wire_print(const char *format, ...) PRINTF_LIKE(1);
void reverse_wire_hex(const void *data, size_t size);
void reverse_wire_binary(const void *data, size_t size);

void reverse_wire_send(void);

/* Has gdb print the text. Only while it waits for a stop or for a monitor command. */
void reverse_wire_say(const char *text);

/* These take a field from the front of a packet, and the character that ends it. */
uint64_t reverse_wire_number(char **packet);
size_t reverse_wire_bytes(char **packet, void *data, size_t room);
char *reverse_wire_text(char **packet); /* the caller frees it */

/* Takes `prefix`, if the packet begins with it. */
bool reverse_wire_take(char **packet, const char *prefix);

#endif
