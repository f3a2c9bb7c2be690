#include "cluster/core/failure.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "cluster/core/send.h"

enum {
    ROUTINE_PING_MS = 1000,
    ROUTINE_PING_SAMPLE = 5,
    HEARSAY_LEAD_MS = 500,
    STALL_MS = 500,
    COLLECTORS = 2,
    START_HOLD_MS = 2000,
    LEAST_REJOIN_HOLD_MS = 500,
    MOST_REJOIN_HOLD_MS = 5000
};

unsigned cluster_count_reports(const cluster *c, cluster_node *n) {
    for (size_t i = n->report_count; i-- > 0;) {
        if (c->now - n->reports[i].at > 2 * c->options.node_timeout) n->reports[i] = n->reports[--n->report_count];
    }
    return n->report_count;
}

static void fail_if_agreed(cluster *c, cluster_node *n) {
    if (!(n->flags & NODE_SUSPECTED)) return;
    if (cluster_count_reports(c, n) + node_is_master(c->myself) < cluster_majority(c)) return;
    log_notice("Marking node %s as failing (quorum reached).", n->id.text);
    cluster_set_doubt(c, n, NODE_FAILED);
    if (!node_is_master(c->myself)) return;
    packet p = cluster_new_packet(c, PACKET_FAIL);
    p.subject = n->id;
    cluster_send_to_all(c, &p);
}

static void add_report(cluster *c, cluster_node *n, cluster_node *reporter) {
    node_withdraw_report(n, reporter);
    n->reports = mem_realloc_array(n->reports, n->report_count + 1, sizeof *n->reports);
    n->reports[n->report_count++] = (failure_report){reporter, c->now};
    fail_if_agreed(c, n);
}

void cluster_hear_opinion(cluster *c, cluster_node *sender, cluster_node *n, const gossip_entry *entry) {
    if (entry->flags & NODE_DOUBTED) {
        if (node_is_master(sender)) add_report(c, n, sender);
        return;
    }
    node_withdraw_report(n, sender);
    if (n->ping_sent || (n->flags & NODE_DOUBTED) || cluster_count_reports(c, n)) return;
    int64_t pong = (int64_t)entry->pong_received * 1000 - c->unix_shift;
    if (entry->pong_received && pong > n->pong_received && pong <= c->now + HEARSAY_LEAD_MS) n->pong_received = pong;
}

void cluster_hear_fail(cluster *c, const cluster_node *sender, const packet *p) {
    cluster_node *n = cluster_find(c, node_id_slice(&p->subject));
    if (!n || (n->flags & (NODE_MYSELF | NODE_FAILED | NODE_HANDSHAKE))) return;
    log_notice("FAIL message received from %s about %s", sender->id.text, n->id.text);
    cluster_set_doubt(c, n, NODE_FAILED);
}

void cluster_hear_pong(cluster *c, cluster_node *n) {
    n->pong_received = c->now;
    n->ping_sent = 0;
    if (n->flags & NODE_FAILED) {
        /* Its replicas get time to finish replacing it. */
        if (node_is_voter(n) && c->now - n->failed_at <= 2 * c->options.node_timeout) return;
        log_notice("Clear FAIL state for node %s: it is reachable again.", n->id.text);
    }
    cluster_set_doubt(c, n, 0);
}

static bool is_idle(const cluster_node *n) { return n->link && !n->ping_sent && !(n->flags & NODE_HANDSHAKE); }

static void send_routine_ping(cluster *c) {
    if (c->now < c->routine_ping_at) return;
    c->routine_ping_at = max_i64(c->routine_ping_at, c->now - ROUTINE_PING_MS / 2) + ROUTINE_PING_MS;
    cluster_node *stalest = NULL;
    for (int i = 0; i < ROUTINE_PING_SAMPLE; i++) {
        cluster_node *n = c->nodes[random_below(c->node_count)];
        if (is_idle(n) && (!stalest || n->pong_received < stalest->pong_received)) stalest = n;
    }
    if (stalest) cluster_ping(c, stalest);
}

