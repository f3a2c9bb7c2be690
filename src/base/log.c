#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/rehearsal.h"

enum { MESSAGE_SIZE = 1024, PREFIX_SIZE = 80, ESCAPE_SIZE = 4 };

static log_level threshold = LEVEL_NOTICE;
static char file_path[PATH_MAX];
static char role_mark = 'C';
static bool to_syslog;

void log_set_level(log_level level) { threshold = level; }
void log_set_file(const char *path) { snprintf(file_path, sizeof file_path, "%s", path); }
void log_set_role(char role) { role_mark = role; }

void log_enable_syslog(const char *ident, int facility) {
    openlog(ident, LOG_PID | LOG_NDELAY, facility);
    to_syslog = true;
}

int log_open(void) {
    return file_path[0] ? open(file_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : STDOUT_FILENO;
}

void log_close(int fd) {
    if (file_path[0] && fd >= 0) close(fd);
}

static void append(const char *text, size_t size) {
    int fd = log_open();
    while (fd >= 0 && size > 0) {
        ssize_t written = write(fd, text, size);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) break;
        text += written;
        size -= (size_t)written;
    }
    log_close(fd);
}

void log_raw(log_level level, const char *text) {
    if (level >= threshold) append(text, strlen(text));
}

static size_t write_prefix(char *line, log_level level) {
    if (rehearsing) return (size_t)snprintf(line, PREFIX_SIZE, "%s: ", level == LEVEL_WARNING ? "warning" : "note");
    struct timespec now;
    struct tm local;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%d %b %Y %H:%M:%S", localtime_r(&now.tv_sec, &local));
    return (size_t)snprintf(line, PREFIX_SIZE, "%d:%c %s.%03d %c ", (int)getpid(), role_mark, date,
                            (int)(now.tv_nsec / 1000000), ".-*#"[level]);
}

void log_line(log_level level, const char *format, ...) {
    static const int priorities[] = {LOG_DEBUG, LOG_INFO, LOG_NOTICE, LOG_WARNING};
    if (level < threshold) return;
    int saved_errno = errno;
    char message[MESSAGE_SIZE], line[PREFIX_SIZE + ESCAPE_SIZE * MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    size_t prefix = write_prefix(line, level), size = prefix;
    for (const unsigned char *c = (const unsigned char *)message; *c; c++) {
        if (*c < ' ' || *c == 0x7f) {
            size += (size_t)snprintf(line + size, ESCAPE_SIZE + 1, "\\x%02x", *c);
        } else {
            line[size++] = (char)*c;
        }
    }
    if (to_syslog) syslog(priorities[level], "%.*s", (int)(size - prefix), line + prefix);
    line[size++] = '\n';
    append(line, size);
    errno = saved_errno;
}
