#include "server/preflight.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "acl/users.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/rehearsal.h"
#include "config/setting.h"
#include "db/keyspace.h"
#include "os/file.h"
#include "persist/loading.h"
#include "server/rollback.h"

enum { NICENESS = 10 };

/* A default of ours that differs from that of the Redis versions `first` to `last`. */
static const struct {
    const char *setting;
    int first, last;
    const char *difference, *remedy;
} changed_defaults[] = {
    {"save", 0, 5, "with no `save` line, snapshots are taken, also at shutdown", "save \"\""},
    {"enable-debug-command", 0, 6, "DEBUG is refused to other machines", "enable-debug-command yes"},
    {"enable-module-command", 0, 6, "MODULE LOAD is refused to other machines", "enable-module-command yes"},
    {"enable-protected-configs", 0, 6, "CONFIG SET of dir or dbfilename is refused to other machines",
     "enable-protected-configs yes"},
    {"enable-debug-command", 7, INT_MAX, "DEBUG is open to this machine", "enable-debug-command no"},
    {"enable-module-command", 7, INT_MAX, "MODULE LOAD is open to this machine", "enable-module-command no"},
    {"enable-protected-configs", 7, INT_MAX, "CONFIG SET of dir or dbfilename is open to this machine",
     "enable-protected-configs no"},
    {"shutdown-timeout", 0, 6, "a shutdown waits up to 10 seconds for lagging replicas", "shutdown-timeout 0"},
    {"hello-enabled", 0, 5, "HELLO is answered, so clients may choose RESP3", "hello-enabled no"},
    {"acl-pubsub-default", 6, 6, "a new user may use no channel", "acl-pubsub-default allchannels"},
    {"redis-compat", 6, 6, "the version that clients see is 5.0.14", "redis-compat 6.2"},
    {"redis-compat", 7, 7, "the version that clients see is 5.0.14", "redis-compat 7.0"},
    {"redis-compat", 8, INT_MAX, "the version that clients see is 5.0.14", "redis-compat 8.8"},
    {"repl-diskless-sync", 7, INT_MAX, "a full sync goes through a file", "repl-diskless-sync yes"},
    {"io-threads", 0, INT_MAX, "I/O threads start under load, on four cores or more", "io-threads 1"},
    {"disable-thp", 0, INT_MAX, "a growing heap gets huge pages", "disable-thp yes"},
    {"stream-compression", 0, INT_MAX, "idle stream entries are compressed", "stream-compression no"},
    {"lua-memory-limit", 0, INT_MAX, "scripts may take 1 GB of memory", "lua-memory-limit 0"},
};

static bool for_rollback;
static const char *verdict = "Preflight failed: the server would not start. The cause is above.";

static void print_verdict(void) { puts(verdict); }

/* It holds a second copy of the data, so if memory or CPU runs short, it is the one to go without. */
static void give_way_to_server(void) {
    setpriority(PRIO_PROCESS, 0, NICENESS);
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0) return;
    file_write_all(fd, SLICE("1000"));
    close(fd);
}

void preflight_begin_if_asked(int *argc, char **argv) {
    int kept = 1;
    for (int i = 1; i < *argc; i++) {
        bool asks_rollback = strcmp(argv[i], "--for-rollback") == 0;
        for_rollback |= asks_rollback;
        if (asks_rollback || strcmp(argv[i], "--preflight") == 0) {
            mem_free(argv[i]);
        } else {
            argv[kept++] = argv[i];
        }
    }
    if (kept >= *argc) return;
    argv[ *argc = kept] = NULL;
    rehearsing = true;
    setvbuf(stdout, NULL, _IOLBF, 0);
    atexit(print_verdict);
    give_way_to_server();
    if (for_rollback) rollback_watch_config();
    printf("Preflight, as user %u. Nothing is changed: this is what a start would do.\n", (unsigned)geteuid());
}

static void report_data(void) {
    size_t keys = 0;
    for (int i = 0; i < live_keyspace.count; i++) keys += db_size(live_db(i));
    log_notice("%zu keys, in %zu bytes of memory", keys, mem_used());
    if (settings.maxmemory && mem_used() > (uint64_t)settings.maxmemory) {
        log_warning("That is above maxmemory (%" PRId64 "), so keys would be evicted or writes refused. Raise it.",
                    settings.maxmemory);
    }
    int error = settings.save_count || settings.appendonly ? rehearse_naming(settings.dbfilename) : 0;
    if (error) log_warning("Saves and rewrites would fail: %s. Let this user write in `dir`.", strerror(error));
}

static bool is_in_file(const char *name) {
    const setting *row = setting_find(slice_of(name));
    return row && row->in_file;
}

/* Going by who wrote the data, or else by settings that the sample files of later versions have. */
static int former_major_version(void) {
    if (loading_writer_major() > 5) return loading_writer_major();
    if (loading_writer_major()) return 5;
    return settings.file_is_from_7 ? 7 : is_in_file("acllog-max-len") ? 6 : 5;
}

static bool binds_beyond_loopback(void) {
    for (size_t i = 0; i < settings.bind_count; i++) {
        const char *address = settings.bind[i] + (settings.bind[i][0] == '-');
        if (strcmp(address, "127.0.0.1") != 0 && strcmp(address, "::1") != 0) return true;
    }
    return false;
}

static void report_defaults(void) {
    int major = former_major_version();
    if (major >= 7 && !settings.file_is_from_7 && settings.protected_mode && acl_default_is_open() &&
        binds_beyond_loopback()) {
        log_warning("Unlike in Redis %d, `bind` turns protected mode off, so other machines would get in with no "
                    "password. Set `requirepass`, or remove `bind`.",
                    major);
    }
    for (size_t i = 0; i < countof(changed_defaults); i++) {
        if (major < changed_defaults[i].first || major > changed_defaults[i].last) continue;
        if (is_in_file(changed_defaults[i].setting)) continue;
        printf("default: Unlike in Redis %d, %s. To keep the old way, add: %s\n", major, changed_defaults[i].difference,
               changed_defaults[i].remedy);
    }
}

void preflight_finish(void) {
    bool passed = true;
    if (!settings.sentinel_mode) report_data();
    if (for_rollback) {
        passed = rollback_report();
        verdict = passed ? "Preflight passed: Redis 5.0 would start, without what is listed as lost."
                         : "Preflight failed: Redis 5.0 would not start. See what is listed as refused.";
    } else {
        if (!settings.sentinel_mode) report_defaults();
        verdict = "Preflight passed: the server would start.";
    }
    exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
}
