/* The command table: one row per command and subcommand drives dispatch, COMMAND, statistics and key positions. */
#pragma once

#include "base/slice.h"

typedef struct call call;
typedef void command_handler(call *c);

/* Up to CMD_FAST these are 5.0's flags, in the order that COMMAND lists them. */
enum {
    CMD_WRITE = 1 << 0,
    CMD_READONLY = 1 << 1,
    CMD_DENYOOM = 1 << 2,
    CMD_ADMIN = 1 << 3,
    CMD_PUBSUB = 1 << 4,
    CMD_NOSCRIPT = 1 << 5,
    CMD_RANDOM = 1 << 6,
    CMD_SORT_FOR_SCRIPT = 1 << 7,
    CMD_LOADING = 1 << 8,
    CMD_STALE = 1 << 9,
    CMD_SKIP_MONITOR = 1 << 10,
    CMD_ASKING = 1 << 11,
    CMD_FAST = 1 << 12,

    CMD_NO_AUTH = 1 << 13,          /* runs before AUTH */
    CMD_NO_QUEUE = 1 << 14,         /* runs at once inside MULTI */
    CMD_WHILE_SUBSCRIBED = 1 << 15, /* runs on a RESP2 connection that has subscriptions */
    CMD_WHILE_BUSY = 1 << 16,       /* reaches its handler during a busy script; the handler asks gate_refuse_if_busy */
    CMD_SCRIPT_MAY_CALL = 1 << 17,  /* shown as noscript, as in 5.0, but allowed there */
    CMD_NEEDS_DISK = 1 << 18,       /* refused like a write while persistence is failing */
    CMD_UNLISTED = 1 << 19,         /* absent from COMMAND and the statistics, and passes every gate */
    CMD_SECRET = 1 << 20,           /* its arguments stay out of the slow log and MONITOR */
    CMD_UNTIMED = 1 << 21,          /* the slow log and the latency monitor get the commands that it runs instead */
    CMD_OPTIONAL = 1 << 22          /* unknown unless hello-enabled is set */
};

/* A list of these ends with {0}. HELP is made from the rows. */
typedef struct {
    const char *name; /* lower case */
    command_handler *handler;
    size_t min_words, max_words; /* counting the command and the subcommand; a max of 0 means any */
    const char *help;            /* "<key> [OPTION] -- What it does." */
    bool frees_memory;           /* runs when memory is full although the command is denyoom */
} subcommand;

/* A list of these ends with {0}. Write rows with designated initializers past `flags`. */
typedef struct {
    const char *name; /* lower case */
    /* With subcommands, it runs when none fits; leave it NULL for 5.0's usual error. */
    command_handler *handler;
    int arity; /* counting the name; -N means at least N */
    unsigned flags;
    struct {
        int first, last, step;
    } keys;
    /* For movablekeys: stores the keys' positions (there is room for argc) and returns their number. */
    size_t (*find_keys)(const slice *argv, size_t argc, size_t *positions);
    const subcommand *subcommands;
} command_spec;

#define NO_KEYS .keys = {0, 0, 0}
#define ONE_KEY .keys = {1, 1, 1}
#define KEYS(first, last, step) .keys = {first, last, step}

typedef struct command {
    command_spec spec;
    slice public_name; /* after rename-command; empty if removed */
    uint64_t calls, ticks;
} command;

void commands_register(const command_spec *specs);
/* Returns NULL or the cause of failure. An empty `to` removes the command. */
const char *command_rename(slice from, slice to);

/* By the name that clients use, in any case. NULL if there is none. */
command *command_find(slice name);
/* For replay, where effects carry the original names whatever was renamed. */
command *command_find_for_replay(slice name);

size_t command_count(void);
command *command_at(size_t index);

static inline bool command_arity_fits(const command *cmd, size_t argc) {
    int arity = cmd->spec.arity;
    return arity > 0 ? argc == (size_t)arity : argc >= (size_t)-arity;
}

/* The row whose name and word count fit, or NULL. */
const subcommand *command_find_subcommand(const command *cmd, const slice *argv, size_t argc);
/* Stores the positions of a request's keys (make room for argc) and returns their number. */
size_t command_key_positions(const command *cmd, const slice *argv, size_t argc, size_t *positions);
