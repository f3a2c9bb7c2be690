#include "sentinel/handover.h"

#include <inttypes.h>
#include <stdio.h>

#include "sentinel/choice.h"
#include "sentinel/contact.h"
#include "sentinel/events.h"
#include "sentinel/failover.h"
#include "sentinel/hello.h"
#include "sentinel/shards.h"
#include "sentinel/watch.h"

enum {
    LONGEST_APPROACH = 5000,
    APPROACH_POLL = 10,
    LONGEST_UNCONNECTED = 2000,
    /* Where writes alone can be paused, the demotion ends the pause. */
    BUDGET = 900,
    MARGIN = 1100,
    /* Before Redis 6.2 a pause holds every command and always lasts the whole lease. */
    FULL_PAUSE_BUDGET = 300,
    FULL_PAUSE_MARGIN = 300,
    LEAST_BUDGET = 100,
    LEAST_MARGIN = 200
};

static handover_state *handover_of(const instance *master) { return &master->shard->failover.handover; }

static void give_up(shard *sh, const char *format, ...) PRINTF_LIKE(2, 3);
static void give_up(shard *sh, const char *format, ...) {
    buf why = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&why, format, args);
    va_end(args);
    buf_add_text(&why, "; the master stays, and FORCE would fail over at the risk of losing writes");
    sentinel_failover_abandon(sh, "-failover-abort-handover", buf_text(&why));
    buf_free(&why);
}

/* A pause also holds up the peers' PINGs, so the lease stays below down-after-milliseconds. */
static void plan_times(handover_state *h, int64_t down_after) {
    bool writes_only = h->pauses_writes_only;
    h->budget = writes_only ? min_i64(down_after / 2, BUDGET) : min_i64(down_after / 4, FULL_PAUSE_BUDGET);
    h->budget = max_i64(h->budget, LEAST_BUDGET);
    h->lease = h->budget + max_i64(min_i64(down_after / 4, writes_only ? MARGIN : FULL_PAUSE_MARGIN), LEAST_MARGIN);
}

static bool is_current(const instance *master, uint64_t ticket) {
    return handover_of(master)->stage != HANDOVER_NONE && ticket >= handover_of(master)->ticket;
}

static void note_refusal(instance *master, uint64_t ticket, resp_cursor reply) {
    handover_state *h = handover_of(master);
    resp_item answer = resp_next(&reply);
    if (answer.kind != RESP_ERROR || !is_current(master, ticket) || h->refusal[0]) return;
    snprintf(h->refusal, sizeof h->refusal, "%.*s", SLICE_ARGS(answer.text));
}

static void take_probe(instance *master, uint64_t ticket, resp_cursor reply) {
    if (is_current(master, ticket)) handover_of(master)->pauses_writes_only = resp_next(&reply).kind == RESP_STATUS;
}

static void begin_step(shard *sh, handover_stage stage) {
    sh->failover.handover.stage = stage;
    sh->failover.handover.ticket = sh->sentinel->tickets + 1;
}

/* The demotion is rehearsed: were the master to refuse it later, the hello behind it would still be published. */
static void begin_round(shard *sh) {
    instance *master = sh->master;
    begin_step(sh, HANDOVER_MARKING);
    if (!sh->failover.handover.master_answered) {
        SEND(master, take_probe, "CLIENT", "PAUSE", "0", "WRITE");
        instance_queue_role(master, &master->address, note_refusal);
        SEND(master, note_refusal, "DISCARD");
    }
    instance_ask_info(master);
    sh->failover.handover.round_at = sh->sentinel->now;
}

static void take_mark(shard *sh, handover_stage next) {
    sh->failover.handover.mark = sh->master->report.offset;
    begin_step(sh, next);
}

/* The leader of the previous failover may be about to repoint such a replica, which would undo its promotion. */
static bool follows_another_replica(const instance *replica) {
    chain_each (member, &replica->shard->replicas) {
        if (instance_follows(replica, &instance_at(member)->address)) return true;
    }
    return false;
}

static bool has_reached_mark(const instance *replica) {
    const instance *master = replica->shard->master;
    const server_report *r = &replica->report;
    return replica->info_ticket >= handover_of(master)->ticket && !r->is_master && r->link_is_up &&
           strcmp(r->history_id, master->report.history_id) == 0 && r->offset >= handover_of(master)->mark &&
           !follows_another_replica(replica);
}

static void go_on_unplanned(shard *sh, const char *why) {
    instance_event(sh->master, LEVEL_WARNING, NULL, "%s, so it is failed over without stopping its writes", why);
    sh->failover.planned = false;
    sh->failover.handover = (handover_state){0};
}

