/* The start. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/rehearsal.h"
#include "config/config.h"
#include "exec/exec.h"
#include "persist/loading.h"
#include "persist/persist.h"
#include "server/announce.h"
#include "server/arguments.h"
#include "server/features.h"
#include "server/identity.h"
#include "server/main_loop.h"
#include "server/preflight.h"
#include "server/service.h"
#include "server/shutdown.h"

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
    features_setup(arguments_ask_for_sentinel(argc, argv) ? sentinel_features : data_server_features);
    persist_run_check_tool(argc, argv);
    arguments_run_other_modes(argc, argv);
    preflight_begin_if_asked(&argc, argv);
    config_load(argc, argv);
    config_apply_renames(command_rename);
    announce_starting(argc > 1);
}

int main(int argc, char **argv) {
    seed_randomness();
    clock_setup();
    configure(argc, identity_setup(argc, argv));
    loading_on_progress(service_report_loading);
    exec_set_yield(main_loop_serve_once);
    if (!features_start()) {
        service_remove_pid_file();
        return EXIT_FAILURE;
    }
    if (rehearsing) preflight_finish();
    shutdown_arm();
    announce_ready();
    service_signal_ready();
    main_loop_run();
}
