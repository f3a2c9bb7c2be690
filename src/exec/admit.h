/* Admission: the one place that decides whether a request may run, wherever it comes from. */
#pragma once

#include "base/panic.h"
#include "exec/gates.h"
#include "exec/headroom.h"

typedef struct {
    const slice *argv;
    size_t argc;
    slice raw;        /* the same as well-formed RESP, or empty */
    command *command; /* from exec_find_command; NULL if unknown */
} request;

typedef enum {
    FROM_SOCKET, /* to be run, or queued by MULTI */
    FROM_QUEUE,  /* EXEC: asked of all before the first runs, and again of each in its turn */
    FROM_SCRIPT,
    FROM_MODULE, /* its Call, of which only the form and the slot are checked */
    FROM_WAKE,   /* a blocked command that runs again */
    FROM_REPLAY  /* the AOF or the master, also through their transactions */
} origin;

/* Scripts and the loader have their own words for the first three refusals. */
typedef enum {
    ADMITTED,
    POSTPONED, /* writes are paused: ask again when that has ended. Only on connections */
    REFUSED_UNKNOWN,
    REFUSED_ARITY,
    REFUSED_ORIGIN, /* the command has no place in a script or a log */
    REFUSED_PERMISSION,
    REFUSED_READ_ONLY,
    REFUSED_HERE, /* by the router */
    REFUSED_NOW   /* by another of the server's conditions */
} verdict;

verdict admit_slowly(client *c, const request *r, origin from);

/* Whether nothing in the request itself stands in its way. */
ALWAYS_INLINE bool admit_is_ordinary(const request *r, origin from) {
    const command *cmd = r->command;
    unsigned doubtful = CMD_OPTIONAL | CMD_RESTRICTED | CMD_LATER_NOT_IN_MULTI |
                        (from == FROM_SCRIPT ? CMD_NOSCRIPT : 0) |
                        (from == FROM_REPLAY ? CMD_ADMIN | CMD_NEVER_LOGGED : 0);
    return cmd && !(cmd->spec.flags & doubtful) && command_arity_fits(cmd, r->argc) &&
           (!(cmd->spec.flags & (CMD_DENYOOM | CMD_KEEPS_WORDS)) || headroom_is_ample(r->raw.len));
}

/* On a connection under maxmemory it evicts first. */
ALWAYS_INLINE verdict admit(client *c, const request *r, origin from) {
    if (likely(admit_is_ordinary(r, from) && gates_are_all_open(c))) return ADMITTED;
    verdict v = admit_slowly(c, r, from);
    require(v || r->command);
    return v;
}

/* The whole error of the latest refusal, such as "OOM command not allowed ...". */
const char *admit_error(void);

/* For a CMD_WHILE_BUSY handler that serves only some requests then: replies -BUSY and returns true if a script is
 * busy. */
bool admit_refuse_if_busy(call *c);
/* Says which KILL the -BUSY error is to name. */
void admit_set_busy_with_function(bool is_function);
