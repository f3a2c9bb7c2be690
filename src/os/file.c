#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/rehearsal.h"
#include "os/jobs.h"

enum { PACE_BYTES = 8 << 20, IN_FLIGHT_BYTES = 32 << 20, COPY_BYTES = 64 << 10 };

int file_write_all(int fd, slice bytes) {
    while (bytes.len) {
        ssize_t written = write(fd, bytes.ptr, bytes.len);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return written < 0 ? errno : ENOSPC;
        bytes = slice_from(bytes, (size_t)written);
    }
    return 0;
}

int file_read_at(int fd, void *out, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) return got < 0 ? errno : EIO;
        done += (size_t)got;
    }
    return 0;
}

int file_size(int fd, uint64_t *size) {
    struct stat status;
    if (fstat(fd, &status) != 0) return errno;
    if (S_ISDIR(status.st_mode)) return EISDIR;
    *size = (uint64_t)status.st_size;
    return 0;
}

bool file_exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

bool file_is(const char *path, const struct stat *status) {
    struct stat found;
    return stat(path, &found) == 0 && found.st_dev == status->st_dev && found.st_ino == status->st_ino;
}

int file_full_path(char path[PATH_MAX], const char *name) {
    if (!getcwd(path, PATH_MAX)) return errno;
    size_t len = strlen(path);
    return (size_t)snprintf(path + len, PATH_MAX - len, "/%s", name) < PATH_MAX - len ? 0 : ENAMETOOLONG;
}

static int open_folder_of(const char *path) {
    char directory[PATH_MAX] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) snprintf(directory, sizeof directory, "%.*s/", (int)(slash - path), path);
    return open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The lock is on one byte of the folder, which the name's hash picks. A folder takes only shared locks, so each process
 * takes its own and then looks for another's. */
int file_lock_name(const char *name, int *holder) {
    char target[PATH_MAX];
    const char *path = realpath(name, target) ? target : name, *slash = strrchr(path, '/');
    const char *last = slash ? slash + 1 : path;
    int fd = open_folder_of(path);
    if (fd < 0) return errno;
    struct flock own = {.l_type = F_RDLCK, .l_start = (off_t)(XXH3_64bits(last, strlen(last)) >> 2), .l_len = 1};
    struct flock other = own;
    other.l_type = F_WRLCK;
    /* A file system with no locks must still be usable. */
    if ((rehearsing || fcntl(fd, F_OFD_SETLK, &own) == 0) && fcntl(fd, F_OFD_GETLK, &other) == 0 &&
        other.l_type != F_UNLCK) {
        close(fd);
        return EWOULDBLOCK;
    }
    *holder = fd;
    return 0;
}

int file_sync(int fd) {
    while (fdatasync(fd) != 0) {
        if (errno != EINTR) return errno;
    }
    return 0;
}

int file_sync_name(const char *path) {
    int fd = open_folder_of(path);
    if (fd < 0) return errno;
    /* Some file systems cannot sync a directory, and say so with EINVAL. */
    int error = fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
    close(fd);
    return error;
}

int file_draft_open(file_draft *draft, const char *name, file_pace pace) {
    uint64_t old_size = 0;
    if (rehearsing) {
        *draft = (file_draft){.fd = -1};
        return EROFS;
    }
    *draft = (file_draft){.fd = open(name, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666), .pace = pace};
    if (draft->fd < 0) return errno;
    /* Servers in two containers can have one process ID, and so one name for their drafts. */
    int error = flock(draft->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK ? EBUSY : 0;
    if (!error) error = file_size(draft->fd, &old_size);
    if (!error && old_size && ftruncate(draft->fd, 0) != 0) error = errno;
    if (!error) error = file_full_path(draft->path, name);
    if (error) {
        draft->path[0] = '\0';
        file_draft_discard(draft);
    }
    return error;
}

/* Waiting for writes takes their error, which the final sync then would not report. */
static int uncache(int fd, off_t start, off_t end) {
    if (sync_file_range(fd, start, end - start, SYNC_FILE_RANGE_WAIT_BEFORE) != 0) {
        return errno == ENOSYS || errno == EPERM || errno == EINVAL || errno == EOPNOTSUPP ? 0 : errno;
    }
    posix_fadvise(fd, start, end - start, POSIX_FADV_DONTNEED);
    return 0;
}

int file_draft_write(void *context, slice bytes) {
    file_draft *draft = context;
    int error = file_write_all(draft->fd, bytes);
    if (error) return error;
    draft->size += bytes.len;
    off_t start = (off_t)draft->flushed, end = (off_t)(draft->size - draft->size % PACE_BYTES);
    if (draft->pace == FILE_UNPACED || end == start) return 0;
    /* This only starts the writes, so a failure among them is reported later. */
    sync_file_range(draft->fd, start, end - start, SYNC_FILE_RANGE_WRITE);
    draft->flushed = (uint64_t)end;
    if (draft->pace != FILE_PACED_UNCACHED || end <= IN_FLIGHT_BYTES) return 0;
    return uncache(draft->fd, max_i64(start - IN_FLIGHT_BYTES, 0), end - IN_FLIGHT_BYTES);
}

int file_draft_copy(file_draft *draft, int fd, uint64_t start, uint64_t end) {
    char piece[COPY_BYTES];
    int error = 0;
    for (uint64_t at = start; !error && at < end; at += sizeof piece) {
        size_t size = min_size(end - at, sizeof piece);
        error = file_read_at(fd, piece, size, at);
        if (!error) error = file_draft_write(draft, (slice){piece, size});
    }
    return error;
}

int file_draft_publish(file_draft *draft, const char *name) {
    int error = file_sync(draft->fd);
    if (error) return error;
    /* Freeing a big file's blocks is slow, and happens when its last reference goes: let that be in the background. */
    int replaced = open(name, O_PATH | O_CLOEXEC);
    error = rename(draft->path, name) == 0 ? 0 : errno;
    if (!error) {
        draft->path[0] = '\0';
        error = file_sync_name(name);
    }
    if (replaced >= 0) jobs_close(replaced);
    if (!error) file_draft_discard(draft);
    return error;
}

void file_draft_discard(file_draft *draft) {
    int saved_errno = errno;
    if (draft->path[0]) unlink(draft->path);
    if (draft->fd >= 0) jobs_close(draft->fd);
    *draft = (file_draft){.fd = -1};
    errno = saved_errno;
}
