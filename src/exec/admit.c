#include "exec/admit.h"

#include <ctype.h>

#include "config/compat.h"
#include "exec/access_log.h"
#include "exec/housekeeping.h"
#include "exec/key_hold.h"
#include "exec/multi.h"
#include "exec/pause.h"
#include "exec/router.h"
#include "exec/shown_mark.h"

#define ERR_BUSY_UNTIL(kill) "BUSY Redis is busy running a script. You can only call " kill " or SHUTDOWN NOSAVE."
#define ERR_OOM "OOM command not allowed when used memory > 'maxmemory'."

enum { QUOTED_ARGS_MAX = 128 };

static buf error;
static const char *busy_error;

void admit_set_busy_with_function(bool is_function) {
    busy_error = is_function ? ERR_BUSY_UNTIL("FUNCTION KILL") : ERR_BUSY_UNTIL("SCRIPT KILL");
}

const char *admit_error(void) { return buf_text(&error); }

static PRINTF_LIKE(2, 3) verdict refusef(verdict why, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error.len = 0;
    buf_vprintf(&error, format, args);
    va_end(args);
    return why;
}

/* Admits if there is no cause. */
static verdict refuse(const char *cause) { return cause ? refusef(REFUSED_NOW, "%s", cause) : ADMITTED; }

static COLD verdict refuse_unknown(const request *r) {
    refusef(REFUSED_UNKNOWN, "ERR unknown command `%.*s`, with args beginning with: ", SLICE_ARGS(r->argv[0]));
    size_t end = error.len + QUOTED_ARGS_MAX;
    for (size_t i = 1; i < r->argc && error.len < end; i++) {
        buf_printf(&error, "`%.*s`, ", (int)min_size(r->argv[i].len, end - error.len), r->argv[i].ptr);
    }
    return REFUSED_UNKNOWN;
}

static verdict check_form(const client *c, const request *r, origin from) {
    const command *cmd = r->command;
    unsigned flags = cmd ? cmd->spec.flags : 0;
    bool hidden = (flags & CMD_OPTIONAL) && !settings.hello_enabled && from != FROM_SCRIPT;
    if (!cmd || hidden || (from == FROM_SCRIPT && (flags & CMD_UNLISTED))) return refuse_unknown(r);
    if (!command_arity_fits(cmd, r->argc)) return refusef(REFUSED_ARITY, ERR_ARITY_FORMAT, cmd->full_name);
    if (from == FROM_SCRIPT && (flags & (CMD_NOSCRIPT | CMD_SCRIPT_MAY_CALL)) == CMD_NOSCRIPT &&
        !(c->may_try_blocking && (cmd->categories & category_find(SLICE("blocking"))))) {
        return refusef(REFUSED_ORIGIN, "ERR This Redis command is not allowed from script");
    }
    if (from == FROM_REPLAY && (c->flags & CLIENT_AOF) && (flags & (CMD_ADMIN | CMD_NEVER_LOGGED)) &&
        !cmd->spec.extension) {
        return refusef(REFUSED_ORIGIN, "ERR no server logs it");
    }
    return ADMITTED;
}

static COLD verdict refuse_permission(const client *c, const request *r, origin from, denial d) {
    access_log_add(c, d.reason, access_denied_object(d, r->command, r->argv), slice_of(c->user->name));
    if (from == FROM_QUEUE) {
        static const char *const reasons[] = {[DENIED_COMMAND] = "execute the command or subcommand",
                                              [DENIED_KEY] = "touch the specified keys",
                                              [DENIED_CHANNEL] = "access one of the channels used as arguments"};
        return refusef(REFUSED_PERMISSION,
                       "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC "
                       "call. This command is no longer allowed for the following reason: no permission to %s",
                       reasons[d.reason]);
    }
    const char *start = from == FROM_SCRIPT ? "ERR ACL failure in script:" : "NOPERM";
    if (d.reason == DENIED_COMMAND) {
        return refusef(REFUSED_PERMISSION, "%s User %s has no permissions to run the '%s' command", start,
                       c->user->name, r->command->full_name);
    }
    return refusef(REFUSED_PERMISSION, "%s No permissions to access a %s", start,
                   d.reason == DENIED_KEY ? "key" : "channel");
}

/* As in Redis, a queued command is judged in its turn, and the rest of its transaction runs. */
static verdict check_permission(const client *c, const request *r, origin from) {
    if (c->user->unrestricted || (from == FROM_QUEUE && !(c->flags & CLIENT_UNDER_WAY))) return ADMITTED;
    denial d = access_check(c->user, r->command, r->argv, r->argc);
    return likely(!d.reason) ? ADMITTED : refuse_permission(c, r, from, d);
}

