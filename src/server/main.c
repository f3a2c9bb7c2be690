#include <signal.h>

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
#include "server/main_loop.h"
#include "server/wiring.h"

static void seed_randomness(void) {
    uint8_t key[16];
    uint64_t seed;
    random_secret(key, sizeof key);
    hash_set_key(key);
    random_secret(&seed, sizeof seed);
    random_seed(seed);
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    seed_randomness();
    clock_setup();
    config_setup();
    wiring_setup();
    persist_run_check_tool(argc, argv);
    config_load(argc, argv);
    config_apply_renames(command_rename);
    keyspace_setup();
    log_set_role('M');
    if (!net_listen()) return 1;
    exec_set_yield(main_loop_serve_once);
    repl_start();
    if (!persist_load()) return 1;
    log_notice("Ready to accept connections");
    main_loop_run();
}
