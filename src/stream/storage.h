/* Decides which blocks are joined, compressed and spilled, and does it a block at a time. Every step invalidates entry
 * cursors, and changes nothing that a client can see but memory. */
#pragma once

#include "stream/parcel.h"
#include "stream/stream.h"

/* From the engine: the stream has closed a block; its blocks from `id` on are worth another look; it is being freed. */
void storage_note_growth(stream *s);
void storage_look_again(stream *s, stream_id id);
void storage_forget(stream *s);

/* When storage_pack_step next has work, in Unix ms. INT64_MAX if never. */
int64_t storage_pack_due(void);
/* Packs one run of blocks that have lain idle. */
void storage_pack_step(int64_t now, parcel_codec codec);
/* The same for closed blocks of any age. Returns false if there are none. */
bool storage_pack_early(int64_t now, parcel_codec codec);

/* Seals one run, or hands one parcel to spill.h, which must have room. Returns false if there is nothing to do. With
 * `eager`, even what a group reads next goes. */
bool storage_spill_step(parcel_codec codec, bool eager);
/* Has those steps go over all blocks again, and this time take runs of any length. */
void storage_spill_anew(void);
