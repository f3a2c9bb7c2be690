#include "persist/aof_replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "exec/exec.h"
#include "os/file.h"
#include "persist/aof_dialect.h"
#include "persist/aof_reader.h"
#include "persist/loading.h"
#include "rdb/format.h"
#include "rdb/snapshot.h"

enum { KEPT_REPLY_BYTES = 64 << 10, LONGEST_SEARCHED_END = 16 << 20 };

typedef struct {
    bool from_directory, newer;
    const char *path;
    client client;
    rdb_in in;
    aof_reader reader;
} replay;

static bool report_damage(const replay *r) {
    if (r->in.fault == RDB_FAULT_IO) {
        log_warning("Unrecoverable error reading the append only file %s, at offset %" PRIu64 ": %s", r->path,
                    r->in.failed_at, r->in.problem);
    } else {
        log_warning("Bad file format reading the append only file %s, at offset %" PRIu64 ": %s. Make a backup of your "
                    "AOF file, then use ./redis-check-aof --fix <filename>",
                    r->path, r->in.failed_at, r->in.problem);
    }
    return false;
}

static bool load_preamble(replay *r) {
    log_notice("Reading RDB preamble from AOF file...");
    keyspace side = keyspace_new();
    rdb_summary summary;
    if (!rdb_load(&r->in, &side, &(rdb_load_options){.keep_expired = true}, &summary)) {
        keyspace_discard(&side);
        log_warning("Error reading the RDB preamble of the AOF file %s, at offset %" PRIu64 ": %s", r->path,
                    r->in.failed_at, r->in.problem);
        return false;
    }
    keyspace_install(&side);
    if (summary.version > RDB_VERSION) {
        r->newer = true;
        r->client.flags |= CLIENT_SPEAKS_7;
    }
    if (summary.writer_major > 5) r->client.flags &= ~(uint32_t)CLIENT_SPEAKS_5;
    log_notice("Reading the remaining AOF tail...");
    return true;
}

/* These errors mean that we do not understand a write which the file's author applied, or have nowhere to put it.
 * Any other means that the command failed for its author too. */
static bool stops_load(slice error) {
    static const char *const signs[] = {ERR_SYNTAX,
                                        "ERR wrong number of arguments",
                                        "ERR Unknown ",
                                        "ERR Unrecognized ",
                                        "ERR Unsupported ",
                                        "ERR Invalid stream ID",
                                        "ERR DB index",
                                        "ERR DUMP payload",
                                        "ERR Bad data format",
                                        "ERR unknown argument"};
    for (size_t i = 0; i < countof(signs); i++) {
        if (slice_starts_with(error, slice_of(signs[i]))) return true;
    }
    return false;
}

static bool report_failure(const replay *r, slice name) {
    slice answer = buf_slice(&r->client.reply.out);
    if (answer.len < 3 || answer.ptr[0] != '-') return true; /* a script returned an error among its results */
    slice error = {answer.ptr + 1, answer.len - 3};
    bool is_script = slice_is(name, "eval") || slice_is(name, "evalsha"); /* it may return any error that it likes */
    bool stops = !is_script && stops_load(error);
    log_warning("%s '%.*s' at offset %" PRIu64 " of the append only file %s: %.*s",
                stops ? "Can't apply the command" : "Skipping the failed command", SLICE_ARGS(name), r->reader.offset,
                r->path, SLICE_ARGS(error));
    return !stops;
}

static bool report_refusal(const replay *r, slice name, verdict why) {
    if (why == REFUSED_UNKNOWN) {
        log_warning("Unknown command '%.*s' reading the append only file %s, at offset %" PRIu64, SLICE_ARGS(name),
                    r->path, r->reader.offset);
    } else {
        log_warning("Can't apply the command '%.*s' at offset %" PRIu64 " of the append only file %s: %s",
                    SLICE_ARGS(name), r->reader.offset, r->path, admit_error());
    }
    return false;
}

static bool apply_command(replay *r) {
    request q = {.argv = r->reader.args.items, .argc = r->reader.args.count};
    q.command = exec_find_command(&r->client, q.argv, q.argc);
    if (slice_is(q.argv[0], "function")) {
        log_warning("Skipping a FUNCTION command at offset %" PRIu64 " of %s: Redis 5.0 has no function libraries",
                    r->reader.offset, r->path);
        r->newer = true;
        return true;
    }
    r->newer = r->newer || aof_command_is_newer(q.argv, q.argc);
    /* An ECHO is one of our notes. */
    if (r->newer || slice_is(q.argv[0], "echo")) r->client.flags &= ~(uint32_t)CLIENT_SPEAKS_5;
    uint64_t errors = r->client.reply.errors;
    verdict v = exec_request(&r->client, &q);
    if (v) return report_refusal(r, q.argv[0], v);
    bool goes_on = r->client.reply.errors == errors || report_failure(r, q.argv[0]);
    buf_reset(&r->client.reply.out, KEPT_REPLY_BYTES);
    return goes_on;
}

