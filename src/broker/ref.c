#include "broker/ref.h"

#include "base/clock.h"

stream_counters stream_stats;

stream_ref stream_ref_of(database *db, const object *o) {
    stream_tell_time(object_value(o), clock_now());
    return (stream_ref){db, object_key(o), object_value(o), clock_now(), stream_rules_in_force()};
}

void stream_create(stream_ref *ref) {
    ref->stream = stream_new();
    db_store(ref->db, object_new(ref->key, TYPE_STREAM, ref->stream));
}
