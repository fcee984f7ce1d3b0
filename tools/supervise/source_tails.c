#include "tools/supervise/source_tails.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/system.h"
#include "libbase/support.h"
#include "tools/util/process.h"
#include "libformat/jobs.h"
#include "libformat/record.h"
#include "tools/util/terminal.h"

/* In epoll's events, any other number than these is a rank that has died. */
enum { INOTIFY = -1, WAKE = -2 };

enum { BATCH = 64, SPARE_FILES = 64, INOTIFY_BYTES = 4096 };

/* Seconds: of one wait, and for ranks to end after SIGTERM. */
static const double TICK = 0.1, TERMINATION = 2;

struct TailRank {
    bool known, ended;
    pid_t pid; /* 0 on another host */
    int pidfd;
};

static void listen_to(const TailSource *tails, int fd, int id)
{
    epoll_ctl(tails->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN, .data.fd = id});
}

void tool_tails_wake_on(const TailSource *tails, int fd)
{
    listen_to(tails, fd, WAKE);
}

static void note_death(TailSource *tails, int number)
{
    TailRank *rank = &tails->ranks[number];
    rank->ended = true;
    if (rank->pidfd >= 0)
        close(rank->pidfd);
    rank->pidfd = -1;
    RankStatus status;
    if (tails->first_dead < 0 && format_rank_peek(tails->tail_dir, number, &status) &&
        !status.finalized) {
        tails->first_dead = number;
        tails->first_dead_time = tool_nanoseconds();
    }
}

static bool has_spare_files(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)fd + SPARE_FILES < limit.rlim_cur;
}

static void open_pidfd(TailSource *tails, int number)
{
    TailRank *rank = &tails->ranks[number];
    rank->pidfd = (int)syscall(SYS_pidfd_open, rank->pid, 0);
    if (rank->pidfd >= 0 && !has_spare_files(rank->pidfd)) {
        close(rank->pidfd);
        rank->pidfd = -1;
    } else if (rank->pidfd >= 0) {
        listen_to(tails, rank->pidfd, number);
    } else if (errno == ESRCH) {
        note_death(tails, number);
    }
}

/* False if the rank has no file yet. */
static bool discover(TailSource *tails, int number)
{
    if (number < tails->size && tails->ranks[number].known)
        return true;
    Meta meta = {0};
    char *path = base_format(RANK_FILE_FORMAT, tails->dir, number);
    long long size =
        format_record_read_first_meta(path, &meta) ? format_meta_number(&meta, "size", 0) : 0;
    if (!tails->ranks && size > number && size <= RANK_LIMIT) {
        tails->size = (int)size;
        tails->launcher = tool_launcher_for_abi(format_meta_get(&meta, "abi", ""));
        tails->ranks = base_alloc((size_t)size, sizeof *tails->ranks);
    }
    bool found = size > 0 && number < tails->size;
    if (found) {
        tails->known++;
        tails->ranks[number] = (TailRank){.known = true, .pidfd = -1};
        if (base_host_is_local(format_meta_get(&meta, "host", NULL))) {
            tails->ranks[number].pid = (pid_t)format_meta_number(&meta, "pid", 0);
            open_pidfd(tails, number);
        }
    }
    format_meta_free(&meta);
    free(path);
    return found;
}

static void read_inotify(TailSource *tails)
{
    _Alignas(struct inotify_event) char data[INOTIFY_BYTES];
    ssize_t size = read(tails->inotify, data, sizeof data);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(data + at);
        int rank = event->len ? format_record_rank_of(event->name) : -1;
        if (rank >= 0)
            discover(tails, rank);
        at += (ssize_t)(sizeof *event + event->len);
    }
    /* From now on only the next job's folder is news. */
    if (tails->size > 0 && tails->known == tails->size)
        inotify_add_watch(tails->inotify, tails->dir, IN_CREATE);
}

void tool_tails_wait(TailSource *tails, double seconds)
{
    struct epoll_event events[BATCH];
    int count = epoll_wait(tails->epoll, events, BATCH, (int)(seconds * 1000));
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == INOTIFY)
            read_inotify(tails);
        else if (events[i].data.fd != WAKE)
            note_death(tails, events[i].data.fd);
    }
}

static void wait_for_news(RankSource *base)
{
    tool_tails_wait((TailSource *)base, TICK);
}

static int count_ranks(RankSource *base)
{
    TailSource *tails = (TailSource *)base;
    while ((!tails->size || tails->scanned < tails->size) && discover(tails, tails->scanned))
        tails->scanned++;
    return tails->size;
}

/* Either the rank has closed its record, and the tail has gone with that, or it is out of sight. */
static void explain_missing_tail(TailSource *tails, int number)
{
    RankFile file;
    format_rank_open(&file, tails->dir, number);
    tails->ranks[number].ended = file.damage == DAMAGE_NONE && !file.tail;
    tails->has_remote_tail |= file.damage == DAMAGE_CUT && !tails->ranks[number].pid;
    format_rank_close(&file);
}

