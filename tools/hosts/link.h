/* A connection between the supervisor and another host. This is the main header of tools/hosts.
 *
 * A job's ranks may be on any hosts, and mpirr cannot look at them from afar: shared mappings are
 * not coherent there, and pids mean nothing. So the supervisor listens on a TCP port (hub.h), and
 * the agents of other hosts call it (contact.h, messages.h).
 *
 * Anyone on the network can reach that port, and an agent will run a debugger for whoever is at the
 * other end. So both ends must have the run's key, which travels only in the job's environment and
 * in a file that its owner alone can read. The key is never sent. Each end opens with a random
 * number, and every message has an HMAC that also covers both numbers, its direction and its
 * position. A message that fails its check closes the link. Like MPI's own traffic,
 * messages are not encrypted.
 */
#ifndef TOOLS_HOSTS_LINK_H
#define TOOLS_HOSTS_LINK_H

#include <stdbool.h>

#include "tools/hosts/messages.h"

/* A key, or the number with which an end opens. */
typedef struct {
    uint64_t words[2];
} Secret;

typedef struct {
    MessageKind kind;
    size_t size;
    const char *data; /* not aligned; lasts until the link is next read */
} Message;

typedef struct {
    int fd; /* -1 once it is closed */
    bool is_supervisor, is_broken, has_nonces;
    Secret key, nonces[2];
    uint64_t sent, received; /* messages */
    char *input;
    size_t start, end, capacity;
} Link;

/* Takes over a connected socket. */
void hosts_link_open(Link *link, int fd, Secret key, bool is_supervisor);
void hosts_link_close(Link *link);

/* Waits for at most `seconds` for input, and takes what has come. */
void hosts_link_read(Link *link, double seconds);

/* The next whole message that has been read. */
bool hosts_link_next(Link *link, Message *message);

/* The two above, until there is a message. False if the link breaks or the time runs out. */
bool hosts_link_await(Link *link, Message *message, double seconds);

/* Needs `has_nonces`. A failure sets `is_broken`. */
void hosts_link_send(Link *link, MessageKind kind, const void *data, size_t size);

/* Copies a message that is of just this size. */
bool hosts_message_take(const Message *message, void *data, size_t size);

/* Carries bytes both ways between the link and a socket, until either closes. */
void hosts_link_pump(Link *link, int fd);

#endif
