#include "server/host.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/huge_pages.h"
#include "base/log.h"
#include "base/num.h"
#include "config/config.h"
#include "os/child.h"
#include "os/timer.h"

enum { RESERVED_FILES = 32, KERNEL_TEXT_SIZE = 128 };

/* Empty if it cannot be read. */
static const char *read_kernel_text(const char *path, char text[KERNEL_TEXT_SIZE]) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, KERNEL_TEXT_SIZE - 1);
    if (fd >= 0) close(fd);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

size_t host_resident_bytes(void) {
    char text[KERNEL_TEXT_SIZE];
    const char *second_field = strchr(read_kernel_text("/proc/self/statm", text), ' ');
    return second_field ? strtoul(second_field, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) : 0;
}

/* Returns the limit now in force. If that is less than `wanted`, errno says why. */
static int64_t raise_file_limit(int64_t wanted) {
    struct rlimit old;
    if (getrlimit(RLIMIT_NOFILE, &old) != 0 || old.rlim_cur >= (rlim_t)wanted) return wanted;
    struct rlimit raised = {(rlim_t)wanted, old.rlim_max > (rlim_t)wanted ? old.rlim_max : (rlim_t)wanted};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) {
        log_notice("Increased maximum number of open files to %" PRId64 " (it was originally set to %" PRId64 ").",
                   wanted, (int64_t)old.rlim_cur);
        return wanted;
    }
    int cause = errno;
    raised = (struct rlimit){old.rlim_max, old.rlim_max};
    rlim_t granted = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? old.rlim_max : old.rlim_cur;
    errno = cause;
    return (int64_t)granted;
}

static bool apply_maxclients(buf *problem) {
    int64_t possible = raise_file_limit(settings.maxclients + RESERVED_FILES) - RESERVED_FILES;
    if (possible >= settings.maxclients) return true;
    buf_printf(problem,
               "ERR The operating system is not able to handle the specified number of clients, try with %" PRId64,
               possible);
    return false;
}

static void fit_maxclients(void) {
    int64_t wanted = settings.maxclients + RESERVED_FILES, granted = raise_file_limit(wanted);
    if (granted >= wanted) return;
    if (granted <= RESERVED_FILES) {
        log_warning("Your current 'ulimit -n' of %" PRId64
                    " is not enough for the server to start. Please increase your open file limit to at least %" PRId64
                    ". Exiting.",
                    granted, wanted);
        exit(EXIT_FAILURE);
    }
    log_warning("You requested maxclients of %" PRId64 " requiring at least %" PRId64 " max file descriptors.",
                settings.maxclients, wanted);
    log_warning("Server can't set maximum open files to %" PRId64 " because of OS error: %s.", wanted, strerror(errno));
    char fewer[NUM_INT_SIZE];
    snprintf(fewer, sizeof fewer, "%" PRId64, granted - RESERVED_FILES);
    config_override("maxclients", fewer);
    log_warning("Current maximum open files is %" PRId64 ". maxclients has been reduced to %s to compensate for low "
                "ulimit. If you need higher maxclients increase 'ulimit -n'.",
                granted, fewer);
}

void host_warn_of_kernel_settings(void) {
    char text[KERNEL_TEXT_SIZE];
    long longest_queue = strtol(read_kernel_text("/proc/sys/net/core/somaxconn", text), NULL, 10);
    if (longest_queue > 0 && longest_queue < settings.tcp_backlog) {
        log_warning("WARNING: The TCP backlog setting of %" PRId64
                    " cannot be enforced because /proc/sys/net/core/somaxconn is set to the lower value of %ld.",
                    settings.tcp_backlog, longest_queue);
    }
    if (settings.sentinel_mode) return; /* the rest is about saving */
    if (read_kernel_text("/proc/sys/vm/overcommit_memory", text)[0] == '0') {
        log_warning("WARNING overcommit_memory is set to 0! A background save may be unable to fork when memory is "
                    "short. 'sysctl vm.overcommit_memory=1' prevents that.");
    }
    if (!strstr(read_kernel_text("/sys/kernel/mm/transparent_hugepage/enabled", text), "[always]")) return;
    if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) > 0) return;
    log_warning("WARNING you have Transparent Huge Pages (THP) support enabled in your kernel. Writes during a "
                "background save will be slower and take more memory. 'disable-thp yes' prevents that.");
}

/* Before Linux 5.8, one write after a fork copies a whole huge page. */
static bool huge_pages_are_safe(void) {
    char text[KERNEL_TEXT_SIZE];
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.8") >= 0 &&
           strstr(read_kernel_text("/sys/kernel/mm/transparent_hugepage/enabled", text), "[madvise]") &&
           strtol(read_kernel_text("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", text), NULL, 10) ==
               HUGE_PAGE_SIZE &&
           strspn(read_kernel_text("/proc/sys/vm/overcommit_memory", text), "01") > 0;
}

int64_t host_end_turn(void) {
    int wait_ms = huge_pages_review(child_running() == CHILD_NONE); /* memory is at its peak during a save */
    return wait_ms ? clock_now() + wait_ms : NEVER;
}

void host_prepare(void) {
    fit_maxclients();
    config_on_change("maxclients", apply_maxclients);
    if (settings.disable_thp) {
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    } else if (huge_pages_are_safe()) {
        huge_pages_start();
    }
}
