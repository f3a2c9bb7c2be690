/* DEBUG: its table, and the subcommands that act. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <time.h>

#include "base/glob.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/num.h"
#include "base/panic.h"
#include "base/random.h"
#include "config/config.h"
#include "config/rewrite.h"
#include "exec/housekeeping.h"
#include "os/child.h"
#include "persist/persist.h"
#include "rdb/payload.h"
#include "repl/repl.h"
#include "server/commands.h"
#include "server/crash.h"
#include "server/debug_inspect.h"
#include "server/debug_protocol.h"
#include "server/identity.h"
#include "server/main_loop.h"
#include "server/shutdown.h"
#include "types/list_chunk.h"

enum { LONGEST_SLEEP_SECONDS = INT32_MAX, PATTERN_TRIALS = 100000, LONGEST_TRIAL = 32 };

static void sleep_for(double seconds) {
    if (seconds <= 0) return;
    if (seconds > LONGEST_SLEEP_SECONDS) seconds = LONGEST_SLEEP_SECONDS;
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

/* Exported under this name because test suites look for "debugCommand" in the watchdog's stack trace. */
void debugCommandSleep(call *c);
void debugCommandSleep(call *c) {
    double seconds;
    if (num_parse_double(c->argv[2], &seconds)) sleep_for(seconds);
    reply_ok(c->reply);
}

static void reply_outcome(call *c, const char *error) {
    if (error) {
        call_fail(c, error);
    } else {
        reply_ok(c->reply);
    }
}

static bool has_word(const call *c, const char *word) {
    for (size_t at = 2; at < c->argc; at++) {
        if (arg_is(c, at, word)) return true;
    }
    return false;
}

/* After a save, to merge the snapshot into the data is to replace the data. */
static void debug_reload(call *c) {
    bool saves = !has_word(c, "nosave");
    bool merges = !saves && has_word(c, "noflush");
    reply_outcome(c,
                  merges ? "ERR DEBUG RELOAD cannot merge a snapshot into other data" : persist_reload_snapshot(saves));
}

static void debug_loadaof(call *c) { reply_outcome(c, persist_reload_aof()); }

static bool arg_is_nonzero(const call *c, size_t at) {
    int64_t value;
    return num_parse_i64(c->argv[at], &value) && value != 0;
}

static void debug_set_active_expire(call *c) {
    housekeeping_set_active_expiry(arg_is_nonzero(c, 2));
    reply_ok(c->reply);
}

static void debug_switch(call *c, bool *setting) {
    *setting = arg_is_nonzero(c, 2);
    reply_ok(c->reply);
}

static void debug_pause_cron(call *c) { debug_switch(c, &main_loop_skips_ticks); }
static void debug_allow_access_expired(call *c) { debug_switch(c, &db_shows_expired); }
static void debug_skip_checksum(call *c) { debug_switch(c, &payload_skips_checksum); }

static void debug_packed_threshold(call *c) {
    int64_t bytes;
    if (!config_parse_bytes(c->argv[2], &bytes) || bytes < 0 || bytes > UINT32_MAX) {
        call_fail(c, "ERR argument must be a memory value bigger than 1 and smaller than 4gb");
        return;
    }
    list_chunk_most_shared_bytes = bytes ? (size_t)bytes : SIZE_MAX;
    reply_ok(c->reply);
}

/* There is no running tally that could drift from the keys. */
static void debug_keysizes_assert(call *c) { reply_ok(c->reply); }

/* For the switches by which test suites prepare a run, of machinery that this server does not have. */
static void debug_no_effect(call *c) {
    log_notice("DEBUG %s has no effect: it tunes a structure that only Redis has.", c->command->spec.name);
    reply_ok(c->reply);
}

static void debug_rewrite_all(call *c) {
    buf problem = {0};
    config_rewrite_states_defaults = true;
    reply_outcome(c, config_rewrite(&problem) ? NULL : buf_text(&problem));
    config_rewrite_states_defaults = false;
    buf_free(&problem);
}

static void debug_replicate(call *c) {
    if (journal_wants_effects()) resp_add_command(journal_begin_effect(c->db, TO_REPLICAS), c->argv + 2, c->argc - 2);
    reply_ok(c->reply);
}

static void debug_lua_always_replicate(call *c) {
    config_override("lua-replicate-commands", arg_is_nonzero(c, 2) ? "yes" : "no");
    reply_ok(c->reply);
}

