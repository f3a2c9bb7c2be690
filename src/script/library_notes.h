/* Libraries outside this process: as the server's notes in snapshots, the AOF and the replication stream, as the
 * records of later servers' snapshots, and as the payload of FUNCTION DUMP, which is made of such records.
 *
 * The notes have the tag `functions`. Version 1 is a list of records, each a letter and a varint string:
 * 'L' and a source, which replaces any library of its name, or 'D' and the name of one that is deleted. */
#pragma once

#include "rdb/notes.h"
#include "script/library_set.h"

extern const server_notes library_notes;

/* Makes the steps of an edit an effect of the running command. */
void library_notes_record(const database *db, const library_edit *edit);

/* The caller frees the result. */
buf library_payload_of(library_set *set);
/* Visits each source of a payload, until `visit` fails. Returns false with the whole error reply in `problem`. */
typedef bool library_visitor(library_edit *edit, slice source, buf *problem);
bool library_payload_each(slice payload, library_visitor *visit, library_edit *edit, buf *problem);
