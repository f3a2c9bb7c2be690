#include "persist/aof_lock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/rehearsal.h"
#include "config/settings.h"
#include "os/file.h"

enum { START_TRIES = 50, RETRY_US = 20000 };

static const char in_use[] = "another server is using it: give each its own `dir` or `appendfilename`";

static int holder = -1;
static struct stat folder;

bool aof_name_is_snapshots(void) {
    char log[PATH_MAX], snapshot[PATH_MAX];
    return strcmp(settings.appendfilename, settings.dbfilename) == 0 ||
           (realpath(settings.appendfilename, log) && realpath(settings.dbfilename, snapshot) &&
            strcmp(log, snapshot) == 0);
}

const char *aof_lock_take(void) {
    if (aof_name_is_snapshots()) return "`dbfilename` names the same file as `appendfilename`";
    if (holder >= 0) return NULL;
    int error = stat(".", &folder) == 0 ? file_lock_name(settings.appendfilename, &holder) : errno;
    return !error ? NULL : error == EWOULDBLOCK ? in_use : strerror(error);
}

const char *aof_lock_take_at_start(void) {
    const char *problem = aof_lock_take();
    if (rehearsing && problem == in_use) {
        log_notice("A server is using %s, and has to stop first.", settings.appendfilename);
        return NULL;
    }
    for (int tries = 1; problem == in_use && tries < START_TRIES; tries++) {
        usleep(RETRY_US);
        problem = aof_lock_take();
    }
    return problem;
}

void aof_lock_release(void) {
    if (holder >= 0) close(holder);
    holder = -1;
}

bool aof_lock_is_elsewhere(void) { return holder >= 0 && !file_is(".", &folder); }
