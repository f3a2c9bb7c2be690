/* The current value of every setting. Anyone reads them; only config/ writes them. Text is never NULL: "" is unset. */
#pragma once

#include "base/compiler.h"

typedef enum { FSYNC_ALWAYS, FSYNC_EVERYSEC, FSYNC_NO } fsync_policy;
typedef enum { SUPERVISED_NO, SUPERVISED_UPSTART, SUPERVISED_SYSTEMD, SUPERVISED_AUTO } supervision;
typedef enum { ALLOW_NOBODY, ALLOW_ANYONE, ALLOW_LOCAL } audience;
typedef enum { CLASS_NORMAL, CLASS_REPLICA, CLASS_PUBSUB, CLIENT_CLASS_COUNT } client_class;

typedef enum {
    EVICT_VOLATILE_LRU,
    EVICT_VOLATILE_LFU,
    EVICT_VOLATILE_RANDOM,
    EVICT_VOLATILE_LRM,
    EVICT_VOLATILE_TTL,
    EVICT_ALLKEYS_LRU,
    EVICT_ALLKEYS_LFU,
    EVICT_ALLKEYS_RANDOM,
    EVICT_ALLKEYS_LRM,
    EVICT_NEVER
} eviction_policy;

/* The letters of notify-keyspace-events. */
typedef enum {
    EVENT_KEYSPACE = 1 << 0, /* K */
    EVENT_KEYEVENT = 1 << 1, /* E */
    EVENT_GENERIC = 1 << 2,  /* g */
    EVENT_STRING = 1 << 3,   /* $ */
    EVENT_LIST = 1 << 4,     /* l */
    EVENT_SET = 1 << 5,      /* s */
    EVENT_HASH = 1 << 6,     /* h */
    EVENT_ZSET = 1 << 7,     /* z */
    EVENT_EXPIRED = 1 << 8,  /* x */
    EVENT_EVICTED = 1 << 9,  /* e */
    EVENT_STREAM = 1 << 10,  /* t */
    EVENT_MODULE = 1 << 11,  /* d */
    EVENT_ARRAY = 1 << 12,   /* a: there are none */
    /* These are not part of A. */
    EVENT_NEW = 1 << 13,          /* n */
    EVENT_OVERWRITTEN = 1 << 14,  /* o */
    EVENT_TYPE_CHANGED = 1 << 15, /* c */
    EVENT_MISS = 1 << 16,         /* m */
    /* Like K and E, these choose channels: those that also name a hash's fields. */
    EVENT_FIELDS_BY_KEY = 1 << 17,   /* S */
    EVENT_FIELDS_BY_EVENT = 1 << 18, /* T */
    EVENT_EACH_FIELD = 1 << 19,      /* I */
    EVENT_FIELDS_BY_BOTH = 1 << 20,  /* V */
    EVENT_NAMES_FIELDS = EVENT_FIELDS_BY_KEY | EVENT_FIELDS_BY_EVENT | EVENT_EACH_FIELD | EVENT_FIELDS_BY_BOTH
} event_class;

typedef struct {
    int64_t hard_bytes, soft_bytes, soft_seconds;
} output_limit;

typedef struct {
    int64_t seconds, changes;
} save_point;

enum { MAX_BIND_ADDRESSES = 16 };

/* Enums and flag sets are held as int, numbers as int64_t, so that one table can drive them all. */
typedef struct {
    /* Connections. An address with a leading '-' is optional. */
    char *bind[MAX_BIND_ADDRESSES];
    size_t bind_count;
    char *bind_source_addr;
    int64_t port, tcp_backlog, tcp_keepalive, timeout, maxclients, unixsocketperm;
    int64_t proto_max_bulk_len, client_query_buffer_limit;
    int64_t maxmemory_clients; /* bytes, or if negative a percentage of maxmemory */
    int64_t tracking_table_max_keys;
    output_limit client_output_buffer_limit[CLIENT_CLASS_COUNT];
    char *unixsocket, *requirepass;
    bool protected_mode;
    int enable_debug_command, enable_module_command, enable_protected_configs; /* an audience */

    /* The keyspace. */
    int64_t databases, maxmemory, maxmemory_samples, lfu_log_factor, lfu_decay_time;
    int maxmemory_policy, notify_keyspace_events;
    bool lazyfree_lazy_eviction, lazyfree_lazy_expire;
    bool activedefrag, jemalloc_bg_thread;
    int64_t active_defrag_threshold_lower, active_defrag_threshold_upper, active_defrag_ignore_bytes;
    int64_t active_defrag_cycle_min, active_defrag_cycle_max, active_defrag_max_scan_fields;

    /* Values. */
    int64_t hash_max_ziplist_entries, hash_max_ziplist_value, set_max_intset_entries;
    int64_t zset_max_ziplist_entries, zset_max_ziplist_value, list_max_ziplist_size, list_compress_depth;
    int64_t hll_sparse_max_bytes, stream_node_max_bytes, stream_node_max_entries;
    bool stream_info_extended; /* plain XINFO has 7.2's fields */
    int64_t stream_idmp_duration, stream_idmp_maxsize;

    /* Scripts. */
    int64_t lua_time_limit, lua_memory_limit;
    bool lua_replicate_commands, scripting_enabled, lua_enable_deprecated_api;

    /* Snapshots and the append-only file. */
    save_point *save;
    size_t save_count;
    bool save_is_implied; /* nobody asked for these points, so a save that fails stops neither writes nor an exit */
    bool file_is_from_7;  /* it has a setting that the sample files of Redis 7 and later have */
    char *dbfilename, *appendfilename, *appenddirname;
    int64_t auto_aof_rewrite_percentage, auto_aof_rewrite_min_size;
    int64_t key_load_delay, rdb_key_save_delay; /* for tests; see clock_dawdle */
    int appendfsync;
    bool rdbcompression, rdbchecksum, stop_writes_on_bgsave_error, rdb_save_incremental_fsync;
    bool appendonly, aof_load_truncated, aof_use_rdb_preamble, aof_rewrite_incremental_fsync, no_appendfsync_on_rewrite;

    /* Replication. */
    char *master_host, *masterauth, *masteruser, *replica_announce_ip;
    int64_t master_port, replica_announce_port, replica_priority, min_replicas_to_write, min_replicas_max_lag;
    int64_t repl_backlog_size, repl_backlog_ttl, repl_diskless_sync_delay, repl_ping_replica_period, repl_timeout;
    bool repl_diskless_sync, repl_disable_tcp_nodelay;
    bool replica_read_only, replica_serve_stale_data, replica_ignore_maxmemory;

    /* Cluster mode. */
    char *cluster_config_file, *cluster_announce_ip;
    int64_t cluster_announce_port, cluster_announce_bus_port;
    int64_t cluster_node_timeout, cluster_migration_barrier, cluster_replica_validity_factor;
    bool cluster_enabled, cluster_require_full_coverage, cluster_replica_no_failover;

    /* The process. */
    bool sentinel_mode; /* chosen by the command line */
    char *logfile, *pidfile, *syslog_ident, *locale_collate;
    int64_t hz, slowlog_log_slower_than, slowlog_max_len, latency_monitor_threshold, watchdog_period;
    int64_t slowlog_entry_max_argc, slowlog_entry_max_string_len;
    char *latency_percentiles;
    bool latency_tracking;
    int loglevel, syslog_facility, supervised, redis_compat;
    bool daemonize, syslog_enabled, always_show_logo, dynamic_hz, hello_enabled, set_proc_title, disable_thp;
} settings_values;

extern settings_values settings;
