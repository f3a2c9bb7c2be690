#include "server/shutdown.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "exec/admit.h"
#include "exec/commit.h"
#include "server/commands.h"
#include "server/crash.h"
#include "server/service.h"

static volatile sig_atomic_t armed, signalled;

bool shutdown_prepare(shutdown_saving saving) {
    log_warning("User requested shutdown...");
    if (!gate_is_closed(GATE_BUSY | GATE_LOADING)) commit_effects(); /* but never those of half a script */
    if (!features_may_stop(gate_is_closed(GATE_LOADING) ? SHUTDOWN_NOSAVE : saving)) return false;
    features_stop();
    log_warning("Redis is now ready to exit, bye bye...");
    return true;
}

static void shutdown_command(call *c) {
    shutdown_saving saving = SHUTDOWN_AS_CONFIGURED;
    if (c->argc == 2 && arg_is(c, 1, "save")) saving = SHUTDOWN_SAVE;
    if (c->argc == 2 && arg_is(c, 1, "nosave")) saving = SHUTDOWN_NOSAVE;
    if (saving != SHUTDOWN_NOSAVE && admit_refuse_if_busy(c)) return;
    if (c->argc > 1 && saving == SHUTDOWN_AS_CONFIGURED) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    if (shutdown_prepare(saving)) exit(EXIT_SUCCESS);
    call_fail(c, "ERR Errors trying to SHUTDOWN. Check logs.");
}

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
    signalled = true;
    errno = saved_errno;
}

void shutdown_if_signalled(void) {
    if (likely(!signalled)) return;
    if (shutdown_prepare(SHUTDOWN_AS_CONFIGURED)) exit(EXIT_SUCCESS);
    log_warning("SIGTERM received but errors trying to shut down the server, check the logs for more information");
    signalled = false;
}

void shutdown_arm(void) { armed = true; }

const command_spec shutdown_commands[] = {
    {"shutdown", shutdown_command, -1, CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_WHILE_BUSY, "1.0.0",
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
