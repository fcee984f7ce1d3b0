#include "tools/supervise/watch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/util/process.h"
#include "libformat/record.h"
#include "tools/util/terminal.h"

enum { NOTICES = -1, WAKE = -2, BATCH = 64, SPARE_FILES = 64, NOTICE_BYTES = 4096 };

static const double SAMPLE_INTERVAL = 0.25, LONGEST_STEP = 1, DEFAULT_PATIENCE = 1, LAST_WORDS = 2;

struct WatchedRank {
    bool known, ended;
    pid_t pid; /* 0 on another host */
    int pidfd;
    uint64_t progress, polls;
    double poll_time;
};

static void listen_to(const Watch *watch, int fd, int id)
{
    epoll_ctl(watch->events, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN, .data.fd = id});
}

void tool_watch_open(Watch *watch, const char *dir, const char *tail_dir, double timeout)
{
    *watch = (Watch){.first_dead = -1,
                     .dir = dir,
                     .tail_dir = tail_dir ? tail_dir : dir,
                     .patience = timeout > 0 ? MAX(timeout / 2, SAMPLE_INTERVAL) : DEFAULT_PATIENCE,
                     .events = epoll_create1(EPOLL_CLOEXEC),
                     .notices = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
                     .sample_time = tool_seconds()};
    if (watch->events < 0)
        base_fatal("cannot watch the job: %s", strerror(errno));
    /* Notices only find a rank sooner than sampling does, so they may fail. */
    inotify_add_watch(watch->notices, dir, IN_CLOSE_WRITE);
    listen_to(watch, watch->notices, NOTICES);
}

void tool_watch_wake_on(const Watch *watch, int fd)
{
    listen_to(watch, fd, WAKE);
}

static void note_death(Watch *watch, int number)
{
    WatchedRank *rank = &watch->ranks[number];
    rank->ended = true;
    if (rank->pidfd >= 0)
        close(rank->pidfd);
    rank->pidfd = -1;
    RankStatus status;
    if (watch->first_dead < 0 && format_rank_peek(watch->tail_dir, number, &status) &&
        !status.finalized) {
        watch->first_dead = number;
        watch->first_dead_time = tool_nanoseconds();
    }
}

static bool has_spare_files(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)fd + SPARE_FILES < limit.rlim_cur;
}

static void follow(Watch *watch, int number)
{
    WatchedRank *rank = &watch->ranks[number];
    rank->pidfd = (int)syscall(SYS_pidfd_open, rank->pid, 0);
    if (rank->pidfd >= 0 && !has_spare_files(rank->pidfd)) {
        close(rank->pidfd);
        rank->pidfd = -1;
    } else if (rank->pidfd >= 0) {
        listen_to(watch, rank->pidfd, number);
    } else if (errno == ESRCH) {
        note_death(watch, number);
    }
}

/* False if the rank has no file yet. */
static bool discover(Watch *watch, int number)
{
    if (number < watch->size && watch->ranks[number].known)
        return true;
    Meta meta = {0};
    char *path = base_format(RANK_FILE_FORMAT, watch->dir, number);
    long long size =
        format_record_read_first_meta(path, &meta) ? format_meta_number(&meta, "size", 0) : 0;
    if (!watch->ranks && size > number && size <= RANK_LIMIT) {
        watch->size = (int)size;
        watch->is_openmpi = strcmp(format_meta_get(&meta, "abi", ""), "openmpi") == 0;
        watch->ranks = base_alloc((size_t)size, sizeof *watch->ranks);
    }
    bool found = size > 0 && number < watch->size;
    if (found) {
        watch->known++;
        watch->ranks[number] = (WatchedRank){.known = true, .pidfd = -1};
        if (base_host_is_local(format_meta_get(&meta, "host", NULL))) {
            watch->ranks[number].pid = (pid_t)format_meta_number(&meta, "pid", 0);
            follow(watch, number);
        }
    }
    format_meta_free(&meta);
    free(path);
    return found;
}

static void read_notices(Watch *watch)
{
    _Alignas(struct inotify_event) char data[NOTICE_BYTES];
    ssize_t size = read(watch->notices, data, sizeof data);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *notice = (const struct inotify_event *)(data + at);
        int rank = notice->len ? format_record_rank_of(notice->name) : -1;
        if (rank >= 0)
            discover(watch, rank);
        at += (ssize_t)(sizeof *notice + notice->len);
    }
    if (watch->size > 0 && watch->known == watch->size) {
        close(watch->notices);
        watch->notices = -1;
    }
}

typedef enum { RANK_ACTIVE, RANK_WAITING, RANK_ENDED } RankState;

/* A tail goes when its rank closes the record. */
static RankState judge_without_tail(Watch *watch, int number)
{
    RankFile file;
    format_rank_open(&file, watch->dir, number);
    watch->ranks[number].ended = file.damage == DAMAGE_NONE && !file.tail;
    watch->blind |= file.damage == DAMAGE_CUT && !watch->ranks[number].pid;
    format_rank_close(&file);
    return RANK_ACTIVE;
}

