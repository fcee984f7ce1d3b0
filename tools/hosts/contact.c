#include "tools/hosts/contact.h"

#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libbase/identity.h"
#include "libbase/support.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"
#include "tools/util/process.h"

enum { FIELD_KEY = 2, FIELD_PORT, FIELD_HOSTS, KEY_DIGITS = 16, CONNECT_SECONDS = 4 };

/* Seconds for a supervisor to answer. It may be busy, or on a crowded host. */
static const double ANSWER = 30;

static socklen_t size_of(const struct sockaddr *address)
{
    return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static bool is_usable(const struct ifaddrs *entry)
{
    const struct sockaddr *address = entry->ifa_addr;
    return address && entry->ifa_flags & IFF_UP &&
           (address->sa_family == AF_INET ||
            (address->sa_family == AF_INET6 &&
             !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr)));
}

static int listen_at(const struct sockaddr *address)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, address, size_of(address)) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    close(fd);
    return -1;
}

static int listen_everywhere(void)
{
    int fd = listen_at((struct sockaddr *)&(struct sockaddr_in6){.sin6_family = AF_INET6});
    return fd >= 0 ? fd : listen_at((struct sockaddr *)&(struct sockaddr_in){AF_INET, 0, {0}, {0}});
}

static void print_port(FILE *out, int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char port[NI_MAXSERV] = "0";
    if (fd >= 0 && getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    fprintf(out, ",%s", port);
}

static void print_address(FILE *out, const struct sockaddr *address)
{
    char text[NI_MAXHOST];
    if (getnameinfo(address, size_of(address), text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0)
        fprintf(out, ",%s", text);
}

static void print_all_addresses(FILE *out, const struct ifaddrs *all)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    fprintf(out, ",%s", name);
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        if (is_usable(entry) && !(entry->ifa_flags & IFF_LOOPBACK))
            print_address(out, entry->ifa_addr);
}

char *hosts_contact_listen(const char *interface, int *listener, Secret *key)
{
    uint64_t run;
    if (getentropy(key, sizeof *key) != 0 || getentropy(&run, sizeof run) != 0)
        base_fatal("cannot make up a key: %s", strerror(errno));
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        all = NULL;
    const struct ifaddrs *only = interface ? all : NULL;
    while (only && !(is_usable(only) && strcmp(only->ifa_name, interface) == 0))
        only = only->ifa_next;
    *listener = only ? listen_at(only->ifa_addr) : listen_everywhere();

    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, "%016" PRIx64 ",%016" PRIx64 ",%016" PRIx64 "%016" PRIx64, run,
            base_identity_machine(), key->words[0], key->words[1]);
    print_port(out, *listener);
    if (only)
        print_address(out, only->ifa_addr);
    else if (*listener >= 0)
        print_all_addresses(out, all);
    if (all)
        freeifaddrs(all);
    return tool_text_close(&text);
}

static Words split(const char *contact)
{
    Words fields = {0};
    for (const char *at = contact; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        tool_words_add(&fields, base_format("%.*s", (int)length, at));
        at += length;
    }
    return fields;
}

Hello hosts_contact_hello(Role role)
{
    return (Hello){role, (int32_t)tool_process_variable("SLURM_STEP_NUM_TASKS", 0),
                   (int32_t)tool_process_variable("SLURM_PROCID", 0),
                   (uint32_t)tool_process_variable("SLURM_JOB_ID", 0),
                   (int32_t)tool_process_variable("SLURM_JOB_NUM_NODES", 0)};
}

static int connect_to(const struct addrinfo *place)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    struct timeval limit = {.tv_sec = CONNECT_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (connect(fd, place->ai_addr, place->ai_addrlen) != 0) {
        close(fd);
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0}, sizeof limit);
    return fd;
}

static bool greet(Link *link, Role role, Welcome *welcome)
{
    double end = tool_seconds() + ANSWER;
    while (!link->has_nonces && !link->is_broken && tool_seconds() < end)
        hosts_link_read(link, 1);
    if (!link->has_nonces)
        return false;
    Hello hello = hosts_contact_hello(role);
    hosts_link_send(link, MESSAGE_HELLO, &hello, sizeof hello);
    Message reply;
    return hosts_link_await(link, &reply, ANSWER) && reply.kind == MESSAGE_WELCOME &&
           hosts_message_take(&reply, welcome, sizeof *welcome);
}

static Secret parse_key(const char *digits)
{
    char *first = base_format("%.*s", KEY_DIGITS, digits);
    Secret key = {{strtoull(first, NULL, 16), strtoull(digits + strlen(first), NULL, 16)}};
    free(first);
    return key;
}

bool hosts_contact_call(const char *contact, Role role, Link *link, Welcome *welcome)
{
    *link = (Link){.fd = -1, .is_broken = true};
    Words fields = split(contact);
    for (size_t i = FIELD_HOSTS; i < fields.count && link->fd < 0; i++) {
        struct addrinfo *places;
        struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
        if (getaddrinfo(fields.items[i], fields.items[FIELD_PORT], &hints, &places) != 0)
            continue;
        for (const struct addrinfo *place = places; place && link->fd < 0; place = place->ai_next) {
            int fd = connect_to(place);
            if (fd >= 0)
                hosts_link_open(link, fd, parse_key(fields.items[FIELD_KEY]), false);
            if (fd >= 0 && !greet(link, role, welcome))
                hosts_link_close(link);
        }
        freeaddrinfo(places);
    }
    tool_words_free(&fields);
    return link->fd >= 0;
}

char *hosts_contact_describe(const char *contact)
{
    Words fields = split(contact);
    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, "TCP port %s", fields.count > FIELD_PORT ? fields.items[FIELD_PORT] : "0");
    for (size_t i = FIELD_HOSTS; i < fields.count; i++)
        fprintf(out, i == FIELD_HOSTS ? " of %s" : " or %s", fields.items[i]);
    tool_words_free(&fields);
    return tool_text_close(&text);
}
