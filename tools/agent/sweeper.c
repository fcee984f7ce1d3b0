/* A sweeper (tools/launch/sweepers.h). It does nothing until the job is over, the supervisor is
 * gone, or Slurm sends SIGTERM. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libformat/record.h"
#include "tools/agent/agent.h"
#include "tools/agent/tails.h"
#include "tools/hosts/contact.h"
#include "tools/hosts/live.h"
#include "tools/util/terminal.h"

/* Seconds: of one wait; for ranks to end once their launcher has; for a supervisor to be killed, if
 * it is to be, after the ranks have ended; and for SIGTERM to follow its death. */
static const double TICK = 1, LAST_RANKS = 3, LAST_WORDS = 3, SIGNAL_SKEW = 0.2;

static volatile sig_atomic_t is_terminated;

typedef struct {
    const char *dir;
    Link link;
    Roll roll;
    EndingPlace place;
    Meta ending;        /* empty unless this is the first sweeper */
    uint64_t stop_time; /* of SIGTERM */
} Sweeper;

static void on_terminate(int number)
{
    (void)number;
    is_terminated = true;
}

static bool sweep(Sweeper *sweeper, double seconds)
{
    agent_roll_read(&sweeper->roll);
    bool is_done = agent_roll_await(&sweeper->roll, seconds);
    if (is_done)
        agent_roll_tidy();
    return is_done;
}

static void keep_ending(Sweeper *sweeper, const Message *message)
{
    memcpy(&sweeper->place, message->data, sizeof sweeper->place);
    format_meta_free(&sweeper->ending);
    format_meta_add_all(&sweeper->ending, &(Meta){(char *)message->data + sizeof sweeper->place,
                                                  message->size - sizeof sweeper->place});
}

static void listen_to_supervisor(Sweeper *sweeper, double seconds)
{
    hosts_link_read(&sweeper->link, seconds);
    if (is_terminated && !sweeper->stop_time)
        sweeper->stop_time = tool_nanoseconds();
    for (Message message; hosts_link_next(&sweeper->link, &message);) {
        if (message.kind == MESSAGE_ENDING && message.size > sizeof sweeper->place) {
            keep_ending(sweeper, &message);
        } else if (message.kind == MESSAGE_END) {
            sweep(sweeper, LAST_RANKS);
            hosts_link_send(&sweeper->link, MESSAGE_DONE, NULL, 0);
        }
    }
    if (sweeper->link.is_broken)
        hosts_link_close(&sweeper->link);
}

/* The supervisor may have been killed before it had noticed the signal. The first value counts. */
static Meta complete_ending(const Sweeper *sweeper)
{
    const Meta *left = &sweeper->ending;
    Meta meta = {0};
    if (is_terminated && strcmp(format_meta_get(left, "ending", ""), "exit") == 0 &&
        !format_meta_get(left, "first_dead", NULL)) {
        format_meta_add(&meta, "ending", "interrupted");
        format_meta_add_number(&meta, "signal", SIGTERM);
        format_meta_add_number(
            &meta, "stop_time",
            (long long)(sweeper->stop_time ? sweeper->stop_time : tool_nanoseconds()));
    }
    format_meta_add_all(&meta, left);
    format_meta_add_number(&meta, "end_time", (long long)tool_nanoseconds());
    return meta;
}

static void write_ending(const Sweeper *sweeper)
{
    char *path = base_format(JOB_FILE_FORMAT, sweeper->dir);
    BlockFile file = {.fd = open(path, O_RDWR | O_CLOEXEC)};
    free(path);
    BlockHeader header;
    bool is_same = format_block_next(&file, &header) && file.file_id == sweeper->place.file_id;
    file.offset = sweeper->place.offset;
    file.position = sweeper->place.position;
    BlockFile next = file;
    if (is_same &&
        !(format_block_next(&next, &header) && format_block_read(&next, &header, NULL))) {
        if (!is_terminated)
            usleep((useconds_t)(SIGNAL_SKEW * 1e6));
        Meta meta = complete_ending(sweeper);
        if (ftruncate(file.fd, file.offset) == 0)
            format_meta_append(&file, &meta);
        format_meta_free(&meta);
    }
    if (file.fd >= 0)
        close(file.fd);
}

void agent_sweep(const char *contact, const char *dir)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_terminate, .sa_flags = SA_RESTART},
              NULL);
    Sweeper sweeper = {.dir = dir};
    agent_roll_open(&sweeper.roll, dir, 0);
    hosts_contact_call(contact, ROLE_SWEEPER, &sweeper.link, &(Welcome){0});
    while (sweeper.link.fd >= 0 && !is_terminated)
        listen_to_supervisor(&sweeper, TICK);
    do
        listen_to_supervisor(&sweeper, 0);
    while (!sweep(&sweeper, TICK));
    for (double end = tool_seconds() + LAST_WORDS;
         sweeper.ending.size && sweeper.link.fd >= 0 && tool_seconds() < end;)
        listen_to_supervisor(&sweeper, TICK);
    if (sweeper.link.fd < 0) {
        if (sweeper.ending.size)
            write_ending(&sweeper);
        unlink(sweeper.roll.path);
        hosts_live_withdraw(dir);
    }
    hosts_link_close(&sweeper.link);
    agent_roll_close(&sweeper.roll);
    format_meta_free(&sweeper.ending);
}
