/* The subcommands of SENTINEL that change what it watches, and how. */
#include <errno.h>

#include "base/glob.h"
#include "base/mem.h"
#include "config/config.h"
#include "exec/blocking.h"
#include "sentinel/commands.h"
#include "sentinel/events.h"
#include "sentinel/process.h"
#include "sentinel/shards.h"
#include "wire/lookup.h"

enum { LONGEST_LOOKUP = 30000 };

#define ERR_BAD_HOST "ERR Invalid IP address or hostname specified"

void sentinel_hide_secrets(slice *argv, size_t argc) {
    command_hide_after(argv, argc, 3, "auth-pass", 1);
    command_hide_after(argv, argc, 3, "sentinel-pass", 1);
}

static void monitor(call *c, slice name, const endpoint *address, int64_t quorum) {
    sentinel *s = sentinel_now();
    if (shard_find(s, name)) {
        call_fail(c, "ERR Duplicated master name");
        return;
    }
    shard *sh = shard_add(s, name, address, quorum);
    if (sentinel_save(s)) {
        shard_announce(sh);
        reply_ok(c->reply);
    } else {
        call_fail_unsaved(c);
        shard_free(sh);
    }
}

/* A MONITOR whose client waits for the address of a host name. */
typedef struct {
    lookup lookup;
    client *client;
    char *name;
    endpoint address;
    int64_t quorum;
} pending_monitor;

static void take_address(lookup *l, const host_addresses *found) {
    pending_monitor *pending = container_of(l, pending_monitor, lookup);
    if (found->count > 0) memcpy(pending->address.ip, found->ip[0], sizeof pending->address.ip);
    blocking_finish(pending->client);
}

static void finish_monitor(client *asker, void *context, bool must_reply) {
    pending_monitor *pending = context;
    call c = {.client = asker, .reply = &asker->reply};
    lookup_cancel(&pending->lookup);
    if (must_reply && !pending->address.ip[0]) call_fail(&c, ERR_BAD_HOST);
    if (must_reply && pending->address.ip[0]) monitor(&c, slice_of(pending->name), &pending->address, pending->quorum);
    mem_free(pending->name);
    mem_free(pending);
}

static void monitor_by_name(call *c, const endpoint *address, int64_t quorum) {
    pending_monitor *pending = mem_alloc(sizeof *pending);
    *pending = (pending_monitor){{.done = take_address}, c->client, NULL, *address, quorum};
    if (!lookup_start(&pending->lookup, address->host)) {
        call_failf(c, "ERR Can't look up the host name: %s", strerror(errno));
        mem_free(pending);
        return;
    }
    pending->name = slice_dup(c->argv[2]);
    blocking_wait_until(c, c->now + LONGEST_LOOKUP, finish_monitor, pending);
}

static bool arg_monitor(call *c, endpoint *address, int64_t *quorum) {
    int64_t port;
    if (!arg_int_or(c, 5, quorum, "ERR Invalid quorum") || !arg_int_or(c, 4, &port, "ERR Invalid port")) return false;
    if (*quorum < 1) return call_fail(c, "ERR Quorum must be 1 or greater.");
    bool takes_names = sentinel_now()->settings.resolve_hostnames;
    if (!endpoint_set(address, c->argv[3], 0) || (!address->ip[0] && !takes_names)) {
        return call_fail(c, takes_names ? ERR_BAD_HOST : "ERR Invalid IP address specified");
    }
    if (port < 0 || port > UINT16_MAX) return call_fail(c, "ERR Invalid port number");
    address->port = (int)port;
    return shard_name_is_valid(c->argv[2]) || call_fail(c, "ERR A master's name cannot hold control characters");
}

void sentinel_monitor_command(call *c) {
    endpoint address = {0};
    int64_t quorum;
    if (!arg_monitor(c, &address, &quorum)) return;
    if (address.ip[0]) {
        monitor(c, c->argv[2], &address, quorum);
    } else {
        monitor_by_name(c, &address, quorum);
    }
}

static void reply_if_saved(call *c, bool saved) {
    if (saved) {
        reply_ok(c->reply);
    } else {
        call_fail_unsaved(c);
    }
}

void sentinel_remove_command(call *c) {
    shard *sh = arg_shard(c);
    if (sh) reply_if_saved(c, shard_remove(sh));
}

void sentinel_flushconfig_command(call *c) { reply_if_saved(c, sentinel_save(sentinel_now())); }

/* What is forgotten cannot be put back, so the file is tried first. */
void sentinel_reset_command(call *c) {
    sentinel *s = sentinel_now();
    int64_t count = 0;
    chain_each (member, &s->shards) {
        shard *sh = shard_at(member);
        if (!glob_match(c->argv[2], slice_of(sh->name))) continue;
        if (count++ == 0 && !sentinel_save(s)) {
            call_fail_unsaved(c);
            return;
        }
        shard_reset(sh);
        instance_alert(sh->master, "+reset-master");
    }
    reply_int(c->reply, count);
}

static bool set_option(call *c, size_t *at, shard_options *options) {
    const slice *words = &c->argv[*at];
    const shard_option *option = shard_option_find(words[0]);
    if (!option || *at + shard_option_words(option) >= c->argc) {
        return call_failf(c, "ERR Unknown option or number of arguments for SENTINEL SET '%.*s'", SLICE_ARGS(words[0]));
    }
    if (option->kind == OPTION_SCRIPT && sentinel_now()->deny_scripts_reconfig) {
        return call_fail(c, "ERR Reconfiguration of scripts path is denied for security reasons. Check the "
                            "deny-scripts-reconfig configuration directive in your Sentinel configuration");
    }
    *at += 1 + shard_option_words(option);
    if (shard_option_set(options, option, words + 1)) return true;
    if (option->kind == OPTION_SCRIPT) {
        return call_failf(c, "ERR %.*s", (int)(strlen(option->refusal) - strlen(".")), option->refusal);
    }
    slice bad = option->kind == OPTION_RENAME && words[1].len ? words[2] : words[1];
    if (option->kind == OPTION_SECRET) bad = SECRET_WORD;
    return call_failf(c, "ERR Invalid argument '%.*s' for SENTINEL SET '%.*s'", SLICE_ARGS(bad), SLICE_ARGS(words[0]));
}

