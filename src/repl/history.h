/* The command stream that this server offers to replicas: its IDs, its offset and its backlog.
 *
 * The backlog and the output of every replica are one buffer. It holds only what a stock 5.0 can apply. */
#pragma once

#include "base/buf.h"
#include "repl/position.h"
#include "repl/shared_buffer.h"

/* `grown` is called after each addition. */
void history_setup(void (*grown)(void));

const char *history_id(void);
uint64_t history_offset(void);
/* Where the stream stands now. */
repl_position history_position(void);
/* Whether anyone else may know this history. Until then the offset stands still and nothing is kept. */
bool history_is_shared(void);
bool history_id_is_valid(slice id);

/* These begin another history, which continues none. No reader may be open. */
void history_begin(void);
void history_adopt(const repl_position *position);
void history_end(void);

/* Goes on under `id`, or a new one if that is NULL. The old ID stays good for what came before. */
void history_rename(const char *id);
/* Goes on under a new ID and forgets the old ones. */
void history_disown(void);

/* Chooses what feeds the stream: this server's own effects, or only the calls below. */
void history_record_effects(bool on);
bool history_records_effects(void);
void history_append(slice bytes);
/* These add what changes no data: a PING, and a request that every replica acknowledge at once. */
void history_ping(void);
void history_ask_for_acks(void);
/* The offset before any of those at the end. A replica that has come so far has every write. */
uint64_t history_data_end(void);
/* Counts bytes that must not be passed on, which empties the backlog. No reader may be open. */
void history_skip(size_t size);

/* Opens a reader at the end, for a replica that starts from a snapshot taken now. */
void history_follow_snapshot(shared_reader *r);
/* Why a replica that has `offset` bytes of the history `id` cannot go on from there, or NULL. */
const char *history_refusal(slice id, uint64_t offset);
void history_follow_from(shared_reader *r, uint64_t offset);

/* Frees some of what has left the backlog and been sent to everyone. */
void history_trim(void);

size_t history_backlog_bytes(void);
size_t history_memory(void);
void history_info(buf *out);
