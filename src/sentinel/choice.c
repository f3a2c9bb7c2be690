#include "sentinel/choice.h"

#include <strings.h>

#include "base/checked.h"
#include "sentinel/contact.h"
#include "sentinel/watch.h"

enum { OLDEST_PONG = 5 * PING_PERIOD, OLDEST_INFO = 3 * INFO_PERIOD, OLDEST_URGENT_INFO = 5000, LONGEST_SURVEY = 500 };

static bool is_reachable(const instance *replica) { return !replica->is_down && contact_is_connected(replica); }

/* It is held down late after TILT, or if it has turned replica. Its replicas were cut off all that time, blamelessly.
 */
static int64_t time_out_of_service(const instance *master) {
    if (!master->is_down) return 0;
    int64_t since = min_i64(master->went_down_at,
                            saturating_add(master->contact->good_reply_at, master->shard->options.down_after));
    if (!master->report.is_master) since = min_i64(since, master->role_since - INFO_PERIOD);
    return sentinel_since(sentinel_of(master), since);
}

/* One without a ledger cannot fence, so only a stock one stands, and only if it can be compared with all that could. */
static bool must_give_way(const instance *replica) {
    const shard *sh = replica->shard;
    if (replica->report.term || sh->failover.forced) return false;
    bool must = replica->report.confirms && sh->master->report.term;
    chain_each (member, &sh->replicas) {
        const server_report *other = &instance_at(member)->report;
        bool is_comparable = !replica->report.confirms && !other->is_master && is_reachable(instance_at(member)) &&
                             strcmp(other->history_id, replica->report.history_id) == 0;
        must |= other->term && !is_comparable;
    }
    return must;
}

bool replica_may_be_promoted(const instance *replica) {
    const sentinel *s = sentinel_of(replica);
    const instance *master = replica->shard->master;
    int64_t longest_link_down =
        saturating_add(saturating_mul(replica->shard->options.down_after, 10), time_out_of_service(master));
    /* From Redis 6.2 on, a link that was never up has been down for -1 seconds. */
    bool has_data = replica->report.link_down_ms >= 0 && replica->report.link_down_ms <= longest_link_down;
    has_data |= replica->report.term != 0; /* it takes what it lacks from the others */
    return is_reachable(replica) && replica->report.priority != 0 && has_data && !must_give_way(replica) &&
           sentinel_since(s, replica->contact->good_reply_at) <= OLDEST_PONG &&
           sentinel_since(s, replica->info_at) <= (master->is_down ? OLDEST_URGENT_INFO : OLDEST_INFO);
}

/* One that calls itself a master may have any history, so its offset says nothing. */
static int64_t replicated(const instance *replica) { return replica->report.is_master ? 0 : replica->report.offset; }

static int compare_i64(int64_t a, int64_t b) { return (a > b) - (a < b); }

/* Where writes are confirmed, the one that is furthest on wins, whatever its priority. */
static int compare_progress(const instance *a, const instance *b) {
    const server_report *x = &a->report, *y = &b->report;
    if (x->term && y->term) return x->term != y->term ? compare_i64(x->term, y->term) : compare_i64(x->step, y->step);
    if (!x->term && !y->term && !a->shard->master->report.term) return 0;
    return replicated(a) != replicated(b) ? compare_i64(replicated(a), replicated(b)) : compare_i64(x->term, y->term);
}

static bool is_better(const instance *a, const instance *b) {
    int progress = a->shard->failover.planned ? 0 : compare_progress(a, b);
    if (progress) return progress > 0;
    if (a->report.priority != b->report.priority) return a->report.priority < b->report.priority;
    if (replicated(a) != replicated(b)) return replicated(a) > replicated(b);
    return strcasecmp(a->report.run_id, b->report.run_id) < 0;
}

instance *shard_best_replica(const shard *sh, bool (*test)(const instance *replica)) {
    instance *best = NULL;
    chain_each (member, &sh->replicas) {
        instance *replica = instance_at(member);
        if (!replica_may_be_promoted(replica) || (test && !test(replica))) continue;
        if (!best || is_better(replica, best)) best = replica;
    }
    return best;
}

void shard_begin_survey(shard *sh) {
    sh->failover.survey_ticket = sh->sentinel->tickets + 1;
    sh->failover.stage_since = sh->sentinel->now;
    chain_each (member, &sh->replicas) instance_ask_info(instance_at(member));
}

bool shard_survey_is_over(const shard *sh) {
    if (sentinel_since(sh->sentinel, sh->failover.stage_since) > LONGEST_SURVEY) return true;
    chain_each (member, &sh->replicas) {
        const instance *replica = instance_at(member);
        if (is_reachable(replica) && replica->info_ticket < sh->failover.survey_ticket) return false;
    }
    return true;
}
