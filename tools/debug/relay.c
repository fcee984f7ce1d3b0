#include "tools/debug/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"

enum { PIPE_BYTES = 1 << 16, MOST_READS = 256 };

void debug_relay_open(Relay *relay, JobSpec *job)
{
    for (int i = 0; i < RELAY_STREAMS; i++) {
        if (pipe2(relay->ends[i], O_CLOEXEC) != 0)
            base_fatal("cannot make a pipe: %s", strerror(errno));
        fcntl(relay->ends[i][0], F_SETFL, O_NONBLOCK);
    }
    relay->is_shown = false;
    job->output = relay->ends[0][1];
    job->errors = relay->ends[1][1];
}

void debug_relay_list(const Relay *relay, struct pollfd waits[RELAY_STREAMS])
{
    for (int i = 0; i < RELAY_STREAMS; i++)
        waits[i] = (struct pollfd){relay->ends[i][0] ? relay->ends[i][0] : -1, POLLIN, 0};
}

void debug_relay_pump(Relay *relay)
{
    char buffer[PIPE_BYTES];
    for (int i = 0; i < RELAY_STREAMS && relay->ends[i][0]; i++) {
        for (int reads = 0; reads < MOST_READS; reads++) {
            ssize_t size = read(relay->ends[i][0], buffer, sizeof buffer);
            if (size <= 0)
                break;
            if (relay->is_shown)
                base_write_all(i ? STDERR_FILENO : STDOUT_FILENO, buffer, (size_t)size);
        }
    }
}

void debug_relay_close(Relay *relay)
{
    debug_relay_pump(relay);
    for (int i = 0; i < RELAY_STREAMS && relay->ends[i][0]; i++) {
        close(relay->ends[i][0]);
        close(relay->ends[i][1]);
    }
    *relay = (Relay){0};
}
