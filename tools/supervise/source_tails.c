#include "tools/supervise/source_tails.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/system.h"
#include "libbase/support.h"
#include "libformat/jobs.h"
#include "libformat/record.h"
#include "tools/hosts/live.h"
#include "tools/util/process.h"
#include "tools/util/terminal.h"

/* In epoll's events, any other number than the first three is twice the index of a rank: for its
 * pidfd, or with LIFELINE added for that. */
enum { INOTIFY = -1, WAKE = -2, INPUT = -3, LIFELINE = 1 };

enum { BATCH = 64, SPARE_FILES = 64, INOTIFY_BYTES = 4096 };

/* Seconds: of one wait, and for ranks to end after SIGTERM. */
static const double TICK = 0.1, TERMINATION = 2;

static void listen_to(const TailSource *tails, int fd, int id)
{
    epoll_ctl(tails->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLIN, .data.fd = id});
}

void tool_tails_wake_on(const TailSource *tails, int fd)
{
    listen_to(tails, fd, WAKE);
}

void tool_tails_serve(TailSource *tails, int fd, void (*on_input)(void *), void *context)
{
    tails->on_input = on_input;
    tails->context = context;
    listen_to(tails, fd, INPUT);
}

/* The launcher may have signalled other ranks for a death before the supervisor has woken to it. */
static void date_before_kills(TailSource *tails)
{
    RankStatus status;
    for (const TailRank *rank = tails->ranks; rank < tails->ranks + tails->count; rank++)
        if (format_rank_peek(rank->tail_dir, rank->number, &status) &&
            status.ending.kind == ENDING_KILLED && status.ending.code == SIGTERM && !status.raised)
            tails->first_dead_time = MIN(tails->first_dead_time, status.ending.time - 1);
}

/* A rank that may have lost a peer dates its ending later, and stays alive until then. */
static bool was_cut_short(const RankStatus *status)
{
    return format_status_failed(status) && status->ending.time > tool_nanoseconds();
}

static void stop_listening(const TailSource *tails, int *fd)
{
    if (*fd >= 0) {
        epoll_ctl(tails->epoll, EPOLL_CTL_DEL, *fd, NULL);
        close(*fd);
    }
    *fd = -1;
}

/* epoll gives lifelines in the order in which they closed. */
static void note_dying(TailSource *tails, TailRank *rank, bool is_in_order)
{
    RankStatus status;
    if (tails->first_dead >= 0 || !format_rank_peek(rank->tail_dir, rank->number, &status) ||
        status.finalized || was_cut_short(&status))
        return;
    tails->first_dead = rank->number;
    tails->first_dead_time = tool_nanoseconds();
    if (is_in_order && status.ending.kind == ENDING_NONE)
        date_before_kills(tails);
}

/* A program may close it and live on. A dying one has let go of its executable by then. */
static void note_closed_lifeline(TailSource *tails, TailRank *rank)
{
    stop_listening(tails, &rank->lifeline);
    char *path = base_format("/proc/%d/exe", rank->pid);
    if (!rank->ended && access(path, F_OK) != 0) {
        rank->is_dying = true;
        note_dying(tails, rank, true);
    }
    free(path);
}

static void note_death(TailSource *tails, TailRank *rank)
{
    if (rank->ended)
        return;
    rank->ended = true;
    tails->ended++;
    stop_listening(tails, &rank->pidfd);
    stop_listening(tails, &rank->lifeline);
    if (!rank->is_dying)
        note_dying(tails, rank, false);
}

/* Returns the descriptor, or -1 if there is none or it cannot be spared. */
static int listen_if_spare(const TailSource *tails, int fd, int id)
{
    struct rlimit limit;
    if (fd < 0)
        return -1;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_FILES >= limit.rlim_cur) {
        close(fd);
        return -1;
    }
    listen_to(tails, fd, id);
    return fd;
}

static int open_lifeline(pid_t pid, const Meta *meta)
{
    char *path = base_format("/proc/%d/fd/%lld", pid, format_meta_number(meta, "lifeline", -1));
    struct stat about;
    bool is_pipe = stat(path, &about) == 0 && S_ISFIFO(about.st_mode);
    int fd = is_pipe ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    free(path);
    return fd;
}

