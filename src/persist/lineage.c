#include "persist/lineage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/num.h"
#include "base/rehearsal.h"
#include "base/words.h"
#include "config/settings.h"
#include "persist/aof_directory.h"
#include "persist/aof_log.h"
#include "persist/aof_reader.h"
#include "persist/aof_seal.h"
#include "rdb/crc64.h"
#include "rdb/format.h"
#include "rdb/snapshot.h"

enum { NOTE_VERSION = 1, NOTE_WORDS = 6, PRINTED_BYTES = 4096, LONGEST_UNSEALED_END = 16 << 20, CLOCK_SLACK_MS = 1000 };

/* What a log is to the data in memory. A note holds one of these names. */
typedef enum {
    OTHERS, /* there is none, or someone else writes it */
    LIVE,   /* it is being written, and has all that the data has */
    PAST,   /* the data has all that it has, and perhaps more */
    APART   /* the data began without it */
} relation;

static const char *const relation_names[] = {[OTHERS] = "other", [LIVE] = "live", [PAST] = "past", [APART] = "apart"};

typedef struct {
    bool exists;
    uint64_t size, crc; /* the CRC is of the last bytes */
    int64_t changed_ms;
} log_print;

/* The log as it was last seen while it was not live. */
static struct {
    relation relation;
    log_print print;
    struct stat folder;
} known;

static int64_t changed_ms(const struct stat *status) {
    return (int64_t)status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000;
}

/* Of the file as it was when it had `most` bytes, if it has more now. */
static log_print print_of(const char *path, uint64_t most) {
    rdb_in in;
    struct stat status;
    char end[PRINTED_BYTES];
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || rdb_in_open(&in, path) != 0) return (log_print){0};
    uint64_t whole = min_size(in.size, most);
    size_t size = min_size(whole, sizeof end);
    log_print print = {file_read_at(in.fd, end, size, whole - size) == 0, whole, 0, changed_ms(&status)};
    if (print.exists) print.crc = crc64_update(0, (slice){end, size});
    rdb_in_close(&in);
    return print;
}

/* Of the file, or else of the last part of a directory. */
static log_print print_log(void) {
    if (file_exists(settings.appendfilename) || !aof_directory_exists())
        return print_of(settings.appendfilename, UINT64_MAX);
    buf manifest = {0}, problem = {0};
    aof_parts parts = {0};
    log_print print = {0};
    if (aof_parts_read(&parts, aof_directory_manifest(&manifest), &problem))
        print = print_of(parts.paths[parts.count - 1], UINT64_MAX);
    aof_parts_free(&parts);
    buf_free(&manifest);
    buf_free(&problem);
    return print;
}

static bool same_log(log_print a, log_print b) { return a.exists && b.exists && a.size == b.size && a.crc == b.crc; }

static void know(relation r, log_print print) {
    known.relation = r;
    known.print = print;
    stat(".", &known.folder);
}

void lineage_log_is_ours(void) { know(PAST, print_log()); }

void lineage_follow_dir(void) {
    if (!file_is(".", &known.folder)) know(APART, print_log());
}

static relation relation_to(log_print now) {
    if (aof_log_is_live()) return LIVE;
    if (aof_log.suspect && !aof_log.interim) return PAST;
    return same_log(now, known.print) ? known.relation : OTHERS;
}

static uint64_t name_of_log(void) { return crc64_update(0, slice_of(settings.appendfilename)); }

void lineage_write_note(buf *note) {
    log_print now = print_log();
    note->len = 0;
    buf_printf(note, "%d %s %" PRIu64 " %" PRIu64 " %" PRId64 " %" PRIu64, NOTE_VERSION,
               relation_names[relation_to(now)], now.size, now.crc, clock_wall_us() / 1000, name_of_log());
}

bool lineage_keep_copy(const char *name) {
    char aside[PATH_MAX];
    snprintf(aside, sizeof aside, "%s.superseded", name);
    if (!rehearsing) unlink(aside);
    if (!rehearsing && link(name, aside) != 0 && rename(name, aside) != 0) {
        log_warning("Can't keep %s as %s: %s", name, aside, strerror(errno));
        return false;
    }
    log_warning("The old %s is kept as %s, which may be deleted", name, aside);
    return true;
}

void lineage_before_replacing_log(void) {
    if (aof_log.fd >= 0 && !aof_log.interim) return;
    log_print now = print_of(settings.appendfilename, UINT64_MAX);
    if (now.size && relation_to(now) != PAST) lineage_keep_copy(settings.appendfilename);
}

/* The choice at start-up */

typedef struct {
    bool exists, has_keys, has_note;
    bool is_neighbours; /* its note is of a log with another name */
    int64_t taken_ms, changed_ms;
    relation relation; /* of the note */
    log_print log;
} snapshot_head;

static void read_note(snapshot_head *head, slice text) {
    word_list note = {0};
    int64_t version, taken_ms;
    uint64_t name;
    head->has_note = words_split(&note, text) && note.count == NOTE_WORDS && num_parse_i64(note.items[0], &version) &&
                     version == NOTE_VERSION && num_parse_u64(note.items[2], &head->log.size) &&
                     num_parse_u64(note.items[3], &head->log.crc) && num_parse_i64(note.items[4], &taken_ms) &&
                     num_parse_u64(note.items[5], &name);
    for (size_t i = 0; head->has_note && i < countof(relation_names); i++) {
        if (slice_is(note.items[1], relation_names[i])) head->relation = (relation)i;
    }
    if (head->has_note) head->taken_ms = taken_ms;
    head->is_neighbours = head->has_note && name != name_of_log();
    head->log.exists = head->has_note;
    words_free(&note);
}

