#include "config/newer.h"

#include "base/glob.h"

typedef struct {
    const char *name;      /* a glob; the first match counts */
    const char *values[2]; /* those that are accepted; "*" is any, with a remark that it has no effect */
    const char *reason;
} newer_directive;

static const char no_acl[] = "there are no ACL users: requirepass is the only login", no_tls[] = "TLS is not supported",
                  no_affinity[] = "CPU affinity is left to the service manager",
                  one_thread[] = "one thread serves all clients",
                  always_on[] = "it is always enabled; rename-command can remove a command",
                  as_in_5_0[] = "this works as in Redis 5.0";

static const newer_directive directives[] = {
    {"user", {NULL}, no_acl},
    {"aclfile", {""}, no_acl},
    {"masteruser", {""}, no_acl},
    {"acl-pubsub-default", {"allchannels"}, no_acl},
    {"acllog-max-len", {"*"}, no_acl},
    {"tls-port", {"0"}, no_tls},
    {"tls-replication", {"no"}, no_tls},
    {"tls-cluster", {"no"}, no_tls},
    {"tls-*", {NULL}, no_tls},
    {"enable-debug-command", {"yes"}, always_on},
    {"enable-protected-configs", {"yes"}, always_on},
    {"enable-module-command", {"no"}, "modules are not supported"},
    {"sanitize-dump-payload", {"yes"}, "payloads are always checked in full"},
    {"hide-user-data-from-log", {"no"}, as_in_5_0},
    {"bind-source-addr", {""}, as_in_5_0},
    {"socket-mark-id", {"0"}, as_in_5_0},
    {"io-threads", {"1"}, one_thread},
    {"io-threads-do-reads", {"no"}, one_thread},
    {"*[-_]cpulist", {""}, no_affinity},
    {"jemalloc-bg-thread", {"*"}, "the allocator runs no thread"},
    {"oom-score-adj", {"no"}, "the OOM score is left to the service manager"},
    {"oom-score-adj-values", {"*"}, "the OOM score is left to the service manager"},
    {"proc-title-template", {"{title} {listen-addr} {server-mode}"}, as_in_5_0},
    {"locale-collate", {""}, as_in_5_0},
    {"crash-log-enabled", {"yes"}, as_in_5_0},
    {"crash-memcheck-enabled", {"no"}, "a crash report tests no memory"},
    {"shutdown-timeout", {"0"}, "shutdown does not wait for replicas"},
    {"shutdown-on-sigint", {"default"}, as_in_5_0},
    {"shutdown-on-sigterm", {"default"}, as_in_5_0},
    {"latency-tracking", {"no"}, "latency percentiles are not kept"},
    {"latency-tracking-info-percentiles", {""}, "latency percentiles are not kept"},
    {"tracking-table-max-keys", {"*"}, "there is no client-side caching"},
    {"maxmemory-clients", {"0"}, "clients are not evicted; see client-output-buffer-limit"},
    {"maxmemory-eviction-tenacity", {"10"}, as_in_5_0},
    {"active-expire-effort", {"1"}, as_in_5_0},
    {"lazyfree-lazy-user-del", {"no", "yes"}, "big values are always freed between requests"},
    {"lazyfree-lazy-user-flush", {"no", "yes"}, "big values are always freed between requests"},
    {"set-max-listpack-*", {"*"}, "sets have the encodings of Redis 5.0"},
    {"rdb-del-sync-files", {"no"}, as_in_5_0},
    {"aof-timestamp-enabled", {"no"}, "the append-only file has the format of Redis 5.0"},
    {"repl-diskless-load", {"disabled"}, as_in_5_0},
    {"repl-diskless-sync-max-replicas", {"0"}, as_in_5_0},
    {"replica-announced", {"yes"}, as_in_5_0},
    {"replica-ignore-disk-write-errors", {"yes"}, as_in_5_0},
    {"propagation-error-behavior", {"ignore"}, as_in_5_0},
    {"cluster-*", {NULL}, "cluster mode is not supported"},
};

static bool seen;

bool newer_was_seen(void) { return seen; }
void newer_set_seen(void) { seen = true; }

static const newer_directive *find(slice name) {
    for (size_t i = 0; i < countof(directives); i++) {
        if (glob_match_any_case(slice_of(directives[i].name), name)) return &directives[i];
    }
    return NULL;
}

bool newer_knows(slice name) { return find(name) != NULL; }

bool newer_read(slice name, directive *line) {
    const newer_directive *known = find(name);
    seen = true;
    if (!known->values[0]) {
        return directive_refuse(line, "'%.*s' is not supported: %s", SLICE_ARGS(name), known->reason);
    }
    if (strcmp(known->values[0], "*") == 0) {
        directive_doubt(line, "it has no effect: %s", known->reason);
        return true;
    }
    for (size_t i = 0; i < countof(known->values) && known->values[i]; i++) {
        if (line->count == 1 && slice_is(line->words[0], known->values[i])) return true;
    }
    return directive_refuse(line, "'%.*s' is supported only with the value \"%s\": %s", SLICE_ARGS(name),
                            known->values[0], known->reason);
}
