/* The start, in the order that launchers rely on. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/random.h"
#include "config/config.h"
#include "db/keyspace.h"
#include "exec/exec.h"
#include "net/net.h"
#include "persist/persist.h"
#include "repl/repl.h"
#include "server/announce.h"
#include "server/arguments.h"
#include "server/crash.h"
#include "server/host.h"
#include "server/identity.h"
#include "server/main_loop.h"
#include "server/service.h"
#include "server/shutdown.h"
#include "server/stats.h"
#include "server/wiring.h"

static void seed_randomness(void) {
    uint8_t key[16];
    uint64_t seed;
    random_secret(key, sizeof key);
    hash_set_key(key);
    random_secret(&seed, sizeof seed);
    random_seed(seed);
}

static void configure(int argc, char **argv) {
    config_setup();
    wiring_setup();
    persist_run_check_tool(argc, argv);
    arguments_run_other_modes(argc, argv);
    config_load(argc, argv);
    config_apply_renames(command_rename);
    announce_starting(argc > 1);
}

static bool open_for_clients(void) {
    service_detach();
    log_set_role(*settings.master_host ? 'S' : 'M');
    crash_setup();
    shutdown_catch_signals();
    host_prepare();
    keyspace_setup();
    if (!net_listen()) return false;
    service_write_pid_file();
    identity_set_title(NULL);
    announce_running();
    log_warning("Server initialized");
    host_warn_of_kernel_settings();
    return true;
}

static bool load(void) {
    exec_set_yield(main_loop_serve_once);
    repl_start();
    stats_setup();
    if (persist_load()) return true;
    service_remove_pid_file();
    return false;
}

int main(int argc, char **argv) {
    seed_randomness();
    clock_setup();
    configure(argc, identity_setup(argc, argv));
    if (!open_for_clients() || !load()) return EXIT_FAILURE;
    shutdown_arm();
    announce_ready();
    service_signal_ready();
    main_loop_run();
}
