#include "sentinel/machine.h"

#include "base/mem.h"
#include "base/random.h"
#include "sentinel/contact.h"
#include "sentinel/election.h"
#include "sentinel/events.h"
#include "sentinel/failover.h"
#include "sentinel/handover.h"
#include "sentinel/shards.h"
#include "sentinel/watch.h"

enum { SHORTEST_TICK = 50, LONGEST_TICK = 100, TILT_TRIGGER = 2000, TILT_PERIOD = 30000, SAVE_RETRY = 1000 };

/* Far enough from 0 for that to be long ago. */
static const int64_t first_time = INT64_C(1) << 40;

static slice name_of(const void *item) { return slice_of(((const shard *)item)->name); }

sentinel *sentinel_new(const sentinel_host *host, void *owner, int64_t clock) {
    sentinel *s = mem_alloc(sizeof *s);
    *s = (sentinel){.host = host,
                    .owner = owner,
                    .deny_scripts_reconfig = true,
                    .shards_by_name = TABLE_OF(name_of),
                    .clock = clock,
                    .now = first_time};
    return s;
}

void sentinel_free(sentinel *s) {
    chain_each (member, &s->shards) shard_free(shard_at(member));
    global_settings_free(&s->settings);
    mem_free(s->password);
    mem_free(s);
}

void sentinel_start(sentinel *s, int port, const char *password) {
    s->port = port;
    sentinel_store_text(&s->password, slice_of(password));
    sentinel_event(s, NULL, LEVEL_WARNING, NULL, "Sentinel ID is %s", s->id);
    chain_each (member, &s->shards) shard_announce(shard_at(member));
    s->ticked_at = s->now;
}

bool sentinel_save(sentinel *s) {
    if (!s->host->save(s)) return false;
    s->unsaved = false;
    return true;
}

name_status sentinel_resolve(sentinel *s, slice host, int port, endpoint *address) {
    if (!endpoint_set(address, host, port)) return NAME_UNKNOWN;
    if (address->ip[0]) return NAME_FOUND;
    name_status status = s->host->look_up(s, address->host, address->ip);
    if (status == NAME_FOUND && !s->settings.resolve_hostnames) memcpy(address->host, address->ip, sizeof address->ip);
    return status;
}

const char *sentinel_shown_host(const sentinel *s, const endpoint *address) {
    return s->settings.announce_hostnames || !address->ip[0] ? address->host : address->ip;
}

void sentinel_set_clock(sentinel *s, int64_t clock) {
    int64_t step = clock - s->clock;
    s->clock = clock;
    if (!s->ticked_at) return; /* the time until the start does not count */
    s->now += max_i64(step, 0);
    if (step >= 0 && sentinel_since(s, s->ticked_at) <= TILT_TRIGGER) return;
    s->tilt_at = s->ticked_at = s->now;
    s->tilt_count++;
    sentinel_event(s, NULL, LEVEL_WARNING, "+tilt", "#tilt mode entered");
    chain_each (member, &s->active_failovers) handover_distrust_clock(container_of(member, shard, failover.in_active));
}

static void visit_instances(shard *sh, void (*visit)(instance *)) {
    visit(sh->master);
    chain_each (member, &sh->replicas) visit(instance_at(member));
    chain_each (member, &sh->peers) visit(instance_at(member));
}

static void watch_all(sentinel *s) {
    s->wants_round = false;
    chain_each (member, &s->shards) visit_instances(shard_at(member), instance_watch);
}

/* The uneven period keeps Sentinels from standing for election together. */
static void tick(sentinel *s) {
    s->ticked_at = s->now;
    s->next_tick_at = s->now + SHORTEST_TICK + (int64_t)random_below(LONGEST_TICK - SHORTEST_TICK + 1);
    watch_all(s);
    if (s->tilt_at) {
        if (sentinel_since(s, s->tilt_at) < TILT_PERIOD) return;
        s->tilt_at = 0;
        sentinel_event(s, NULL, LEVEL_WARNING, "-tilt", "#tilt mode exited");
    }
    chain_each (member, &s->shards) {
        shard *sh = shard_at(member);
        handover_settle(sh);
        visit_instances(sh, instance_judge);
        shard_judge_agreement(sh);
        sentinel_failover_if_due(sh);
        shard_ask_peers(sh, false);
    }
}

int64_t sentinel_run(sentinel *s) {
    bool at_tick = s->now >= s->next_tick_at;
    if (at_tick) tick(s);
    int64_t wait = s->next_tick_at - s->now;
    chain_each (member, &s->active_failovers) {
        if (s->tilt_at) break;
        shard *sh = container_of(member, shard, failover.in_active);
        sentinel_failover_advance(sh, at_tick);
        if (handover_is_under_way(sh)) wait = min_i64(wait, HANDOVER_POLL);
    }
    if (s->wants_round) watch_all(s);
    contacts_flush(s);
    if (s->unsaved && s->now >= s->save_retry_at && !sentinel_save(s)) s->save_retry_at = s->now + SAVE_RETRY;
    return wait;
}
