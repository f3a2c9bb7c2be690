#include "sentinel/watch.h"

#include "base/checked.h"
#include "sentinel/contact.h"
#include "sentinel/events.h"
#include "sentinel/hello.h"
#include "sentinel/report.h"
#include "sentinel/shards.h"

enum {
    MOST_PENDING = 100,
    /* Long enough for the hello of a failover that this Sentinel has missed. */
    CONVERT_AFTER = 4 * HELLO_PERIOD,
    /* What is due this soon leaves with a PING, in the same packet. */
    RIDE_ALONG = 300
};

static void take_pong(instance *i, uint64_t ticket, resp_cursor reply) {
    (void)ticket;
    contact *c = i->contact;
    resp_item pong = resp_next(&reply);
    c->replied_at = c->sentinel->now;
    if (pong.kind != RESP_STATUS && pong.kind != RESP_ERROR) return;
    bool is_ready = slice_starts_with(pong.text, SLICE("PONG"));
    if (is_ready) i->rebooted_at = 0;
    if (is_ready || slice_starts_with(pong.text, SLICE("LOADING")) ||
        slice_starts_with(pong.text, SLICE("MASTERDOWN"))) {
        c->good_reply_at = c->replied_at;
        c->unanswered_since = 0;
    } else if (slice_starts_with(pong.text, SLICE("BUSY")) && i->is_down && !i->script_kill_sent) {
        i->script_kill_sent = SEND(i, NULL, "SCRIPT", "KILL");
    }
}

static void ping(instance *i) {
    contact *c = i->contact;
    SEND(i, take_pong, "PING");
    c->pinged_at = c->sentinel->now;
    if (!c->unanswered_since) c->unanswered_since = c->pinged_at;
}

static void queue_aftermath(instance *server, answer_handler *handler) {
    SEND(server, handler, "CONFIG", "REWRITE");
    SEND(server, handler, "CLIENT", "KILL", "TYPE", "normal");
}

void instance_queue_role(instance *server, const endpoint *master, answer_handler *handler) {
    SEND(server, handler, "MULTI");
    if (master) {
        SEND(server, handler, "SLAVEOF", sentinel_shown_host(sentinel_of(server), master), DIGITS(master->port));
    } else {
        SEND(server, handler, "SLAVEOF", "NO", "ONE");
    }
    queue_aftermath(server, handler);
}

static void log_refusal(instance *server, uint64_t ticket, resp_cursor reply) {
    (void)ticket;
    resp_item answer = resp_next(&reply);
    if (answer.kind != RESP_ERROR) return;
    instance_event(server, LEVEL_WARNING, NULL, "refuses its new role: %.*s", SLICE_ARGS(answer.text));
}

uint64_t instance_send_role(instance *server, const endpoint *master) {
    instance_queue_role(server, master, log_refusal);
    SEND(server, NULL, "EXEC");
    return instance_ask_info(server);
}

uint64_t instance_send_takeover(instance *server, int64_t within_ms) {
    SEND(server, log_refusal, "REPLCONF", "takeover", DIGITS(within_ms));
    return instance_ask_info(server);
}

void instance_finish_takeover(instance *server) { queue_aftermath(server, NULL); }

/* NAME_FOUND if it does, and NAME_PENDING if that cannot be told yet. */
static name_status check_master(const instance *server, const endpoint *master) {
    const server_report *r = &server->report;
    if (r->is_master || r->master_port != master->port) return NAME_UNKNOWN;
    if (endpoint_is(master, slice_of(r->master_host), r->master_port)) return NAME_FOUND;
    endpoint named;
    name_status status = sentinel_resolve(sentinel_of(server), slice_of(r->master_host), master->port, &named);
    return status == NAME_FOUND && !endpoint_equal(&named, master) ? NAME_UNKNOWN : status;
}

bool instance_follows(const instance *server, const endpoint *master) {
    return check_master(server, master) == NAME_FOUND;
}

bool shard_master_is_sound(const shard *sh) {
    const instance *master = sh->master;
    return !master->is_down && master->report.is_master &&
           sentinel_since(sh->sentinel, master->info_at) < 2 * INFO_PERIOD;
}

static void put_right(instance *replica) {
    shard *sh = replica->shard;
    const sentinel *s = sh->sentinel;
    if (s->tilt_at || sh->failover.stage != FAILOVER_NONE || !shard_master_is_sound(sh)) return;
    bool is_master = replica->report.is_master;
    int64_t wrong_since = is_master ? max_i64(replica->role_since, replica->history_since) : replica->following_since;
    int64_t patience = is_master ? CONVERT_AFTER : sh->options.failover_timeout;
    if (sentinel_since(s, max_i64(wrong_since, replica->went_down_at)) <= patience) return;
    if (check_master(replica, &sh->master->address) != NAME_UNKNOWN) return;
    replica->history_since = replica->following_since = s->now;
    instance_send_role(replica, &sh->master->address);
    instance_note(replica, is_master ? "+convert-to-slave" : "+fix-slave-config");
}

static void discover_replicas(shard *sh) {
    slice info = buf_slice(&sh->master->info), host;
    endpoint address;
    for (int port; server_report_next_replica(&info, &host, &port);) {
        if (sentinel_resolve(sh->sentinel, host, port, &address) != NAME_FOUND) continue;
        if (shard_find_replica(sh, &address) || endpoint_equal(&address, &sh->master->address)) continue;
        instance_note(shard_add_replica(sh, &address), "+slave");
    }
}

