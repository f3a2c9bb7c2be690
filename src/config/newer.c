#include "config/newer.h"

/* A row keeps its value in an unnamed object, for CONFIG GET and REWRITE alone. */
#define YES_NO(first) SETTING_FLAG(&(bool){false}, first)
#define WHOLE(first, low, high) SETTING_NUMBER(integer, &(int64_t){0}, first, low, high)
#define COUNT(first) WHOLE(first, 0, INT64_MAX)
#define BYTES(first) SETTING_NUMBER(size, &(int64_t){0}, first, 0, INT64_MAX)
#define WORD(first) SETTING_TEXT(text, &(char *){NULL}, first)
#define WORD_LIST(first) SETTING_TEXT(word_list, &(char *){NULL}, first)
#define ONE_OF(first, ...) SETTING_CHOICE(&(int){0}, first, ((const choice[]){{first, 0}, __VA_ARGS__, {0}}))

#define IDLE(more, why) .traits = AFTER_5_0 | NO_EFFECT | (more), .reason = (why)
#define GUARD(more, why) .traits = AFTER_5_0 | DEFAULT_ONLY | (more), .reason = (why)

static const char no_migration[] = "slots move key by key";
static const char no_affinity[] = "CPU affinity is left to the service manager";
static const char no_oom_score[] = "the OOM score is left to the service manager";
static const char no_arrays[] = "arrays and vector sets are not supported";
static const char no_rdma[] = "RDMA and multipath TCP are not supported";
static const char no_command_log[] = "only slow commands are logged";
static const char freed_in_slices[] = "big values are always freed between requests";
static const char encodings[] = "sets have the encodings of Redis 5.0";
static const char self_paced[] = "the server paces this work itself";
static const char for_tests[] = "it serves Redis's own tests";
static const char as_in_5_0[] = "this works as in Redis 5.0";

