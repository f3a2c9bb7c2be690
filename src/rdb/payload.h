/* The payload of DUMP and RESTORE: one value, the RDB version and a checksum. */
#pragma once

#include "base/buf.h"
#include "db/object.h"
#include "rdb/output.h"

/* The caller frees the result. */
buf payload_of(const object *o);
/* Adds the version and the checksum to what a writer without a sink holds, and finishes it. */
buf payload_seal(rdb_out *out);
/* What a sound payload holds before those two. */
slice payload_content(slice payload);

/* The RDB version that it claims, or -1 if it is too short to have one. */
int payload_version(slice payload);
/* Whether the checksum is right and the version is one that we read. */
bool payload_is_sound(slice payload);
/* DEBUG SET-SKIP-CHECKSUM-VALIDATION. */
extern bool payload_skips_checksum;
/* `payload` must be sound. Returns NULL, with the cause in the verbose log, if its value is not. */
object *payload_read(slice payload, slice key);
/* How many it has been given, each of which it checks in full. */
extern uint64_t payloads_read;