static bool is_alive(const TailRank *rank)
{
    return rank->pid && !rank->ended && base_process_read(rank->pid).start == rank->start;
}

/* A rank with other pids than the supervisor's may be alive and out of its sight. An agent or a
 * sweeper sees all of its ranks. */
static void watch(TailSource *tails, int number, const Meta *meta, const Identity *identity)
{
    tails->ranks = base_reserve(tails->ranks, &tails->capacity, (size_t)tails->count + 1,
                                sizeof *tails->ranks);
    TailRank *rank = &tails->ranks[tails->count++];
    *rank =
        (TailRank){.number = number,
                   .pid = base_identity_find(identity),
                   .start = identity->start,
                   .tail_dir = base_format("%s", format_meta_get(meta, "tail_dir", tails->dir))};
    int id = 2 * (tails->count - 1);
    rank->lifeline = listen_if_spare(tails, open_lifeline(rank->pid, meta), id + LIFELINE);
    rank->pidfd =
        listen_if_spare(tails, rank->pid ? (int)syscall(SYS_pidfd_open, rank->pid, 0) : -1, id);
    if (!rank->pid && (!tails->searches || base_identity_is_near(identity)))
        note_death(tails, rank);
}

bool tool_tails_add(TailSource *tails, int number)
{
    if (number < 0 || (number < tails->size && tails->is_known[number]))
        return true;
    Meta meta = {0};
    char *path = base_format(RANK_FILE_FORMAT, tails->dir, number);
    long long size =
        format_record_read_first_meta(path, &meta) ? format_meta_number(&meta, "size", 0) : 0;
    if (!tails->size && size > number && size <= RANK_LIMIT) {
        tails->size = (int)size;
        tails->is_known = base_alloc((size_t)size, sizeof *tails->is_known);
    }
    bool found = size > 0 && number < tails->size;
    if (found) {
        tails->known++;
        tails->is_known[number] = true;
        Identity identity = format_meta_identity(&meta);
        if (identity.machine == base_identity_machine())
            watch(tails, number, &meta, &identity);
    }
    format_meta_free(&meta);
    free(path);
    return found;
}

static bool lacks_ranks(const TailSource *tails)
{
    int size = tails->size;
    return tails->searches &&
           (!size || (tails->known < size && tails->count + tails->elsewhere < size));
}

static void read_inotify(TailSource *tails)
{
    _Alignas(struct inotify_event) char data[INOTIFY_BYTES];
    ssize_t size = read(tails->inotify, data, sizeof data);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(data + at);
        if (event->len)
            tool_tails_add(tails, format_record_rank_of(event->name));
        at += (ssize_t)(sizeof *event + event->len);
    }
    /* From now on only the next job's folder is news. */
    if (!lacks_ranks(tails))
        inotify_add_watch(tails->inotify, tails->dir, IN_CREATE);
}

/* Before Linux 5.3 there are no pidfds. */
static void look_for_deaths(TailSource *tails)
{
    for (TailRank *rank = tails->ranks; rank < tails->ranks + tails->count; rank++)
        if (rank->pid && rank->pidfd < 0 && !is_alive(rank))
            note_death(tails, rank);
}

bool tool_tails_wait(TailSource *tails, double seconds)
{
    struct epoll_event events[BATCH];
    int count = epoll_wait(tails->epoll, events, BATCH, (int)(seconds * 1000));
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == INOTIFY)
            read_inotify(tails);
        else if (events[i].data.fd == INPUT)
            tails->on_input(tails->context);
        else if (events[i].data.fd != WAKE)
            (events[i].data.fd & LIFELINE ? note_closed_lifeline : note_death)(
                tails, &tails->ranks[events[i].data.fd / 2]);
    }
    if (count < BATCH)
        look_for_deaths(tails);
    return count != 1 || events->data.fd != INPUT;
}

static void wait_for_news(RankSource *base)
{
    double now = tool_seconds();
    for (double end = now + TICK; now < end && !tool_tails_wait((TailSource *)base, end - now);)
        now = tool_seconds();
}