setting newer_settings[] = {
    {"cluster-announce-human-nodename", WORD(""), IDLE(0, "the log names nodes by their IDs")},
    {"cluster-ping-interval", COUNT("0"), IDLE(BY_NAME_ONLY, for_tests)},

    {"cluster-compatibility-sample-ratio", WHOLE("0", 0, 100), IDLE(0, "commands are not sampled")},
    {"cluster-slot-migration-handoff-max-lag-bytes", BYTES("1048576"), IDLE(0, no_migration)},
    {"cluster-slot-migration-write-pause-timeout", COUNT("10000"), IDLE(0, no_migration)},
    {"cluster-slot-stats-enabled", WORD_LIST("no"), IDLE(0, "no figures are kept by slot")},

    {"io-threads-do-reads", YES_NO("no"), IDLE(BY_NAME_ONLY | FIXED, "I/O threads always read")},

    {"replica-full-sync-buffer-limit", BYTES("0"), IDLE(0, "the master holds the writes during a full sync")},
    {"rdb-del-sync-files", YES_NO("no"), GUARD(0, as_in_5_0)},

    {"aof-disable-auto-gc", YES_NO("no"), IDLE(BY_NAME_ONLY, for_tests)},
    {"aof-load-corrupt-tail-max-size", COUNT("0"), IDLE(0, "a damaged log is never cut")},
    {"aof-timestamp-enabled", YES_NO("no"), IDLE(0, "the append-only file has the format of Redis 5.0")},
    {"loading-process-events-interval-bytes", COUNT("524288"), IDLE(BY_NAME_ONLY, self_paced)},
    {"sanitize-dump-payload", ONE_OF("no", {"yes", 1}, {"clients", 2}), IDLE(0, "payloads are always checked in full")},

    {"jemalloc-bg-thread", SETTING_FLAG(&settings.jemalloc_bg_thread, "yes"), .traits = AFTER_5_0},

    {"active-expire-effort", WHOLE("1", 1, 10), IDLE(0, self_paced)},
    {"lookahead", WHOLE("16", 1, INT32_MAX), IDLE(0, self_paced)},
    {"max-new-connections-per-cycle", WHOLE("10", 1, 1000), IDLE(0, self_paced)},
    {"max-new-tls-connections-per-cycle", WHOLE("1", 1, 1000), IDLE(0, self_paced)},
    {"maxmemory-eviction-tenacity", WHOLE("10", 0, 100), IDLE(0, self_paced)},
    {"lazyfree-lazy-user-del", YES_NO("no"), IDLE(0, freed_in_slices)},
    {"lazyfree-lazy-user-flush", YES_NO("no"), IDLE(0, freed_in_slices)},
    {"key-memory-histograms", YES_NO("no"), IDLE(0, "no histograms of memory are kept")},
    {"set-max-listpack-entries", COUNT("128"), IDLE(0, encodings)},
    {"set-max-listpack-value", COUNT("64"), IDLE(0, encodings)},
    {"array-slice-size", WHOLE("4096", 256, 65536), IDLE(0, no_arrays)},
    {"array-sparse-kmax", WHOLE("10", 0, 256), IDLE(0, no_arrays)},
    {"array-sparse-kmin", WHOLE("5", 0, 256), IDLE(0, no_arrays)},
    {"vset-force-single-threaded-execution", YES_NO("no"), IDLE(0, no_arrays)},

    {"socket-mark-id", COUNT("0"), GUARD(FIXED, "sockets are not marked")},
    {"hide-user-data-from-log", YES_NO("no"), GUARD(0, "the log may name keys")},
    {"crash-log-enabled", YES_NO("yes"), IDLE(0, "a crash is always reported, without the command's arguments")},
    {"crash-memcheck-enabled", YES_NO("yes"), IDLE(0, "a crash report tests no memory")},
    {"use-exit-on-panic", YES_NO("no"), IDLE(BY_NAME_ONLY, for_tests)},
    {"proc-title-template", WORD("{title} {listen-addr} {server-mode}"), IDLE(0, as_in_5_0)},
    {"oom-score-adj", ONE_OF("no", {"yes", 1}, {"relative", 2}, {"absolute", 3}), IDLE(0, no_oom_score)},
    {"oom-score-adj-values", WORD_LIST("0 200 800"), IDLE(0, no_oom_score)},
    {"aof-rewrite-cpulist", WORD(""), IDLE(FIXED, no_affinity), .old_name = "aof_rewrite_cpulist"},
    {"bgsave-cpulist", WORD(""), IDLE(FIXED, no_affinity), .old_name = "bgsave_cpulist"},
    {"bio-cpulist", WORD(""), IDLE(FIXED, no_affinity), .old_name = "bio_cpulist"},
    {"server-cpulist", WORD(""), IDLE(FIXED, no_affinity), .old_name = "server_cpulist"},

    /* Of Redis 6 alone. */
    {"gopher-enabled", YES_NO("no"), IDLE(BY_NAME_ONLY, "Gopher is not served")},

    /* Of Valkey alone. */
    {"active-defrag-cycle-us", COUNT("500"), IDLE(BY_NAME_ONLY, self_paced)},
    {"availability-zone", WORD(""), IDLE(BY_NAME_ONLY, "no zone is announced")},
    {"cluster-announce-client-ipv4", WORD(""), GUARD(BY_NAME_ONLY, "clients are given the address that nodes use")},
    {"cluster-announce-client-ipv6", WORD(""), GUARD(BY_NAME_ONLY, "clients are given the address that nodes use")},
    {"cluster-announce-client-port", COUNT("0"), GUARD(BY_NAME_ONLY, "clients are given the port that nodes use")},
    {"cluster-announce-client-tls-port", COUNT("0"), GUARD(BY_NAME_ONLY, "clients are given the port that nodes use")},
    {"cluster-blacklist-ttl", COUNT("60"), IDLE(BY_NAME_ONLY, as_in_5_0)},
    {"cluster-config-save-behavior", WORD("sync"), IDLE(BY_NAME_ONLY, as_in_5_0)},
    {"cluster-databases", COUNT("1"), GUARD(BY_NAME_ONLY | FIXED, "a cluster has one database")},
    {"cluster-manual-failover-timeout", COUNT("5000"), IDLE(BY_NAME_ONLY, as_in_5_0)},
    {"cluster-slot-migration-log-max-len", COUNT("1000"), IDLE(BY_NAME_ONLY, no_migration)},
    {"commandlog-large-reply-max-len", COUNT("128"), IDLE(BY_NAME_ONLY, no_command_log)},
    {"commandlog-large-request-max-len", COUNT("128"), IDLE(BY_NAME_ONLY, no_command_log)},
    {"commandlog-reply-larger-than", WHOLE("1048576", -1, INT64_MAX), IDLE(BY_NAME_ONLY, no_command_log)},
    {"commandlog-request-larger-than", WHOLE("1048576", -1, INT64_MAX), IDLE(BY_NAME_ONLY, no_command_log)},
    {"dual-channel-replication-enabled", YES_NO("no"), IDLE(BY_NAME_ONLY, "a full sync uses one connection")},
    {"extended-redis-compatibility", YES_NO("no"), IDLE(BY_NAME_ONLY, "the server always answers as Redis")},
    {"hash-seed", WORD(""), IDLE(BY_NAME_ONLY | FIXED, "the seed is always random")},
    {"import-mode", YES_NO("no"), GUARD(BY_NAME_ONLY, "a master always expires and evicts keys")},
    {"log-format", WORD("legacy"), IDLE(BY_NAME_ONLY, as_in_5_0)},
    {"log-timestamp-format", WORD("legacy"), IDLE(BY_NAME_ONLY, as_in_5_0)},
    {"mptcp", YES_NO("no"), IDLE(BY_NAME_ONLY | FIXED, no_rdma)},
    {"prefetch-batch-max-size", COUNT("16"), IDLE(BY_NAME_ONLY, self_paced)},
    {"rdb-version-check", WORD("strict"), IDLE(BY_NAME_ONLY, "a snapshot loads if all that it holds is known")},
    {"rdma-bind", WORD_LIST(""), IDLE(BY_NAME_ONLY, no_rdma)},
    {"rdma-completion-vector", WHOLE("-1", -1, 1024), IDLE(BY_NAME_ONLY, no_rdma)},
    {"rdma-port", COUNT("0"), GUARD(BY_NAME_ONLY, no_rdma)},
    {"rdma-rx-size", BYTES("1048576"), IDLE(BY_NAME_ONLY, no_rdma)},
    {"repl-mptcp", YES_NO("no"), IDLE(BY_NAME_ONLY | FIXED, no_rdma)},
    {"slot-migration-max-failover-repl-bytes", WHOLE("0", -1, INT64_MAX), IDLE(BY_NAME_ONLY, no_migration)},
    {"tls-auto-reload-interval", COUNT("0"), GUARD(BY_NAME_ONLY, "certificates are read again only by CONFIG SET")},
    {"unixsocketgroup", WORD(""), GUARD(BY_NAME_ONLY | FIXED, "the socket has the server's own group")},
};

const size_t newer_setting_count = countof(newer_settings);
