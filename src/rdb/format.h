/* The numbers of the RDB format. */
#pragma once

enum {
    RDB_VERSION = 9, /* the only one that is written */
    RDB_NEWEST_VERSION = 14,
    RDB_VALKEY_VERSION = 80
};

typedef enum {
    RDB_STRING = 0,
    RDB_LIST = 1,
    RDB_SET = 2,
    RDB_ZSET_TEXT_SCORES = 3,
    RDB_HASH = 4,
    RDB_ZSET = 5,
    RDB_MODULE_OLD = 6,
    RDB_MODULE = 7,
    RDB_HASH_ZIPMAP = 9,
    RDB_LIST_ZIPLIST = 10,
    RDB_SET_INTSET = 11,
    RDB_ZSET_ZIPLIST = 12,
    RDB_HASH_ZIPLIST = 13,
    RDB_LIST_OF_ZIPLISTS = 14,
    RDB_STREAM = 15,
    RDB_HASH_LISTPACK = 16,
    RDB_ZSET_LISTPACK = 17,
    RDB_LIST_OF_LISTPACKS = 18,
    RDB_STREAM_COUNTERS = 19, /* adds first ID, highest deleted ID, entries added, entries read */
    RDB_SET_LISTPACK = 20,
    RDB_STREAM_ACTIVE_TIMES = 21,
    RDB_HASH_TIMED_DRAFT = 22, /* 22 to 25 are hashes whose fields can expire. Valkey has a 22 of its own */
    RDB_HASH_TIMED_LISTPACK_DRAFT = 23,
    RDB_HASH_TIMED = 24,
    RDB_HASH_TIMED_LISTPACK = 25,
    RDB_STREAM_IDEMPOTENT = 26,
    RDB_STREAM_RELEASED = 27,
    RDB_ARRAY = 28
} rdb_type;

typedef enum {
    RDB_FIRST_RECORD = 0xF0, /* lower numbers are types */
    RDB_SLOT_HINT = 0xF4,
    RDB_FUNCTION = 0xF5,
    RDB_MODULE_DATA = 0xF7,
    RDB_IDLE = 0xF8,
    RDB_FREQUENCY = 0xF9,
    RDB_AUX = 0xFA,
    RDB_SIZE_HINT = 0xFB,
    RDB_EXPIRY_MS = 0xFC,
    RDB_EXPIRY_SECONDS = 0xFD,
    RDB_SELECT = 0xFE,
    RDB_END = 0xFF
} rdb_record;

/* First bytes of lengths and strings, above those that are a 6-bit length themselves. */
enum {
    RDB_LEN_14 = 0x40,
    RDB_LEN_32 = 0x80,
    RDB_LEN_64 = 0x81,
    RDB_INT_8 = 0xC0,
    RDB_INT_16 = 0xC1,
    RDB_INT_32 = 0xC2,
    RDB_COMPRESSED = 0xC3
};
