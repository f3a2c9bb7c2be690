/* The subcommands that change slots and epochs. */
#include <inttypes.h>

#include "base/log.h"
#include "cluster/commands.h"
#include "cluster/core/claims.h"
#include "cluster/core/send.h"
#include "cluster/nodes_file.h"
#include "cluster/slot_keys.h"
#include "db/keyspace.h"

static bool arg_slot(call *c, size_t at, unsigned *slot) {
    int64_t number;
    bool is_slot = num_parse_i64(c->argv[at], &number) && number >= 0 && number < SLOT_COUNT;
    *slot = is_slot ? (unsigned)number : 0;
    return is_slot || call_fail(c, "ERR Invalid or out of range slot");
}

static bool choose_slots(call *c, const cluster *view, bool adding, size_t words_each, slot_set *chosen) {
    if ((c->argc - 2) % words_each) return call_fail_arity(c);
    for (size_t at = 2; at < c->argc; at += words_each) {
        unsigned first, last;
        if (!arg_slot(c, at, &first) || !arg_slot(c, at + words_each - 1, &last)) return false;
        if (first > last) {
            return call_failf(c, "ERR start slot number %u is greater than end slot number %u", first, last);
        }
        for (unsigned slot = first; slot <= last; slot++) {
            if (adding && view->owner[slot]) return call_failf(c, "ERR Slot %u is already busy", slot);
            if (!adding && !view->owner[slot]) return call_failf(c, "ERR Slot %u is already unassigned", slot);
            if (slot_set_has(chosen, slot)) return call_failf(c, "ERR Slot %u specified multiple times", slot);
            slot_set_put(chosen, slot, true);
        }
    }
    return !adding || node_is_master(view->myself) || call_fail(c, "ERR Only a master can be given slots.");
}

static bool change_slots(call *c, cluster *view, bool adding, size_t words_each) {
    slot_set chosen = {0};
    if (!choose_slots(c, view, adding, words_each, &chosen)) return false;
    cluster_drop_lost_keys(view, true);
    slot_set_each (slot, &chosen) {
        if (cluster_is_importing(view, slot)) cluster_open_slot(view, slot, NULL, false);
        cluster_set_owner(view, slot, adding ? view->myself : NULL);
    }
    if (adding) cluster_announce(view, 0);
    reply_ok(c->reply);
    return true;
}

bool cluster_addslots_command(call *c, cluster *view) { return change_slots(c, view, true, 1); }
bool cluster_delslots_command(call *c, cluster *view) { return change_slots(c, view, false, 1); }
bool cluster_addslotsrange_command(call *c, cluster *view) { return change_slots(c, view, true, 2); }
bool cluster_delslotsrange_command(call *c, cluster *view) { return change_slots(c, view, false, 2); }

bool cluster_flushslots_command(call *c, cluster *view) {
    if (db_size(live_db(0))) return call_fail(c, "ERR DB must be empty to perform CLUSTER FLUSHSLOTS.");
    cluster_free_slots_of(view, view->myself);
    reply_ok(c->reply);
    return true;
}

static bool check_master(call *c, const cluster_node *n) {
    return node_is_master(n) || call_fail(c, "ERR Target node is not a master");
}

static bool open_slot(call *c, cluster *view, unsigned slot, bool importing) {
    bool is_ours = view->owner[slot] == view->myself;
    if (!importing && !is_ours) return call_failf(c, "ERR I'm not the owner of hash slot %u", slot);
    if (importing && is_ours) return call_failf(c, "ERR I'm already the owner of hash slot %u", slot);
    cluster_node *partner = cluster_find(view, c->argv[4]);
    if (!partner) return call_failf(c, "ERR I don't know about node %.*s", SLICE_ARGS(c->argv[4]));
    if (!check_master(c, partner)) return false;
    cluster_open_slot(view, slot, partner, importing);
    return true;
}

static bool assign_slot(call *c, cluster *view, unsigned slot) {
    cluster_node *n;
    if (!arg_node(c, view, 4, &n) || !check_master(c, n)) return false;
    bool has_keys = cluster_keys_in(slot) > 0;
    if (has_keys && view->owner[slot] == view->myself && n != view->myself) {
        return call_failf(
            c, "ERR Can't assign hashslot %u to a different node while I still hold keys for this hash slot.", slot);
    }
    cluster_assign_slot(view, slot, n, has_keys);
    return true;
}

static bool set_slot(call *c, cluster *view, unsigned slot) {
    if (c->argc == 5 && arg_is(c, 3, "migrating")) return open_slot(c, view, slot, false);
    if (c->argc == 5 && arg_is(c, 3, "importing")) return open_slot(c, view, slot, true);
    if (c->argc == 5 && arg_is(c, 3, "node")) return assign_slot(c, view, slot);
    if (c->argc != 4 || !arg_is(c, 3, "stable")) {
        return call_fail(c, "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP");
    }
    cluster_open_slot(view, slot, NULL, false);
    return true;
}

bool cluster_setslot_command(call *c, cluster *view) {
    unsigned slot;
    /* A Valkey master repeats it to its replicas and waits for them. We learn the outcome from its claims. */
    if (c->client->flags & CLIENT_MASTER) {
        reply_ok(c->reply);
        return true;
    }
    if (!node_is_master(view->myself)) return call_fail(c, "ERR Please use SETSLOT only with masters.");
    if (!arg_slot(c, 2, &slot)) return false;
    if (slot_set_has(&view->lost_slots, slot)) cluster_drop_lost_keys(view, true);
    cluster_saving unsaved = view->unsaved;
    uint64_t epoch = view->myself->config_epoch;
    if (!set_slot(c, view, slot)) return false;
    /* A reshard takes four such steps for each slot, and tells every other master too. */
    bool may_amend = unsaved != SAVE_BEFORE_SENDING && epoch == view->myself->config_epoch;
    view->unsaved = may_amend && nodes_file_amend(view, slot) ? unsaved : SAVE_BEFORE_SENDING;
    reply_ok(c->reply);
    return true;
}

bool cluster_bumpepoch_command(call *c, cluster *view) {
    bool bumped = cluster_bump_epoch(view);
    reply_statusf(c->reply, "%s %" PRIu64, bumped ? "BUMPED" : "STILL", view->myself->config_epoch);
    return true;
}

bool cluster_set_config_epoch_command(call *c, cluster *view) {
    int64_t epoch;
    if (!arg_int(c, 2, &epoch)) return false;
    if (epoch < 0) return call_failf(c, "ERR Invalid config epoch specified: %" PRId64, epoch);
    if (view->node_count > 1) {
        return call_fail(c, "ERR The user can assign a config epoch only when the node does not know any other node.");
    }
    if (view->myself->config_epoch) return call_fail(c, "ERR Node config epoch is already non-zero");
    cluster_set_config_epoch(view, (uint64_t)epoch);
    log_notice("configEpoch set to %" PRId64 " via CLUSTER SET-CONFIG-EPOCH", epoch);
    reply_ok(c->reply);
    return true;
}