static void debug_change_repl_id(call *c) {
    log_warning("Changing replication IDs after receiving DEBUG change-repl-id");
    repl_change_id();
    reply_ok(c->reply);
}

static void debug_error(call *c) { reply_error_slice(c->reply, c->argv[2]); }

static void debug_log(call *c) {
    log_warning("DEBUG LOG: %.*s", (int)min_size(c->argv[2].len, INT16_MAX), c->argv[2].ptr);
    reply_ok(c->reply);
}

static void resize_with_zeros(buf *value, size_t size) {
    if (size > value->len) memset(buf_room(value, size - value->len), 0, size - value->len);
    value->len = size;
}

/* It records no change, so as in 5.0 the keys reach neither the AOF nor replicas. */
static void debug_populate(call *c) {
    int64_t count, size = 0;
    if (!arg_int(c, 2, &count) || (c->argc == 5 && !arg_int(c, 4, &size))) return;
    if (size < 0 || size > settings.proto_max_bulk_len) {
        call_fail(c, ERR_NOT_INTEGER);
        return;
    }
    buf key = {0}, value = {0};
    for (int64_t i = 0; i < count; i++) {
        key.len = value.len = 0;
        buf_add_slice(&key, c->argc > 3 ? c->argv[3] : SLICE("key"));
        buf_printf(&key, ":%" PRId64, i);
        if (db_write(c->db, buf_slice(&key))) continue;
        buf_printf(&value, "value:%" PRId64, i);
        if (size > 0) resize_with_zeros(&value, (size_t)size);
        db_store_string(c->db, buf_slice(&key), NULL, buf_slice(&value), STRING_AUTO, false);
    }
    buf_free(&key);
    buf_free(&value);
    reply_ok(c->reply);
}

static bool stop_in_order(void) {
    buf problem = {0};
    bool rewritten = !*config_file_path() || config_rewrite(&problem);
    buf_free(&problem);
    return rewritten && shutdown_prepare(SHUTDOWN_AS_CONFIGURED);
}

/* Also CRASH-AND-RECOVER, which saves nothing. */
static void debug_restart(call *c) {
    int64_t delay_ms = 0;
    if (c->argc > 2 && !arg_int(c, 2, &delay_ms)) return;
    if (arg_is(c, 1, "restart") && !stop_in_order()) {
        call_fail(c, "ERR failed to restart the server. Check server logs.");
        return;
    }
    child_cancel();
    watchdog_stop();
    sleep_for((double)delay_ms / 1000);
    identity_execute_again();
}

static void debug_segfault(call *c) {
    (void)c;
    raise(SIGSEGV);
}

static void debug_panic(call *c) { panic("DEBUG PANIC called at Unix time %" PRId64, c->now / 1000); }
static void debug_assert(call *c) { require(!arg_is(c, 1, "assert")); }

static void debug_oom(call *c) {
    mem_free(mem_alloc(SIZE_MAX / 2));
    reply_ok(c->reply);
}

static slice random_pattern(char room[LONGEST_TRIAL]) {
    static const char alphabet[] = "ab*?[]^-\\";
    size_t length = random_below(LONGEST_TRIAL);
    for (size_t i = 0; i < length; i++) room[i] = alphabet[random_below(sizeof alphabet - 1)];
    return (slice){room, length};
}

static void debug_stringmatch_test(call *c) {
    char pattern[LONGEST_TRIAL], text[LONGEST_TRIAL];
    for (int i = 0; i < PATTERN_TRIALS; i++) glob_match(random_pattern(pattern), random_pattern(text));
    reply_status(c->reply, SLICE("Apparently Redis did not crash: test passed"));
}

/* Only these two: others could pull the data or the script itself from under a run. */
static void debug_allow_in_scripts(call *c) {
    for (size_t i = 0; i < c->command->top->subcommand_count; i++) {
        command_spec *spec = &c->command->top->subcommands[i].spec;
        if (spec->handler != debug_protocol && strcmp(spec->name, "sleep") != 0) continue;
        spec->flags =
            arg_is_nonzero(c, 2) ? spec->flags | CMD_SCRIPT_MAY_CALL : spec->flags & ~(unsigned)CMD_SCRIPT_MAY_CALL;
    }
    reply_ok(c->reply);
}