static bool gave_up_for_refusal(shard *sh) {
    if (!sh->failover.handover.refusal[0]) return false;
    give_up(sh, "the master answered '%s'", sh->failover.handover.refusal);
    contact_drop(sh->master->contact); /* it may be left in a transaction */
    return true;
}

/* Operators stop a master's writes by pointing it at nothing, or at a replica. But if it follows a real master, another
 * failover has overtaken this one, and writes go there. */
static void judge_demoted_master(shard *sh) {
    if (!sh->failover.survey_ticket) shard_begin_survey(sh);
    if (!shard_survey_is_over(sh)) return;
    bool is_overtaken = sh->master->report.link_is_up;
    chain_each (member, &sh->replicas) {
        const instance *replica = instance_at(member);
        bool may_be_master = replica->report.is_master || replica->info_ticket < sh->failover.survey_ticket;
        is_overtaken |= may_be_master && instance_follows(sh->master, &replica->address);
    }
    if (is_overtaken) {
        give_up(sh, "the master has become a replica");
    } else {
        go_on_unplanned(sh, "is a replica");
    }
}

/* Priority is how operators name the successor, so one with a worse priority never stands in for a slow one. */
static instance *close_in(shard *sh) {
    handover_state *h = &sh->failover.handover;
    const instance *preferred = shard_best_replica(sh, NULL);
    instance *ready = shard_best_replica(sh, has_reached_mark);
    if (ready && ready->report.priority == preferred->report.priority) {
        if (sentinel_since(sh->sentinel, h->round_at) <= h->budget / 2) return ready;
        begin_round(sh);
        return NULL;
    }
    chain_each (member, &sh->replicas) {
        instance *replica = instance_at(member);
        if (!preferred || replica->report.priority != preferred->report.priority) continue;
        instance_poll_info(replica, replica->info_ticket < h->ticket ? 0 : APPROACH_POLL);
    }
    return NULL;
}

instance *handover_find_successor(shard *sh) {
    handover_state *h = &sh->failover.handover;
    const instance *master = sh->master;
    int64_t waited = sentinel_since(sh->sentinel, sh->failover.stage_since);
    int64_t longest = min_i64(LONGEST_APPROACH, sh->options.failover_timeout);
    bool is_connected = master->contact->commands.state == LINK_OPEN;
    if (master->is_down || (!h->master_answered && waited > (is_connected ? longest : LONGEST_UNCONNECTED))) {
        go_on_unplanned(sh, "cannot be reached");
        return NULL;
    }
    if (gave_up_for_refusal(sh)) return NULL;
    if (waited > longest) {
        give_up(sh, "no replica came close to the master within %" PRId64 " ms", longest);
        return NULL;
    }
    if (h->stage == HANDOVER_NONE || !contact_still_carries(master->contact, h->ticket)) {
        if (is_connected) begin_round(sh);
        return NULL;
    }
    if (h->stage == HANDOVER_MARKING) {
        if (master->info_ticket < h->ticket) return NULL;
        h->master_answered = true;
        if (!master->report.is_master) {
            judge_demoted_master(sh);
            return NULL;
        }
        plan_times(h, sh->options.down_after);
        take_mark(sh, HANDOVER_CLOSING_IN);
    }
    return close_in(sh);
}

static void take_pause(instance *master, uint64_t ticket, resp_cursor reply) {
    note_refusal(master, ticket, reply);
    resp_item results = resp_next(&reply);
    if (!is_current(master, ticket) || results.kind != RESP_ARRAY) return;
    for (int64_t i = 0; i < results.number; i++) {
        note_refusal(master, ticket, reply);
        resp_item result = resp_skip(&reply);
        if (result.kind == RESP_STRING) instance_take_info(master, ticket, result.text);
    }
    if (master->info_ticket == ticket && !handover_of(master)->refusal[0]) take_mark(master->shard, HANDOVER_DRAINING);
}

/* The demotion must wait out a full pause with everyone else. When it ends, 5.0 serves all in one turn, oldest
 * connection first, so the others are closed now. A write that still runs first is harmless but for a full sync: the
 * demotion closes its connection before the reply leaves. */
