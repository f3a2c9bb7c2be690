#include <limits.h>

#include "base/mem.h"
#include "base/num.h"
#include "base/version.h"
#include "db/usage.h"
#include "os/child.h"
#include "rdb/snapshot_aux.h"
#include "rdb/value.h"

enum { PREFETCH_BATCH = 16 };

rdb_script_cache rdb_scripts;

void rdb_set_script_cache(rdb_script_cache cache) { rdb_scripts = cache; }

static void write_aux_number(rdb_out *out, const char *name, int64_t value) {
    char digits[NUM_INT_SIZE];
    rdb_write_aux(out, name, (slice){digits, (size_t)(num_format_i64(digits, value) - digits)});
}

static void write_script(void *out, slice source) { rdb_write_aux(out, AUX_SCRIPT, source); }

static void write_header(rdb_out *out, const rdb_save_options *options) {
    rdb_write_bytes(out, SLICE("REDIS0009"));
    rdb_write_aux(out, AUX_REDIS_VERSION, SLICE(REDIS_VERSION));
    write_aux_number(out, "redis-bits", sizeof(void *) * CHAR_BIT);
    write_aux_number(out, "ctime", clock_now() / 1000);
    write_aux_number(out, "used-mem", (int64_t)mem_used());
    if (options->position) {
        write_aux_number(out, AUX_REPLICATION_DB, options->position->stream_db);
        rdb_write_aux(out, AUX_REPLICATION_ID, slice_of(options->position->id));
        write_aux_number(out, AUX_REPLICATION_OFFSET, options->position->offset);
    }
    write_aux_number(out, "aof-preamble", options->aof_preamble);
    if (options->log_note.len) rdb_write_aux(out, RDB_AUX_LOG_NOTE, options->log_note);
}

static void write_usage(rdb_out *out, const object *o) {
    if (usage_counts_frequency()) {
        rdb_write_byte(out, RDB_FREQUENCY);
        rdb_write_byte(out, (uint8_t)usage_frequency(o));
    } else if (usage_counts_idleness()) {
        rdb_write_byte(out, RDB_IDLE);
        rdb_write_len(out, (uint64_t)usage_idle_seconds(o));
    }
}

static void write_key(rdb_out *out, const database *db, const object *o) {
    int64_t expiry = db_expiry(db, o);
    if (expiry != NO_EXPIRY) {
        rdb_write_byte(out, RDB_EXPIRY_MS);
        rdb_write_le64(out, (uint64_t)max_i64(expiry, 0)); /* -1 would be read as "never" */
    }
    write_usage(out, o);
    rdb_write_byte(out, rdb_type_of(o));
    rdb_write_string(out, object_key(o));
    rdb_write_value(out, o);
    if (unlikely(settings.rdb_key_save_delay)) clock_dawdle(settings.rdb_key_save_delay);
    const value_notes *notes = notes_needed_by(o);
    if (!notes) return;
    note_writer w = note_writer_for_aux(out, &notes->kind);
    notes->write(&w, o);
    note_finish(&w);
}

static void write_database(rdb_out *out, const database *db) {
    rdb_write_byte(out, RDB_SELECT);
    rdb_write_len(out, (uint64_t)db->index);
    rdb_write_byte(out, RDB_SIZE_HINT);
    rdb_write_len(out, db_size(db));
    rdb_write_len(out, db_volatile_count(db));

    /* The table's order is random in memory, so fetch several objects at a time. */
    key_iterator it = {0};
    for (size_t left = db_size(db); left && !out->error;) {
        const object *batch[PREFETCH_BATCH];
        size_t count = min_size(left, PREFETCH_BATCH);
        for (size_t i = 0; i < count; i++) {
            batch[i] = db_next(db, &it);
            prefetch(batch[i]);
        }
        for (size_t i = 0; i < count; i++) write_key(out, db, batch[i]);
        left -= count;
        child_note_keys(count);
    }
}

static void write_server_notes(rdb_out *out) {
    const server_notes *notes;
    for (size_t i = 0; (notes = server_notes_at(i)); i++) {
        if (!notes->write) continue;
        note_writer w = note_writer_for_aux(out, &notes->kind);
        notes->write(&w);
        note_finish(&w);
    }
}

static void write_records(rdb_out *out, bool after_keys) {
    const server_notes *notes;
    for (size_t i = 0; (notes = server_notes_at(i)); i++) {
        if (notes->write_records) notes->write_records(out, after_keys);
    }
}

void rdb_save(rdb_out *out, const rdb_save_options *options) {
    if (settings.rdbchecksum) rdb_out_start_checksum(out);
    write_header(out, options);
    write_server_notes(out);
    write_records(out, false);
    child_expect_keys(keyspace_size());
    for (int i = 0; i < live_keyspace.count; i++) {
        if (db_size(live_db(i))) write_database(out, live_db(i));
    }
    if (options->position && rdb_scripts.each) rdb_scripts.each(write_script, out);
    write_records(out, true);
    rdb_write_byte(out, RDB_END);
    rdb_write_checksum(out);
}
