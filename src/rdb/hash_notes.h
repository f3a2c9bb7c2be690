/* The expiries of a hash's fields, as notes beside a plain hash. */
#pragma once

#include "rdb/notes.h"

extern const value_notes hash_notes;

/* Adds the record that gives a field this expiry, which may be FIELD_NEVER_EXPIRES. */
void hash_note_expiry(note_writer *w, slice field, int64_t expiry);