/* Of a snapshot, or of a log's preamble. */
static snapshot_head read_snapshot_head(const char *path) {
    snapshot_head head = {.exists = file_exists(path)};
    struct stat status;
    rdb_in in;
    if (stat(path, &status) != 0 || rdb_in_open(&in, path) != 0) return head;
    head.changed_ms = changed_ms(&status);
    buf name = {0};
    unsigned record;
    rdb_read_bytes(&in, strlen("REDIS0009"));
    while ((record = rdb_read_byte(&in)) == RDB_AUX) {
        slice field = rdb_read_string_into(&in, &name), value = rdb_read_string(&in);
        int64_t seconds;
        if (slice_is(field, RDB_AUX_LOG_NOTE)) read_note(&head, value);
        if (slice_is(field, "ctime") && !head.has_note && num_parse_i64(value, &seconds) && seconds > 0)
            head.taken_ms = min_i64(seconds, INT64_MAX / 1000) * 1000;
    }
    head.has_keys = !in.failed && record != RDB_END;
    buf_free(&name);
    rdb_in_close(&in);
    return head;
}

static bool find_last_seal(aof_seal *last) {
    rdb_in in;
    if (rdb_in_open(&in, settings.appendfilename) != 0) return false;
    uint64_t end = aof_end_before_zeros(&in, 0);
    size_t size = min_size(end, LONGEST_UNSEALED_END);
    buf tail = {0};
    bool found = false;
    if (file_read_at(in.fd, buf_room(&tail, size + 1), size, end - size) == 0) {
        aof_seal seal;
        for (size_t at = 0; aof_seal_find((slice){tail.data, size}, &at, &seal); at++, found = true) *last = seal;
    }
    buf_free(&tail);
    rdb_in_close(&in);
    return found;
}

/* A snapshot of another server's does not say whether that one kept a log, but if it began after the log's last write,
 * it has all that the log has. */
static bool began_after(const snapshot_head *snapshot, log_print log) {
    return !snapshot->has_note && snapshot->has_keys &&
           min_i64(snapshot->taken_ms, snapshot->changed_ms) > log.changed_ms;
}

/* Whether the log has grown from the one in the note, or was begun anew since. A preamble's time is in whole seconds.
 */
static bool log_went_on_from(const snapshot_head *snapshot) {
    return (snapshot->log.size && same_log(snapshot->log, print_of(settings.appendfilename, snapshot->log.size))) ||
           read_snapshot_head(settings.appendfilename).taken_ms + 1000 > snapshot->taken_ms;
}

/* One of the two was put here, or the log was cut. A copy may have lost its time, so only an old time proves anything,
 * and only if the clock has not gone back since. */
static lineage_verdict judge_strange_log(const snapshot_head *snapshot, log_print log) {
    bool is_older = min_i64(snapshot->taken_ms, snapshot->changed_ms) > log.changed_ms + CLOCK_SLACK_MS &&
                    snapshot->taken_ms <= clock_wall_us() / 1000;
    return is_older && !snapshot->is_neighbours ? LINEAGE_SNAPSHOT_IS_LATER : LINEAGE_SNAPSHOT_MAY_HAVE_MORE;
}

static lineage_verdict judge_with_log_on(const snapshot_head *snapshot, log_print log) {
    relation r = same_log(snapshot->log, log) ? snapshot->relation : OTHERS;
    know(r, log);
    if (r == PAST || began_after(snapshot, log)) return LINEAGE_SNAPSHOT_IS_LATER;
    if (!snapshot->has_keys) return LINEAGE_AS_CONFIGURED;
    if (r == APART) return LINEAGE_UNRELATED;
    if (snapshot->has_note)
        return log_went_on_from(snapshot) ? LINEAGE_AS_CONFIGURED : judge_strange_log(snapshot, log);
    return log.size && log.changed_ms > snapshot->changed_ms ? LINEAGE_AS_CONFIGURED : LINEAGE_SNAPSHOT_MAY_HAVE_MORE;
}

/* Only a log that this server wrote is ever loaded unasked. */
static bool log_is_later(const snapshot_head *snapshot, log_print log) {
    aof_seal last;
    if (!find_last_seal(&last) || !aof_seal_is_ours(last)) return false;
    /* Whoever has turned off both the log and the save points wants to start empty. */
    if (!snapshot->exists) return !last.off || settings.save_count;
    /* The log is not the one in the note, so it has grown, unless the snapshot came from elsewhere. */
    return snapshot->has_note ? log.changed_ms + CLOCK_SLACK_MS >= snapshot->taken_ms
                              : log.changed_ms >= snapshot->changed_ms;
}

static lineage_verdict judge_with_log_off(const snapshot_head *snapshot, log_print log) {
    if (same_log(snapshot->log, log)) {
        know(snapshot->relation == LIVE ? PAST : snapshot->relation, log);
        return LINEAGE_AS_CONFIGURED;
    }
    know(began_after(snapshot, log) ? PAST : APART, log);
    return log_is_later(snapshot, log) ? LINEAGE_LOG_IS_LATER : LINEAGE_AS_CONFIGURED;
}

lineage_verdict lineage_judge(bool log_is_free) {
    log_print log = print_log();
    know(OTHERS, log);
    if (!log.exists || !log_is_free) return LINEAGE_AS_CONFIGURED;
    snapshot_head snapshot = read_snapshot_head(settings.dbfilename);
    return settings.appendonly ? judge_with_log_on(&snapshot, log) : judge_with_log_off(&snapshot, log);
}
