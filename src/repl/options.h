/* Replication's settings from later versions of Redis. 5.0's are in config/settings.h. */
#pragma once

#include "config/setting.h"

typedef enum { ON_FAILURE_GO_ON, ON_FAILURE_PANIC, ON_FAILURE_PANIC_AS_REPLICA } failure_policy;
typedef enum { SYNC_LOAD_DISABLED, SYNC_LOAD_ON_EMPTY, SYNC_LOAD_SWAP, SYNC_LOAD_FLUSH } sync_load_mode;

typedef struct {
    bool announced, ignore_disk_errors;
    int on_failure; /* failure_policy */
    int sync_load;  /* sync_load_mode */
    int64_t diskless_max_replicas;
} repl_option_values;

extern repl_option_values repl_options;
extern setting repl_option_rows[];
