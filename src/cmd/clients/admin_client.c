/* CLIENT. */
#include <inttypes.h>

#include "base/checked.h"
#include "cmd/clients/client_tracking.h"
#include "cmd/clients/connection.h"
#include "cmd/clients/family.h"
#include "exec/blocking.h"
#include "exec/client_line.h"
#include "exec/pause.h"

/* The classes of client_class, and two more. */
enum { TYPE_MASTER_LINK = CLIENT_CLASS_COUNT, ANY_TYPE };

typedef struct {
    int type;
    const slice *address, *local_address;
    const client *spared;
    const acl_user *user;
    int64_t id, born_by; /* Unix ms, or 0 for any age */
    bool has_id;
} client_filter;

static bool arg_client_type(call *c, size_t at, int *type) {
    static const struct {
        const char *word;
        int type;
    } types[] = {{"normal", CLASS_NORMAL},
                 {"slave", CLASS_REPLICA},
                 {"replica", CLASS_REPLICA},
                 {"pubsub", CLASS_PUBSUB},
                 {"master", TYPE_MASTER_LINK}};
    for (size_t i = 0; i < countof(types); i++) {
        *type = types[i].type;
        if (arg_is(c, at, types[i].word)) return true;
    }
    return call_failf(c, "ERR Unknown client type '%.*s'", SLICE_ARGS(c->argv[at]));
}

static bool has_address(const client *peer, void (*format)(const client *, buf *), slice wanted) {
    buf address = {0};
    format(peer, &address);
    bool same = slice_equal(buf_slice(&address), wanted);
    buf_free(&address);
    return same;
}

static bool passes(const client_filter *filter, const client *peer) {
    int type = peer->flags & CLIENT_MASTER ? TYPE_MASTER_LINK : (int)client_class_of(peer);
    return peer != filter->spared && !(peer->flags & CLIENT_CLOSING) &&
           (filter->type == ANY_TYPE || filter->type == type) &&
           (!filter->has_id || peer->id == (uint64_t)filter->id) && (!filter->user || peer->user == filter->user) &&
           (!filter->born_by || peer->created_at <= filter->born_by) &&
           (!filter->address || has_address(peer, client_format_address, *filter->address)) &&
           (!filter->local_address || has_address(peer, client_format_local_address, *filter->local_address));
}

static void add_listed(buf *lines, const client *peer) {
    client_line_add_listed(lines, peer);
    buf_add_char(lines, '\n');
}

static bool list_by_id(call *c, buf *lines) {
    for (size_t at = 3; at < c->argc; at++) {
        int64_t id;
        if (!arg_int_or(c, at, &id, "ERR Invalid client ID")) return false;
        const client *peer = client_by_id((uint64_t)id);
        if (peer) add_listed(lines, peer);
    }
    return true;
}

static bool list_by_type(call *c, buf *lines) {
    client_filter filter = {.type = ANY_TYPE};
    if (c->argc != 2 && (c->argc != 4 || !arg_is(c, 2, "type"))) return call_fail(c, ERR_SYNTAX);
    if (c->argc == 4 && !arg_client_type(c, 3, &filter.type)) return false;
    chain_each (link, client_list()) {
        if (passes(&filter, client_in_list(link))) add_listed(lines, client_in_list(link));
    }
    return true;
}

static void client_list_command(call *c) {
    buf lines = {0};
    if ((c->argc > 3 && arg_is(c, 2, "id") ? list_by_id : list_by_type)(c, &lines))
        reply_verbatim(c->reply, buf_slice(&lines));
    buf_free(&lines);
}

static void client_info_command(call *c) {
    if (!c->client->transport) {
        call_fail(c, "ERR CLIENT INFO needs a connection");
        return;
    }
    buf line = {0};
    client_line_add(&line, c->client);
    buf_add_char(&line, '\n');
    reply_verbatim(c->reply, buf_slice(&line));
    buf_free(&line);
}

static bool arg_least_age(call *c, size_t at, client_filter *filter) {
    int64_t seconds;
    if (!arg_int_or(c, at, &seconds, "ERR maxage is not an integer or out of range")) return false;
    if (seconds <= 0) return call_fail(c, "ERR maxage should be greater than 0");
    filter->born_by = max_i64(c->now - saturating_mul(seconds, 1000), 1);
    return true;
}

static bool arg_filter(call *c, size_t at, client_filter *filter) {
    if (at + 1 == c->argc) return call_fail(c, ERR_SYNTAX);
    if (arg_is(c, at, "type")) return arg_client_type(c, at + 1, &filter->type);
    if (arg_is(c, at, "id")) {
        filter->has_id = true;
        return arg_int(c, at + 1, &filter->id);
    }
    if (arg_is(c, at, "user")) {
        filter->user = users_find(&acl_users, c->argv[at + 1]);
        return filter->user || call_failf(c, "ERR No such user '%.*s'", SLICE_ARGS(c->argv[at + 1]));
    }
    if (arg_is(c, at, "maxage")) return arg_least_age(c, at + 1, filter);
    if (arg_is(c, at, "addr")) {
        filter->address = &c->argv[at + 1];
    } else if (arg_is(c, at, "laddr")) {
        filter->local_address = &c->argv[at + 1];
    } else if (arg_is(c, at, "skipme") && (arg_is(c, at + 1, "yes") || arg_is(c, at + 1, "no"))) {
        filter->spared = arg_is(c, at + 1, "yes") ? c->client : NULL;
    } else {
        return call_fail(c, ERR_SYNTAX);
    }
    return true;
}

