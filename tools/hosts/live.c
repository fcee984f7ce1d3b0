#include "tools/hosts/live.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/variables.h"
#include "tools/hosts/contact.h"

#define CONTACT_FILE_FORMAT LIVE_FOLDER_FORMAT "/contact"

/* Seconds. */
static const double LONGEST_COPY = 60;

bool hosts_live_publish(const char *dir, char *const *variables)
{
    Meta meta = {0};
    for (; *variables; variables++)
        format_meta_add(&meta, "env", *variables);
    char *folder = base_format(LIVE_FOLDER_FORMAT, dir);
    char *path = base_format(CONTACT_FILE_FORMAT, dir);
    char *draft = base_format("%s.new", path);
    mkdir(folder, 0700);
    BlockFile file = {.fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    struct stat about = {0};
    bool written = file.fd >= 0 && fstat(file.fd, &about) == 0;
    format_meta_add_number(&meta, "inode", (long long)about.st_ino);
    written = written && format_meta_append(&file, &meta);
    written = file.fd >= 0 && close(file.fd) == 0 && written && rename(draft, path) == 0;
    free(draft);
    free(path);
    free(folder);
    format_meta_free(&meta);
    return written;
}

/* NFS remembers that a name was missing, until its folder is opened again. */
static void revalidate(char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    free(folder);
}

void hosts_live_read(const char *dir, Meta *contact)
{
    revalidate(base_format("%.*s.", (int)(basename(dir) - dir), dir));
    revalidate(base_format("%s", dir));
    revalidate(base_format(LIVE_FOLDER_FORMAT, dir));
    char *path = base_format(CONTACT_FILE_FORMAT, dir);
    format_meta_read_first(path, contact);
    free(path);
}

void hosts_live_withdraw(const char *dir)
{
    char *path = base_format(CONTACT_FILE_FORMAT, dir);
    unlink(path);
    *strrchr(path, '/') = '\0';
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (fnmatch("rank-*.tail*", entry->d_name, 0) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
    free(path);
}

static void copy_file(const char *from, const char *to)
{
    char *draft = base_format("%s.new", to);
    int in = from ? open(from, O_RDONLY | O_CLOEXEC) : -1;
    int out = in >= 0 ? open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    ssize_t sent = -1;
    while (out >= 0 && (sent = sendfile(out, in, NULL, INT_MAX)) > 0)
        continue;
    if (out < 0 || close(out) != 0 || sent < 0 || rename(draft, to) != 0) {
        unlink(draft);
        unlink(to);
    }
    if (in >= 0)
        close(in);
    free(draft);
}

void hosts_live_copy_tail(const char *dir, const char *tail_dir, int rank)
{
    char *folder = base_format(LIVE_FOLDER_FORMAT, dir);
    char *from = tail_dir ? base_format(TAIL_FILE_FORMAT, tail_dir, rank) : NULL;
    char *to = base_format(TAIL_FILE_FORMAT, folder, rank);
    char *threads_from = from ? base_format(THREAD_FILE_FORMAT, from) : NULL;
    char *threads_to = base_format(THREAD_FILE_FORMAT, to);
    copy_file(from, to);
    copy_file(threads_from, threads_to);
    free(threads_to);
    free(threads_from);
    free(to);
    free(from);
    free(folder);
}

/* A record may have come from anybody, and must not make mpirr call a host of their choice. So the
 * file counts only where it was made. */
static bool is_original(const char *dir, const Meta *contact)
{
    char *path = base_format(CONTACT_FILE_FORMAT, dir);
    struct stat about;
    bool is_it = lstat(path, &about) == 0 && about.st_uid == geteuid() &&
                 (long long)about.st_ino == format_meta_number(contact, "inode", 0);
    free(path);
    return is_it;
}

bool hosts_live_copy_tails(const char *dir)
{
    Meta meta = {0};
    hosts_live_read(dir, &meta);
    char *prefix = base_variable_setting(VARIABLE_SUPERVISOR, "");
    const char *entry = format_meta_get(&meta, "env", NULL);
    while (entry && strncmp(entry, prefix, strlen(prefix)) != 0)
        entry = format_meta_next(&meta, "env", entry);
    Link link;
    bool is_copied = entry && is_original(dir, &meta) &&
                     hosts_contact_call(entry + strlen(prefix), ROLE_VIEWER, &link, &(Welcome){0});
    if (is_copied) {
        is_copied = hosts_link_await(&link, &(Message){0}, LONGEST_COPY);
        hosts_link_close(&link);
    }
    free(prefix);
    format_meta_free(&meta);
    return is_copied;
}

/* The job's lock, which tells that it runs, is not seen from other hosts on every file system. */
void hosts_live_refresh(Record *record)
{
    if (format_meta_get(&record->job, "ending", NULL) || !hosts_live_copy_tails(record->name))
        return;
    record->running = true;
    record->has_copied_tails = record->job_number == record->job_count;
}
