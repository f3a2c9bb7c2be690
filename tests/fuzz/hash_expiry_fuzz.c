/* Every form in which the expiries of fields arrive: a payload's value in the dialects of Redis and Valkey, and the
 * notes in a replayed ECHO. Each is tried on compact and on big hashes, and what is accepted must survive a round trip.
 */
#include "base/panic.h"
#include "config/settings.h"
#include "data_driver.h"
#include "rdb/format.h"
#include "rdb/notes.h"
#include "rdb/payload.h"
#include "resp/encode.h"
#include "types/hash.h"

static void add_expiry(void *sum, slice field, int64_t expiry) {
    require(expiry > 0);
    *(uint64_t *)sum += hash_bytes(field) * (uint64_t)expiry;
}

static uint64_t sum_of_expiries(const object *o) {
    uint64_t sum = 0;
    hash_each_expiry(object_value(o), add_expiry, &sum);
    return sum;
}

static void require_same_after_dump(const object *o) {
    buf payload = payload_of(o);
    object *again = payload_read(buf_slice(&payload), object_key(o));
    require(again && sum_of_expiries(again) == sum_of_expiries(o));
    object_free(again);
    buf_free(&payload);
}

/* payload_read does not look at the checksum. */
static void try_as_value(slice key, slice value, char version) {
    buf payload = {0};
    buf_add_slice(&payload, value);
    buf_add(&payload, (const char[10]){version}, 10);
    object *o = payload_read(buf_slice(&payload), key);
    if (o && o->type == TYPE_HASH) require_same_after_dump(o);
    if (o) db_store(live_db(0), o);
    buf_free(&payload);
}

static void try_as_echo(slice argument) {
    found_notes found;
    if (!notes_in_echo(argument, &found) || found.type != TYPE_HASH) return;
    data_run(WORDS(SLICE("HSET"), found.key, SLICE("a"), SLICE("1"), SLICE("b"), SLICE("2")));
    object *o = db_find_raw(live_db(0), found.key);
    if (o->type != TYPE_HASH) return;
    uint64_t before = sum_of_expiries(o);
    if (notes_apply(&found, o, NULL)) require(sum_of_expiries(o) == before);
    require_same_after_dump(db_noted(live_db(0), o));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice input = {size ? (const char *)data : "", size};
    for (int64_t most_compact = 0; most_compact <= 512; most_compact += 512) {
        data_reset();
        settings.hash_max_ziplist_entries = most_compact;
        try_as_value(SLICE("redis"), input, RDB_NEWEST_VERSION);
        try_as_value(SLICE("valkey"), input, RDB_VALKEY_VERSION);
        try_as_echo(input);
        data_exercise();
    }
    return 0;
}
