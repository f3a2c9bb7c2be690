#include <inttypes.h>

#include "base/log.h"
#include "base/num.h"
#include "base/reclaim.h"
#include "base/words.h"
#include "db/usage.h"
#include "rdb/snapshot_aux.h"
#include "rdb/value.h"

enum { HEADER_SIZE = 9, FIRST_CHECKSUMMED_VERSION = 5, KEY_SHOWN = 64, UNSAID = -1, MOST_UNSTORED = 8 };

/* What the records before a key have said of it. */
typedef struct {
    int64_t expiry, idle_seconds, frequency;
} key_prefix;

static const key_prefix no_prefix = {UNSAID, UNSAID, UNSAID};

/* A key waits for a few more to be read, while its place in the table is fetched. */
typedef struct {
    object *object;
    uint64_t hash;
    key_prefix prefix;
} unstored_key;

typedef struct {
    rdb_in *in;
    keyspace *side;
    const rdb_load_options *options;
    rdb_summary *summary;
    database *db;
    key_prefix prefix;
    buf name;       /* of the key or the AUX field in hand */
    object *latest; /* the last key read, if it was kept */
    unstored_key unstored[MOST_UNSTORED];
    size_t queued, stored;
} loader;

static bool has_prefix(rdb_in *in, slice prefix) {
    return rdb_in_left(in) >= prefix.len && rdb_in_fill(in, prefix.len) && same_bytes(in->at, prefix.ptr, prefix.len);
}

bool rdb_has_signature(rdb_in *in) { return has_prefix(in, SLICE("REDIS")) || has_prefix(in, SLICE("VALKEY")); }

static bool read_header(rdb_in *in, int *version) {
    slice header = rdb_read_bytes(in, HEADER_SIZE);
    bool valkey = slice_starts_with(header, SLICE("VALKEY"));
    uint64_t number;
    if (!(valkey || slice_starts_with(header, SLICE("REDIS"))) ||
        !num_parse_u64(slice_from(header, valkey ? 6 : 5), &number)) {
        return rdb_in_fail(in, "Wrong signature trying to load DB from file");
    }
    *version = (int)number;
    in->from_valkey = valkey;
    if (valkey ? number == RDB_VALKEY_VERSION : number >= 1 && number <= RDB_NEWEST_VERSION) return true;
    return rdb_in_fail(in, "Can't handle RDB format version %d", *version);
}

static void read_position(rdb_position *position, slice name, slice value) {
    int64_t number;
    if (slice_is(name, AUX_REPLICATION_ID) && value.len == RDB_REPLICATION_ID_LEN) {
        memcpy(position->id, value.ptr, value.len);
        if (strspn(position->id, "0123456789abcdef") != value.len) position->id[0] = '\0';
    } else if (num_parse_i64(value, &number) && number >= 0 && number < INT64_MAX / 2) {
        if (slice_is(name, AUX_REPLICATION_OFFSET)) position->offset = number;
        if (slice_is(name, AUX_REPLICATION_DB) && number < settings.databases) position->stream_db = (int)number;
    }
}

static int major_version(slice text) {
    const char *dot = memchr(text.ptr, '.', min_size(text.len, 4));
    uint64_t major;
    return dot && num_parse_u64((slice){text.ptr, (size_t)(dot - text.ptr)}, &major) ? (int)major : 0;
}

/* Adds the key to the description of a failure. */
static void blame_key(rdb_in *in, slice key) {
    buf text = {0};
    buf_add_text(&text, "key ");
    words_quote(&text, (slice){key.ptr, min_size(key.len, KEY_SHOWN)});
    buf_printf(&text, "%s: %s", key.len > KEY_SHOWN ? "..." : "", in->problem);
    *copy_bytes(in->problem, text.data, min_size(text.len, sizeof in->problem - 1)) = '\0';
    buf_free(&text);
}

static void apply_notes(loader *l, const found_notes *found) {
    const char *problem = notes_apply(found, l->latest, l->side);
    if (!problem && l->side && l->latest && found->type != TYPE_LIMIT) l->latest = db_noted(l->db, l->latest);
    if (!problem) return;
    rdb_in_fail(l->in, "%s", problem);
    if (l->latest && found->type != TYPE_LIMIT) blame_key(l->in, object_key(l->latest));
}

static void read_aux(loader *l) {
    slice name = rdb_read_string_into(l->in, &l->name), value = rdb_read_string(l->in);
    found_notes found;
    if (l->in->failed) return;
    if (slice_starts_with(name, SLICE("%"))) {
        log_notice("RDB '%.*s': %.*s", SLICE_ARGS(name), SLICE_ARGS(value));
    } else if (notes_in_aux(name, value, &found)) {
        apply_notes(l, &found);
    } else if (slice_is(name, AUX_SCRIPT)) {
        if (l->side && rdb_scripts.add && !rdb_scripts.add(value))
            log_warning("Skipping a script in the snapshot that can't be loaded");
    } else if (slice_is(name, AUX_REDIS_VERSION) || slice_is(name, "valkey-ver")) {
        l->summary->writer_major = major_version(value);
    } else {
        read_position(&l->summary->position, name, value);
    }
}

static void read_select(loader *l) {
    uint64_t index = rdb_read_len(l->in);
    if (index > l->summary->highest_db) l->summary->highest_db = index;
    if (!l->side) return;
    if (index < (uint64_t)l->side->count) {
        l->db = &l->side->dbs[index];
    } else {
        rdb_in_fail(l->in, "it uses database %" PRIu64 ", and `databases` is only %d", index, l->side->count);
    }
}

