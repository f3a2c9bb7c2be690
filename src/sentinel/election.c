#include "sentinel/election.h"

#include <inttypes.h>

#include "base/mem.h"
#include "base/random.h"
#include "sentinel/contact.h"
#include "sentinel/events.h"
#include "sentinel/shards.h"

enum { ANSWER_LIFE = 5 * ASK_PERIOD, MOST_DESYNC = 1000, MOST_PENDING = 1000 };

void sentinel_adopt_epoch(shard *sh, int64_t epoch) {
    sentinel *s = sh->sentinel;
    if (epoch <= s->epoch) return;
    s->epoch = epoch;
    s->unsaved = true;
    sentinel_event(s, sh, LEVEL_WARNING, "+new-epoch", "%" PRId64, epoch);
}

bool sentinel_next_epoch(shard *sh) {
    if (sh->sentinel->epoch == INT64_MAX) return false;
    sentinel_adopt_epoch(sh, sh->sentinel->epoch + 1);
    return true;
}

bool shard_vote(shard *sh, slice candidate, int64_t epoch) {
    sentinel *s = sh->sentinel;
    sentinel_adopt_epoch(sh, epoch);
    int64_t last_vote_epoch = sh->vote_epoch;
    if (epoch <= last_vote_epoch || epoch < s->epoch) return false;
    sh->vote_epoch = epoch;
    if (!sentinel_save(s)) {
        sh->vote_epoch = last_vote_epoch;
        return false;
    }
    sentinel_store_text(&sh->voted_for, candidate);
    sentinel_event(s, sh, LEVEL_WARNING, "+vote-for-leader", "%s %" PRId64, sh->voted_for, epoch);
    if (!sh->failover.by_command || strcmp(sh->voted_for, s->id) != 0) shard_hold_off(sh);
    return true;
}

void shard_hold_off(shard *sh) { sh->last_try_at = sh->sentinel->now + (int64_t)random_below(MOST_DESYNC); }

static bool is_for_us(const shard *sh, const char *voted_for, int64_t epoch) {
    return epoch == sh->failover.epoch && voted_for && strcmp(voted_for, sh->sentinel->id) == 0;
}

bool shard_won_election(const shard *sh) {
    size_t votes = is_for_us(sh, sh->voted_for, sh->vote_epoch);
    chain_each (member, &sh->peers) {
        votes += is_for_us(sh, instance_at(member)->voted_for, instance_at(member)->vote_epoch);
    }
    return votes >= shard_majority(sh) && (int64_t)votes >= sh->options.quorum;
}

static void take_answer(instance *peer, uint64_t ticket, resp_cursor reply) {
    resp_item whole = resp_next(&reply);
    if (whole.kind != RESP_ARRAY || whole.number != 3) return;
    resp_item down = resp_skip(&reply), leader = resp_skip(&reply), epoch = resp_skip(&reply);
    if (down.kind != RESP_INTEGER || leader.kind != RESP_STRING || epoch.kind != RESP_INTEGER) return;
    if (ticket < peer->shard->master->first_ticket) return;
    peer->answered_at = sentinel_of(peer)->now;
    peer->says_down = down.number == 1;
    if (slice_equal(leader.text, SLICE("*"))) return;
    if (peer->vote_epoch != epoch.number) {
        sentinel_event(sentinel_of(peer), NULL, LEVEL_WARNING, NULL, "%s voted for %.*s %" PRId64, peer->id,
                       SLICE_ARGS(leader.text), epoch.number);
    }
    sentinel_store_text(&peer->voted_for, leader.text);
    peer->vote_epoch = epoch.number;
}

void shard_ask_peers(shard *sh, bool at_once) {
    const sentinel *s = sh->sentinel;
    const endpoint *address = &sh->master->address;
    bool is_candidate = sh->failover.stage != FAILOVER_NONE;
    chain_each (member, &sh->peers) {
        instance *peer = instance_at(member);
        if (sentinel_since(s, peer->answered_at) > ANSWER_LIFE) {
            peer->says_down = false;
            sentinel_store_text(&peer->voted_for, SLICE(""));
        }
        if (!sh->master->is_down || !contact_is_connected(peer)) continue;
        if (!at_once && sentinel_since(s, peer->asked_at) < ASK_PERIOD) continue;
        if (contact_pending(peer->contact) >= MOST_PENDING) continue;
        peer->asked_at = s->now;
        SEND(peer, take_answer, "SENTINEL", "is-master-down-by-addr", sentinel_shown_host(s, address),
             DIGITS(address->port), DIGITS(is_candidate ? sh->failover.epoch : s->epoch), is_candidate ? s->id : "*");
    }
}

void shard_judge_agreement(shard *sh) {
    int64_t agreeing = 1;
    chain_each (member, &sh->peers) agreeing += instance_at(member)->says_down;
    bool is_down = sh->master->is_down && agreeing >= sh->options.quorum;
    if (is_down == (sh->agreed_down_at != 0)) return;
    sh->agreed_down_at = is_down ? sh->sentinel->now : 0;
    if (is_down) {
        instance_event(sh->master, LEVEL_WARNING, "+odown", "#quorum %" PRId64 "/%" PRId64, agreeing,
                       sh->options.quorum);
    } else {
        instance_alert(sh->master, "-odown");
    }
}

peer_answer sentinel_answer_peer(sentinel *s, slice host, int64_t port, int64_t epoch, slice candidate) {
    shard *sh = shard_find_by_address(s, host, port);
    peer_answer answer = {.is_down = sh && sh->master->is_down && !s->tilt_at, .voted_for = "*"};
    if (!sh || slice_equal(candidate, SLICE("*")) || !candidate.len || !sentinel_is_text(candidate)) return answer;
    shard_vote(sh, candidate, epoch);
    if (sh->voted_for) answer.voted_for = sh->voted_for;
    answer.vote_epoch = sh->vote_epoch;
    return answer;
}
