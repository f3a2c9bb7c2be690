/* The commands that concern one connection. */
#include "cmd/clients/connection.h"

#include "base/log.h"
#include "base/mem.h"
#include "client/monitor.h"
#include "client/pubsub.h"
#include "client/tracking.h"
#include "cmd/access/auth.h"
#include "cmd/clients/channels.h"
#include "cmd/clients/family.h"
#include "cmd/keys/notes.h"
#include "config/compat.h"
#include "config/config.h"
#include "db/keyspace.h"
#include "exec/extension.h"
#include "exec/gates.h"
#include "exec/multi.h"

static void ping_command(call *c) {
    if (c->argc > 2) {
        call_fail_arity(c);
    } else if (c->client->subscriptions && !c->reply->resp3) {
        reply_array(c->reply, 2);
        reply_text(c->reply, "pong");
        reply_bulk(c->reply, c->argc == 2 ? c->argv[1] : SLICE(""));
    } else if (c->argc == 2) {
        reply_bulk(c->reply, c->argv[1]);
    } else {
        reply_encoded(c->reply, SLICE("+PONG\r\n"));
    }
}

static void echo_command(call *c) {
    if (!call_is_replay(c) || !(channels_replay_note(c) || notes_replay(c))) reply_bulk(c->reply, c->argv[1]);
}

static void select_command(call *c) {
    int64_t index;
    if (!arg_int_or(c, 1, &index, "ERR invalid DB index")) return;
    if (index != 0 && call_refuse_in_cluster(c, "SELECT is not allowed in cluster mode")) return;
    if (!keyspace_has_db(index)) {
        call_fail(c, ERR_DB_RANGE);
        return;
    }
    c->client->db = live_db((int)index);
    reply_ok(c->reply);
}

static void quit_command(call *c) {
    reply_ok(c->reply);
    c->client->flags |= CLIENT_CLOSE_AFTER_REPLY;
}

/* Makes it as it was when it connected, but for what it has said of its library. */
static void reset_client(client *c) {
    multi_discard(c);
    monitor_remove(c);
    pubsub_forget(c);
    tracking_stop(c);
    buf_free(&c->held_pushes);
    connection_set_label(&c->name, SLICE(""));
    c->db = live_db(0);
    c->reply.resp3 = false;
    c->script_debugging = 0;
    c->flags &= ~(uint32_t)CLIENT_MODES;
    c->routing = 0;
    client_log_out(c);
}

static void reset_command(call *c) {
    if (c->client->flags & (CLIENT_REPLICA | CLIENT_REPLAY)) {
        call_fail(c, "ERR can only reset normal client connections");
        return;
    }
    reset_client(c->client);
    reply_status(c->reply, SLICE("RESET"));
}

/* A web page can make a browser send an HTTP request here, with commands in its body. */
static void http_command(call *c) {
    static int64_t warned_at;
    if (c->now - warned_at > 60000) {
        log_warning("Closed a connection that sent an HTTP request. A web page may be using a browser to reach this "
                    "port, which is a SECURITY ATTACK unless you pointed an HTTP client here yourself.");
        warned_at = c->now;
    }
    if (!c->client->transport) call_fail(c, "ERR this is not a command");
    client_close(c->client);
}

bool connection_label_is_valid(slice text) {
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] < '!' || text.ptr[i] > '~') return false;
    }
    return true;
}

void connection_set_label(char **label, slice text) {
    mem_free(*label);
    *label = text.len ? slice_dup(text) : NULL;
}

typedef struct {
    int64_t protocol;
    const slice *credentials, *name;
} hello_options;

static bool parse_hello(call *c, hello_options *options) {
    *options = (hello_options){.protocol = c->reply->resp3 ? 3 : 2};
    if (c->argc == 1) return true;
    if (!arg_int_or(c, 1, &options->protocol, "ERR Protocol version is not an integer or out of range")) return false;
    if (options->protocol != 2 && options->protocol != 3) return call_fail(c, "NOPROTO unsupported protocol version");
    for (size_t at = 2; at < c->argc;) {
        if (arg_is(c, at, "auth") && at + 2 < c->argc) {
            options->credentials = &c->argv[at + 1];
            at += 3;
        } else if (arg_is(c, at, "setname") && at + 1 < c->argc) {
            options->name = &c->argv[at + 1];
            if (!connection_label_is_valid(*options->name)) return call_fail(c, ERR_CLIENT_NAME);
            at += 2;
        } else {
            return call_failf(c, "ERR Syntax error in HELLO option '%.*s'", SLICE_ARGS(c->argv[at]));
        }
    }
    return true;
}

