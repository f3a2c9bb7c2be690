#include "server/crash.h"

#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/panic.h"
#include "base/version.h"
#include "config/config.h"
#include "exec/exec.h"
#include "os/file.h"
#include "server/identity.h"
#include "server/symbols.h"

enum { MAX_FRAMES = 100, LINE_SIZE = 1024, HANDLER_STACK_SIZE = 128 * 1024 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
static bool watchdog_armed;

void crash_log(const char *format, ...) {
    char line[LINE_SIZE];
    int prefix = snprintf(line, sizeof line, "%d:signal-handler (%" PRId64 ") ", (int)getpid(), (int64_t)time(NULL));
    va_list args;
    va_start(args, format);
    vsnprintf(line + prefix, sizeof line - (size_t)prefix - 1, format, args);
    va_end(args);
    size_t size = strlen(line);
    line[size] = '\n';
    line[size + 1] = '\0';
    log_raw(LEVEL_WARNING, line);
}

static void log_stack(void) {
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES), fd = log_open();
    for (int i = 0; fd >= 0 && i < count; i++) {
        /* A return address may be just past the end of its function. */
        const char *name = symbols_name_at((const char *)frames[i] - 1);
        if (name && (file_write_all(fd, slice_of(name)) || file_write_all(fd, SLICE(" in ")))) break;
        backtrace_symbols_fd(&frames[i], 1, fd);
    }
    log_close(fd);
}

static void handle_signal(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaction(number, &action, NULL);
}

/* A second fault, while reporting the first, must end the process. */
static void begin_report(void) {
    for (size_t i = 0; i < countof(fatal_signals); i++) signal(fatal_signals[i], SIG_DFL);
    log_raw(LEVEL_WARNING, "\n\n=== REDIS BUG REPORT START: Cut & paste starting from here ===\n");
}

/* Arguments are left out: they are users' data, and reports get passed around. */
static _Noreturn void finish_report(int fatal_signal) {
    log_raw(LEVEL_WARNING, "\n------ STACK TRACE ------\n");
    log_stack();
    log_raw(LEVEL_WARNING, "\n------ STATE ------\n");
    crash_log("freshet_version:" FRESHET_VERSION " build:%s uptime_in_seconds:%" PRId64
              " used_memory:%zu connected_clients:%zu",
              identity_build_id(), identity_uptime_seconds(), mem_used(), client_count());
    const call *running = exec_current();
    if (running) {
        crash_log("Current command: %s, %zu words, from client %" PRIu64, running->command->full_name, running->argc,
                  running->client->id);
    }
    crash_log("To name a frame (+0x...), run: addr2line -f -e %s 0x...", identity_executable());
    log_raw(LEVEL_WARNING, "\n=== REDIS BUG REPORT END. This is Freshet: send the report there, not to Redis. ===\n\n");
    raise(fatal_signal);
    _exit(1);
}

static void report_signal(int number, siginfo_t *details, void *context) {
    (void)context;
    begin_report();
    crash_log("Redis " REDIS_VERSION " crashed by signal: %d", number);
    if (details->si_code > 0) {
        crash_log("Accessing address: %p", details->si_addr);
    } else {
        crash_log("Killed by PID: %d", (int)details->si_pid);
    }
    finish_report(number);
}

static void report_panic(const char *cause) {
    begin_report();
    log_warning("%s", cause);
    finish_report(SIGSEGV);
}

static void report_stall(int number, siginfo_t *details, void *context) {
    (void)number, (void)details, (void)context;
    int saved_errno = errno;
    crash_log("--- WATCHDOG TIMER EXPIRED ---");
    log_stack();
    crash_log("--------");
    errno = saved_errno;
}

static void set_alarm(int64_t ms) {
    struct itimerval timer = {.it_value = {.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000}};
    if (ms > 0 || watchdog_armed) setitimer(ITIMER_REAL, &timer, NULL);
    watchdog_armed = ms > 0;
}

void watchdog_stop(void) { set_alarm(0); }

/* An idle server must not look stalled, so the period is at least two ticks. */
void watchdog_reset(void) {
    set_alarm(settings.watchdog_period ? max_i64(settings.watchdog_period, 2 * (1000 / settings.hz)) : 0);
}

static bool apply_watchdog_period(buf *problem) {
    (void)problem;
    watchdog_reset();
    return true;
}

void crash_setup(void) {
    static char handler_stack[HANDLER_STACK_SIZE]; /* so that a stack overflow is reported too */
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    void *frame;
    backtrace(&frame, 1); /* the first call loads a library, which a handler must not do */
    for (size_t i = 0; i < countof(fatal_signals); i++) {
        handle_signal(fatal_signals[i], report_signal, SA_ONSTACK | SA_NODEFER);
    }
    handle_signal(SIGALRM, report_stall, SA_RESTART);
    panic_set_reporter(report_panic);
    config_on_change("watchdog-period", apply_watchdog_period);
}