/* For how long a ping has been unanswered with nothing else coming from that node either. */
static int64_t silence_of(const cluster *c, const cluster_node *n) {
    return n->ping_sent ? c->now - max_i64(n->ping_sent, n->heard_at) : 0;
}

static void keep_in_touch(cluster *c, cluster_node *n) {
    int64_t timeout = c->options.node_timeout;
    /* A node whose own messages still come gets longer, but a dead link to it would swallow our votes for ever. */
    bool is_stuck = silence_of(c, n) > timeout / 2 || (n->ping_sent && c->now - n->ping_sent > timeout);
    if (is_stuck && n->link && c->now - n->link->created_at > timeout) cluster_drop_link(c, n);
    if (!n->link) {
        n->link = n->flags & NODE_NO_ADDRESS ? NULL : c->host->dial(c, &n->address);
        if (n->link) *n->link = (cluster_link){.dialled = n, .created_at = c->now};
        cluster_ping(c, n);
    } else if (is_idle(n) && c->now - n->pong_received > timeout / 2) {
        cluster_ping(c, n);
    }
}

/* Gossip would take up to half a timeout to bring enough reports together. So every master also tells the same few
 * voters at once, which costs a message or two each. */
static void tell_collectors(cluster *c) {
    packet p = cluster_new_bulletin(c);
    const cluster_node *previous = NULL;
    for (int told = 0; told < COLLECTORS; told++) {
        const cluster_node *next = NULL;
        cluster_each_node (n, c) {
            if (!node_is_voter(n) || (n->flags & NODE_DOUBTED)) continue;
            if (previous && node_id_compare(&n->id, &previous->id) <= 0) continue;
            if (!next || node_id_compare(&n->id, &next->id) < 0) next = n;
        }
        if (!next) return;
        cluster_send(c, next->link, &p);
        previous = next;
    }
}

void cluster_tick_failures(cluster *c) {
    /* After a stall of our own, the answers may be waiting unread. */
    bool was_stalled = c->now - c->ticked_at > STALL_MS, has_news = false;
    bool may_suspect = !was_stalled || c->was_stalled;
    c->was_stalled = was_stalled;
    c->ticked_at = c->now;
    cluster_each_node (n, c) {
        if (n == c->myself) continue;
        if (may_suspect || !n->ping_sent) keep_in_touch(c, n);
        if (!may_suspect || (n->flags & (NODE_DOUBTED | NODE_HANDSHAKE))) continue;
        if (silence_of(c, n) <= c->options.node_timeout) continue;
        log_verbose("Node %s is possibly failing", n->id.text);
        cluster_set_doubt(c, n, NODE_SUSPECTED);
        fail_if_agreed(c, n);
        if (n->flags & NODE_SUSPECTED) has_news = true;
    }
    if (has_news && node_is_master(c->myself)) tell_collectors(c);
    send_routine_ping(c);
}

/* A master that has just started or rejoined stays down for a while, to hear whether it was replaced. */
void cluster_judge_health(cluster *c) {
    bool is_held = node_is_master(c->myself) && !c->is_up;
    if (is_held && c->now - c->started_at < START_HOLD_MS) return;
    cluster_census census = cluster_take_census(c);
    bool is_covered = c->assigned_count == SLOT_COUNT && !census.failed_slots;
    bool has_majority = census.reachable_voters > census.voters / 2;
    if (!has_majority) c->in_minority_at = c->now;
    int64_t hold = max_i64(LEAST_REJOIN_HOLD_MS, min_i64(c->options.node_timeout, MOST_REJOIN_HOLD_MS));
    if (is_held && c->now - c->in_minority_at < hold) return;
    bool is_up = has_majority && (is_covered || !c->options.needs_full_coverage);
    if (is_up == c->is_up) return;
    c->is_up = is_up;
    c->routes_changed = true;
    log_notice("Cluster state changed: %s", is_up ? "ok" : "fail");
}
