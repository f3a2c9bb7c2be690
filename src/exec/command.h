/* The command table: one row per command and subcommand drives dispatch, admission, COMMAND and statistics. */
#pragma once

#include "acl/category.h"
#include "exec/command_keys.h"
#include "exec/command_stats.h"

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
    CMD_WHILE_BUSY = 1 << 16,       /* reaches its handler during a busy script */
    CMD_SCRIPT_MAY_CALL = 1 << 17,  /* shown as noscript, as in 5.0, but allowed there */
    CMD_NEEDS_DISK = 1 << 18,       /* refused like a write while persistence is failing */
    CMD_UNLISTED = 1 << 19,         /* absent from COMMAND and the statistics, and passes every gate */
    CMD_MAY_REPLICATE = 1 << 20,    /* no write, but it may have effects: it waits while writes are paused */
    CMD_RUNS_QUEUE = 1 << 21,       /* EXEC: the slow log and the latency monitor get the commands that it runs */
    CMD_OPTIONAL = 1 << 22,         /* unknown unless hello-enabled is set */
    CMD_NEVER_LOGGED = 1 << 23,     /* like CMD_ADMIN, it is refused in an AOF */
    CMD_KEEPS_WORDS = 1 << 30,      /* may take memory, but is refused only when the process has almost none left */
    CMD_MOVES_KEYS = 1 << 28,       /* runs in an open slot, whichever of its keys are there */
    CMD_RESTRICTED = 1 << 29,       /* only for the clients that the row's `audience` allows */
    CMD_SHOWN_MOVABLE = 1 << 24,    /* 5.0 lists it with movablekeys, though its keys stand still */

    /* From redis-compat 6.2 on, these count as CMD_LOADING, CMD_STALE and CMD_WHILE_BUSY. */
    CMD_LATER_LOADING = 1 << 25,
    CMD_LATER_STALE = 1 << 26,
    CMD_LATER_WHILE_BUSY = 1 << 27,
    CMD_LATER_WITHOUT_DATA = CMD_LATER_LOADING | CMD_LATER_STALE
};
/* From 7.0 on, it cannot be queued. This is the last free bit, and too large for an enum. */
#define CMD_LATER_NOT_IN_MULTI (1U << 31)

/* A module embeds one in what it knows of its command. */
typedef struct {
    const char *spelling, *module_name;
} command_extension;

/* A list of these ends with {0}. Write rows with designated initializers past `categories`.
 *
 * A subcommand is a row like any other, with flags of its own. Its parent's row is what 5.0's COMMAND shows, and
 * what runs when no subcommand fits: leave that handler NULL for 5.0's usual error. */
typedef struct command_spec {
    const char *name; /* lower case; a subcommand's is its own word alone */
    command_handler *handler;
    int arity; /* counting all words; -N means at least N */
    unsigned flags;
    const char *since;      /* the first Redis that has it, such as "6.2.0", or one of the two below */
    const char *categories; /* "@read @string @fast" */

    key_spec keys[MAX_KEY_SPECS];
    /* Where options decide the keys or their access, this is asked in place of `keys`. */
    void (*find_keys)(const slice *argv, size_t argc, key_visitor *visitor);
    /* What 5.0's COMMAND prints, where that does not follow from `keys`. Nothing else may go by it. */
    struct shown_keys {
        int first, last, step;
        bool given;
    } shown_keys;
    channel_spec channels;
    const int *audience; /* with CMD_RESTRICTED: the value of enable-NAME-command. A subcommand has its parent's */
    /* For a command that runs a script: turns the row's flags into those that the script declares. */
    unsigned (*declared_flags)(const slice *argv, size_t argc, unsigned flags);
    /* Replaces the words that no log or monitor may show by SECRET_WORD. It takes any words at all. */
    void (*hide_secrets)(slice *argv, size_t argc);
    command_extension *extension; /* NULL for the server's own */

    const struct command_spec *subcommands;
    size_t most_words; /* a subcommand with a negative arity does not fit more than this; 0 means any */
    const char *help;  /* a subcommand's line of HELP: "<key> [OPTION] -- What it does." */
} command_spec;