static RankSnapshot snapshot(RankSource *base, int number)
{
    static const RankSnapshot unseen = {.state = BOARD_RUNNING, .recording_stopped = true};
    TailSource *tails = (TailSource *)base;
    if (tails->has_remote_tail)
        return unseen;
    if (!discover(tails, number))
        return (RankSnapshot){.state = BOARD_ABSENT};
    const TailRank *rank = &tails->ranks[number];
    if (rank->ended)
        return (RankSnapshot){.state = BOARD_RUNNING, .has_ended = true};
    RankStatus status;
    if (!format_rank_peek(tails->tail_dir, number, &status)) {
        explain_missing_tail(tails, number);
        return unseen;
    }
    ThreadTable threads = format_rank_peek_threads(tails->tail_dir, number, &status);
    RankSnapshot now = control_snapshot_of(&status, &threads);
    format_threads_free(&threads);
    now.has_ended = !rank->pid && now.ending != ENDING_NONE;
    return now;
}

static void inspect(RankSource *base, int number, RankSnapshot *now)
{
    const TailSource *tails = (TailSource *)base;
    pid_t pid = tails->ranks[number].pid;
    if (!pid || now->has_ended)
        return;
    RankStatus status;
    ThreadTable threads = {0};
    if (control_snapshot_is_threaded(now) && format_rank_peek(tails->tail_dir, number, &status))
        threads = format_rank_peek_threads(tails->tail_dir, number, &status);
    tool_source_inspect(pid, &threads, now);
    format_threads_free(&threads);
}

void tool_tails_open(TailSource *tails, const char *dir, const char *tail_dir, int job)
{
    *tails = (TailSource){.base = {.count_ranks = count_ranks,
                                   .snapshot = snapshot,
                                   .inspect = inspect,
                                   .wait = wait_for_news,
                                   .is_costly = true},
                          .first_dead = -1,
                          .job = job,
                          .record = dir,
                          .dir = format_jobs_folder(dir, job),
                          .tail_dir = format_jobs_folder(tail_dir ? tail_dir : dir, job),
                          .epoll = epoll_create1(EPOLL_CLOEXEC),
                          .inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    if (tails->epoll < 0)
        base_fatal("cannot watch the job: %s", strerror(errno));
    /* inotify only finds a rank sooner than sampling does, so it may fail. */
    inotify_add_watch(tails->inotify, dir, IN_CREATE);
    inotify_add_watch(tails->inotify, tails->dir, IN_CLOSE_WRITE | IN_MASK_ADD);
    listen_to(tails, tails->inotify, INOTIFY);
    count_ranks(&tails->base);
}

bool tool_tails_has_next_job(const TailSource *tails)
{
    char *next = format_jobs_folder(tails->record, tails->job + 1);
    bool exists = access(next, F_OK) == 0;
    free(next);
    return exists;
}

static bool has_pidfd(const TailRank *rank)
{
    return rank->known && rank->pidfd >= 0;
}

void tool_tails_terminate_ranks(TailSource *tails, pid_t reaper)
{
    if (!tails->launcher)
        return;
    pid_t *parents = base_alloc((size_t)tails->size, sizeof *parents);
    for (int i = 0; i < tails->size; i++) {
        pid_t parent = has_pidfd(&tails->ranks[i]) ? tool_process_parent(tails->ranks[i].pid) : 0;
        if (parent > 1 && parent != reaper && kill(parent, SIGSTOP) == 0)
            parents[i] = parent;
    }
    for (int i = 0; i < tails->size; i++)
        if (has_pidfd(&tails->ranks[i]))
            syscall(SYS_pidfd_send_signal, tails->ranks[i].pidfd, SIGTERM, NULL, 0);
    double end = tool_seconds() + TERMINATION;
    for (int i = 0; i < tails->size; i++)
        while (has_pidfd(&tails->ranks[i]) && tool_seconds() < end)
            tool_tails_wait(tails, TICK);
    for (int i = 0; i < tails->size; i++)
        if (parents[i])
            kill(parents[i], SIGCONT);
    free(parents);
}

bool tool_tails_all_died(const TailSource *tails)
{
    for (int i = 0; i < tails->size && tails->first_dead >= 0; i++)
        if (!tails->ranks[i].ended)
            return false;
    return tails->first_dead >= 0;
}

void tool_tails_close(TailSource *tails)
{
    for (int i = 0; i < tails->size; i++)
        if (has_pidfd(&tails->ranks[i]))
            close(tails->ranks[i].pidfd);
    if (tails->inotify >= 0)
        close(tails->inotify);
    close(tails->epoll);
    free(tails->ranks);
    free(tails->dir);
    free(tails->tail_dir);
}