static int count_ranks(RankSource *base)
{
    TailSource *tails = (TailSource *)base;
    while (lacks_ranks(tails) && tool_tails_add(tails, tails->scanned))
        tails->scanned++;
    return tails->count;
}

/* Either the rank has closed its record, and the tail has gone with that, or it is out of sight. */
static void explain_missing_tail(TailSource *tails, TailRank *rank)
{
    RankFile file;
    format_rank_open(&file, tails->dir, rank->number);
    if (file.damage == DAMAGE_NONE && !file.tail)
        note_death(tails, rank);
    format_rank_close(&file);
}

static RankSnapshot snapshot(RankSource *base, int index)
{
    TailSource *tails = (TailSource *)base;
    TailRank *rank = &tails->ranks[index];
    if (rank->ended)
        return (RankSnapshot){.state = BOARD_RUNNING, .has_ended = true};
    RankStatus status;
    if (!format_rank_peek(rank->tail_dir, rank->number, &status)) {
        explain_missing_tail(tails, rank);
        return (RankSnapshot){.state = BOARD_RUNNING, .recording_stopped = true};
    }
    ThreadTable threads = format_rank_peek_threads(rank->tail_dir, rank->number, &status);
    RankSnapshot now = control_snapshot_of(&status, &threads);
    format_threads_free(&threads);
    now.has_ended = !rank->pid && now.ending != ENDING_NONE;
    return now;
}

static void inspect(RankSource *base, int index, RankSnapshot *now)
{
    const TailRank *rank = &((TailSource *)base)->ranks[index];
    if (!rank->pid || now->has_ended)
        return;
    RankStatus status;
    ThreadTable threads = {0};
    if (control_snapshot_is_threaded(now) &&
        format_rank_peek(rank->tail_dir, rank->number, &status))
        threads = format_rank_peek_threads(rank->tail_dir, rank->number, &status);
    tool_source_inspect(rank->pid, &threads, now);
    format_threads_free(&threads);
}

void tool_tails_open(TailSource *tails, const char *dir, int job, bool searches)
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
                          .searches = searches,
                          .epoll = epoll_create1(EPOLL_CLOEXEC),
                          .inotify = searches ? inotify_init1(IN_CLOEXEC | IN_NONBLOCK) : -1};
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

void tool_tails_freeze(TailSource *tails, pid_t reaper)
{
    for (TailRank *rank = tails->ranks; rank < tails->ranks + tails->count; rank++) {
        pid_t parent = is_alive(rank) ? tool_process_parent(rank->pid) : 0;
        if (parent > 1 && parent != reaper && kill(parent, SIGSTOP) == 0)
            rank->frozen = parent;
    }
}

void tool_tails_terminate(TailSource *tails)
{
    for (int i = 0; i < tails->count; i++)
        if (is_alive(&tails->ranks[i]))
            kill(tails->ranks[i].pid, SIGTERM);
    double end = tool_seconds() + TERMINATION;
    for (int i = 0; i < tails->count; i++)
        while (tails->ranks[i].pid && !tails->ranks[i].ended && tool_seconds() < end)
            tool_tails_wait(tails, TICK);
}

void tool_tails_thaw(TailSource *tails)
{
    for (TailRank *rank = tails->ranks; rank < tails->ranks + tails->count; rank++) {
        if (rank->frozen)
            kill(rank->frozen, SIGCONT);
        rank->frozen = 0;
    }
}

void tool_tails_copy(TailSource *tails)
{
    tails->has_copies = true;
    for (const TailRank *rank = tails->ranks; rank < tails->ranks + tails->count; rank++)
        hosts_live_copy_tail(tails->record, rank->tail_dir, rank->number);
}

void tool_tails_close(TailSource *tails)
{
    tool_tails_thaw(tails);
    for (TailRank *rank = tails->ranks; rank < tails->ranks + tails->count; rank++) {
        stop_listening(tails, &rank->pidfd);
        stop_listening(tails, &rank->lifeline);
        if (tails->has_copies)
            hosts_live_copy_tail(tails->record, NULL, rank->number);
        free(rank->tail_dir);
    }
    if (tails->inotify >= 0)
        close(tails->inotify);
    close(tails->epoll);
    free(tails->ranks);
    free(tails->is_known);
    free(tails->dir);
}
