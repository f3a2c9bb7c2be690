/* What the hash commands share. The key is always the second word. */
#pragma once

#include "cmd/collections/collection.h"
#include "db/field_expiry.h"

/* The fields that a request names: every `step`th of `count` words. */
typedef struct {
    const slice *words;
    size_t count, step;
} field_names;

static inline field_names fields_from(const call *c, size_t at, size_t step) {
    return (field_names){c->argv + at, c->argc - at, step};
}

/* For the next event. */
static inline void hash_name_fields(field_names names) {
    for (size_t i = 0; journal_wants_fields() && i < names.count; i += names.step) journal_name_field(names.words[i]);
}

/* Removes those that have expired, where this server may. `o` may be NULL, and so may the result. */
static inline object *hash_refresh(call *c, object *o, field_names names) {
    if (likely(!o || !field_expiry_applies(o))) return o;
    return field_expiry_apply_to(c->db, o, names.words, names.count, names.step, c->command->spec.flags & CMD_WRITE);
}

/* `o` may be NULL. */
static inline bool hash_look_up(const object *o, slice field, hash_field *found) {
    return o && hash_get(object_value(o), field, db_now(), found);
}

/* Replies with the value, or with a null. */
bool reply_hash_field(reply *r, const hash_value *h, slice field, hash_field *found);

/* As collection_keep, where the earliest expiry that the change has set is `added`. */
static inline object *hash_keep(call *c, object *o, hash_value *h, int64_t added) {
    o = collection_keep(c, c->argv[1], o, TYPE_HASH, h);
    if (unlikely(field_expiry_applies(o) || added != FIELD_NEVER_EXPIRES)) field_expiry_changed(c->db, o, added);
    return o;
}

/* As collection_shrunk, for `removed` fields, which may be none. */
void hash_shrunk(call *c, object *o, hash_value *h, size_t removed);
