#include "persist/aof_replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/rehearsal.h"
#include "exec/exec.h"
#include "os/file.h"
#include "persist/aof_reader.h"
#include "persist/loading.h"
#include "rdb/format.h"
#include "rdb/snapshot.h"

enum { KEPT_REPLY_BYTES = 64 << 10 };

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
        log_warning("Bad file format reading the append only file %s, at offset %" PRIu64
                    ": %s. The file is unchanged. Restore it from a backup, or run redis-check-aof --fix on a copy, "
                    "which drops everything from the damage on.",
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
    loading_note_snapshot(&summary);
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
    if (q.command && q.command->after_5_0) client_spoke_later(&r->client);
    if (r->reader.saw_seal) r->client.flags &= ~(uint32_t)CLIENT_SPEAKS_7; /* we logged on after a master's preamble */
    /* An ECHO is one of our notes. */
    if (r->newer || slice_is(q.argv[0], "echo")) r->client.flags &= ~(uint32_t)CLIENT_SPEAKS_5;
    uint64_t errors = r->client.reply.errors;
    verdict v = exec_request(&r->client, &q);
    r->newer = r->newer || (r->client.flags & CLIENT_SPOKE_LATER);
    if (v || !q.command) return report_refusal(r, q.argv[0], v);
    /* Many modules log a command whatever its outcome. */
    bool goes_on = r->client.reply.errors == errors || q.command->spec.extension || report_failure(r, q.argv[0]);
    buf_reset(&r->client.reply.out, KEPT_REPLY_BYTES);
    return goes_on;
}

static int keep_end(const replay *r) {
    char name[PATH_MAX], draft_name[32];
    file_draft copy;
    snprintf(name, sizeof name, "%s.cut-%" PRIu64, r->path, r->reader.offset);
    snprintf(draft_name, sizeof draft_name, "temp-cut-%d.aof", (int)getpid());
    int error = file_draft_open(&copy, draft_name, FILE_UNPACED);
    if (!error) error = file_draft_copy(&copy, r->in.fd, r->reader.offset, r->in.size);
    if (!error) error = file_draft_publish(&copy, name);
    if (!error) log_warning("The part that is cut off is kept in %s", name);
    file_draft_discard(&copy);
    return error;
}

/* Opening the log syncs the new size. */
static int cut_file(replay *r) {
    if (rehearsing) return rehearse_write(r->path);
    int error = r->reader.cut_is_doubtful ? keep_end(r) : 0;
    if (error) return error;
    return truncate(r->path, (off_t)r->reader.offset) == 0 ? 0 : errno;
}

static bool handle_cut(replay *r, bool last) {
    if (!last || !settings.aof_load_truncated) {
        log_warning("Unexpected end of file reading the append only file %s, at offset %" PRIu64 ". %s", r->path,
                    r->reader.offset,
                    last ? "To drop the unfinished part, start with 'aof-load-truncated yes', or run redis-check-aof "
                           "--fix on a copy."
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
    r->newer |= r->reader.irregular;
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
    if (r.newer) loading_note_later_format();
    return loaded;
}

bool aof_replay_parts(const aof_parts *parts) {
    loading_note_later_format();
    return replay_all(&(replay){.from_directory = true}, (const char *const *)parts->paths, parts->count);
}