static int64_t kill_clients(client *caller, const client_filter *filter) {
    int64_t killed = 0;
    chain_each (link, client_list()) {
        client *peer = client_in_list(link);
        if (!passes(filter, peer)) continue;
        killed++;
        if (peer == caller) {
            peer->flags |= CLIENT_CLOSE_AFTER_REPLY;
        } else {
            client_close(peer);
        }
    }
    return killed;
}

static void client_kill_command(call *c) {
    if (c->argc == 2) {
        call_fail(c, ERR_SYNTAX);
    } else if (c->argc > 3) {
        client_filter filter = {.type = ANY_TYPE, .spared = c->client};
        for (size_t at = 2; at < c->argc; at += 2) {
            if (!arg_filter(c, at, &filter)) return;
        }
        reply_int(c->reply, kill_clients(c->client, &filter));
    } else if (kill_clients(c->client, &(client_filter){.type = ANY_TYPE, .address = &c->argv[2]}) > 0) {
        reply_ok(c->reply);
    } else {
        call_fail(c, "ERR No such client");
    }
}

static void client_id_command(call *c) { reply_int(c->reply, (int64_t)c->client->id); }

static void client_getname_command(call *c) {
    if (c->client->name) {
        reply_text(c->reply, c->client->name);
    } else {
        reply_null(c->reply);
    }
}

static bool set_label(char **label, slice text) {
    if (!connection_label_is_valid(text)) return false;
    connection_set_label(label, text);
    return true;
}

static void client_setname_command(call *c) {
    if (set_label(&c->client->name, c->argv[2])) {
        reply_ok(c->reply);
    } else {
        call_fail(c, ERR_CLIENT_NAME);
    }
}

static void client_setinfo_command(call *c) {
    bool is_name = arg_is(c, 2, "lib-name");
    if (!is_name && !arg_is(c, 2, "lib-ver")) {
        call_failf(c, "ERR Unrecognized option '%.*s'", SLICE_ARGS(c->argv[2]));
    } else if (set_label(is_name ? &c->client->library_name : &c->client->library_version, c->argv[3])) {
        reply_ok(c->reply);
    } else {
        call_failf(c, "ERR %.*s cannot contain spaces, newlines or special characters.", SLICE_ARGS(c->argv[2]));
    }
}

static void client_reply_command(call *c) {
    uint32_t *flags = &c->client->flags;
    if (arg_is(c, 2, "on")) {
        *flags &= ~(uint32_t)(CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP);
    } else if (arg_is(c, 2, "off")) {
        *flags |= CLIENT_REPLY_OFF;
    } else if (!arg_is(c, 2, "skip")) {
        call_fail(c, ERR_SYNTAX);
        return;
    } else if (!(*flags & CLIENT_REPLY_OFF)) {
        *flags |= CLIENT_REPLY_SKIP_NEXT;
    }
    if (c->nested || arg_is(c, 2, "on")) reply_ok(c->reply); /* EXEC has promised a reply for each command */
}

static void switch_mode(call *c, uint32_t mode) {
    if (!arg_is(c, 2, "on") && !arg_is(c, 2, "off")) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    c->client->flags = arg_is(c, 2, "on") ? c->client->flags | mode : c->client->flags & ~mode;
    reply_ok(c->reply);
}

static void client_no_evict_command(call *c) { switch_mode(c, CLIENT_NO_EVICT); }
static void client_no_touch_command(call *c) { switch_mode(c, CLIENT_NO_TOUCH); }

static pause_hold asked_for;

static void client_pause_command(call *c) {
    int64_t until;
    if (c->argc == 4 && !arg_is(c, 3, "write") && !arg_is(c, 3, "all")) {
        call_fail(c, "ERR CLIENT PAUSE mode must be WRITE or ALL");
        return;
    }
    if (!arg_deadline(c, 2, 1, &until)) return;
    if (!arg_is(c, 2, "0")) pause_begin(&asked_for, arg_is(c, 3, "write") ? PAUSE_WRITES : PAUSE_ALL, until);
    reply_ok(c->reply);
}

static void client_unpause_command(call *c) {
    pause_end(&asked_for);
    reply_ok(c->reply);
}

