/* Where a request's keys and channels are, and what its command does to them. Permissions and slots go by this. */
#pragma once

#include "base/slice.h"

/* The flags of a key spec, in the order that COMMAND lists them. */
enum {
    KEY_RO = 1 << 0,
    KEY_RW = 1 << 1,
    KEY_OW = 1 << 2,     /* overwritten unseen */
    KEY_RM = 1 << 3,     /* removed unseen */
    KEY_ACCESS = 1 << 4, /* its data reaches the client or another key */
    KEY_UPDATE = 1 << 5,
    KEY_INSERT = 1 << 6,
    KEY_DELETE = 1 << 7,
    KEY_NOT_KEY = 1 << 8,    /* a shard channel: it has a slot, but is no key */
    KEY_INCOMPLETE = 1 << 9, /* these two: only the row's find_keys knows exactly */
    KEY_VARIABLE = 1 << 10
};

/* The usual combinations. */
enum {
    KEY_INSPECTED = KEY_RO,
    KEY_READ = KEY_RO | KEY_ACCESS,
    KEY_UPDATED = KEY_RW | KEY_UPDATE,
    KEY_EXCHANGED = KEY_RW | KEY_ACCESS | KEY_UPDATE,
    KEY_ADDED_TO = KEY_RW | KEY_INSERT,
    KEY_SHRUNK = KEY_RW | KEY_DELETE,
    KEY_TAKEN_FROM = KEY_RW | KEY_ACCESS | KEY_DELETE,
    KEY_REPLACED = KEY_OW | KEY_UPDATE,
    KEY_CREATED = KEY_OW | KEY_INSERT,
    KEY_DELETED = KEY_RM | KEY_DELETE
};

/* A run of keys. Make one with the macros. */
typedef struct {
    unsigned access; /* 0 ends a row's list */
    int start, last, step;
    bool counted;
    const char *after; /* a word that is searched for from `start` on */
    int share;         /* of the words that are left, one in this many is a key */
} key_spec;

enum { MAX_KEY_SPECS = 3 };

/* clang-format off */
#define KEY_AT(at, how) {.access = (how), .start = (at), .last = (at), .step = 1}
/* A negative `to` counts from the end: -1 is the last word. */
#define KEY_RANGE(from, to, by, how) {.access = (how), .start = (from), .last = (to), .step = (by)}
/* The word at `at` says how many follow it. */
#define KEYS_COUNTED(at, by, how) {.access = (how), .start = (at), .step = (by), .counted = true}
/* These three only describe the keys to clients. The row needs a find_keys. */
#define KEY_AFTER(word, from, how) {.access = (how), .start = (from), .step = 1, .after = (word)}
#define KEYS_AFTER(word, from, one_in, how) \
    {.access = (how), .start = (from), .last = -1, .step = 1, .after = (word), .share = (one_in)}
#define KEY_ANYWHERE(how) {.access = (how)}
/* clang-format on */

/* Embed one in whatever the visit needs. */
typedef struct key_visitor {
    void (*visit)(struct key_visitor *self, size_t at, unsigned access);
} key_visitor;

static inline void key_visit(key_visitor *visitor, size_t at, unsigned access) { visitor->visit(visitor, at, access); }

/* Like every search for keys, it takes any words at all, and visits nothing where they make no sense. */
void key_spec_visit(const key_spec *spec, const slice *argv, size_t argc, key_visitor *visitor);

/* The channels that a request publishes or subscribes to: the words from `first` to `last`, as in KEY_RANGE. */
typedef struct {
    int first, last;
    bool are_patterns;
} channel_spec;
