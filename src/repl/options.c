#include "repl/options.h"

repl_option_values repl_options;

static const choice failure_policies[] = {
    {"ignore", ON_FAILURE_GO_ON}, {"panic", ON_FAILURE_PANIC}, {"panic-on-replicas", ON_FAILURE_PANIC_AS_REPLICA}, {0}};
static const choice sync_load_modes[] = {{"disabled", SYNC_LOAD_DISABLED},
                                         {"on-empty-db", SYNC_LOAD_ON_EMPTY},
                                         {"swapdb", SYNC_LOAD_SWAP},
                                         {"flushdb", SYNC_LOAD_FLUSH},
                                         {0}};

setting repl_option_rows[] = {
    {"replica-announced", SETTING_FLAG(&repl_options.announced, "yes"), .traits = AFTER_5_0},
    {"replica-ignore-disk-write-errors", SETTING_FLAG(&repl_options.ignore_disk_errors, "no"), .traits = AFTER_5_0},
    {"propagation-error-behavior", SETTING_CHOICE(&repl_options.on_failure, "ignore", failure_policies),
     .traits = AFTER_5_0},
    {"repl-diskless-load", SETTING_CHOICE(&repl_options.sync_load, "disabled", sync_load_modes), .traits = AFTER_5_0},
    {"repl-diskless-sync-max-replicas", SETTING_NUMBER(integer, &repl_options.diskless_max_replicas, "0", 0, INT32_MAX),
     .traits = AFTER_5_0},
    {0},
};