/* To 5.0, a queued command takes memory whatever it is. From 7.0 on, EXEC answers for what its commands would add. */
static bool transaction_needs_room(const client *c, unsigned flags) {
    if (compat_at_least(COMPAT_7_0)) return (flags & CMD_RUNS_QUEUE) && (multi_queued_flags(c) & CMD_DENYOOM);
    return (c->flags & CLIENT_IN_MULTI) && !(flags & CMD_NO_QUEUE);
}

/* Only a connection's own request evicts: a transaction or a script sees one state of memory throughout. A woken
 * command has paid for its turn. */
static verdict check_memory(const client *c, const request *r, origin from) {
    unsigned flags = command_flags_for(r->command, r->argv, r->argc);
    bool adds = flags & CMD_DENYOOM, has_grace = c->flags & CLIENT_UNDER_WAY;
    if (from == FROM_SCRIPT) {
        if (adds && (c->flags & CLIENT_OUT_OF_ROOM) && !has_grace) return refuse(ERR_OOM);
    } else if (settings.maxmemory && housekeeping_make_room()) {
        has_grace = true; /* eviction may lag a little */
    } else if (settings.maxmemory) {
        if (adds || transaction_needs_room(c, flags))
            return refuse(headroom_refuses(0, false) ? ERR_NO_HEADROOM : ERR_OOM);
    }
    if ((flags & CMD_KEEPS_WORDS) && headroom_is_spent(r->raw.len)) return refuse(ERR_NO_HEADROOM);
    /* Even a script that is under way is stopped, since the server's death would lose more. */
    return refuse(adds && headroom_refuses(r->raw.len, has_grace) ? ERR_NO_HEADROOM : NULL);
}

/* What is under way is let finish, so that it is not half applied. But after a queued REPLICAOF, a write would leave
 * this server different from its new master. */
static verdict check_writing(const client *c, unsigned flags, origin from) {
    const char *cause = NULL;
    if (flags & CMD_WRITE) cause = gate_write_refusal();
    if (cause && role_is_replica()) return refusef(REFUSED_READ_ONLY, "%s", cause);
    if (!cause && (flags & CMD_NEEDS_DISK) && from == FROM_SOCKET) cause = gate_disk_refusal();
    return refuse(c->flags & CLIENT_UNDER_WAY ? NULL : cause);
}

/* Sentinel goes by PING. */
static verdict check_confirmation(const client *c, const request *r) {
    const command *cmd = r->command;
    if (c->flags & CLIENT_UNDER_WAY) return ADMITTED;
    if (gate_is_closed(cmd->touches_data ? GATE_STALLED : 0) ||
        gate_is_closed(cmd->spec.flags & CMD_NEEDS_DISK ? GATE_COUNTS_AS_DOWN : 0)) {
        return refuse("NOREPLICAS This master may lack confirmed writes, and serves no data.");
    }
    if (!gate_is_closed(GATE_OVERDUE) || !cmd->touches_data || shown_mark(cmd, r->argv, r->argc) <= mark_safe)
        return ADMITTED;
    return refuse("NOREPLICAS The reply might show a write that replicas have not confirmed.");
}

static verdict check_staleness(unsigned flags) {
    bool is_stale = gate_is_closed(GATE_MASTER_DOWN) && role_is_replica() && !settings.replica_serve_stale_data;
    if (!is_stale || (flags & CMD_STALE)) return ADMITTED;
    return refuse("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.");
}

static verdict check_availability(const client *c, unsigned flags) {
    if (c->subscriptions && !c->reply.resp3 && !(flags & CMD_WHILE_SUBSCRIBED)) {
        return refuse("ERR only (P)SUBSCRIBE / (P)UNSUBSCRIBE / PING / QUIT allowed in this context");
    }
    if (check_staleness(flags)) return REFUSED_NOW;
    if (gate_is_closed(GATE_LOADING) && !(flags & CMD_LOADING)) {
        return refuse("LOADING Redis is loading the dataset in memory");
    }
    return refuse(gate_is_closed(GATE_BUSY) && !(flags & CMD_WHILE_BUSY) ? busy_error : NULL);
}

