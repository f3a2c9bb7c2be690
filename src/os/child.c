#include "os/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/panic.h"
#include "os/jobs.h"

/* Linked in only by a coverage build, whose counters _exit would lose. */
void __gcov_dump(void) __attribute__((weak));

int64_t child_latest_fork_us;
child_counters child_stats;

static child_task current;
static pid_t current_pid;
static int kept_in_all = -1;
static int64_t started_us;
static volatile child_progress *progress; /* shared with the child */
static bool is_the_child;
static void (*prepare_child)(const char *title);
static void (*observe_fork)(int64_t duration_us);

void child_on_start(void (*prepare)(const char *title)) { prepare_child = prepare; }
void child_on_fork(void (*observe)(int64_t duration_us)) { observe_fork = observe; }
void child_keep_in_all(int fd) { kept_in_all = fd; }
child_kind child_running(void) { return current.kind; }
int child_pid(void) { return current_pid; }
int64_t child_seconds(void) { return (clock_monotonic_us() - started_us) / 1000000; }

/* Zeroed memory that later children share with the parent instead of copying. */
static void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) panic("Out Of Memory allocating %zu bytes!", size);
    return memory;
}

static void close_between(unsigned first, unsigned last) {
    if (first > last) return;
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, last, 0) == 0) return;
#endif
    long limit = sysconf(_SC_OPEN_MAX);
    for (long fd = first; fd <= (long)last && fd < limit; fd++) close((int)fd);
}

/* A socket that the parent closes must really close, and the port must be free as soon as the parent is gone. */
static void close_inherited(const child_task *task) {
    closelog();
    for (unsigned from = STDERR_FILENO + 1;;) {
        unsigned kept = INT32_MAX;
        for (size_t i = 0; i <= task->keep_count; i++) {
            unsigned fd = (unsigned)(i < task->keep_count ? task->keep[i] : kept_in_all);
            if (fd >= from && fd < kept) kept = fd;
        }
        close_between(from, kept - 1);
        if (kept == INT32_MAX) return;
        from = kept + 1;
    }
}

static size_t private_dirty_bytes(void) {
    static const char label[] = "Private_Dirty:";
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    if (!file) return 0;
    char line[256];
    size_t kilobytes = 0;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, label, sizeof label - 1) == 0) kilobytes = strtoul(line + sizeof label - 1, NULL, 10);
    }
    fclose(file);
    return kilobytes * 1024;
}

void child_expect_keys(size_t count) {
    if (is_the_child) progress->keys = count;
}

/* Measuring walks the page tables, so it gets at most a hundredth of the time. */
void child_note_keys(size_t count) {
    static uint64_t next_tick;
    if (!is_the_child) return;
    progress->keys_done += count;
    uint64_t now = clock_ticks();
    if (!next_tick) next_tick = now + 1000 * clock_shared.ticks_per_ms;
    if (now < next_tick) return;
    progress->copied_bytes = private_dirty_bytes();
    progress->measured_at_us = clock_monotonic_us();
    next_tick = now + max_size(100 * (clock_ticks() - now), 1000 * clock_shared.ticks_per_ms);
}

child_progress child_read_progress(void) { return current.kind == CHILD_NONE ? (child_progress){0} : *progress; }

static _Noreturn void be_child(const child_task *task, pid_t parent) {
    static const char *const titles[] = {[CHILD_SNAPSHOT] = "redis-rdb-bgsave",
                                         [CHILD_REWRITE] = "redis-aof-rewrite",
                                         [CHILD_TRANSFER] = "redis-rdb-to-slaves",
                                         [CHILD_DEBUGGER] = "redis-lua-debugger"};
    /* An orphan could put its old snapshot over the files of the next server. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    log_set_role('C');
    jobs_forget_threads();
    close_inherited(task);
    if (prepare_child) prepare_child(titles[task->kind]);
    is_the_child = task->kind != CHILD_DEBUGGER;
    bool succeeded = task->run(task->context);
    if (is_the_child) progress->copied_bytes = private_dirty_bytes();
    if (__gcov_dump) __gcov_dump();
    _exit(succeeded ? 0 : 1);
}

int child_start_aside(const child_task *task) {
    /* If the launcher left SIGCHLD ignored, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) be_child(task, parent);
    return pid;
}

int child_start(const child_task *task) {
    require(current.kind == CHILD_NONE);
    if (!progress) progress = shared_memory(sizeof *progress);
    *progress = (child_progress){0};
    started_us = clock_monotonic_us();
    pid_t pid = child_start_aside(task);
    if (pid < 0) return errno;
    current = *task;
    current_pid = pid;
    child_stats.started[task->kind]++;
    child_latest_fork_us = clock_monotonic_us() - started_us;
    if (observe_fork) observe_fork(child_latest_fork_us);
    return 0;
}

static void reap(bool cancelled) {
    int status = 0;
    pid_t pid;
    do {
        pid = waitpid(current_pid, &status, cancelled ? 0 : WNOHANG);
    } while (pid < 0 && errno == EINTR);
    if (pid == 0) return;

    child_outcome outcome = {.pid = current_pid, .seconds = child_seconds(), .copied_bytes = progress->copied_bytes};
    outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome.cancelled = cancelled || outcome.signal == SIGUSR1;
    outcome.succeeded = pid > 0 && status == 0 && !cancelled;
    uint64_t *failures = &child_stats.failed_in_a_row[current.kind];
    if (!outcome.cancelled) *failures = outcome.succeeded ? 0 : *failures + 1;
    child_task task = current;
    current = (child_task){0};
    current_pid = 0;
    task.ended(task.context, &outcome);
}

void child_poll(void) {
    if (current.kind != CHILD_NONE) reap(false);
}

void child_cancel(void) {
    if (current.kind == CHILD_NONE) return;
    kill(current_pid, SIGKILL);
    reap(true);
}