static RankState judge(Watch *watch, int number, double now)
{
    if (!discover(watch, number))
        return RANK_ACTIVE;
    WatchedRank *rank = &watch->ranks[number];
    RankStatus status;
    if (rank->ended)
        return RANK_ENDED;
    if (!format_rank_peek(watch->tail_dir, number, &status))
        return judge_without_tail(watch, number);
    uint64_t polls = status.polls + status.empty_polls;
    if (polls != rank->polls)
        rank->poll_time = now;
    rank->polls = polls;
    /* A poll that is under way counts as a call, and not yet as failed: hence the highest value. */
    if (format_status_progress(&status) > rank->progress || status.stopped_errno) {
        rank->progress = format_status_progress(&status);
        return RANK_ACTIVE;
    }
    if (!rank->pid && status.ending.kind != ENDING_NONE)
        return RANK_ENDED;

    int threads = 0;
    int waiting = 0;
    for (int i = 0; i < STATUS_THREADS; i++) {
        ActivityState state = status.threads[i].state;
        threads += state != ACTIVITY_UNUSED;
        waiting += state == ACTIVITY_INSIDE ||
                   (state == ACTIVITY_POLLING && now - rank->poll_time < watch->patience);
    }
    /* A thread that is outside MPI may be computing, or only waiting for the one inside. */
    bool waits =
        waiting > 0 && (waiting == threads ||
                        (rank->pid && tool_process_count_threads(rank->pid).busy <= waiting));
    return waits && (!rank->pid || tool_process_state(rank->pid) != 't') ? RANK_WAITING
                                                                         : RANK_ACTIVE;
}

/* While a job gets on, one look at the rank that was active last time shows it. */
static bool all_wait(Watch *watch, double now)
{
    if (judge(watch, watch->witness, now) == RANK_ACTIVE)
        return false;
    int counts[RANK_ENDED + 1] = {0};
    for (int rank = 0; rank < watch->size && !watch->blind; rank++) {
        RankState state = judge(watch, rank, now);
        counts[state]++;
        if (state == RANK_ACTIVE)
            watch->witness = rank;
    }
    return counts[RANK_ACTIVE] == 0 && counts[RANK_WAITING] > 0;
}

void tool_watch_poll(Watch *watch, double seconds)
{
    struct epoll_event news[BATCH];
    int count = epoll_wait(watch->events, news, BATCH, (int)(seconds * 1000));
    for (int i = 0; i < count; i++) {
        if (news[i].data.fd == NOTICES)
            read_notices(watch);
        else if (news[i].data.fd != WAKE)
            note_death(watch, news[i].data.fd);
    }
    double now = tool_seconds();
    if (now < watch->sample_time + SAMPLE_INTERVAL)
        return;
    while ((!watch->size || watch->scanned < watch->size) && discover(watch, watch->scanned))
        watch->scanned++;
    /* Time in which mpirr was stopped along with the job does not count. */
    double step = MIN(now - watch->sample_time, LONGEST_STEP);
    watch->idle = !watch->blind && all_wait(watch, now) ? watch->idle + step : 0;
    watch->sample_time = tool_seconds();
}

static bool is_followed(const WatchedRank *rank)
{
    return rank->known && rank->pidfd >= 0;
}

void tool_watch_end_ranks(Watch *watch, pid_t keeper)
{
    if (watch->is_openmpi)
        return;
    pid_t *parents = base_alloc((size_t)watch->size, sizeof *parents);
    for (int i = 0; i < watch->size; i++) {
        pid_t parent = is_followed(&watch->ranks[i]) ? tool_process_parent(watch->ranks[i].pid) : 0;
        if (parent > 1 && parent != keeper && kill(parent, SIGSTOP) == 0)
            parents[i] = parent;
    }
    for (int i = 0; i < watch->size; i++)
        if (is_followed(&watch->ranks[i]))
            syscall(SYS_pidfd_send_signal, watch->ranks[i].pidfd, SIGTERM, NULL, 0);
    double end = tool_seconds() + LAST_WORDS;
    for (int i = 0; i < watch->size; i++)
        while (is_followed(&watch->ranks[i]) && tool_seconds() < end)
            tool_watch_poll(watch, SAMPLE_INTERVAL);
    for (int i = 0; i < watch->size; i++)
        if (parents[i])
            kill(parents[i], SIGCONT);
    free(parents);
}

bool tool_watch_all_fell(const Watch *watch)
{
    for (int i = 0; i < watch->size && watch->first_dead >= 0; i++)
        if (!watch->ranks[i].ended)
            return false;
    return watch->first_dead >= 0;
}

void tool_watch_close(Watch *watch)
{
    for (int i = 0; i < watch->size; i++)
        if (is_followed(&watch->ranks[i]))
            close(watch->ranks[i].pidfd);
    if (watch->notices >= 0)
        close(watch->notices);
    close(watch->events);
    free(watch->ranks);
}
