#include "server/announce.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/log.h"
#include "base/rehearsal.h"
#include "base/version.h"
#include "config/config.h"
#include "net/net.h"

#define WORD_BITS (sizeof(void *) * CHAR_BIT)

static void log_greeting(bool has_arguments) {
    log_warning("oO0OoO0OoO0Oo Redis is starting oO0OoO0OoO0Oo");
    log_warning("Redis version=" REDIS_VERSION ", bits=%zu, commit=00000000, modified=0, pid=%d, just started",
                WORD_BITS, (int)getpid());
    if (has_arguments) {
        log_warning("Configuration loaded");
    } else {
        log_warning("Warning: no config file specified, using the default config. In order to specify a config file "
                    "use redis-server /path/to/redis.conf");
    }
}

void announce_starting(bool has_arguments) {
    if (!rehearsing) log_greeting(has_arguments);
    config_log_remarks();
}

void announce_running(void) {
    bool on_terminal = !settings.syslog_enabled && !*settings.logfile && isatty(STDOUT_FILENO);
    if (!on_terminal && !settings.always_show_logo) {
        log_notice("Running mode=%s, port=%" PRId64 ".", config_mode_name(), net_main_port());
        log_notice("This is Freshet " FRESHET_VERSION ", standing in for Redis " REDIS_VERSION ".");
        return;
    }
    buf banner = {0};
    buf_printf(&banner,
               "\n"
               "      /\\    /\\\n"
               "     /  \\/\\/  \\      Freshet " FRESHET_VERSION ", standing in for Redis " REDIS_VERSION ", %zu bit\n"
               "    /   (~(    \\\n"
               "         )~~)        Running in %s mode\n"
               "       (~~~~(        Port: %" PRId64 "\n"
               "        )~~~~~~)     PID: %d\n"
               "     (~~~~~~~~~(\n\n",
               WORD_BITS, config_mode_name(), net_main_port(), (int)getpid());
    log_raw(LEVEL_NOTICE, buf_text(&banner));
    buf_free(&banner);
}

void announce_ready(void) {
    if (net_main_port()) log_notice("Ready to accept connections");
    if (*settings.unixsocket) log_notice("The server is now ready to accept connections at %s", settings.unixsocket);
    if (settings.maxmemory > 0 && settings.maxmemory < 1 << 20) {
        log_warning("WARNING: You specified a maxmemory value that is less than 1MB (current value is %" PRId64
                    " bytes). Are you sure this is what you really want?",
                    settings.maxmemory);
    }
}
