#include "server/service.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "base/rehearsal.h"
#include "config/config.h"

enum { LEAST_EXTENSION_S = 90 };

static supervision supervisor;
static bool is_ready, has_shown_status;
static volatile sig_atomic_t has_pid_file;

static supervision find_supervisor(void) {
    bool has_upstart = getenv("UPSTART_JOB"), has_systemd = getenv("NOTIFY_SOCKET");
    switch ((supervision)settings.supervised) {
    case SUPERVISED_AUTO: return has_upstart ? SUPERVISED_UPSTART : has_systemd ? SUPERVISED_SYSTEMD : SUPERVISED_NO;
    case SUPERVISED_UPSTART:
        if (has_upstart) return SUPERVISED_UPSTART;
        log_warning("upstart supervision requested, but UPSTART_JOB not found");
        break;
    case SUPERVISED_SYSTEMD:
        if (has_systemd) return SUPERVISED_SYSTEMD;
        log_warning("systemd supervision requested, but NOTIFY_SOCKET not found");
        break;
    case SUPERVISED_NO: break;
    }
    return SUPERVISED_NO;
}

static void daemonize(void) {
    pid_t child = fork();
    if (child < 0) {
        log_warning("Can't daemonize: fork: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
    if (child > 0) _exit(EXIT_SUCCESS);
    setsid();
    int nowhere = open("/dev/null", O_RDWR);
    if (nowhere < 0) return;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) dup2(nowhere, fd);
    if (nowhere > STDERR_FILENO) close(nowhere);
}

void service_detach(void) {
    if (rehearsing) return;
    supervisor = find_supervisor();
    if (supervisor == SUPERVISED_SYSTEMD) log_notice("supervised by systemd, will signal readiness");
    if (supervisor == SUPERVISED_UPSTART) log_notice("supervised by upstart, will stop to signal readiness");
    if (supervisor != SUPERVISED_NO || !settings.daemonize) return;
    daemonize();
    if (!*settings.pidfile) config_override("pidfile", "/var/run/redis.pid");
}

/* The cause is given as a number: launchers take the words for EACCES, anywhere in the log, for a failed start. */
void service_write_pid_file(void) {
    if (!*settings.pidfile) return;
    if (rehearsing) {
        int error = rehearse_write(settings.pidfile);
        if (error) log_warning("Going on without the pid file %s: %s", settings.pidfile, strerror(error));
        return;
    }
    has_pid_file = true; /* before the file exists, since a signal may come as soon as it does */
    int fd = open(settings.pidfile, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    has_pid_file = fd >= 0;
    if (fd < 0 || dprintf(fd, "%d\n", (int)getpid()) < 0) {
        log_warning("Going on without the pid file %s, which can't be written (errno %d)", settings.pidfile, errno);
    }
    if (fd >= 0) close(fd);
}

void service_remove_pid_file(void) {
    if (has_pid_file) unlink(settings.pidfile);
}

static bool notify_systemd(const char *path, slice message) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    errno = EINVAL;
    if (length < 2 || length > sizeof address.sun_path || (path[0] != '/' && path[0] != '@')) return false;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@') address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return false;
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    bool sent = sendto(fd, message.ptr, message.len, MSG_NOSIGNAL, (struct sockaddr *)&address, size) >= 0;
    close(fd);
    return sent;
}

/* The extension also has to cover what follows a load and reports nothing, such as converting the file. */
void service_report_loading(double percent, double seconds) {
    if (supervisor != SUPERVISED_SYSTEMD || is_ready) return;
    buf message = {0};
    buf_printf(&message, "STATUS=Loading: %.0f%%\nEXTEND_TIMEOUT_USEC=%.0f", percent,
               (LEAST_EXTENSION_S + 2 * seconds) * 1e6);
    has_shown_status |= notify_systemd(getenv("NOTIFY_SOCKET"), buf_slice(&message));
    buf_free(&message);
}

void service_signal_ready(void) {
    is_ready = true;
    if (has_shown_status) notify_systemd(getenv("NOTIFY_SOCKET"), SLICE("STATUS="));
    if (supervisor == SUPERVISED_UPSTART) raise(SIGSTOP);
    if (supervisor == SUPERVISED_SYSTEMD && !notify_systemd(getenv("NOTIFY_SOCKET"), SLICE("READY=1"))) {
        log_warning("Can't send notification to systemd: %s", strerror(errno));
    }
}