static void note_changes(instance *server, const server_report *old) {
    const server_report *fresh = &server->report;
    int64_t now = sentinel_of(server)->now;
    if (old->run_id[0] && fresh->run_id[0] && strcmp(old->run_id, fresh->run_id) != 0) {
        instance_note(server, "+reboot");
        if (server->kind == KIND_MASTER && server->shard->options.reboot_down_after) server->rebooted_at = now;
    }
    if (old->master_port != fresh->master_port || strcmp(old->master_host, fresh->master_host) != 0) {
        server->following_since = now;
    }
    /* A master with a new history may have been a replica in between, and just now promoted by another Sentinel. */
    if (fresh->is_master && strcmp(old->history_id, fresh->history_id) != 0) server->history_since = now;
    if (old->is_master == fresh->is_master) return;
    server->role_since = now;
    bool as_expected = fresh->is_master == (server->kind == KIND_MASTER);
    instance_event(server, LEVEL_VERBOSE, as_expected ? "+role-change" : "-role-change", "new reported role is %s",
                   fresh->is_master ? "master" : "slave");
}

void instance_take_info(instance *server, uint64_t ticket, slice text) {
    server_report old = server->report;
    server->report = server_report_parse(text, old.is_master);
    server->info.len = 0;
    buf_add_slice(&server->info, text);
    server->info_at = sentinel_of(server)->now;
    server->info_ticket = ticket;
    note_changes(server, &old);
    if (server->kind == KIND_MASTER) {
        discover_replicas(server->shard);
        if (server->report.term && !server->report.is_watched) SEND(server, NULL, "REPLCONF", "watched", "1");
    } else {
        put_right(server);
    }
}

static void take_info(instance *server, uint64_t ticket, resp_cursor reply) {
    if (ticket == server->asked_ticket) server->asked_ticket = 0;
    resp_item info = resp_next(&reply);
    if (info.kind == RESP_STRING) instance_take_info(server, ticket, info.text);
}

uint64_t instance_ask_info(instance *server) {
    server->info_asked_at = sentinel_of(server)->now;
    return server->asked_ticket = SEND(server, take_info, "INFO");
}

void instance_poll_info(instance *server, int64_t period) {
    if (server->asked_ticket && contact_still_carries(server->contact, server->asked_ticket)) return;
    if (sentinel_since(sentinel_of(server), server->info_asked_at) >= period) instance_ask_info(server);
}

void sentinel_names_changed(sentinel *s) {
    chain_each (member, &s->shards) discover_replicas(shard_at(member));
}

static int64_t info_period(const instance *server) {
    const shard *sh = server->shard;
    bool went_unanswered = server->info_at < server->info_asked_at;
    bool is_cut_off = !server->report.is_master && !server->report.link_is_up;
    bool is_in_trouble = sh->master->is_down || sh->failover.stage != FAILOVER_NONE || is_cut_off;
    return went_unanswered || (server->kind == KIND_REPLICA && is_in_trouble) ? URGENT_INFO_PERIOD : INFO_PERIOD;
}

void instance_watch(instance *i) {
    const sentinel *s = sentinel_of(i);
    contact *c = i->contact;
    bool is_new = contact_maintain(i);
    if (c->commands.state == LINK_CLOSED || contact_pending(c) >= MOST_PENDING) return;
    int64_t period = min_i64(PING_PERIOD, i->shard->options.down_after);
    if (is_new || (sentinel_since(s, c->replied_at) >= period && sentinel_since(s, c->pinged_at) > period / 2)) ping(i);
    int64_t early = c->pinged_at == s->now ? RIDE_ALONG : 0;
    if (i->kind != KIND_PEER) instance_poll_info(i, is_new ? 0 : info_period(i) - early);
    /* A PUBLISH would wait for the end of the pause, and the demotion behind it. */
    bool is_paused = i->kind == KIND_MASTER && i->shard->failover.handover.stage >= HANDOVER_PAUSING &&
                     i->shard->failover.stage < FAILOVER_REPOINT;
    if (!is_paused && sentinel_since(s, i->hello_sent_at) >= HELLO_PERIOD - early) instance_send_hello(i);
}

static bool seems_down(const instance *i) {
    const sentinel *s = sentinel_of(i);
    const contact *c = i->contact;
    const shard_options *options = &i->shard->options;
    int64_t silent_since = c->unanswered_since;
    if (!silent_since) silent_since = c->commands.state == LINK_CLOSED ? c->good_reply_at : s->now;
    if (sentinel_since(s, silent_since) > options->down_after) return true;
    if (i->kind != KIND_MASTER) return false;
    if (i->rebooted_at && options->reboot_down_after &&
        sentinel_since(s, i->rebooted_at) > options->reboot_down_after) {
        return true;
    }
    return !i->report.is_master &&
           sentinel_since(s, i->role_since) > saturating_add(options->down_after, 2 * INFO_PERIOD);
}

void instance_judge(instance *i) {
    if (seems_down(i) == i->is_down) return;
    i->is_down = !i->is_down;
    i->script_kill_sent = false;
    if (i->is_down) i->went_down_at = sentinel_of(i)->now;
    instance_alert(i, i->is_down ? "+sdown" : "-sdown");
}
