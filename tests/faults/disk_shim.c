/* A simulated disk for the server under test, loaded with LD_PRELOAD. It covers the regular files that the server
 * opens.
 *
 * DISK_SHIM_DIR names a folder on the same file system, through which the test and the shim talk:
 * - failing: while it exists, the operations that it names fail: write, wait, sync, rename, truncate, and of the stream
 *   spill file spill and fetch. With garble, what is fetched has a wrong bit.
 * - stalling: while it exists, the operations that it names (sync, rename, folder, fetch) wait, in the server but not
 *   its children. `stalled` is made when one does.
 * - fired: made at operation number DISK_SHIM_AT, which as DISK_SHIM_FAULT says fails `once`, starts a `lasting`
 *   failure of everything, or is where the server must `die`.
 * - journal: what has been made durable: "size INODE BYTES" for a file, "names INODE NAME ..." for the folder.
 * - INODE: a hard link to each file in the journal.
 * A failed write leaves half of its bytes. A failed sync turns the unsynced bytes to zeros, as if their pages had been
 * dropped, and the next sync says nothing of that. Nothing is really synced.
 *
 * With or without that folder, each fetch takes DISK_SHIM_FETCH_MS. */
#undef _FILE_OFFSET_BITS /* it would rename the functions that are defined here */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_FILES = 4096, LINE_SIZE = 8192 };

typedef struct {
    ino_t inode;
    off_t synced;
} known_file;

/* Shared with the server's children. */
static struct {
    atomic_long operations;
    atomic_size_t file_count;
    known_file files[MOST_FILES];
} * disk;

static const char *folder, *fault;
static long fault_at;
static pid_t server;

