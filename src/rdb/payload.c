#include "rdb/payload.h"

#include "base/log.h"
#include "rdb/crc64.h"
#include "rdb/value.h"

enum { CHECKSUM_SIZE = 8, FOOTER_SIZE = 2 + CHECKSUM_SIZE };

static void add_notes(buf *payload, const object *o) {
    const value_notes *notes = notes_needed_by(o);
    if (!notes) return;
    note_writer w = note_writer_for_payload(payload, &notes->kind);
    notes->write(&w, o);
    note_finish(&w);
}

buf payload_of(const object *o) {
    rdb_out out = rdb_out_to(NULL, NULL);
    rdb_write_byte(&out, rdb_type_of(o));
    rdb_write_value(&out, o);
    add_notes(&out.pending, o);
    return payload_seal(&out);
}

buf payload_seal(rdb_out *out) {
    rdb_write_bytes(out, (slice){(const char[]){RDB_VERSION, 0}, 2});
    rdb_write_le64(out, crc64_update(0, buf_slice(&out->pending)));
    buf payload = out->pending;
    out->pending = (buf){0};
    rdb_out_finish(out);
    return payload;
}

slice payload_content(slice payload) { return (slice){payload.ptr, payload.len - FOOTER_SIZE}; }

int payload_version(slice payload) {
    return payload.len < FOOTER_SIZE ? -1 : load_le16(payload.ptr + payload.len - FOOTER_SIZE);
}

bool payload_skips_checksum;

bool payload_is_sound(slice payload) {
    int version = payload_version(payload);
    if (version < 0 || (version > RDB_NEWEST_VERSION && version != RDB_VALKEY_VERSION)) return false;
    payload.len -= CHECKSUM_SIZE;
    return payload_skips_checksum || crc64_update(0, payload) == load_le64(payload.ptr + payload.len);
}

uint64_t payloads_read;

object *payload_read(slice payload, slice key) {
    payloads_read++;
    rdb_in in;
    rdb_in_from_memory(&in, payload_content(payload));
    in.from_valkey = payload_version(payload) == RDB_VALKEY_VERSION;
    object *o = rdb_read_value(&in, rdb_read_byte(&in), key);
    slice rest = rdb_read_bytes(&in, rdb_in_left(&in));
    found_notes found;
    const char *problem = o && notes_in_payload(rest, o->type, &found) ? notes_apply(&found, o, NULL) : NULL;
    if (problem) {
        rdb_in_fail(&in, "%s", problem);
        object_free(o);
        o = NULL;
    }
    if (o && o->oversized) o = object_rename(o, key);
    if (!o) log_verbose("Refusing a DUMP payload: %s", in.failed ? in.problem : "it has no elements");
    rdb_in_close(&in);
    return o;
}
