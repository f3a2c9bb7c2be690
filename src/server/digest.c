#include "server/digest.h"

#include <sha1.h>

#include "db/keyspace.h"
#include "stream/cursor.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/zset.h"

static slice bytes_of(const digest *d) { return (slice){(const char *)d->bytes, DIGEST_SIZE}; }

static digest sha1_of(slice bytes) {
    digest result;
    SHA1_CTX context;
    SHA1Init(&context);
    SHA1Update(&context, (const uint8_t *)bytes.ptr, bytes.len);
    SHA1Final(result.bytes, &context);
    return result;
}

/* The order of what is folded in does not matter; that of what is chained does. */
static void fold(digest *d, slice bytes) {
    digest added = sha1_of(bytes);
    for (size_t i = 0; i < DIGEST_SIZE; i++) d->bytes[i] ^= added.bytes[i];
}

static void chain_bytes(digest *d, slice bytes) {
    fold(d, bytes);
    *d = sha1_of(bytes_of(d));
}

static void chain_number(digest *d, uint32_t number) {
    char bytes[sizeof number];
    store_be32(bytes, number);
    chain_bytes(d, (slice){bytes, sizeof bytes});
}

static void fold_pair(digest *d, slice first, slice second) {
    digest pair = {0};
    chain_bytes(&pair, first);
    chain_bytes(&pair, second);
    fold(d, bytes_of(&pair));
}

static void feed_list(digest *d, const list_value *list) {
    list_iterator it = list_iterate(list, 0, false);
    for (slice element; list_next(&it, &element);) chain_bytes(d, element);
}

static void feed_set(digest *d, const set_value *set) {
    set_iterator it = set_iterate(set);
    for (slice member; set_next(&it, &member);) fold(d, member);
}

static void feed_zset(digest *d, const zset_value *zset) {
    zset_iterator it = zset_iterate(zset, 0, false);
    char text[NUM_DOUBLE_SIZE];
    double score;
    for (slice member; zset_next(&it, &member, &score);) {
        fold_pair(d, member, (slice){text, (size_t)(num_format_double(text, score) - text)});
    }
}

static void feed_hash(digest *d, const hash_value *hash) {
    hash_iterator it = hash_iterate(hash);
    for (slice field, value; hash_next(&it, &field, &value);) fold_pair(d, field, value);
}

static void feed_stream(digest *d, const stream *s) {
    stream_cursor at = stream_start(s);
    char text[STREAM_ID_SIZE];
    for (stream_entry entry; stream_next(&at, &entry);) {
        char *dot = num_format_u64(text, entry.id.ms);
        *dot = '.';
        chain_bytes(d, (slice){text, (size_t)(num_format_u64(dot + 1, entry.id.seq) - text)});
        for (size_t i = 0; i < entry.fields.count; i++) {
            chain_bytes(d, stream_item_text(stream_fields_name(&entry.fields), text));
            chain_bytes(d, stream_item_text(stream_fields_value(&entry.fields), text));
        }
    }
}

static void feed_value(digest *d, const database *db, const object *o) {
    chain_number(d, o->type);
    switch (o->type) {
    case TYPE_STRING: chain_bytes(d, object_string(o)); break;
    case TYPE_LIST: feed_list(d, object_value(o)); break;
    case TYPE_SET: feed_set(d, object_value(o)); break;
    case TYPE_ZSET: feed_zset(d, object_value(o)); break;
    case TYPE_HASH: feed_hash(d, object_value(o)); break;
    default: feed_stream(d, object_value(o));
    }
    if (db_expiry(db, o) != NO_EXPIRY) fold(d, SLICE("!!expire!!"));
}

digest digest_of_value(const database *db, const object *o) {
    digest d = {0};
    feed_value(&d, db, o);
    return d;
}

digest digest_of_keyspace(void) {
    digest whole = {0};
    for (int i = 0; i < live_keyspace.count; i++) {
        const database *db = live_db(i);
        if (db_size(db) > 0) chain_number(&whole, (uint32_t)i);
        table_iterator it = {0};
        for (const object *o; (o = table_next(&db->keys, &it));) {
            digest key = {0};
            chain_bytes(&key, object_key(o));
            feed_value(&key, db, o);
            fold(&whole, bytes_of(&key));
        }
    }
    return whole;
}
