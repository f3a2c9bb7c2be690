/* Whole snapshots: RDB version 9 out; versions 1 to 14, and Valkey's, in. */
#pragma once

#include "db/keyspace.h"
#include "rdb/input.h"
#include "rdb/output.h"

enum { RDB_REPLICATION_ID_LEN = 40 };

/* Describes the file, not the data, so a reader may drop it. See persist/lineage.h. */
#define RDB_AUX_LOG_NOTE "aof-lineage"

/* Where in a replication stream a snapshot was taken. */
typedef struct {
    char id[RDB_REPLICATION_ID_LEN + 1]; /* "" if it says nothing of that */
    int64_t offset;
    int stream_db; /* the database that the stream has selected; -1 if it does not say */
} rdb_position;

/* The script cache, which a snapshot carries if it has a position. */
typedef struct {
    bool (*add)(slice source);
    void (*each)(void (*visit)(void *context, slice source), void *context);
} rdb_script_cache;
void rdb_set_script_cache(rdb_script_cache cache);

typedef struct {
    const rdb_position *position; /* or NULL */
    bool aof_preamble;
    slice log_note; /* for the AUX field RDB_AUX_LOG_NOTE, unless it is empty */
} rdb_save_options;

/* Writes the live keyspace, from the signature to the checksum. The outcome comes from rdb_out_finish. */
void rdb_save(rdb_out *out, const rdb_save_options *options);

typedef struct {
    bool keep_expired; /* a replica and an AOF leave expiry to the commands that follow */
    bool keep_little; /* a check holds only the start of each value, and so misses an element that occurs twice later */
} rdb_load_options;

typedef struct {
    int version;      /* of the format */
    int writer_major; /* 7 for a file from Redis 7.0.15; 0 if it does not say */
    rdb_position position;
    uint64_t size; /* in bytes; a file may go on after it */
    uint64_t highest_db;
    uint64_t keys, expiring_keys, expired_keys;
    bool checksum_verified;
} rdb_summary;

/* Reads one snapshot into `side`, and stops just after it. On failure `in` has the cause and the offset, and `side`
 * holds a part of the data. With no `side` it only checks: each key is read in full and dropped. */
bool rdb_load(rdb_in *in, keyspace *side, const rdb_load_options *options, rdb_summary *summary);

/* Whether the input is at the start of a snapshot. It consumes nothing. */
bool rdb_has_signature(rdb_in *in);
