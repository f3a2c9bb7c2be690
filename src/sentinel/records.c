#include "sentinel/records.h"

#include "sentinel/contact.h"
#include "sentinel/events.h"
#include "sentinel/shards.h"

typedef struct {
    reply *reply;
    const sentinel *sentinel;
    size_t pairs;
} record;

static void add_text(record *r, const char *name, const char *value) {
    reply_text(r->reply, name);
    reply_text(r->reply, value);
    r->pairs++;
}

static void add_number(record *r, const char *name, int64_t value) { add_text(r, name, DIGITS(value)); }
static void add_age(record *r, const char *name, int64_t time) {
    add_number(r, name, time ? sentinel_since(r->sentinel, time) : 0);
}

/* Some clients find the master by its record. One that has handed over is not down, so they would go on trying it. */
static const endpoint *shown_address(const instance *i) {
    return i->kind == KIND_MASTER && i->shard->failover.planned ? shard_current_address(i->shard) : &i->address;
}

static void add_flags(record *r, const instance *i) {
    const failover_state *f = &i->shard->failover;
    bool is_master = i->kind == KIND_MASTER;
    const struct {
        bool holds;
        const char *name;
    } flags[] = {
        {i->is_down, "s_down"},
        {is_master && i->shard->agreed_down_at, "o_down"},
        {is_master, "master"},
        {i->kind == KIND_REPLICA, "slave"},
        {i->kind == KIND_PEER, "sentinel"},
        {!contact_is_connected(i), "disconnected"},
        {i->says_down, "master_down"},
        {is_master && f->stage != FAILOVER_NONE, "failover_in_progress"},
        {i == f->chosen, "promoted"},
        {i->repoint == REPOINT_SENT, "reconf_sent"},
        {i->repoint == REPOINT_UNDER_WAY, "reconf_inprog"},
        {i->repoint == REPOINT_DONE, "reconf_done"},
        {i->rebooted_at != 0, "master_reboot"},
    };
    buf text = {0};
    for (size_t at = 0; at < countof(flags); at++) {
        if (flags[at].holds) buf_printf(&text, "%s%s", text.len ? "," : "", flags[at].name);
    }
    add_text(r, "flags", buf_text(&text));
    buf_free(&text);
}

static void add_common(record *r, const instance *i) {
    static const char *const stages[] = {"none",           "wait_start",    "select_slave", "send_slaveof_noone",
                                         "wait_promotion", "reconf_slaves", "update_config"};
    const shard *sh = i->shard;
    const contact *c = i->contact;
    buf name = {0};
    instance_add_name(i, &name);
    add_text(r, "name", buf_text(&name));
    buf_free(&name);
    add_text(r, "ip", sentinel_shown_host(r->sentinel, shown_address(i)));
    add_number(r, "port", shown_address(i)->port);
    add_text(r, "runid", i->kind == KIND_PEER ? i->id : i->report.run_id);
    add_flags(r, i);
    add_number(r, "link-pending-commands", (int64_t)contact_pending(c));
    add_number(r, "link-refcount", (int64_t)c->users);
    if (i->kind == KIND_MASTER && sh->failover.stage) add_text(r, "failover-state", stages[sh->failover.stage]);
    add_age(r, "last-ping-sent", c->unanswered_since);
    add_age(r, "last-ok-ping-reply", c->good_reply_at);
    add_age(r, "last-ping-reply", c->replied_at);
    if (i->is_down) add_age(r, "s-down-time", i->went_down_at);
    if (i->kind == KIND_MASTER && sh->agreed_down_at) add_age(r, "o-down-time", sh->agreed_down_at);
    add_number(r, "down-after-milliseconds", sh->options.down_after);
    if (i->kind == KIND_PEER) return;
    add_age(r, "info-refresh", i->info_at);
    add_text(r, "role-reported", i->report.is_master ? "master" : "slave");
    add_age(r, "role-reported-time", i->role_since);
}

static void add_master(record *r, const shard *sh) {
    add_number(r, "config-epoch", sh->config_epoch);
    add_number(r, "num-slaves", (int64_t)sh->replica_count);
    add_number(r, "num-other-sentinels", (int64_t)sh->peer_count);
    add_number(r, "quorum", sh->options.quorum);
    add_number(r, "failover-timeout", sh->options.failover_timeout);
    add_number(r, "parallel-syncs", sh->options.parallel_syncs);
    if (sh->options.notification_script) add_text(r, "notification-script", sh->options.notification_script);
    if (sh->options.reconfig_script) add_text(r, "client-reconfig-script", sh->options.reconfig_script);
}

static void add_replica(record *r, const server_report *report) {
    add_number(r, "master-link-down-time", report->link_down_ms);
    add_text(r, "master-link-status", report->link_is_up ? "ok" : "err");
    add_text(r, "master-host", report->master_host[0] ? report->master_host : "?");
    add_number(r, "master-port", report->master_port);
    add_number(r, "slave-priority", report->priority);
    add_number(r, "slave-repl-offset", report->is_master ? 0 : report->offset);
    if (report->says_if_announced) add_number(r, "replica-announced", report->announced);
}

static void add_peer(record *r, const instance *peer) {
    add_age(r, "last-hello-message", peer->hello_at);
    add_text(r, "voted-leader", peer->voted_for ? peer->voted_for : "?");
    add_number(r, "voted-leader-epoch", peer->vote_epoch);
}

void instance_reply_record(const instance *i, reply *out) {
    enum { USUAL_PAIRS = 20 };
    record r = {out, sentinel_of(i), 0};
    reply_opening opening = reply_open(out, SHAPE_MAP, USUAL_PAIRS);
    add_common(&r, i);
    if (i->kind == KIND_MASTER) add_master(&r, i->shard);
    if (i->kind == KIND_REPLICA) add_replica(&r, &i->report);
    if (i->kind == KIND_PEER) add_peer(&r, i);
    reply_close(out, opening, r.pairs);
}

void shard_add_info(const shard *sh, size_t index, buf *out) {
    const endpoint *address = shown_address(sh->master);
    const char *status = sh->master->is_down ? "sdown" : "ok";
    buf_printf(out, "master%zu:name=%s,status=%s,address=%s:%d,slaves=%zu,sentinels=%zu\r\n", index, sh->name,
               sh->agreed_down_at ? "odown" : status, sentinel_shown_host(sh->sentinel, address), address->port,
               sh->replica_count, sh->peer_count + 1);
}
