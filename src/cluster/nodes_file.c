#include "cluster/nodes_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/rehearsal.h"
#include "cluster/core/nodes_text.h"
#include "config/settings.h"
#include "os/file.h"
#include "os/jobs.h"

enum { LARGEST_FILE = 64 << 20 };

static int locked = -1;
static buf unsynced_name;
static bool is_amended, has_unsynced_promise;

static bool has_name(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

/* The node that holds the lock may replace the file between our open and our lock. */
static bool lock(const char *path) {
    do {
        nodes_file_close();
        locked = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
        if (locked < 0) {
            log_warning("Can't open %s in order to acquire a lock: %s", path, strerror(errno));
            return false;
        }
        if (flock(locked, LOCK_EX | LOCK_NB) == 0) continue;
        if (errno == EWOULDBLOCK) {
            log_warning("Sorry, the cluster configuration file %s is already used by a different Redis Cluster node. "
                        "Give each node a cluster-config-file or a dir of its own.",
                        path);
        } else {
            log_warning("Impossible to lock %s: %s", path, strerror(errno));
        }
        return false;
    } while (!has_name(locked, path));
    return true;
}

/* The running node has the lock. A missing file is as good as an empty one. */
static bool open_unlocked(const char *path) {
    int error = rehearse_write(path);
    if (!error) locked = open(path, O_RDONLY | O_CLOEXEC);
    if (!error && locked < 0 && errno != ENOENT) error = errno;
    if (error) log_warning("Can't open %s in order to acquire a lock: %s", path, strerror(error));
    return !error;
}

static int read_locked(buf *text) {
    if (locked < 0) return 0;
    uint64_t size = 0;
    int error = file_size(locked, &size);
    if (error || size > LARGEST_FILE) return error ? error : EFBIG;
    error = file_read_at(locked, buf_room(text, size), size, 0);
    text->len = size;
    return error;
}

bool nodes_file_load(cluster *c) {
    const char *path = settings.cluster_config_file;
    if (!(rehearsing ? open_unlocked(path) : lock(path))) return false;
    buf text = {0}, problem = {0};
    int error = read_locked(&text);
    bool loaded = !error && cluster_parse_file(c, buf_slice(&text), &problem);
    if (error) {
        log_warning("Loading the cluster node config from %s: %s", path, strerror(error));
    } else if (!loaded) {
        log_warning("Unrecoverable error: corrupted cluster config file. %s: %s", path, buf_text(&problem));
    }
    buf_free(&text);
    buf_free(&problem);
    return loaded;
}

/* The new file is locked before it takes the name. */
static int replace(const char *path, slice text) {
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.tmp", path);
    struct stat old;
    if (fstat(locked, &old) != 0) return errno;
    int fd = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, old.st_mode & 0777);
    if (fd < 0) return errno;
    int error = flock(fd, LOCK_EX | LOCK_NB) == 0 ? file_write_all(fd, text) : errno;
    if (!error) error = file_sync(fd);
    if (!error && rename(draft, path) != 0) error = errno;
    if (error) unlink(draft);
    jobs_close(error ? fd : locked);
    if (!error) locked = fd;
    return error;
}

/* Blank lines cover the old end, so that the file is whole after the one write. */
static int overwrite(buf *text) {
    uint64_t old_size = 0;
    size_t size = text->len;
    int error = file_size(locked, &old_size);
    while (!error && text->len < old_size) buf_add_char(text, '\n');
    if (!error) error = posix_fallocate(locked, 0, (off_t)text->len);
    if (!error) error = lseek(locked, 0, SEEK_SET) == 0 ? file_write_all(locked, buf_slice(text)) : errno;
    if (!error) error = file_sync(locked);
    return error || ftruncate(locked, (off_t)size) == 0 ? error : errno;
}

static int write_view(cluster *c) {
    if (rehearsing) return 0;
    buf text = {0};
    cluster_format_file(c, &text);
    char target[PATH_MAX];
    const char *path = realpath(settings.cluster_config_file, target) ? target : settings.cluster_config_file;
    int error = replace(path, buf_slice(&text));
    if (!error) {
        unsynced_name.len = 0;
        buf_add_text(&unsynced_name, path);
    } else if (has_name(locked, path)) {
        error = overwrite(&text); /* it is mounted by itself, or its folder is closed to us */
    }
    if (!error) {
        c->unsaved = SAVED;
        is_amended = has_unsynced_promise = false;
    }
    buf_free(&text);
    return error;
}

bool nodes_file_amend(const cluster *c, unsigned slot) {
    buf line = {0};
    cluster_format_amendment(c, slot, &line);
    bool is_written = lseek(locked, 0, SEEK_END) >= 0 && file_write_all(locked, buf_slice(&line)) == 0;
    buf_free(&line);
    is_amended = true;
    has_unsynced_promise |= c->unsaved == SAVE_BEFORE_SENDING;
    return is_written;
}

bool nodes_file_is_amended(void) { return is_amended; }

static int sync_written(void) {
    int error = has_unsynced_promise ? file_sync(locked) : 0;
    if (!error && unsynced_name.len) error = file_sync_name(buf_text(&unsynced_name));
    if (error) return error;
    has_unsynced_promise = false;
    unsynced_name.len = 0;
    return 0;
}

int nodes_file_save(cluster *c) {
    int error = write_view(c);
    return error ? error : sync_written();
}

static void exit_on(int error) {
    if (!error) return;
    log_warning("Fatal: can't update cluster config file %s: %s", settings.cluster_config_file, strerror(error));
    _exit(EXIT_FAILURE);
}

void nodes_file_write_or_exit(cluster *c) { exit_on(write_view(c)); }
void nodes_file_sync_or_exit(void) { exit_on(sync_written()); }

void nodes_file_close(void) {
    if (locked >= 0) close(locked);
    locked = -1;
}
