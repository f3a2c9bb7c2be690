#include "persist/leftovers.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/log.h"
#include "base/num.h"
#include "config/settings.h"
#include "os/file.h"

/* A name is one of these, the writer's process ID, and the extension. A download has a time and a dot before the ID. */
static const struct {
    const char *prefix, *extension;
} forms[] = {{"temp-", ".rdb"},
             {"temp-rewriteaof-", ".aof"},
             {"temp-rewriteaof-bg-", ".aof"},
             {"temp-appendonly-", ".aof"},
             {"temp-cut-", ".aof"}};

static bool is_temporary(slice name, uint64_t *pid) {
    for (size_t i = 0; i < countof(forms); i++) {
        slice prefix = slice_of(forms[i].prefix), extension = slice_of(forms[i].extension);
        if (!slice_starts_with(name, prefix) || !slice_ends_with(slice_from(name, prefix.len), extension)) continue;
        slice number = {name.ptr + prefix.len, name.len - prefix.len - extension.len};
        const char *dot = memchr(number.ptr, '.', number.len);
        size_t time_len = dot ? (size_t)(dot - number.ptr) : 0;
        if (dot && !num_parse_u64((slice){number.ptr, time_len}, pid)) continue;
        if (num_parse_u64(slice_from(number, dot ? time_len + 1 : 0), pid)) return true;
    }
    return false;
}

/* A stock Redis locks no draft, but it works in this folder. */
static bool process_works_here(uint64_t pid) {
    char path[48];
    struct stat here;
    snprintf(path, sizeof path, "/proc/%llu/cwd", (unsigned long long)pid);
    return pid != (uint64_t)getpid() && stat(".", &here) == 0 && file_is(path, &here);
}

static void remove_unless_locked(const char *name) {
    int fd = open(name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0) return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && unlink(name) == 0)
        log_notice("Removed %s, which a crash left behind", name);
    close(fd);
}

void leftovers_remove(void) {
    DIR *folder = opendir(".");
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        uint64_t pid;
        if (strcmp(name, settings.dbfilename) == 0 || strcmp(name, settings.appendfilename) == 0) continue;
        if (is_temporary(slice_of(name), &pid) && !process_works_here(pid)) remove_unless_locked(name);
    }
    closedir(folder);
}
