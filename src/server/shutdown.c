#include "server/shutdown.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "exec/admit.h"
#include "exec/blocking.h"
#include "exec/commit.h"
#include "exec/multi.h"
#include "exec/pause.h"
#include "repl/repl.h"
#include "server/commands.h"
#include "server/crash.h"
#include "server/service.h"

#define ERR_NOT_STOPPED "ERR Errors trying to SHUTDOWN. Check logs."

/* In the order of `option_words`. */
enum { STOP_SAVE = 1, STOP_NOSAVE = 2, STOP_NOW = 4, STOP_FORCE = 8 };
static const char *const option_words[] = {"save", "nosave", "now", "force"};

static int64_t timeout_seconds;
static int options_on_sigint, options_on_sigterm;
static volatile sig_atomic_t armed, signalled; /* the signal stays until its shutdown has failed */

/* A shutdown that waits for replicas. */
static struct {
    bool on, by_signal;
    int options;
    int64_t deadline;
    timer alarm;
    pause_hold pause;
    chain callers;
} waiting;

typedef struct {
    chain link;
    client *client;
} caller;

static bool add_option(slice word, int *options) {
    for (size_t i = 0; i < countof(option_words); i++) {
        if (!slice_is(word, option_words[i])) continue;
        *options |= 1 << i;
        return true;
    }
    return false;
}

static bool options_clash(int options) { return (options & STOP_SAVE) && (options & STOP_NOSAVE); }

/* Stopping */

static bool prepare(int options) {
    shutdown_saving saving = options & STOP_SAVE ? SHUTDOWN_SAVE : SHUTDOWN_AS_CONFIGURED;
    if ((options & STOP_NOSAVE) || gate_is_closed(GATE_LOADING)) saving = SHUTDOWN_NOSAVE;
    if (!features_may_stop(saving)) {
        if (!(options & STOP_FORCE)) return false;
        log_warning("The data could not be made safe. Exit anyway, as FORCE says.");
    }
    features_stop();
    log_warning("Redis is now ready to exit, bye bye...");
    return true;
}

static void announce(void) {
    log_warning("User requested shutdown...");
    /* Never those of half a script or transaction. */
    if (!gate_is_closed(GATE_BUSY | GATE_LOADING) && !multi_is_half_done()) commit_effects();
}

bool shutdown_prepare(shutdown_saving saving) {
    announce();
    return prepare(saving == SHUTDOWN_SAVE ? STOP_SAVE : saving == SHUTDOWN_NOSAVE ? STOP_NOSAVE : 0);
}

static void go_on_serving(void) {
    for (chain *link; (link = chain_first(&waiting.callers));) {
        blocking_finish(container_of(link, caller, link)->client);
    }
    pause_end(&waiting.pause);
    timer_cancel(&waiting.alarm);
    waiting.on = waiting.by_signal = false;
    signalled = 0;
}

/* Returns only if it failed. */
static void stop(int options) {
    if (prepare(options)) exit(EXIT_SUCCESS);
    log_warning("%s",
                signalled
                    ? "SIGTERM received but errors trying to shut down the server, check the logs for more information"
                    : "Errors trying to shut down the server. Check the logs for more information.");
    go_on_serving();
}

static void wake(timer *t) { (void)t; } /* shutdown_if_due follows */

/* Stops at once, or begins to wait. False if it failed. */
static bool begin(int options) {
    announce();
    if ((options & STOP_NOW) || !timeout_seconds || gate_is_closed(GATE_BUSY | GATE_LOADING) || !repl_replicas_lag()) {
        stop(options);
        return false;
    }
    waiting.options = options;
    if (waiting.on) return true;
    log_notice("Waiting for replicas before shutting down.");
    waiting.on = true;
    waiting.deadline = clock_now() + timeout_seconds * 1000;
    waiting.alarm.fire = wake;
    timer_at(&waiting.alarm, waiting.deadline);
    pause_begin(&waiting.pause, PAUSE_WRITES, NEVER);
    return true;
}

bool shutdown_if_due(void) {
    if (likely(!signalled && !waiting.on)) return false;
    if (signalled && !waiting.by_signal) {
        waiting.by_signal = true;
        begin(signalled == SIGINT ? options_on_sigint : options_on_sigterm);
        return true;
    }
    if (timer_is_armed(&waiting.alarm) && repl_replicas_lag()) return false;
    stop(waiting.options);
    return true;
}

