/* Files that must survive a crash. Functions that return int give 0 or the errno. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/slice.h"

int file_write_all(int fd, slice bytes);
/* Fills `out` from `offset` on. A file that ends too early is EIO. */
int file_read_at(int fd, void *out, size_t size, uint64_t offset);
int file_size(int fd, uint64_t *size);
bool file_exists(const char *path);
/* Whether `path` leads to the file or folder that `status` describes. */
bool file_is(const char *path, const struct stat *status);
/* The absolute path of `name` in the working directory. */
int file_full_path(char path[PATH_MAX], const char *name);

/* Claims a name in the working directory against other processes of this machine, until `*holder` is closed. The file
 * need not exist, and may be replaced. EWOULDBLOCK if another has it. */
int file_lock_name(const char *name, int *holder);

/* Makes the content, and the size, durable. */
int file_sync(int fd);
/* Makes the name `path` durable, by syncing the directory that holds it. */
int file_sync_name(const char *path);

typedef enum {
    FILE_UNPACED,
    FILE_PACED,         /* sends data to the disk as it goes, so that the last sync is short */
    FILE_PACED_UNCACHED /* also waits for the disk, and leaves the page cache to others: for a file not read soon */
} file_pace;

/* A file written under a temporary name, which takes its real one only when it is whole and on disk. */
typedef struct {
    int fd; /* -1 once closed */
    uint64_t size, flushed;
    file_pace pace;
    char path[PATH_MAX]; /* absolute; empty once it has been renamed */
} file_draft;

/* Creates or empties `name`, in the working directory, for reading and appending. It is locked with flock. */
int file_draft_open(file_draft *draft, const char *name, file_pace pace);
/* `draft` is a file_draft; the signature suits an rdb_sink. */
int file_draft_write(void *draft, slice bytes);
/* Appends the bytes of `fd` from offset `start` up to `end`, if there are any. */
int file_draft_copy(file_draft *draft, int fd, uint64_t start, uint64_t end);
/* Syncs, renames to `name`, syncs the directory and closes. After a failure, discard the draft. */
int file_draft_publish(file_draft *draft, const char *name);
static inline bool file_draft_is_renamed(const file_draft *draft) { return !draft->path[0]; }
/* Closes and removes whatever is left of it. Keeps errno. */
void file_draft_discard(file_draft *draft);
