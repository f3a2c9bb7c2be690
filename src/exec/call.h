/* One run of one command: all that a handler is given, and helpers for its arguments and keys.
 *
 * A handler validates, then mutates, then records the change (db/journal.h) and replies exactly once, unless it blocks.
 * Helpers that return bool have replied with the error when they return false. */
#pragma once

#include "client/client.h"
#include "db/journal.h"
#include "exec/command.h"

struct call {
    client *client;
    reply *reply;
    database *db;
    const slice *argv; /* borrowed for this run only */
    size_t argc;
    command *command;
    int64_t now;        /* Unix ms, frozen for the whole of a transaction or script */
    slice raw;          /* the request as RESP, or empty if it did not arrive so */
    bool nested;        /* inside EXEC or a script */
    const slice *woken; /* the key that woke this blocked command, or NULL */
};

#define ERR_ARITY_FORMAT "ERR wrong number of arguments for '%s' command"
#define ERR_SYNTAX "ERR syntax error"
#define ERR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERR_NOT_FLOAT "ERR value is not a valid float"
#define ERR_NO_SUCH_KEY "ERR no such key"
#define ERR_OUT_OF_RANGE "ERR index out of range"
#define ERR_SAME_KEY "ERR source and destination objects are the same"
#define ERR_DB_RANGE "ERR DB index is out of range"

/* Replies with the error and returns false, so that a check can end in `return call_fail(c, ...)`. */
bool call_fail(call *c, const char *error);
bool call_failf(call *c, const char *format, ...) PRINTF_LIKE(2, 3);
bool call_fail_arity(call *c);
/* In cluster mode it replies "ERR `what`" and returns true. */
bool call_refuse_in_cluster(call *c, const char *what);
/* "Unknown subcommand or wrong number of arguments for ..." */
void call_fail_subcommand(call *c);
/* The same with no full stop, as 5.0 words it for CLIENT and MEMORY. */
void call_fail_subcommand_unstopped(call *c);
/* The HELP reply, from the command's subcommand rows. */
void call_reply_help(call *c);

static inline bool call_is_replay(const call *c) { return (c->client->flags & CLIENT_REPLAY) != 0; }

/* For the parser of a write that 5.0 has: the request has an option that 5.0 lacks. An AOF that holds one is converted.
 */
static inline void call_has_later_option(const call *c) { client_spoke_later(c->client); }

/* `word` in lower case. False past the last argument. */
ALWAYS_INLINE bool arg_is(const call *c, size_t at, const char *word) {
    return at < c->argc && slice_is(c->argv[at], word);
}
bool arg_int(call *c, size_t at, int64_t *value);
bool arg_int_or(call *c, size_t at, int64_t *value, const char *error);
bool arg_double(call *c, size_t at, double *value);
bool arg_double_or(call *c, size_t at, double *value, const char *error);
bool arg_long_double(call *c, size_t at, long double *value);

/* Looks a key up and checks its type. `*found` is NULL if it does not exist. */
static inline bool call_read(call *c, slice key, value_type type, object **found) {
    *found = db_read(c->db, key);
    return likely(!*found || (*found)->type == type) || call_fail(c, ERR_WRONG_TYPE);
}
static inline bool call_write(call *c, slice key, value_type type, object **found) {
    *found = db_write(c->db, key);
    return likely(!*found || (*found)->type == type) || call_fail(c, ERR_WRONG_TYPE);
}

/* Deletes a collection that has lost its last element, and sends the "del" event. Record the removal itself first. */
void call_delete_emptied(call *c, object *o);

/* Makes the request an effect now, for a handler that adds others before or after it. */
void call_keep_request(call *c);
/* The same for TO_AOF or TO_REPLICAS alone. */
void call_keep_request_for(call *c, unsigned targets);
