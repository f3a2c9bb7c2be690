#include "net/lookahead.h"

static const object *holder_at(const lookahead *l, const database *db, size_t at) {
    const parsed_request *p = &l->requests[at];
    return p->new_key ? db_guess_holder(db, l->words[p->first_arg + 1], p->key_hash) : NULL;
}

static void load_value(const object *o) {
    if (!o) return;
    prefetch(object_value(o));
    prefetch((const char *)object_value(o) + CACHE_LINE);
}

static void load_parts(const object *o) {
    const value_ops *ops = o ? object_ops(o->type) : NULL;
    if (ops && ops->prefetch) ops->prefetch(object_value(o));
}

/* The first request's key tells whether values lie outside their objects. */
void lookahead_begin(lookahead *l, const database *db, size_t keys) {
    if (keys < 2) return;
    for (size_t at = 0; at < min_size(l->count, OBJECTS_AHEAD); at++) lookahead_object(l, db, at);
    l->objects_end = l->count - min_size(l->count, OBJECTS_AHEAD);
    if (!holder_at(l, db, 0)) return;
    l->objects_end = l->values_end = l->count - min_size(l->count, PARTS_AHEAD);
    for (size_t at = 0; at < min_size(l->count, VALUES_AHEAD); at++) load_value(holder_at(l, db, at));
    for (size_t at = 0; at < PARTS_AHEAD; at++) load_parts(holder_at(l, db, at));
}

void lookahead_values(const lookahead *l, const database *db, size_t running) {
    if (running + VALUES_AHEAD < l->count) load_value(holder_at(l, db, running + VALUES_AHEAD));
    load_parts(holder_at(l, db, running + PARTS_AHEAD));
}