#define SINCE_FRESHET "freshet"
#define SINCE_VALKEY "valkey"
#define SECRET_WORD SLICE("(redacted)")
#define NO_KEYS .keys = {{0}}
#define ONE_KEY(access) .keys = {KEY_AT(1, access)}
#define KEYS(...) .keys = {__VA_ARGS__}
#define SHOWN_KEYS(first, last, step) .shown_keys = {first, last, step, true}

/* A registered row. It never moves and is never freed. */
typedef struct command {
    command_spec spec;
    struct command *top;         /* a subcommand's parent; any other's self */
    struct command *subcommands; /* `subcommand_count` of them */
    size_t subcommand_count;
    size_t least_words, spare_words; /* what its arity allows */
    size_t id;                       /* from 0 up to command_id_limit, subcommands included */
    const char *full_name;           /* "get", "config|get" */
    slice public_name;               /* after rename-command; empty if removed */
    category_set categories;
    bool after_5_0;
    bool leads_with_key; /* the word after its name is always a key */
    bool has_one_key;    /* and there is never another */
    bool touches_data;   /* its reply may show what others have written */
    bool reads_only_its_keys;
    command_stats stats;
} command;

/* Their names must be free. Names and other texts are not copied. */
void commands_register(const command_spec *specs);
/* Takes it out of the table. The row stays valid. */
void command_withdraw(command *cmd);
/* Returns NULL or the cause of failure. An empty `to` removes the command. */
const char *command_rename(slice from, slice to);

/* "get" or "config|get", by the names that clients use. NULL if there is none. */
command *command_find_full(slice name);
/* By the name that clients use, in any case. NULL if there is none. */
command *command_find(slice name);
/* For replay, where effects carry the original names whatever was renamed. */
command *command_find_for_replay(slice name);

command *command_find_subcommand(command *top, const slice *argv, size_t argc);
/* Whether `name` is one of its subcommands, whatever the number of words. */
bool command_names_subcommand(const command *top, slice name);
/* The row that serves a request: a subcommand's, or else `top` itself, which may be NULL. A subcommand of 5.0 is
 * chosen only if the number of words fits, and a later one by its name alone, since their errors differ so. */
static inline command *command_resolve(command *top, const slice *argv, size_t argc) {
    return top && unlikely(top->subcommand_count) ? command_find_subcommand(top, argv, argc) : top;
}

/* The commands, without their subcommands. */
size_t command_count(void);
command *command_at(size_t index);
size_t command_id_limit(void);

static inline bool command_arity_fits(const command *cmd, size_t argc) {
    return argc - cmd->least_words <= cmd->spare_words;
}

/* 5.0 never names a subcommand there. */
static inline const char *command_name_in_errors(const command *cmd) {
    return cmd->after_5_0 ? cmd->full_name : cmd->top->full_name;
}

/* The flags by which a request, whose arity fits, is admitted. */
static inline unsigned command_flags_for(const command *cmd, const slice *argv, size_t argc) {
    const command_spec *spec = &cmd->spec;
    return unlikely(spec->declared_flags) ? spec->declared_flags(argv, argc, spec->flags) : spec->flags;
}

/* `flags`, with what their CMD_LATER_* bits stand for under the present redis-compat. */
unsigned command_flags_in_force(unsigned flags);

static inline bool command_has_keys(const command *cmd) { return cmd->spec.keys[0].access != 0; }
static inline size_t command_key_spec_count(const command *cmd) {
    size_t count = 0;
    while (count < MAX_KEY_SPECS && cmd->spec.keys[count].access) count++;
    return count;
}
/* Visits the true keys of a request, whose arity fits. */
void command_visit_keys(const command *cmd, const slice *argv, size_t argc, key_visitor *visitor);
/* A hide_secrets for commands whose every argument is one. */
void command_hide_all(slice *argv, size_t argc);
/* Hides that many words after each `option` that stands at `from` or later. */
void command_hide_after(slice *argv, size_t argc, size_t from, const char *option, size_t words);

/* Redis 7 lists subcommands apart, but for DEBUG's. */
static inline bool command_shows_subcommands(const command *top) { return strcmp(top->spec.name, "debug") != 0; }
/* The durations that are reported under this row's name. False if there are none. */
bool command_durations(const command *cmd, duration_counts *durations);
void commands_reset_stats(void);