static void client_unblock_command(call *c) {
    bool with_error = arg_is(c, 3, "error");
    if (c->argc == 4 && !with_error && !arg_is(c, 3, "timeout")) {
        call_fail(c, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
        return;
    }
    int64_t id;
    if (!arg_int(c, 2, &id)) return;
    client *peer = client_by_id((uint64_t)id);
    bool blocked = peer && (peer->flags & CLIENT_BLOCKED) && !blocking_is_parked(peer);
    if (blocked && with_error) blocking_fail(peer, "UNBLOCKED client unblocked via CLIENT UNBLOCK");
    if (blocked && !with_error) blocking_finish(peer);
    reply_int(c->reply, blocked);
}

enum {
    CLIENT_FLAGS = CMD_ADMIN | CMD_NOSCRIPT | CMD_LATER_WITHOUT_DATA,
    NEWER_FLAGS = CLIENT_FLAGS | CMD_LOADING | CMD_STALE,
    MEDDLING_FLAGS = CLIENT_FLAGS & ~CMD_LATER_LOADING /* a load may be in the midst of serving the other connection */
};

static const command_spec subcommands[] = {
    {"id", client_id_command, 2, CLIENT_FLAGS, "5.0.0", "@slow @connection", NO_KEYS,
     .help = "-- The number of this connection."},
    {"getname", client_getname_command, 2, CLIENT_FLAGS, "2.6.9", "@slow @connection", NO_KEYS,
     .help = "-- The name of this connection."},
    {"setname", client_setname_command, 3, CLIENT_FLAGS, "2.6.9", "@slow @connection", NO_KEYS,
     .help = "<name> -- Name this connection."},
    {"setinfo", client_setinfo_command, 4, NEWER_FLAGS, "7.2.0", "@slow @connection", NO_KEYS,
     .help = "LIB-NAME|LIB-VER <value> -- Say which library is in use."},
    {"list", client_list_command, -2, CLIENT_FLAGS, "2.4.0", "@admin @slow @dangerous @connection", NO_KEYS,
     .help = "[TYPE normal|master|replica|pubsub] | [ID <id> ...] -- Describe the connections."},
    {"info", client_info_command, 2, NEWER_FLAGS, "6.2.0", "@slow @connection", NO_KEYS,
     .help = "-- Describe this connection."},
    {"no-evict", client_no_evict_command, 3, NEWER_FLAGS, "7.0.0", "@admin @slow @dangerous @connection", NO_KEYS,
     .help = "ON|OFF -- Choose whether maxmemory-clients spares this connection."},
    {"no-touch", client_no_touch_command, 3, NEWER_FLAGS, "7.2.0", "@slow @connection", NO_KEYS,
     .help = "ON|OFF -- Choose whether this connection leaves the idle times and counts of keys alone."},
    {"kill", client_kill_command, -2, MEDDLING_FLAGS, "2.4.0", "@admin @slow @dangerous @connection", NO_KEYS,
     .help = "<ip:port> | [ID id] [TYPE type] [ADDR ip:port] [LADDR ip:port] [USER name] [MAXAGE seconds] [SKIPME "
             "yes|no] -- Close connections."},
    {"pause", client_pause_command, -3, MEDDLING_FLAGS, "3.0.0", "@admin @slow @dangerous @connection", NO_KEYS,
     .most_words = 4, .help = "<milliseconds> [WRITE|ALL] -- Hold writes, or all but replicas, for that long."},
    {"unpause", client_unpause_command, 2, NEWER_FLAGS, "6.2.0", "@admin @slow @dangerous @connection", NO_KEYS,
     .help = "-- End the pause."},
    {"reply", client_reply_command, 3, CLIENT_FLAGS, "3.2.0", "@slow @connection", NO_KEYS,
     .help = "ON|OFF|SKIP -- Choose whether this connection gets replies."},
    {"unblock", client_unblock_command, -3, MEDDLING_FLAGS, "5.0.0", "@admin @slow @dangerous @connection", NO_KEYS,
     .most_words = 4, .help = "<id> [TIMEOUT|ERROR] -- End a connection's wait."},
    {"tracking", client_tracking_command, -3, NEWER_FLAGS, "6.0.0", "@slow @connection", NO_KEYS,
     .help = "ON|OFF [REDIRECT <id>] [BCAST] [PREFIX <prefix> ...] [OPTIN] [OPTOUT] [NOLOOP] -- Hear of changes to "
             "cached keys."},
    {"caching", client_caching_command, 3, NEWER_FLAGS, "6.0.0", "@slow @connection", NO_KEYS,
     .help = "YES|NO -- Opt the next command in to tracking, or out of it."},
    {"getredir", client_getredir_command, 2, NEWER_FLAGS, "6.0.0", "@slow @connection", NO_KEYS,
     .help = "-- The connection that hears of this one's keys: 0 for itself, -1 without tracking."},
    {"trackinginfo", client_trackinginfo_command, 2, NEWER_FLAGS, "6.2.0", "@slow @connection", NO_KEYS,
     .help = "-- How this connection is tracked."},
    {"help", call_reply_help, 2, CLIENT_FLAGS, "5.0.0", "@slow @connection", NO_KEYS},
    {0},
};

const command_spec client_commands[] = {
    {"client", call_fail_subcommand_unstopped, -2, CLIENT_FLAGS, "2.4.0", "@slow", NO_KEYS, .subcommands = subcommands},
    {0},
};
