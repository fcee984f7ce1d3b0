/* Links between hosts, and the mirroring of the board, with both ends in this process. */
#include <check.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tests/unit/run.h"
#include "tools/hosts/contact.h"
#include "tools/hosts/hub.h"
#include "tools/hosts/mirror.h"

static const Secret KEY = {{0x0706050403020100, 0x0f0e0d0c0b0a0908}};

static void join(Link *supervisor, Link *agent, Secret agents_key)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    hosts_link_open(supervisor, ends[0], KEY, true);
    hosts_link_open(agent, ends[1], agents_key, false);
    hosts_link_read(supervisor, 0);
    hosts_link_read(agent, 0);
}

static bool arrives(Link *link)
{
    hosts_link_read(link, 0);
    return hosts_link_next(link, &(Message){0});
}

START_TEST(another_key_is_refused_both_ways)
{
    Link supervisor;
    Link agent;
    join(&supervisor, &agent, (Secret){{KEY.words[0], KEY.words[1] ^ 1}});
    hosts_link_send(&agent, MESSAGE_HELLO, "x", 1);
    hosts_link_send(&supervisor, MESSAGE_DEBUG, NULL, 0);
    ck_assert(!arrives(&supervisor) && supervisor.is_broken);
    ck_assert(!arrives(&agent) && agent.is_broken);
    hosts_link_close(&supervisor);
    hosts_link_close(&agent);
}
END_TEST

enum { UNCHANGED, GARBLED, REPEATED, REFLECTED, MISHAP_COUNT };

START_TEST(a_message_counts_once_and_only_whole)
{
    Link supervisor;
    Link agent;
    join(&supervisor, &agent, KEY);
    hosts_link_send(&agent, MESSAGE_BYTES, "text", 4);
    char frame[64];
    ssize_t size = read(supervisor.fd, frame, sizeof frame);
    ck_assert_int_gt(size, 4);
    frame[size - 1] = _i == GARBLED ? 'T' : 't';
    Link *receiver = _i == REFLECTED ? &agent : &supervisor;
    int way = _i == REFLECTED ? supervisor.fd : agent.fd;
    if (_i == REPEATED)
        ck_assert(base_write_all(way, frame, (size_t)size) && arrives(receiver));
    ck_assert(base_write_all(way, frame, (size_t)size));
    ck_assert_int_eq(arrives(receiver), _i == UNCHANGED);
    hosts_link_close(&supervisor);
    hosts_link_close(&agent);
}
END_TEST

static void count_hello(void *count, Peer *peer, const Message *message)
{
    *(int *)count += message->kind == MESSAGE_HELLO && peer->hello.role == ROLE_AGENT;
}

static void ignore(void *count, Peer *peer)
{
    (void)count;
    (void)peer;
}

/* With _i, a digit of the key is wrong. */
START_TEST(a_hub_admits_only_its_own_run)
{
    Hub hub;
    int hellos = 0;
    hosts_hub_open(&hub, &(HubOwner){count_hello, ignore, &hellos, {.slots = 7}}, "lo");
    pid_t caller = fork();
    if (caller == 0) {
        char *digit = strchr(strchr(hub.contact, ',') + 1, ',') + 1;
        if (_i)
            *digit = *digit == '0' ? '1' : '0';
        Welcome welcome = {0};
        hosts_contact_call(hub.contact, ROLE_AGENT, &(Link){0}, &welcome);
        _exit(welcome.slots);
    }
    int status;
    while (waitpid(caller, &status, WNOHANG) == 0)
        hosts_hub_serve(&hub, 0.01);
    ck_assert_int_eq(WEXITSTATUS(status), _i ? 0 : 7);
    ck_assert_int_eq(hellos, !_i);
    hosts_hub_close(&hub);
}
END_TEST

typedef struct {
    BoardSlot slot, known;
} Side;

static void *find_only(void *side, int number, BoardSlot **slot)
{
    *slot = &((Side *)side)->slot;
    return number == 3 ? &((Side *)side)->known : NULL;
}

static Patch changes_of(Side *side, size_t size)
{
    Patch patch = {0};
    hosts_mirror_compare(&patch, &side->slot, 3, &side->known, size);
    return patch;
}

START_TEST(changes_that_cross_are_both_kept)
{
    static Side supervisor;
    static Side agent;
    supervisor.slot.release = true;
    agent.slot.state = BOARD_FAILED;
    agent.slot.status.calls = 1ULL << 40;
    Patch down = changes_of(&supervisor, BOARD_HEAD_SIZE);
    Patch up = changes_of(&agent, sizeof(BoardSlot));
    ck_assert_uint_lt(up.size, 64);
    hosts_mirror_apply(&(Message){MESSAGE_PATCH, down.size, down.data}, find_only, &agent,
                       sizeof(BoardSlot));
    hosts_mirror_apply(&(Message){MESSAGE_PATCH, up.size, up.data}, find_only, &supervisor,
                       BOARD_HEAD_SIZE);
    ck_assert(agent.slot.release && supervisor.slot.state == BOARD_FAILED);
    ck_assert_mem_eq(&agent.slot, &supervisor.slot, sizeof(BoardSlot));
    ck_assert_uint_eq(changes_of(&supervisor, BOARD_HEAD_SIZE).size, 0);
    ck_assert_uint_eq(changes_of(&agent, sizeof(BoardSlot)).size, 0);
    free(down.data);
    free(up.data);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("links");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, another_key_is_refused_both_ways);
    tcase_add_loop_test(tests, a_message_counts_once_and_only_whole, 0, MISHAP_COUNT);
    tcase_add_loop_test(tests, a_hub_admits_only_its_own_run, 0, 2);
    tcase_add_test(tests, changes_that_cross_are_both_kept);
    Suite *suite = suite_create("hosts");
    suite_add_tcase(suite, tests);
    return unit_run(suite);
}
