#include "tools/hosts/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/util/terminal.h"

/* A stranger must not make the supervisor keep much. */
enum { LARGEST_FIRST = 256, LARGEST = 1 << 28, SMALL_READ = 4096, LARGE_READ = 1 << 16 };

typedef struct {
    unsigned char bytes[32];
} Mac;

/* The MAC covers all that follows it. */
typedef struct {
    Mac mac;
    uint32_t kind, size;
} Header;

static bool send_all(int fd, const void *data, size_t size)
{
    for (const char *at = data; size > 0;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(fd, at, size, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        at += sent;
        size -= (size_t)sent;
    }
    return true;
}

void hosts_link_open(Link *link, int fd, Secret key, bool is_supervisor)
{
    *link = (Link){.fd = fd, .key = key, .is_supervisor = is_supervisor};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    Secret *nonce = &link->nonces[is_supervisor];
    link->is_broken = getentropy(nonce, sizeof *nonce) != 0 || !send_all(fd, nonce, sizeof *nonce);
}

void hosts_link_close(Link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    free(link->input);
    *link = (Link){.fd = -1, .is_broken = true};
}

static Mac hmac(const void *key, int key_size, const void *data, size_t size)
{
    Mac mac;
    if (!HMAC(EVP_sha256(), key, key_size, data, size, mac.bytes, NULL))
        base_fatal("libcrypto cannot compute HMAC-SHA256");
    return mac;
}

/* Each message has a key of its own. */
static Mac sign(const Link *link, bool is_supervisors, uint64_t position, const char *frame,
                size_t size)
{
    struct {
        Secret nonces[2];
        uint64_t direction, position;
    } place = {{link->nonces[0], link->nonces[1]}, is_supervisors, position};
    Mac key = hmac(&link->key, sizeof link->key, &place, sizeof place);
    return hmac(&key, sizeof key, frame + sizeof(Mac), size - sizeof(Mac));
}

void hosts_link_send(Link *link, MessageKind kind, const void *data, size_t size)
{
    if (link->is_broken)
        return;
    Header header = {.kind = kind, .size = (uint32_t)size};
    char *frame = base_alloc(1, sizeof header + size);
    memcpy(frame, &header, sizeof header);
    if (size)
        memcpy(frame + sizeof header, data, size);
    header.mac = sign(link, link->is_supervisor, link->sent++, frame, sizeof header + size);
    memcpy(frame, &header, sizeof header);
    link->is_broken = !send_all(link->fd, frame, sizeof header + size);
    free(frame);
}

void hosts_link_read(Link *link, double seconds)
{
    if (link->fd < 0 ||
        (seconds > 0 && poll(&(struct pollfd){link->fd, POLLIN, 0}, 1, (int)(seconds * 1000)) <= 0))
        return;
    size_t room = link->received ? LARGE_READ : SMALL_READ;
    if (link->start)
        memmove(link->input, link->input + link->start, link->end - link->start);
    link->end -= link->start;
    link->start = 0;
    link->input = base_reserve(link->input, &link->capacity, link->end + room, 1);
    ssize_t size = recv(link->fd, link->input + link->end, room, MSG_DONTWAIT);
    if (size > 0)
        link->end += (size_t)size;
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        link->is_broken = true;
    if (!link->has_nonces && link->end >= sizeof(Secret)) {
        memcpy(&link->nonces[!link->is_supervisor], link->input, sizeof(Secret));
        link->start = sizeof(Secret);
        link->has_nonces = true;
    }
}

static bool refuse(Link *link)
{
    link->is_broken = true;
    link->start = link->end;
    return false;
}

bool hosts_link_next(Link *link, Message *message)
{
    Header header;
    if (!link->has_nonces || link->end - link->start < sizeof header)
        return false;
    const char *frame = link->input + link->start;
    memcpy(&header, frame, sizeof header);
    if (header.size > (link->received ? LARGEST : LARGEST_FIRST))
        return refuse(link);
    size_t size = sizeof header + header.size;
    if (link->end - link->start < size)
        return false;
    Mac mac = sign(link, !link->is_supervisor, link->received, frame, size);
    if (CRYPTO_memcmp(&mac, &header.mac, sizeof mac) != 0)
        return refuse(link);
    link->received++;
    link->start += size;
    *message = (Message){header.kind, header.size, frame + sizeof header};
    return true;
}

bool hosts_link_await(Link *link, Message *message, double seconds)
{
    for (double end = tool_seconds() + seconds; !hosts_link_next(link, message);) {
        double left = end - tool_seconds();
        if (link->is_broken || left <= 0)
            return false;
        hosts_link_read(link, left);
    }
    return true;
}

bool hosts_message_take(const Message *message, void *data, size_t size)
{
    if (message->size == size)
        memcpy(data, message->data, size);
    return message->size == size;
}

void hosts_link_pump(Link *link, int fd)
{
    char bytes[LARGE_READ];
    for (;;) {
        for (Message message; hosts_link_next(link, &message);)
            if (message.kind != MESSAGE_BYTES || !send_all(fd, message.data, message.size))
                return;
        struct pollfd ends[] = {{link->fd, POLLIN, 0}, {fd, POLLIN, 0}};
        if (link->is_broken || TEMP_FAILURE_RETRY(poll(ends, 2, -1)) < 0)
            return;
        if (ends[0].revents)
            hosts_link_read(link, 0);
        ssize_t size = ends[1].revents ? read(fd, bytes, sizeof bytes) : 0;
        if (ends[1].revents && size <= 0)
            return;
        if (size > 0)
            hosts_link_send(link, MESSAGE_BYTES, bytes, (size_t)size);
    }
}