/* A damaged length in the middle of a file looks like a cut, with all the later commands inside one long word. So an
 * end that may hold commands is kept, unless it is plainly an unfinished transaction. */
static bool end_may_hide_commands(replay *r) {
    uint64_t ahead = r->reader.cut_at - r->reader.offset, size = rdb_in_left(&r->in);
    if (size > LONGEST_SEARCHED_END || !rdb_in_fill(&r->in, size)) return true;
    return memmem(r->in.at + ahead, size - ahead, "\r\n*", 3) != NULL;
}

static int keep_end(const replay *r) {
    char name[PATH_MAX];
    file_draft copy;
    snprintf(name, sizeof name, "%s.cut-%" PRIu64, r->path, r->reader.offset);
    int error = file_draft_open(&copy, "temp-cut.aof", FILE_UNPACED);
    if (!error) error = file_draft_copy(&copy, r->in.fd, r->reader.offset, r->in.size);
    if (!error) error = file_draft_publish(&copy, name);
    if (!error) log_warning("The part that is cut off is kept in %s", name);
    file_draft_discard(&copy);
    return error;
}

/* Opening the log syncs the new size. */
static int cut_file(replay *r) {
    int error = end_may_hide_commands(r) ? keep_end(r) : 0;
    if (error) return error;
    return truncate(r->path, (off_t)r->reader.offset) == 0 ? 0 : errno;
}

static bool handle_cut(replay *r, bool last) {
    if (!last || !settings.aof_load_truncated) {
        log_warning("Unexpected end of file reading the append only file %s, at offset %" PRIu64 ". %s", r->path,
                    r->reader.offset,
                    last
                        ? "You can: 1) Make a backup of your AOF file, then use ./redis-check-aof --fix <filename>. 2) "
                          "Alternatively you can set the 'aof-load-truncated' configuration option to yes and restart "
                          "the server."
                        : "Later parts depend on what is missing.");
        return false;
    }
    log_warning("!!! Warning: short read while loading the AOF file !!!");
    log_warning("!!! Truncating the AOF at offset %" PRIu64 " !!!", r->reader.offset);
    int error = r->from_directory ? 0 : cut_file(r);
    if (error) {
        log_warning("Error truncating the AOF file: %s", strerror(error));
        return false;
    }
    log_warning("AOF loaded anyway because aof-load-truncated is enabled");
    return true;
}

static bool replay_commands(replay *r, bool last) {
    aof_step step;
    exec_begin_batch();
    while ((step = aof_reader_next(&r->reader)) == AOF_COMMAND) {
        if (!apply_command(r)) return false;
    }
    r->newer |= r->reader.saw_annotation;
    return step == AOF_END || (step == AOF_CUT ? handle_cut(r, last) : report_damage(r));
}

static bool replay_part(replay *r, const char *path, bool first, bool last) {
    int error = rdb_in_open(&r->in, path);
    if (error) {
        log_warning("Fatal error: can't open the append log file %s for reading: %s", path, strerror(error));
        return false;
    }
    r->path = path;
    r->reader = (aof_reader){.in = &r->in};
    client_init(&r->client, NULL,
                CLIENT_AOF | CLIENT_AUTHENTICATED | (r->from_directory ? CLIENT_SPEAKS_7 : CLIENT_SPEAKS_5));
    loading_follow(&r->in);
    bool loaded = (!first || !rdb_has_signature(&r->in) || load_preamble(r)) && replay_commands(r, last);
    client_destroy(&r->client);
    aof_reader_free(&r->reader);
    rdb_in_close(&r->in);
    return loaded;
}

static uint64_t total_size(const char *const *paths, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0) total += (uint64_t)status.st_size;
    }
    return total;
}

static bool replay_all(replay *r, const char *const *paths, size_t count) {
    keyspace before = keyspace_set_aside();
    loading_begin(total_size(paths, count));

    bool loaded = true;
    for (size_t i = 0; loaded && i < count; i++) loaded = replay_part(r, paths[i], i == 0, i == count - 1);

    double seconds = loading_end();
    if (loaded) {
        keyspace_discard(&before);
        log_notice("DB loaded from append only file: %.3f seconds", seconds);
    } else {
        keyspace_install(&before);
    }
    return loaded;
}

bool aof_replay_file(const char *path, bool *newer) {
    replay r = {0};
    bool loaded = replay_all(&r, &path, 1);
    *newer = r.newer;
    return loaded;
}

bool aof_replay_parts(const aof_parts *parts) {
    return replay_all(&(replay){.from_directory = true}, (const char *const *)parts->paths, parts->count);
}
