/* One value of any type, as it stands in a snapshot, in a DUMP payload or in a rewritten log. */
#pragma once

#include "rdb/codec.h"

rdb_type rdb_type_of(const object *o);
void rdb_write_value(rdb_out *out, const object *o);
/* The size of what rdb_write_value writes: `serializedlength` in DEBUG OBJECT. */
size_t rdb_value_size(const object *o);

/* As commands, for a key that does not exist yet. It says nothing of the expiry. */
void rewrite_value(rdb_out *out, const object *o);

/* `key` must outlive reads from `in`. Returns NULL if `in` has failed, and also for a collection with no elements,
 * which some versions of Redis could save. */
object *rdb_read_value(rdb_in *in, unsigned form, slice key);
