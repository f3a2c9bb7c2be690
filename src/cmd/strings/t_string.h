/* What the commands that work on strings' bytes share. */
#pragma once

#include "exec/call.h"

#define STRING_MAX_LEN ((int64_t)512 * 1024 * 1024)
#define ERR_NO_STRING_MEMORY "OOM not enough memory for a string of %zu bytes"

/* A missing key reads as no bytes. */
static inline slice string_of(const object *o) { return o ? object_string(o) : SLICE(""); }

/* Makes the string at `key` editable and at least `len` long, creating it if `*o` is NULL. Returns its bytes, or NULL
 * after an error reply. */
char *string_edit(call *c, slice key, object **o, size_t len);

/* Adds the effects that store the string as it is now, with its expiry. */
void string_describe(call *c, const object *o);

/* Deletes the key, with its event and the effect DEL. */
static inline void string_delete(call *c, slice key, object *o) {
    db_delete(c->db, o);
    journal_changed(c->db, key, EVENT_GENERIC, "del", 1);
    journal_effect_words(c->db, WORDS(SLICE("DEL"), key));
}

/* The part of `text` from `start` to `end`, both included, where -1 is the last byte. Each is clamped to the text. */
slice string_range(slice text, int64_t start, int64_t end);