void shutdown_add_info(buf *out) {
    if (waiting.on)
        buf_printf(out, "shutdown_in_milliseconds:%" PRId64 "\r\n", max_i64(waiting.deadline - clock_now(), 0));
}

/* The command */

static void release_caller(client *c, void *context, bool must_reply) {
    if (must_reply) reply_error(&c->reply, ERR_NOT_STOPPED);
    chain_remove(&((caller *)context)->link);
    mem_free(context);
}

static void shutdown_abort_command(call *c) {
    if (!waiting.on && !signalled) {
        call_fail(c, "ERR No shutdown in progress.");
        return;
    }
    log_notice("Shutdown manually aborted.");
    go_on_serving();
    reply_ok(c->reply);
}

static void shutdown_command(call *c) {
    if (c->argc == 2 && arg_is(c, 1, "abort")) {
        shutdown_abort_command(c);
        return;
    }
    int options = 0;
    bool valid = true;
    for (size_t at = 1; at < c->argc; at++) valid &= add_option(c->argv[at], &options);
    valid &= !options_clash(options);
    if (!(valid && (options & STOP_NOSAVE)) && admit_refuse_if_busy(c)) return;
    if (!valid) {
        call_fail(c, ERR_SYNTAX);
    } else if (begin(call_may_block(c) ? options : options | STOP_NOW)) {
        caller *added = mem_alloc(sizeof *added);
        added->client = c->client;
        chain_append(&waiting.callers, &added->link);
        blocking_wait_until(c, NEVER, release_caller, added);
    } else {
        call_fail(c, ERR_NOT_STOPPED);
    }
}

/* Settings */

static bool take_options(const setting *row, const slice *words, size_t count, buf *problem) {
    int options = 0;
    bool valid = count > 0;
    for (size_t i = 0; i < count; i++) valid &= slice_is(words[i], "default") || add_option(words[i], &options);
    if (!valid) buf_add_text(problem, "argument(s) must be one of the following: default, save, nosave, now, force");
    if (valid && options_clash(options))
        buf_add_text(problem, "shutdown options SAVE and NOSAVE can't be used simultaneously");
    if (!valid || options_clash(options)) return false;
    *row->chosen = options;
    return true;
}

static bool read_options(const setting *row, directive *line) {
    return take_options(row, line->words, line->count, &line->refusal);
}

static bool set_options(const setting *row, slice value, buf *problem) {
    word_list words = {0};
    if (!words_split(&words, value)) words.count = 0;
    bool taken = take_options(row, words.items, words.count, problem);
    words_free(&words);
    return taken;
}

static void get_options(const setting *row, buf *value) {
    const char *separator = "";
    for (size_t i = 0; i < countof(option_words); i++) {
        if (!(*row->chosen & 1 << i)) continue;
        buf_printf(value, "%s%s", separator, option_words[i]);
        separator = " ";
    }
    if (!*row->chosen) buf_add_text(value, "default");
}

static const setting_kind kind_options = {1, SIZE_MAX, read_options, set_options, get_options, NULL};

#define OPTIONS(where)                                                                                                 \
    .kind = &kind_options, .chosen = (where), .initial = "default", .traits = AFTER_5_0 | SEVERAL_WORDS

setting shutdown_settings[] = {
    {"shutdown-timeout", SETTING_NUMBER(integer, &timeout_seconds, "10", 0, INT32_MAX), .traits = AFTER_5_0,
     .unit = SECOND},
    {"shutdown-on-sigint", OPTIONS(&options_on_sigint)},
    {"shutdown-on-sigterm", OPTIONS(&options_on_sigterm)},
    {0},
};

/* Signals */

static void note_signal(int number) {
    int saved_errno = errno;
    const char *name = number == SIGINT ? "SIGINT" : "SIGTERM";
    if (signalled && number == SIGINT) {
        crash_log("You insist... exiting now.");
        _exit(EXIT_FAILURE);
    }
    if (!armed) {
        crash_log("Received %s during loading, exiting now.", name);
        service_remove_pid_file();
        _exit(EXIT_SUCCESS);
    }
    crash_log("Received %s scheduling shutdown...", name);
    signalled = number;
    errno = saved_errno;
}

void shutdown_arm(void) { armed = true; }

const command_spec shutdown_commands[] = {
    {"shutdown", shutdown_command, -1,
     CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_WHILE_BUSY | CMD_LATER_NOT_IN_MULTI, "1.0.0",
     "@admin @slow @dangerous", NO_KEYS},
    {0},
};

void shutdown_catch_signals(void) {
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a write past the file size limit fails like any other */
}