static void announce_options(const call *c, const shard *sh) {
    for (size_t at = 3; at < c->argc;) {
        const shard_option *option = shard_option_find(c->argv[at]);
        buf text = {0};
        buf_add_slice(&text, c->argv[at++]);
        for (size_t end = at + shard_option_words(option); at < end; at++) {
            buf_add_char(&text, ' ');
            buf_add_slice(&text, option->kind == OPTION_SECRET ? SLICE("******") : c->argv[at]);
        }
        instance_event(sh->master, LEVEL_WARNING, "+set", "%s", buf_text(&text));
        buf_free(&text);
    }
}

static bool differ(const char *a, const char *b) { return strcmp(a ? a : "", b ? b : "") != 0; }

void sentinel_set_command(call *c) {
    shard *sh = arg_shard(c);
    if (!sh) return;
    shard_options old = sh->options;
    sh->options = shard_options_copy(&old);
    bool done = true;
    for (size_t at = 3; done && at < c->argc;) done = set_option(c, &at, &sh->options);
    if (!done || !(sentinel_save(sh->sentinel) || call_fail_unsaved(c))) {
        shard_options_free(&sh->options);
        sh->options = old;
        return;
    }
    if (differ(old.auth_user, sh->options.auth_user) || differ(old.auth_pass, sh->options.auth_pass)) {
        shard_redial_servers(sh);
    }
    shard_options_free(&old);
    announce_options(c, sh);
    reply_ok(c->reply);
}

static bool is_asked_for(const call *c, const char *name) {
    for (size_t at = 3; at < c->argc; at++) {
        if (glob_match_any_case(c->argv[at], slice_of(name))) return true;
    }
    return false;
}

typedef struct {
    reply *reply;
    size_t count;
} pair_listing;

static void list_pair(void *context, const char *name, slice value) {
    pair_listing *listing = context;
    reply_text(listing->reply, name);
    reply_bulk(listing->reply, value);
    listing->count++;
}

static void get_globals(call *c) {
    pair_listing listing = {c->reply, 0};
    reply_opening pairs = reply_open(c->reply, SHAPE_MAP, 1);
    for (const global_setting *row = global_settings; row->name; row++) {
        buf value = {0};
        global_setting_get(&sentinel_now()->settings, row, &value);
        if (is_asked_for(c, row->name)) list_pair(&listing, row->name, buf_slice(&value));
        buf_free(&value);
    }
    if (is_asked_for(c, "loglevel")) config_get(SLICE("loglevel"), list_pair, &listing);
    reply_close(c->reply, pairs, listing.count);
}

static bool set_log_level(slice value) {
    buf problem = {0};
    bool done = config_set((slice[]){SLICE("loglevel"), value}, 1, false, &problem);
    buf_free(&problem);
    return done;
}

static bool set_global(call *c, size_t at, sentinel_settings *values) {
    slice name = c->argv[at];
    const global_setting *row = global_setting_find(name);
    if (!row && !slice_is(name, "loglevel")) {
        return call_failf(c, "ERR Invalid argument '%.*s' to SENTINEL CONFIG SET", SLICE_ARGS(name));
    }
    for (size_t earlier = 3; earlier < at; earlier += 2) {
        if (!arg_is(c, earlier, row ? row->name : "loglevel")) continue;
        return call_failf(c, "ERR Duplicate argument '%.*s' to SENTINEL CONFIG SET", SLICE_ARGS(name));
    }
    if (at + 1 == c->argc) return call_failf(c, "ERR Missing argument '%.*s' value", SLICE_ARGS(name));
    slice value = c->argv[at + 1];
    return (row ? global_setting_set(values, row, value) : set_log_level(value)) ||
           call_failf(c, "ERR Invalid value '%.*s' to SENTINEL CONFIG SET '%.*s'", SLICE_ARGS(value), SLICE_ARGS(name));
}

static void keep_value(void *context, const char *name, slice value) {
    (void)name;
    buf_add_slice(context, value);
}

static void set_globals(call *c) {
    sentinel *s = sentinel_now();
    sentinel_settings old = s->settings;
    buf old_level = {0};
    config_get(SLICE("loglevel"), keep_value, &old_level);
    s->settings = global_settings_copy(&old);
    bool done = true;
    for (size_t at = 3; done && at < c->argc; at += 2) done = set_global(c, at, &s->settings);
    if (done && (sentinel_save(s) || call_fail_unsaved(c))) {
        if (differ(old.peer_user, s->settings.peer_user) || differ(old.peer_pass, s->settings.peer_pass)) {
            sentinel_redial_peers(s);
        }
        global_settings_free(&old);
        reply_ok(c->reply);
    } else {
        global_settings_free(&s->settings);
        s->settings = old;
        set_log_level(buf_slice(&old_level));
    }
    buf_free(&old_level);
}

void sentinel_config_command(call *c) {
    if (arg_is(c, 2, "get")) {
        get_globals(c);
    } else if (arg_is(c, 2, "set") && c->argc >= 5) {
        set_globals(c);
    } else {
        call_fail(c, "ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / SET <param> <value> "
                     "[<param> <value> ...] are supported.");
    }
}