static void forget_latest(loader *l) {
    if (l->latest && !l->side) {
        object_free(l->latest);
        reclaim_finish();
    }
    l->latest = NULL;
}

static void store_oldest(loader *l) {
    const unstored_key *k = &l->unstored[l->stored++ % MOST_UNSTORED];
    object *o = k->object;
    size_t before = db_size(l->db);
    db_hint_hash(object_key(o), k->hash);
    db_store(l->db, o);
    db_forget_hash();
    if (db_size(l->db) == before && !l->in->failed) {
        rdb_in_fail(l->in, "it occurs twice");
        blame_key(l->in, object_key(o));
    }
    if (k->prefix.expiry != UNSAID) db_set_expiry(l->db, o, max_i64(k->prefix.expiry, 0));
    if (k->prefix.idle_seconds != UNSAID) usage_set_idle_seconds(o, k->prefix.idle_seconds);
    if (k->prefix.frequency != UNSAID) usage_set_frequency(o, (unsigned)k->prefix.frequency);
}

static void store_all(loader *l) {
    while (l->stored < l->queued) store_oldest(l);
}

static void store_soon(loader *l, object *o) {
    if (l->queued - l->stored == MOST_UNSTORED) store_oldest(l);
    uint64_t hash = hash_bytes(object_key(o));
    db_prefetch_bucket(l->db, object_key(o), hash);
    l->unstored[l->queued++ % MOST_UNSTORED] = (unstored_key){o, hash, l->prefix};
}

/* Clients are served meanwhile, which is what a test that slows the load is after. */
static COLD void dawdle(const rdb_in *in) {
    clock_dawdle(settings.key_load_delay);
    if (in->progress) in->progress(rdb_in_offset(in));
}

static void read_key(loader *l, unsigned type) {
    forget_latest(l);
    slice key = rdb_read_string_into(l->in, &l->name);
    if (l->in->failed) return;
    object *o = rdb_read_value(l->in, type, key);
    bool expires = l->prefix.expiry != UNSAID, expired = expires && l->prefix.expiry < clock_now();
    l->summary->keys++;
    l->summary->expiring_keys += expires;
    l->summary->expired_keys += expired;
    if (l->in->failed) {
        blame_key(l->in, key);
    } else if (!o) {
        log_warning("Skipping the key '%.*s', which has no elements", SLICE_ARGS(key));
    } else if (expired && !l->options->keep_expired) {
        object_free(o);
    } else {
        if (l->side) store_soon(l, o);
        l->latest = o;
    }
    l->prefix = no_prefix;
    if (unlikely(settings.key_load_delay)) dawdle(l->in);
}

static void skip_lengths(rdb_in *in, int count) {
    while (count--) rdb_read_len(in);
}

static void read_record(loader *l, unsigned kind) {
    rdb_in *in = l->in;
    const server_notes *notes;
    for (size_t i = 0; kind >= RDB_FIRST_RECORD && (notes = server_notes_at(i)); i++) {
        if (notes->record != kind) continue;
        store_all(l);
        notes->read_record(l->side, in);
        return;
    }
    if (kind == RDB_AUX || kind == RDB_SELECT) store_all(l);
    switch (kind) {
    case RDB_AUX: read_aux(l); break;
    case RDB_SELECT: read_select(l); break;
    case RDB_SIZE_HINT: skip_lengths(in, 2); break;
    case RDB_SLOT_HINT: skip_lengths(in, 3); break;
    case RDB_EXPIRY_MS: l->prefix.expiry = (int64_t)rdb_read_le(in, 8); break;
    case RDB_EXPIRY_SECONDS: l->prefix.expiry = (int64_t)(int32_t)rdb_read_le(in, 4) * 1000; break;
    case RDB_IDLE: l->prefix.idle_seconds = (int64_t)min_size(rdb_read_len(in), INT32_MAX); break;
    case RDB_FREQUENCY: l->prefix.frequency = rdb_read_byte(in); break;
    default: read_key(l, kind); break;
    }
}

static void read_checksum(rdb_in *in, uint64_t actual, rdb_summary *summary) {
    uint64_t stored = rdb_read_le(in, 8);
    if (!stored || !settings.rdbchecksum) return;
    summary->checksum_verified = stored == actual;
    if (stored != actual) rdb_in_fail(in, "Wrong RDB checksum (RDB CRC error)");
}

bool rdb_load(rdb_in *in, keyspace *side, const rdb_load_options *options, rdb_summary *summary) {
    loader l = {.in = in, .side = side, .options = options, .summary = summary, .prefix = no_prefix};
    in->only_checks = !side;
    in->keeps_little = !side && options->keep_little;
    if (side) l.db = &side->dbs[0];
    *summary = (rdb_summary){.position = {.offset = UNSAID, .stream_db = UNSAID}};
    if (settings.rdbchecksum) rdb_in_start_checksum(in);
    read_header(in, &summary->version);
    for (unsigned kind; kind = rdb_read_byte(in), !in->failed && kind != RDB_END;) read_record(&l, kind);
    store_all(&l);
    uint64_t checksum = rdb_in_end_checksum(in);
    if (summary->version >= FIRST_CHECKSUMMED_VERSION) read_checksum(in, checksum, summary);
    summary->size = rdb_in_offset(in);
    if (summary->position.offset == UNSAID) summary->position.id[0] = '\0';
    forget_latest(&l);
    buf_free(&l.name);
    return !in->failed;
}