enum { DEBUG_FLAGS = CMD_ADMIN | CMD_NOSCRIPT | CMD_RESTRICTED };
static const command_spec subcommands[] = {
    {"allocsize-slots-assert", debug_no_effect, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "0|1 -- No effect."},
    {"assert", debug_assert, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Crash with a failed assertion."},
    {"change-repl-id", debug_change_repl_id, 2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Take a new replication ID and forget the previous one."},
    {"config-rewrite-force-all", debug_rewrite_all, 2, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- CONFIG REWRITE, with the settings that have their defaults too."},
    {"crash-and-recover", debug_restart, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "[milliseconds] -- Start again without saving, after a delay."},
    {"dict-resizing", debug_no_effect, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "0|1 -- No effect."},
    {"digest", debug_digest, 2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- A checksum of all data, consumer groups aside."},
    {"digest-value", debug_digest_value, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "[key ...] -- A checksum of each value."},
    {"error", debug_error, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<text> -- Reply with that error."},
    {"htstats", debug_htstats, -3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS, .most_words = 4,
     .help = "<db> -- The size of a database's indexes."},
    {"htstats-key", debug_htstats_key, -3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS, .most_words = 4,
     .help = "<key> -- The size of a value that is a hash table."},
    {"keysizes-hist-assert", debug_keysizes_assert, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "0|1 -- Hold INFO keysizes to the keys, as it always is."},
    {"listpack", debug_packed, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<key> -- The size of a packed value."},
    {"loadaof", debug_loadaof, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Replace the data with that of the append-only file."},
    {"log", debug_log, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<text> -- Write to the log."},
    {"lua-always-replicate-commands", debug_lua_always_replicate, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous",
     NO_KEYS, .help = "0|1 -- Set lua-replicate-commands."},
    {"object", debug_object, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<key> -- How a value is stored."},
    {"oom", debug_oom, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Crash for lack of memory."},
    {"panic", debug_panic, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Crash with a panic."},
    {"pause-cron", debug_pause_cron, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "0|1 -- With 1, the work that is done hz times a second rests."},
    {"populate", debug_populate, -3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS, .most_words = 5,
     .help = "<count> [prefix [size]] -- Make strings, on this server alone."},
    {"protocol", debug_protocol, 3, DEBUG_FLAGS, "6.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<type> -- A sample reply of that type, such as map or bignum."},
    {"quicklist", debug_packed, -3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<key> -- The size of a list."},
    {"quicklist-packed-threshold", debug_packed_threshold, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<bytes> -- From this size on, an element of a list gets a chunk of its own. 0 undoes it."},
    {"reload", debug_reload, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "[NOSAVE] -- Save a snapshot and load it again."},
    {"replicate", debug_replicate, -3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<word> ... -- Send replicas that command, unchecked."},
    {"reply-copy-avoidance", debug_no_effect, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "0|1 -- No effect."},
    {"replybuffer", debug_no_effect, 4, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<name> <value> -- No effect."},
    {"restart", debug_restart, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "[milliseconds] -- Rewrite the configuration, shut down and start again."},
    {"sdslen", debug_sdslen, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<key> -- The room that a string and its key take."},
    {"segfault", debug_segfault, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Crash with SIGSEGV."},
    {"set-active-expire", debug_set_active_expire, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "0|1 -- With 0, keys expire only when they are used."},
    {"set-allow-access-expired", debug_allow_access_expired, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous",
     NO_KEYS, .help = "0|1 -- With 1, commands see keys whose time has passed."},
    {"set-disable-deny-scripts", debug_allow_in_scripts, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<0|1> -- Let scripts call DEBUG PROTOCOL and DEBUG SLEEP."},
    {"set-skip-checksum-validation", debug_skip_checksum, 3, DEBUG_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "0|1 -- With 1, RESTORE ignores a payload's checksum."},
    {"sleep", debugCommandSleep, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<seconds> -- Stop the whole server for that long."},
    {"stream-state", debug_stream_state, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<key> -- All of a stream and its groups, for comparing servers."},
    {"stringmatch-test", debug_stringmatch_test, 2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Run the pattern matcher on random input."},
    {"structsize", debug_structsize, 2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- The sizes of the main structures."},
    {"ziplist", debug_ziplist, 3, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<key> -- The size of a packed value."},
    {"help", call_reply_help, 2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS},
    {0},
};

const command_spec debug_commands[] = {
    {"debug", NULL, -2, DEBUG_FLAGS, "1.0.0", "@admin @slow @dangerous", NO_KEYS, .subcommands = subcommands,
     .audience = &settings.enable_debug_command},
    {0},
};