static void reply_text_pair(reply *r, const char *name, const char *value) {
    reply_text(r, name);
    reply_text(r, value);
}

static void hello_command(call *c) {
    hello_options options;
    if (!parse_hello(c, &options)) return;
    if (options.credentials && !auth_log_in(c, options.credentials[0], options.credentials[1])) return;
    if (client_must_authenticate(c->client)) {
        call_fail(c,
                  "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH "
                  "<user> <pass> option can be used to authenticate the client and select the RESP protocol version "
                  "at the same time");
        return;
    }
    if (options.name) connection_set_label(&c->client->name, *options.name);
    reply *r = c->reply;
    r->resp3 = options.protocol == 3;
    reply_map(r, settings.sentinel_mode ? 6 : 7);
    reply_text_pair(r, "server", "redis");
    reply_text_pair(r, "version", compat_version());
    reply_text(r, "proto");
    reply_int(r, options.protocol);
    reply_text(r, "id");
    reply_int(r, (int64_t)c->client->id);
    reply_text_pair(r, "mode", config_mode_name());
    if (!settings.sentinel_mode) reply_text_pair(r, "role", role_is_replica() ? "replica" : "master");
    reply_text(r, "modules");
    if (exec_extension) {
        exec_extension->reply_list(r);
    } else {
        reply_array(r, 0);
    }
}

/* A word that is out of place may be a password, so only what fits HELLO's syntax stays. */
static void hide_hello_secrets(slice *argv, size_t argc) {
    size_t at = argc > 1 && (slice_is(argv[1], "2") || slice_is(argv[1], "3")) ? 2 : 1;
    for (; at > 1 && at + 1 < argc; at += 2) {
        if (slice_is(argv[at], "auth") && at + 2 < argc) {
            argv[at + 1] = argv[at + 2] = SECRET_WORD;
            at++;
        } else if (!slice_is(argv[at], "setname")) {
            break;
        }
    }
    while (at < argc) argv[at++] = SECRET_WORD;
}

enum { GREETING = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_SKIP_MONITOR | CMD_FAST | CMD_NO_AUTH | CMD_WHILE_BUSY };

const command_spec connection_commands[] = {
    {"ping", ping_command, -1, CMD_STALE | CMD_FAST | CMD_WHILE_SUBSCRIBED | CMD_NEEDS_DISK, "1.0.0",
     "@fast @connection", NO_KEYS},
    {"echo", echo_command, 2, CMD_FAST | CMD_LATER_WITHOUT_DATA, "1.0.0", "@fast @connection", NO_KEYS},
    {"select", select_command, 2, CMD_LOADING | CMD_FAST | CMD_LATER_STALE, "1.0.0", "@fast @connection", NO_KEYS},
    {"hello", hello_command, -1, GREETING | CMD_OPTIONAL, "6.0.0", "@fast @connection", NO_KEYS,
     .hide_secrets = hide_hello_secrets},
    {"reset", reset_command, 1, (GREETING & ~CMD_SKIP_MONITOR) | CMD_NO_QUEUE | CMD_WHILE_SUBSCRIBED, "6.2.0",
     "@fast @connection", NO_KEYS},
    {"quit", quit_command, -1, CMD_UNLISTED | CMD_NO_AUTH | CMD_NOSCRIPT | CMD_NO_QUEUE, "1.0.0", "@fast @connection",
     NO_KEYS},
    {"post", http_command, -1, CMD_LOADING | CMD_STALE | CMD_NO_AUTH | CMD_NO_QUEUE | CMD_WHILE_BUSY, "3.2.7", "@slow",
     NO_KEYS},
    {"host:", http_command, -1, CMD_LOADING | CMD_STALE | CMD_NO_AUTH | CMD_NO_QUEUE | CMD_WHILE_BUSY, "3.2.7", "@slow",
     NO_KEYS},
    {0},
};
