#include "tools/hosts/hub.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/variables.h"
#include "tools/hosts/contact.h"
#include "tools/util/terminal.h"

enum { BATCH = 256, SEND_SECONDS = 10 };

/* Seconds that a caller has for its hello, once others are calling too. */
static const double LONGEST_HELLO = 30;

void hosts_hub_open(Hub *hub, const HubOwner *owner, const char *interface)
{
    *hub = (Hub){.owner = *owner, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    if (hub->epoll < 0)
        base_fatal("cannot watch the job: %s", strerror(errno));
    hub->contact = hosts_contact_listen(interface, &hub->listener, &hub->key);
    /* By edge, so that a call that cannot be taken for lack of descriptors wakes nobody again. */
    epoll_ctl(hub->epoll, EPOLL_CTL_ADD, hub->listener,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

/* A forked child may still have the socket. */
void hosts_hub_drop(Hub *hub, Peer *peer)
{
    Peer **place = &hub->peers;
    while (*place && *place != peer)
        place = &(*place)->next;
    *place = peer->next;
    epoll_ctl(hub->epoll, EPOLL_CTL_DEL, peer->link.fd, NULL);
    if (peer->hello.role != ROLE_NONE)
        hub->owner.lose(hub->owner.context, peer);
    hosts_link_close(&peer->link);
    free(peer);
}

void hosts_hub_close(Hub *hub)
{
    while (hub->peers)
        hosts_hub_drop(hub, hub->peers);
    if (hub->listener >= 0)
        close(hub->listener);
    if (hub->files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &hub->files);
    close(hub->epoll);
    free(hub->contact);
}

void hosts_hub_add_variables(const Hub *hub, Words *variables)
{
    char *self = realpath("/proc/self/exe", NULL);
    tool_words_add(variables, base_variable_setting(VARIABLE_SUPERVISOR, hub->contact));
    tool_words_add(variables, base_variable_setting(VARIABLE_COMMAND, self));
    free(self);
}

/* Only now, so that the job has the user's limit. */
static void allow_more_files(Hub *hub)
{
    if (!hub->files.rlim_max && getrlimit(RLIMIT_NOFILE, &hub->files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){hub->files.rlim_max, hub->files.rlim_max});
}

static void take_calls(Hub *hub)
{
    allow_more_files(hub);
    double now = tool_seconds();
    for (Peer *peer = hub->peers, *next; peer; peer = next) {
        next = peer->next;
        if (peer->hello.role == ROLE_NONE && now > peer->arrival + LONGEST_HELLO)
            hosts_hub_drop(hub, peer);
    }
    for (int fd; (fd = accept4(hub->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct timeval limit = {.tv_sec = SEND_SECONDS};
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
        Peer *peer = base_alloc(1, sizeof *peer);
        *peer = (Peer){.arrival = now, .next = hub->peers};
        hub->peers = peer;
        hosts_link_open(&peer->link, fd, hub->key, true);
        epoll_ctl(hub->epoll, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN, .data.ptr = peer});
    }
}

static void listen_to(Hub *hub, Peer *peer)
{
    hosts_link_read(&peer->link, 0);
    for (Message message; hosts_link_next(&peer->link, &message);) {
        hub->messages++;
        hub->bytes += message.size;
        if (peer->hello.role == ROLE_NONE && message.kind == MESSAGE_HELLO &&
            hosts_message_take(&message, &peer->hello, sizeof peer->hello))
            hosts_link_send(&peer->link, MESSAGE_WELCOME, &hub->owner.welcome, sizeof(Welcome));
        if (message.kind == MESSAGE_DONE)
            peer->is_asked = false;
        else if (peer->hello.role != ROLE_NONE)
            hub->owner.hear(hub->owner.context, peer, &message);
    }
    if (peer->link.is_broken)
        hosts_hub_drop(hub, peer);
}

void hosts_hub_serve(Hub *hub, double seconds)
{
    struct epoll_event events[BATCH];
    int count = epoll_wait(hub->epoll, events, BATCH, (int)(seconds * 1000));
    bool is_called = false;
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr)
            listen_to(hub, events[i].data.ptr);
        else
            is_called = true;
    }
    if (is_called)
        take_calls(hub);
}

void hosts_hub_tell(Hub *hub, Role role, MessageKind kind, const void *data, size_t size)
{
    for (Peer *peer = hub->peers; peer; peer = peer->next)
        if (peer->hello.role == role)
            hosts_link_send(&peer->link, kind, data, size);
}

void hosts_hub_ask(Hub *hub, Role role, MessageKind kind)
{
    hosts_hub_tell(hub, role, kind, NULL, 0);
    for (Peer *peer = hub->peers; peer; peer = peer->next)
        peer->is_asked |= peer->hello.role == role;
}

static bool is_owed(const Hub *hub)
{
    const Peer *peer = hub->peers;
    while (peer && !peer->is_asked)
        peer = peer->next;
    return peer;
}

void hosts_hub_await(Hub *hub, double seconds)
{
    for (double end = tool_seconds() + seconds, now; is_owed(hub) && (now = tool_seconds()) < end;)
        hosts_hub_serve(hub, end - now);
}