static verdict check_pause(const client *c, unsigned flags) {
    if (!pause_is_on() || !c->transport || (c->flags & CLIENT_REPLICA)) return ADMITTED;
    if (flags & CMD_RUNS_QUEUE) flags |= multi_queued_flags(c);
    if (flags & (CMD_WRITE | CMD_MAY_REPLICATE)) return POSTPONED;
    db_reads_keep_expired = true; /* only now: the transaction that began the pause may have gone on writing */
    return ADMITTED;
}

/* What was decided elsewhere is applied whatever this server's condition. */
static verdict admit_replayed(const client *c, unsigned flags, origin from) {
    if (from != FROM_REPLAY || (c->flags & CLIENT_UNDER_WAY)) return ADMITTED;
    if ((c->flags & CLIENT_MASTER) && settings.maxmemory) housekeeping_make_room();
    return check_pause(c, flags);
}

static COLD verdict check_audience(const client *c, const command *top) {
    if (client_belongs_to(c, (audience)*top->spec.audience)) return ADMITTED;
    refusef(REFUSED_NOW, "ERR ");
    for (const char *letter = top->spec.name; *letter; letter++) buf_add_char(&error, (char)toupper(*letter));
    buf_printf(
        &error,
        " command not allowed. If the enable-%s-command option is set to \"local\", you can run it from a local "
        "connection, otherwise you need to set this option in the configuration file, and then restart the server.",
        top->spec.name);
    return REFUSED_NOW;
}

static const router *installed;

void router_install(const router *r) {
    installed = r;
    gate_set(GATE_ROUTED, true);
}

bool router_may_write(database *db, slice key) { return !installed || installed->may_write(db, key); }

/* EXEC has been routed for its whole queue. */
ALWAYS_INLINE verdict check_route(client *c, const request *r, origin from) {
    const char *elsewhere = from == FROM_QUEUE || (c->flags & CLIENT_REPLAY) ? NULL : installed->route(c, r, from);
    return unlikely(elsewhere) ? refusef(REFUSED_HERE, "%s", elsewhere) : ADMITTED;
}

static NOINLINE verdict check_everything(client *c, const request *r, origin from) {
    verdict v = check_form(c, r, from);
    if (v) return v;
    unsigned flags = command_flags_for(r->command, r->argv, r->argc);
    if (c->flags & CLIENT_REPLAY) return admit_replayed(c, flags, from);
    if (flags & CMD_UNLISTED) return ADMITTED;
    if (from == FROM_MODULE) return installed ? check_route(c, r, from) : ADMITTED;
    if (from == FROM_SOCKET && client_must_authenticate(c) && !(flags & CMD_NO_AUTH)) {
        return refuse("NOAUTH Authentication required.");
    }
    v = check_permission(c, r, from);
    if (!v && unlikely(flags & CMD_RESTRICTED) && from == FROM_SOCKET) v = check_audience(c, r->command->top);
    if (!v && installed) v = check_route(c, r, from);
    /* As in 5.0, a connection hears of memory first, and a script of the write. */
    if (!v && from == FROM_SOCKET) v = check_memory(c, r, from);
    if (!v && gates_closed) v = check_writing(c, flags, from);
    if (!v && gates_closed) v = check_confirmation(c, r);
    if (!v && from == FROM_SCRIPT) v = check_memory(c, r, from);
    if (!v && from == FROM_QUEUE && !(c->flags & CLIENT_UNDER_WAY)) v = check_staleness(command_flags_in_force(flags));
    if (v || from != FROM_SOCKET) return v;
    if ((flags & CMD_LATER_NOT_IN_MULTI) && (c->flags & CLIENT_IN_MULTI) && compat_at_least(COMPAT_7_0))
        return refuse("ERR Command not allowed inside a transaction");
    if (gates_closed || c->subscriptions) v = check_availability(c, command_flags_in_force(flags));
    if (!v && gate_is_closed(GATE_KEY_HELD) && c->transport && key_hold_stops(c, r)) return POSTPONED;
    return v ? v : check_pause(c, flags);
}

verdict admit_slowly(client *c, const request *r, origin from) {
    if (gates_are_open_but(c, GATE_ROUTED) && admit_is_ordinary(r, from)) return check_route(c, r, from);
    verdict v = check_everything(c, r, from);
    if (v == POSTPONED && (c->routing & ROUTING_ASKED)) c->routing |= ROUTING_ASKING; /* for its next try */
    return v;
}

bool admit_refuse_if_busy(call *c) {
    if (gate_is_closed(GATE_BUSY)) call_fail(c, busy_error);
    return gate_is_closed(GATE_BUSY);
}