static void pause_master(shard *sh) {
    handover_state *h = &sh->failover.handover;
    instance *master = sh->master;
    begin_step(sh, HANDOVER_PAUSING);
    h->paused_at = sh->sentinel->now;
    SEND(master, note_refusal, "MULTI");
    if (h->pauses_writes_only) {
        SEND(master, note_refusal, "CLIENT", "PAUSE", DIGITS(h->lease), "WRITE");
    } else {
        SEND(master, note_refusal, "CLIENT", "PAUSE", DIGITS(h->lease));
        SEND(master, note_refusal, "CLIENT", "KILL", "TYPE", "normal");
    }
    SEND(master, note_refusal, "INFO");
    SEND(master, take_pause, "EXEC");
    instance_event(master, LEVEL_NOTICE, NULL, "is paused for at most %" PRId64 " ms", h->lease);
}

static bool pause_holds(shard *sh, int64_t limit, const char *awaited) {
    const handover_state *h = &sh->failover.handover;
    if (gave_up_for_refusal(sh)) return false;
    if (!contact_still_carries(sh->master->contact, h->ticket)) {
        give_up(sh, "the connection to the master was lost");
    } else if (!sh->master->report.is_master) {
        give_up(sh, "the master has become a replica");
    } else if (sentinel_since(sh->sentinel, h->paused_at) > limit) {
        give_up(sh, "%s within %" PRId64 " ms", awaited, limit);
    }
    return sh->failover.stage != FAILOVER_NONE;
}

bool handover_drain(shard *sh) {
    handover_state *h = &sh->failover.handover;
    if (h->stage == HANDOVER_CLOSING_IN) pause_master(sh);
    bool is_paused = h->stage == HANDOVER_DRAINING;
    /* The rest of the budget is for the promotion. */
    if (!pause_holds(sh, h->budget * 2 / 3, is_paused ? "the replica did not catch up" : "the master did not pause")) {
        return false;
    }
    if (!is_paused) return false;
    if (has_reached_mark(sh->failover.chosen)) return true;
    instance_poll_info(sh->failover.chosen, sh->failover.chosen->info_ticket < h->ticket ? 0 : HANDOVER_POLL);
    return false;
}

static void take_demotion(instance *master, uint64_t ticket, resp_cursor reply) {
    if (!is_current(master, ticket)) return;
    resp_item result = resp_next(&reply);
    if (result.kind == RESP_ARRAY && result.number > 0) result = resp_next(&reply);
    if (result.kind == RESP_ERROR) {
        instance_event(master, LEVEL_WARNING, NULL, "refuses to step down, so writes to it may be lost: %.*s",
                       SLICE_ARGS(result.text));
    }
    handover_of(master)->stage = HANDOVER_DEMOTED;
}

static void demote(shard *sh) {
    sentinel *s = sh->sentinel;
    const handover_state *h = &sh->failover.handover;
    instance *master = sh->master;
    const endpoint *successor = &sh->failover.chosen->address;
    begin_step(sh, HANDOVER_DEMOTING);
    s->host->limit_delivery(&master->contact->commands, (h->lease - sentinel_since(s, h->paused_at)) * 3 / 4);
    instance_queue_role(master, successor, NULL);
    SEND(master, take_demotion, "EXEC");
    if (h->pauses_writes_only) SEND(master, NULL, "CLIENT", "UNPAUSE");
    instance_send_hello_of(master, successor, sh->failover.epoch);
    instance_ask_info(master);
    contacts_flush(s);
}

bool handover_demote(shard *sh, bool successor_is_promoted) {
    const handover_state *h = &sh->failover.handover;
    const instance *master = sh->master;
    if (h->stage == HANDOVER_DRAINING) {
        if (pause_holds(sh, h->budget, "the replica was not promoted") && successor_is_promoted) demote(sh);
        return false;
    }
    if (h->stage == HANDOVER_DEMOTED) return true;
    /* The reply was lost with its connection. The first INFO over the next one tells what happened. */
    if (master->info_ticket < h->ticket) return false;
    if (instance_follows(master, &sh->failover.chosen->address)) return true;
    give_up(sh, "the connection to the master was lost");
    return false;
}

void handover_distrust_clock(shard *sh) {
    handover_stage stage = sh->failover.handover.stage;
    if (stage != HANDOVER_NONE && stage < HANDOVER_DEMOTING) give_up(sh, "this Sentinel is in TILT");
}

void handover_settle(shard *sh) {
    const instance *successor = sh->unsettled_successor;
    if (!successor || sh->failover.stage != FAILOVER_NONE || sh->config_epoch >= sh->unsettled_epoch) return;
    if (!successor->report.is_master || !instance_follows(sh->master, &successor->address)) return;
    endpoint old = sh->master->address;
    sh->config_epoch = sh->unsettled_epoch;
    shard_switch(sh, &successor->address);
    shard_tell_clients(sh, "leader", &old, &sh->master->address);
    shard_send_hellos(sh);
}
