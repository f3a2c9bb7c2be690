#include "base/rehearsal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool rehearsing;

static int try_access(const char *path, int mode) { return faccessat(AT_FDCWD, path, mode, AT_EACCESS) ? errno : 0; }

int rehearse_naming(const char *path) {
    char copy[PATH_MAX];
    if (snprintf(copy, sizeof copy, "%s", path) >= PATH_MAX) return ENAMETOOLONG;
    return try_access(dirname(copy), W_OK | X_OK);
}

int rehearse_write(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return errno == ENOENT ? rehearse_naming(path) : errno;
    return S_ISDIR(status.st_mode) ? EISDIR : try_access(path, W_OK);
}
