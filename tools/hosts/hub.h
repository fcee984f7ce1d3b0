/* The supervisor's end of all its links (link.h). It has no thread: nothing happens but in
 * hosts_hub_serve. Its owner hears only of peers that have shown that they have the key. */
#ifndef TOOLS_HOSTS_HUB_H
#define TOOLS_HOSTS_HUB_H

#include <sys/resource.h>

#include "tools/hosts/link.h"
#include "tools/util/text.h"

typedef struct Peer {
    Link link;
    Hello hello;
    double arrival;
    bool is_asked; /* and has not yet answered */
    void *data;    /* the owner's */
    struct Peer *next;
} Peer;

typedef struct {
    /* Each message, from the hello on. It may send, but not serve. */
    void (*hear)(void *context, Peer *peer, const Message *message);
    void (*lose)(void *context, Peer *peer); /* just before the peer is freed */
    void *context;
    Welcome welcome;
} HubOwner;

typedef struct {
    HubOwner owner;
    char *contact;
    Secret key;
    int listener;
    int epoll; /* can be read when there is something to serve */
    Peer *peers;
    uint64_t messages, bytes; /* received */
    struct rlimit files;      /* as it was, once it has been raised */
} Hub;

/* `interface` is as for hosts_contact_listen. */
void hosts_hub_open(Hub *hub, const HubOwner *owner, const char *interface);
void hosts_hub_close(Hub *hub);

/* Adds the NAME=VALUE settings that lead a job's processes to start agents, and those to here. */
void hosts_hub_add_variables(const Hub *hub, Words *variables);

/* Waits for at most `seconds` for something to come, and deals with all that has. */
void hosts_hub_serve(Hub *hub, double seconds);

/* Closes this process's end of a peer's link. */
void hosts_hub_drop(Hub *hub, Peer *peer);

/* To each peer of that role. After hosts_hub_ask, each owes a MESSAGE_DONE. */
void hosts_hub_tell(Hub *hub, Role role, MessageKind kind, const void *data, size_t size);
void hosts_hub_ask(Hub *hub, Role role, MessageKind kind);

/* Serves until no peer owes an answer, or for at most `seconds`. */
void hosts_hub_await(Hub *hub, double seconds);

#endif
