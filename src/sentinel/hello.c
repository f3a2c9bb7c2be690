#include "sentinel/hello.h"

#include <inttypes.h>

#include "base/num.h"
#include "sentinel/contact.h"
#include "sentinel/election.h"
#include "sentinel/events.h"
#include "sentinel/report.h"
#include "sentinel/shards.h"
#include "sentinel/watch.h"

typedef struct {
    slice host, id, master_name, master_host;
    int port, master_port;
    int64_t epoch, config_epoch;
} hello;

void instance_send_hello_of(instance *to, const endpoint *master, int64_t config_epoch) {
    const sentinel *s = sentinel_of(to);
    const sentinel_link *link = &to->contact->commands;
    if (link->state != LINK_OPEN) return;
    buf text = {0};
    buf_printf(&text, "%s,%d,%s,%" PRId64 ",%s,%s,%d,%" PRId64,
               s->settings.announce_ip ? s->settings.announce_ip : link->local_ip,
               s->settings.announce_port ? s->settings.announce_port : s->port, s->id, s->epoch, to->shard->name,
               sentinel_shown_host(s, master), master->port, config_epoch);
    SEND(to, NULL, "PUBLISH", HELLO_CHANNEL, buf_text(&text));
    buf_free(&text);
    to->hello_sent_at = s->now;
}

void instance_send_hello(instance *to) {
    instance_send_hello_of(to, shard_current_address(to->shard), to->shard->config_epoch);
}

static void send_now_or_next(instance *to) {
    to->hello_sent_at = 0;
    instance_send_hello(to);
}

void shard_send_hellos(shard *sh) {
    chain_each (member, &sh->peers) send_now_or_next(instance_at(member));
    chain_each (member, &sh->replicas) send_now_or_next(instance_at(member));
    send_now_or_next(sh->master);
}

static bool parse(slice text, hello *h) {
    enum { FIELDS = 8 };
    slice field[FIELDS];
    for (size_t i = 0; i < FIELDS - 1; i++) field[i] = sentinel_cut(&text, ',');
    field[FIELDS - 1] = text;
    *h = (hello){.host = field[0], .id = field[2], .master_name = field[4], .master_host = field[5]};
    return endpoint_parse_port(field[1], &h->port) && num_parse_i64(field[3], &h->epoch) && h->id.len > 0 &&
           sentinel_is_text(h->id) && endpoint_parse_port(field[6], &h->master_port) &&
           num_parse_i64(field[7], &h->config_epoch);
}

/* Whoever was known at that address is gone. Kept, it would count as a voter that never votes. */
static instance *seat_peer(shard *sh, slice id, const endpoint *address) {
    instance *former = shard_find_peer_at(sh, address);
    if (former) {
        instance_note(former, "+sentinel-invalid-addr");
        shard_forget_peer(former);
    }
    return shard_add_peer(sh, id, address);
}

static instance *move_peer(instance *peer, slice id, const endpoint *address) {
    shard *sh = peer->shard;
    sentinel *s = sh->sentinel;
    instance_event(sh->master, LEVEL_NOTICE, "+sentinel-address-switch", "ip %s port %d for %s",
                   sentinel_shown_host(s, address), address->port, peer->id);
    size_t moved = 0;
    chain_each (member, &s->shards) {
        instance *same = shard_find_peer(shard_at(member), id);
        if (!same || endpoint_equal(&same->address, address)) continue;
        shard_forget_peer(same);
        seat_peer(shard_at(member), id, address);
        moved++;
    }
    peer = shard_find_peer(sh, id);
    if (moved > 1) {
        instance_event(peer, LEVEL_NOTICE, "+sentinel-address-update", "%zu additional matching instances", moved - 1);
    }
    return peer;
}

/* NULL while its address is not known. */
static instance *meet_sender(shard *sh, const hello *h) {
    instance *peer = shard_find_peer(sh, h->id);
    if (peer && endpoint_is(&peer->address, h->host, h->port)) return peer;
    endpoint address;
    if (h->port == 0 || sentinel_resolve(sh->sentinel, h->host, h->port, &address) != NAME_FOUND) return peer;
    if (peer) return endpoint_equal(&peer->address, &address) ? peer : move_peer(peer, h->id, &address);
    peer = seat_peer(sh, h->id, &address);
    instance_note(peer, "+sentinel");
    return peer;
}

static void follow_newer_config(shard *sh, const instance *sender, const endpoint *address, int64_t config_epoch) {
    sh->config_epoch = config_epoch;
    sh->sentinel->unsaved = true;
    if (endpoint_equal(address, &sh->master->address) && sh->failover.stage < FAILOVER_REPOINT) return;
    endpoint old = *shard_current_address(sh);
    if (sender) instance_alert(sender, "+config-update-from");
    shard_switch(sh, address);
    if (!endpoint_equal(&old, address)) shard_tell_clients(sh, "observer", &old, address);
}

/* SENTINEL FAILOVER asks for no votes, so two failovers can share an epoch, and neither side would ever yield. The side
 * whose master works takes a new one. If both work, the order of their addresses decides. */
static void break_tie(shard *sh, const endpoint *theirs) {
    sentinel *s = sh->sentinel;
    const endpoint *ours = &sh->master->address;
    const instance *rival = shard_find_replica(sh, theirs);
    if (!rival || (!rival->info_at && !rival->is_down) || s->tilt_at) return;
    if (sh->failover.stage != FAILOVER_NONE || !shard_master_is_sound(sh)) return;
    int order = ours->port != theirs->port ? ours->port - theirs->port : strcmp(ours->ip, theirs->ip);
    if (rival->report.is_master && !rival->is_down && order < 0) return;
    if (!sentinel_next_epoch(sh)) return;
    sh->config_epoch = s->epoch;
    instance_event(sh->master, LEVEL_WARNING, NULL, "is confirmed in a new epoch: another had the same as it");
    shard_send_hellos(sh);
}

void sentinel_hear_hello(sentinel *s, slice text) {
    hello h;
    if (!parse(text, &h) || slice_equal(h.id, slice_of(s->id))) return;
    shard *sh = shard_find(s, h.master_name);
    if (!sh) return;
    instance *sender = meet_sender(sh, &h);
    if (sender) sender->hello_at = s->now;
    sentinel_adopt_epoch(sh, max_i64(h.epoch, h.config_epoch));

    if (h.config_epoch < max_i64(sh->config_epoch, 1)) return;
    bool is_newer = h.config_epoch > sh->config_epoch;
    if (!is_newer && endpoint_is(shard_current_address(sh), h.master_host, h.master_port)) return;
    endpoint address;
    if (sentinel_resolve(s, h.master_host, h.master_port, &address) != NAME_FOUND) return;
    const instance *known = shard_find_replica(sh, &address);
    if (known && !endpoint_is_named(&address)) address = known->address;
    if (is_newer) {
        follow_newer_config(sh, sender, &address, h.config_epoch);
    } else {
        break_tie(sh, &address);
    }
}
