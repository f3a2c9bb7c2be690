#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

int file_sync(int fd) {
    while (fdatasync(fd) != 0) {
        if (errno != EINTR) return errno;
    }
    return 0;
}

int file_sync_name(const char *path) {
    char directory[PATH_MAX] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) snprintf(directory, sizeof directory, "%.*s/", (int)(slash - path), path);
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return errno;
    /* Some file systems cannot sync a directory, and say so with EINVAL. */
    int error = fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
    close(fd);
    return error;
}

int file_draft_open(file_draft *draft, const char *name, file_pace pace) {
    *draft = (file_draft){.pace = pace};
    draft->fd = open(name, O_RDWR | O_APPEND | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (draft->fd < 0) return errno;
    snprintf(draft->path, sizeof draft->path, "%s", name);
    return 0;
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
