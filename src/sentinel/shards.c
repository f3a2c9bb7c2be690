#include "sentinel/shards.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/mem.h"
#include "sentinel/contact.h"
#include "sentinel/events.h"
#include "sentinel/failover.h"
#include "sentinel/report.h"

shard *shard_find(const sentinel *s, slice name) { return table_find(&s->shards_by_name, name); }

shard *shard_find_by_address(const sentinel *s, slice host, int64_t port) {
    chain_each (member, &s->shards) {
        if (endpoint_is(&shard_at(member)->master->address, host, port)) return shard_at(member);
    }
    return NULL;
}

bool shard_name_is_valid(slice name) {
    for (size_t i = 0; i < name.len; i++) {
        if (iscntrl((unsigned char)name.ptr[i])) return false;
    }
    return true;
}

static instance *instance_new(shard *sh, instance_kind kind, const endpoint *address, contact *shared) {
    sentinel *s = sh->sentinel;
    instance *i = mem_zalloc(sizeof *i);
    i->shard = sh;
    i->kind = kind;
    i->address = *address;
    i->contact = shared ? shared : contact_new(s);
    i->contact->users++;
    i->first_ticket = s->tickets + 1;
    i->report = server_report_blank(kind == KIND_MASTER);
    i->hello_sent_at = i->role_since = i->following_since = i->hello_at = i->answered_at = s->now;
    s->unsaved = s->wants_round = true;
    return i;
}

static void instance_free(instance *i) {
    sentinel_of(i)->unsaved = true;
    chain_remove(&i->link);
    contact_leave(i);
    buf_free(&i->info);
    mem_free(i->id);
    mem_free(i->voted_for);
    mem_free(i);
}

static void free_all(chain *instances) {
    for (chain *member; (member = chain_pop(instances));) instance_free(instance_at(member));
}

shard *shard_add(sentinel *s, slice name, const endpoint *address, int64_t quorum) {
    shard *sh = mem_zalloc(sizeof *sh);
    sh->sentinel = s;
    sh->name = slice_dup(name);
    sh->options = shard_options_default(quorum);
    sh->master = instance_new(sh, KIND_MASTER, address, NULL);
    chain_append(&s->shards, &sh->link);
    table_add(&s->shards_by_name, sh);
    return sh;
}

void shard_announce(const shard *sh) {
    instance_event(sh->master, LEVEL_WARNING, "+monitor", "quorum %" PRId64, sh->options.quorum);
    if (strchr(sh->name, ',')) {
        sentinel_event(sh->sentinel, sh, LEVEL_WARNING, NULL,
                       "Sentinels cannot find each other for '%s': a hello cannot carry a name with a comma", sh->name);
    }
}

static void forget_servers(shard *sh) {
    sentinel_failover_clear(sh);
    free_all(&sh->replicas);
    instance_free(sh->master);
    sh->unsettled_successor = NULL;
    sh->replica_count = 0;
    sh->agreed_down_at = sh->last_try_at = 0;
}

void shard_free(shard *sh) {
    forget_servers(sh);
    free_all(&sh->peers);
    chain_remove(&sh->link);
    table_remove(&sh->sentinel->shards_by_name, slice_of(sh->name));
    shard_options_free(&sh->options);
    mem_free(sh->voted_for);
    mem_free(sh->name);
    mem_free(sh);
}

bool shard_remove(shard *sh) {
    sentinel *s = sh->sentinel;
    chain *successor = sh->link.next;
    chain_remove(&sh->link);
    if (!sentinel_save(s)) {
        chain_append(successor, &sh->link);
        return false;
    }
    instance_alert(sh->master, "-monitor");
    shard_free(sh);
    s->unsaved = false;
    return true;
}

const endpoint *shard_current_address(const shard *sh) {
    return &(sh->failover.stage >= FAILOVER_REPOINT ? sh->failover.chosen : sh->master)->address;
}

void shard_reset(shard *sh) {
    endpoint address = *shard_current_address(sh);
    forget_servers(sh);
    free_all(&sh->peers);
    sh->peer_count = 0;
    sh->master = instance_new(sh, KIND_MASTER, &address, NULL);
}

void shard_switch(shard *sh, const endpoint *address) {
    sentinel *s = sh->sentinel;
    endpoint old = sh->master->address, fresh = *address;
    sentinel_event(s, sh, LEVEL_WARNING, "+switch-master", "%s %s %d %s %d", sh->name, sentinel_shown_host(s, &old),
                   old.port, sentinel_shown_host(s, &fresh), fresh.port);
    size_t count = 0;
    endpoint *servers = mem_realloc_array(NULL, sh->replica_count + 1, sizeof *servers);
    chain_each (member, &sh->replicas) servers[count++] = instance_at(member)->address;
    servers[count++] = old;

    forget_servers(sh);
    sh->master = instance_new(sh, KIND_MASTER, &fresh, NULL);
    for (size_t i = 0; i < count; i++) {
        if (endpoint_equal(&servers[i], &fresh) || shard_find_replica(sh, &servers[i])) continue;
        instance_note(shard_add_replica(sh, &servers[i]), "+slave");
    }
    mem_free(servers);
    chain_each (member, &sh->peers) instance_at(member)->says_down = false;
}

static instance *find_at(const chain *instances, const endpoint *address) {
    chain_each (member, instances) {
        if (endpoint_equal(&instance_at(member)->address, address)) return instance_at(member);
    }
    return NULL;
}

instance *shard_find_replica(const shard *sh, const endpoint *address) { return find_at(&sh->replicas, address); }
instance *shard_find_peer_at(const shard *sh, const endpoint *address) { return find_at(&sh->peers, address); }

instance *shard_add_replica(shard *sh, const endpoint *address) {
    instance *replica = instance_new(sh, KIND_REPLICA, address, NULL);
    chain_append(&sh->replicas, &replica->link);
    sh->replica_count++;
    return replica;
}

instance *shard_find_peer(const shard *sh, slice id) {
    chain_each (member, &sh->peers) {
        if (slice_equal(slice_of(instance_at(member)->id), id)) return instance_at(member);
    }
    return NULL;
}

static contact *contact_at(const sentinel *s, const endpoint *address) {
    chain_each (member, &s->shards) {
        const instance *peer = shard_find_peer_at(shard_at(member), address);
        if (peer) return peer->contact;
    }
    return NULL;
}

instance *shard_add_peer(shard *sh, slice id, const endpoint *address) {
    instance *peer = instance_new(sh, KIND_PEER, address, contact_at(sh->sentinel, address));
    peer->id = slice_dup(id);
    chain_append(&sh->peers, &peer->link);
    sh->peer_count++;
    return peer;
}

void shard_forget_peer(instance *peer) {
    peer->shard->peer_count--;
    instance_free(peer);
}

void shard_redial_servers(shard *sh) {
    contact_drop(sh->master->contact);
    chain_each (member, &sh->replicas) contact_drop(instance_at(member)->contact);
    sh->sentinel->wants_round = true;
}

void sentinel_redial_peers(sentinel *s) {
    chain_each (member, &s->shards) {
        chain_each (peer, &shard_at(member)->peers) contact_drop(instance_at(peer)->contact);
    }
    s->wants_round = true;
}
