#include "cluster/redirect.h"

#include "base/mem.h"
#include "client/pubsub.h"
#include "cluster/cluster.h"
#include "cluster/core/nodes_text.h"
#include "cluster/local.h"
#include "cluster/options.h"
#include "db/slots.h"
#include "exec/blocking.h"
#include "exec/multi.h"

#define ERR_UNSERVED "CLUSTERDOWN Hash slot not served"
#define ERR_CROSS_SLOT "CROSSSLOT Keys in request don't hash to the same slot"
#define ERR_DOWN "CLUSTERDOWN The cluster is down"
#define ERR_DOWN_FOR_WRITES "CLUSTERDOWN The cluster is down and only accepts read commands"
#define ERR_TRY_AGAIN "TRYAGAIN Multiple keys request during rehashing of slot"

bool cluster_wants_second_port(const client *c) {
    return c->transport && c->transport->describe(c).tls != cluster_local->options.uses_tls;
}

const char *cluster_endpoint(const cluster_node *n) {
    if (cluster_settings.endpoint_type == ENDPOINT_IP) return n->address.ip;
    if (cluster_settings.endpoint_type == ENDPOINT_UNKNOWN) return NULL;
    return n->hostname ? n->hostname : "?";
}

static const char *send_to(const client *c, const char *how, unsigned slot, const cluster_node *n) {
    static buf error;
    const char *endpoint = cluster_endpoint(n);
    error.len = 0;
    buf_printf(&error, "%s %u %s:%u", how, slot, endpoint ? endpoint : "",
               node_client_port(n, cluster_wants_second_port(c)));
    return buf_text(&error);
}

/* The keys of an open slot that the running request has found here. A script that deletes one may make it again. */
static slice key_of_copy(const void *copy) { return *(const slice *)copy; }
static table seen_here = {.key_of = key_of_copy};

/* What the keys of a request, or of a whole transaction, come to. */
typedef struct {
    key_visitor visitor;
    database *db;
    origin from;
    const slice *argv;
    unsigned flags_of_any, flags_of_all; /* of the commands that have keys */

    slice first;
    unsigned slot;
    bool has_keys, only_channels, crosses_slots;
    bool has_several, lacks_some; /* looked into only in an open slot */
} survey;

static bool is_here(const survey *s, slice key) {
    if (s->from == FROM_SCRIPT && table_find(&seen_here, key)) return true;
    const object *o = db_find_raw(s->db, key);
    if (!o || db_has_expired(s->db, o)) return false;
    if (!table_find(&seen_here, key) && (s->from == FROM_SCRIPT || !exec_current())) {
        table_add(&seen_here, slices_dup(&key, 1));
    }
    return true;
}

static void survey_key(key_visitor *visitor, size_t at, unsigned access) {
    survey *s = container_of(visitor, survey, visitor);
    slice key = s->argv[at];
    unsigned slot = db_slot_of(key);
    if (!s->has_keys) {
        s->has_keys = true;
        s->first = key;
        s->slot = slot;
    }
    s->crosses_slots |= slot != s->slot;
    if (access & KEY_NOT_KEY) return;
    s->only_channels = false;
    if (likely(!cluster_local->open_count) || !cluster_local->partner[slot]) return;
    s->has_several |= !slice_equal(key, s->first);
    /* A waiting pop does not mind that some of its lists are absent. */
    if (s->from != FROM_WAKE || !(access & KEY_DELETE)) s->lacks_some |= !is_here(s, key);
}

static void survey_request(void *context, const request *r) {
    survey *s = context;
    unsigned flags = command_flags_for(r->command, r->argv, r->argc);
    s->flags_of_any |= flags;
    if (!command_has_keys(r->command)) return;
    s->flags_of_all &= flags | (r->command->spec.flags & CMD_MAY_REPLICATE ? CMD_READONLY : 0);
    s->argv = r->argv;
    command_visit_keys(r->command, r->argv, r->argc, &s->visitor);
}

/* Scripts count: a write inside one is refused by itself. */
static bool only_reads(const survey *s) { return (s->flags_of_all & CMD_READONLY) && !(s->flags_of_any & CMD_WRITE); }

static const char *refusal_while_down(const survey *s) {
    if (s->only_channels) return cluster_settings.shard_channels_when_down ? NULL : ERR_DOWN;
    if (!cluster_settings.reads_when_down) return ERR_DOWN;
    return only_reads(s) ? NULL : ERR_DOWN_FOR_WRITES;
}

