#include "server/digest.h"

#include "db/keyspace.h"

static void chain_number(data_digest *d, uint32_t number) {
    char bytes[sizeof number];
    store_be32(bytes, number);
    digest_chain(d, (slice){bytes, sizeof bytes});
}

static void feed_value(data_digest *d, const database *db, const object *o) {
    chain_number(d, o->type);
    object_digest(o, d);
    if (db_expiry(db, o) != NO_EXPIRY) digest_fold(d, SLICE("!!expire!!"));
}

data_digest digest_of_value(const database *db, const object *o) {
    data_digest d = {0};
    feed_value(&d, db, o);
    return d;
}

data_digest digest_of_keyspace(void) {
    data_digest whole = {0};
    for (int i = 0; i < live_keyspace.count; i++) {
        const database *db = live_db(i);
        if (db_size(db) > 0) chain_number(&whole, (uint32_t)i);
        key_iterator it = {0};
        for (const object *o; (o = db_next(db, &it));) {
            data_digest key = {0};
            digest_chain(&key, object_key(o));
            feed_value(&key, db, o);
            digest_fold(&whole, digest_bytes(&key));
        }
    }
    return whole;
}