static int open_note(const char *name, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static void add_note(const char *name, const char *text) {
    int fd = open_note(name, O_WRONLY | O_CREAT | O_APPEND);
    if (fd < 0 || syscall(SYS_write, fd, text, strlen(text)) < 0) abort();
    close(fd);
}

static bool is_listed_in(const char *note, const char *operation) {
    char names[64] = "";
    int fd = open_note(note, O_RDONLY);
    if (fd < 0) return false;
    bool listed = read(fd, names, sizeof names - 1) > 0 && strstr(names, operation);
    close(fd);
    return listed;
}

static void stall_if_asked(const char *operation) {
    if (getpid() != server || !is_listed_in("stalling", operation)) return;
    add_note("stalled", operation);
    while (is_listed_in("stalling", operation)) usleep(1000);
}

static bool must_fail(const char *operation) {
    stall_if_asked(operation);
    if (++disk->operations != fault_at) return is_listed_in("failing", operation);
    if (strcmp(fault, "lasting") == 0) add_note("failing", "write sync rename truncate");
    add_note("fired", operation);
    if (strcmp(fault, "die") == 0) {
        kill(server, SIGKILL);
        raise(SIGKILL);
    }
    return true;
}

static int fail_with(int error) {
    errno = error;
    return -1;
}

static bool is_on_disk(int fd) {
    struct stat status;
    return disk && fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* The link keeps the content, and keeps the inode's number from being used again. */
static known_file *pin(const char *path, ino_t inode) {
    for (size_t i = 0; i < disk->file_count; i++) {
        if (disk->files[i].inode == inode) return &disk->files[i];
    }
    char link_path[PATH_MAX];
    snprintf(link_path, sizeof link_path, "%s/%lu", folder, (unsigned long)inode);
    if (linkat(AT_FDCWD, path, AT_FDCWD, link_path, AT_SYMLINK_FOLLOW) != 0 && errno != EEXIST) return NULL;
    size_t place = disk->file_count++;
    if (place >= MOST_FILES) abort();
    disk->files[place].inode = inode;
    return &disk->files[place];
}

static void record_size(known_file *file, off_t size) {
    char line[64];
    file->synced = size;
    snprintf(line, sizeof line, "size %lu %ld\n", (unsigned long)file->inode, (long)size);
    add_note("journal", line);
}

static void record_names(bool with_content) {
    char line[LINE_SIZE] = "names";
    DIR *directory = opendir(".");
    if (!directory) abort();
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (stat(entry->d_name, &status) != 0 || !S_ISREG(status.st_mode)) continue;
        known_file *file = pin(entry->d_name, status.st_ino);
        if (!file) continue;
        if (with_content) record_size(file, status.st_size);
        size_t used = strlen(line);
        if (used + sizeof entry->d_name + 32 > sizeof line) abort();
        snprintf(line + used, sizeof line - used, " %lu %s", (unsigned long)status.st_ino, entry->d_name);
    }
    closedir(directory);
    memcpy(line + strlen(line), "\n", 2);
    add_note("journal", line);
}

/* Whatever is in the working directory at the start counts as durable. */
__attribute__((constructor)) static void start(void) {
    const char *at = getenv("DISK_SHIM_AT");
    folder = getenv("DISK_SHIM_DIR");
    fault = getenv("DISK_SHIM_FAULT");
    if (!folder) return;
    fault_at = at && fault ? strtol(at, NULL, 10) : 0;
    server = getpid();
    disk = mmap(NULL, sizeof *disk, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (disk == MAP_FAILED) abort();
    record_names(true);
}

static void zero_bytes(const char *path, off_t from, off_t to) {
    static const char zeros[4096];
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (off_t at = from; at < to; at += (off_t)sizeof zeros) {
        if (pwrite(fd, zeros, to - at < (off_t)sizeof zeros ? (size_t)(to - at) : sizeof zeros, at) < 0) abort();
    }
    close(fd);
}

ssize_t write(int fd, const void *bytes, size_t size) {
    if (!is_on_disk(fd) || !must_fail("write")) return syscall(SYS_write, fd, bytes, size);
    syscall(SYS_write, fd, bytes, size / 2);
    return fail_with(ENOSPC);
}

static bool is_spill_file(int fd) {
    char path[32], target[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, "/temp-spill-");
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset) {
    bool fails = disk && is_spill_file(fd) && must_fail("spill");
    ssize_t written = pwritev64(fd, &(struct iovec){(void *)bytes, fails ? size / 2 : size}, 1, offset);
    return fails ? fail_with(ENOSPC) : written;
}

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset) {
    bool is_fetch = is_spill_file(fd);
    const char *delay = getenv("DISK_SHIM_FETCH_MS");
    if (is_fetch && delay) usleep(1000 * (useconds_t)strtoul(delay, NULL, 10));
    if (is_fetch && disk && must_fail("fetch")) return fail_with(EIO);
    ssize_t got = preadv64(fd, &(struct iovec){bytes, size}, 1, offset);
    if (is_fetch && disk && got > 0 && is_listed_in("failing", "garble")) ((char *)bytes)[got / 2] ^= 1;
    return got;
}

int fsync(int fd) {
    struct stat status;
    if (!disk || fstat(fd, &status) != 0) return (int)syscall(SYS_fsync, fd);
    if (S_ISDIR(status.st_mode)) stall_if_asked("folder");
    bool fails = must_fail("sync");
    if (S_ISDIR(status.st_mode)) {
        if (!fails) record_names(false);
    } else {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        known_file *file = pin(path, status.st_ino);
        if (file && fails) zero_bytes(path, file->synced, status.st_size);
        if (file && !fails) record_size(file, status.st_size);
    }
    return fails ? fail_with(EIO) : 0;
}

int fdatasync(int fd) { return fsync(fd); }

int sync_file_range(int fd, off64_t offset, off64_t size, unsigned flags) {
    if (disk && (flags & SYNC_FILE_RANGE_WAIT_BEFORE) && must_fail("wait")) return fail_with(EIO);
    return (int)syscall(SYS_sync_file_range, fd, offset, size, flags);
}

int rename(const char *from, const char *to) {
    return disk && must_fail("rename") ? fail_with(EIO) : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int ftruncate64(int fd, off64_t size) {
    return is_on_disk(fd) && must_fail("truncate") ? fail_with(EIO) : (int)syscall(SYS_ftruncate, fd, size);
}