static const char *judge(const client *caller, const survey *s) {
    const cluster *c = cluster_local;
    const cluster_node *owner = c->owner[s->slot];
    if (!s->has_keys) return NULL;
    if (!owner) return ERR_UNSERVED;
    if (s->crosses_slots) return ERR_CROSS_SLOT;
    const char *refusal = c->is_up ? NULL : refusal_while_down(s);
    if (refusal) return refusal;

    const cluster_node *target = owner == c->myself ? cluster_migrating_to(c, s->slot) : NULL;
    bool is_imported = cluster_is_importing(c, s->slot) && owner != c->myself;
    if ((target || is_imported) && (s->flags_of_all & CMD_MOVES_KEYS)) return NULL;
    if (target && s->lacks_some) return send_to(caller, "ASK", s->slot, target);
    if (owner == c->myself) return NULL;
    bool has_asked = (caller->routing & ROUTING_ASKED) || (s->flags_of_all & CMD_ASKING) || s->from == FROM_WAKE;
    if (is_imported && has_asked && !s->only_channels) {
        return s->has_several && s->lacks_some && s->from != FROM_WAKE ? ERR_TRY_AGAIN : NULL;
    }
    bool may_use_replica = s->only_channels || ((caller->routing & ROUTING_READ_ONLY) && only_reads(s));
    if (owner != c->myself->master) return send_to(caller, "MOVED", s->slot, owner);
    /* A script's write gets the replica's usual refusal. */
    if (s->from == FROM_SCRIPT && (caller->routing & ROUTING_READ_ONLY)) return NULL;
    return may_use_replica ? NULL : send_to(caller, "MOVED", s->slot, owner);
}

static survey new_survey(const client *c, origin from) {
    return (survey){{survey_key}, c->db, from, .flags_of_all = ~0U, .only_channels = true};
}

static NOINLINE const char *route_slowly(client *c, const request *r, origin from) {
    if (from != FROM_SCRIPT && !exec_current()) table_clear(&seen_here, mem_free);
    survey s = new_survey(c, from);
    bool is_exec = (r->command->spec.flags & CMD_RUNS_QUEUE) && c->transaction && !(c->flags & CLIENT_MULTI_REFUSED);
    if (is_exec) multi_each_queued(c, survey_request, &s);
    if (!is_exec) survey_request(&s, r);
    const char *error = judge(from == FROM_SCRIPT ? exec_current()->client : c, &s);
    if (error && is_exec) multi_discard(c);
    return error;
}

static const char *route(client *c, const request *r, origin from) {
    const cluster *view = cluster_local;
    const command *cmd = r->command;
    /* ASKING is for the next command, or from before MULTI for the whole transaction. */
    if (unlikely(c->routing) && from == FROM_SOCKET && !c->transaction) {
        c->routing = (uint8_t)((c->routing & ROUTING_READ_ONLY) | (c->routing & ROUTING_ASKING ? ROUTING_ASKED : 0));
    }
    if (likely(cmd->has_one_key && view->is_up && !view->open_count && !view->myself->master)) {
        if (likely(slot_set_has(&view->shard_slots, db_slot_of(r->argv[1])))) return NULL;
    }
    if (cluster_modules.forbid_redirection) return NULL;
    return command_has_keys(cmd) || (cmd->spec.flags & CMD_RUNS_QUEUE) ? route_slowly(c, r, from) : NULL;
}

static bool may_write(database *db, slice key) {
    const cluster *c = cluster_local;
    unsigned slot = slot_of(key);
    if (!c->partner[slot]) return c->owner[slot] == c->myself;
    const object *o = db_find_raw(db, key);
    return o && !db_has_expired(db, o);
}

const router cluster_router = {route, may_write};

static bool is_of_another_shard(void *context, slice channel) {
    const cluster *c = context;
    return c->owner[slot_of(channel)] != node_leader(c->myself);
}

void cluster_redirect_waiting(void) {
    if (pubsub_topic_count(BY_SHARD)) pubsub_drop_shard_channels(is_of_another_shard, cluster_local);
    if (!blocking_client_count()) return;
    category_set streams = category_find(SLICE("stream"));
    chain_each (link, client_list()) {
        client *c = client_in_list(link);
        const request *r = blocking_request_of(c);
        if (!r) continue;
        survey s = new_survey(c, FROM_WAKE);
        survey_request(&s, r);
        /* As in every Redis, a pop waits on until the slot has changed hands. */
        if (!(r->command->categories & streams)) s.lacks_some = false;
        const char *error = judge(c, &s);
        if (error) blocking_fail(c, error);
    }
}
