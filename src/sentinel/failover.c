#include "sentinel/failover.h"

#include "base/checked.h"
#include "sentinel/choice.h"
#include "sentinel/contact.h"
#include "sentinel/election.h"
#include "sentinel/events.h"
#include "sentinel/handover.h"
#include "sentinel/hello.h"
#include "sentinel/shards.h"
#include "sentinel/watch.h"

enum { LONGEST_ELECTION = 10000, LONGEST_WITHOUT_PROGRESS = 10000, PROGRESS_POLL = 100, TAKEOVER_RETRY = 1000 };

static void enter(shard *sh, failover_stage stage) {
    sh->failover.stage = stage;
    sh->failover.stage_since = sh->sentinel->now;
}

static bool has_lasted(const shard *sh, int64_t ms) {
    return sentinel_since(sh->sentinel, sh->failover.stage_since) > ms;
}

void sentinel_failover_clear(shard *sh) {
    if (sh->failover.handover.stage == HANDOVER_DEMOTING) {
        sh->unsettled_successor = sh->failover.chosen;
        sh->unsettled_epoch = sh->failover.epoch;
    }
    chain_remove(&sh->failover.in_active);
    sh->failover = (failover_state){0};
    chain_each (member, &sh->replicas) instance_at(member)->repoint = REPOINT_NOT_SENT;
}

void sentinel_failover_abandon(shard *sh, const char *event, const char *why) {
    if (why) {
        instance_event(sh->master, LEVEL_WARNING, event, "#%s", why);
    } else {
        instance_alert(sh->master, event);
    }
    sentinel_failover_clear(sh);
}

static void begin(shard *sh) {
    sh->failover.epoch = sh->sentinel->epoch;
    chain_append(&sh->sentinel->active_failovers, &sh->failover.in_active);
    enter(sh, FAILOVER_WAIT_START);
    instance_alert(sh->master, "+try-failover");
}

static void abandon_unsaved(shard *sh) {
    sentinel_failover_abandon(sh, "-failover-abort-not-elected", "the config file cannot be saved");
}

void sentinel_failover_if_due(shard *sh) {
    sentinel *s = sh->sentinel;
    if (!sh->agreed_down_at || sh->failover.stage != FAILOVER_NONE) return;
    if (sh->last_try_at && sentinel_since(s, sh->last_try_at) <= saturating_mul(sh->options.failover_timeout, 2))
        return;
    if (!sentinel_next_epoch(sh)) return;
    begin(sh);
    shard_hold_off(sh);
    if (shard_vote(sh, slice_of(s->id), sh->failover.epoch)) {
        shard_ask_peers(sh, true);
    } else {
        abandon_unsaved(sh);
    }
}

failover_verdict sentinel_failover_by_command(shard *sh, bool force) {
    sentinel *s = sh->sentinel;
    if (sh->failover.stage != FAILOVER_NONE) return FAILOVER_IN_PROGRESS;
    if (!shard_best_replica(sh, NULL)) return FAILOVER_NO_REPLICA;
    sentinel_event(s, sh, LEVEL_WARNING, NULL, "Executing user requested FAILOVER of '%s'", sh->name);
    if (!sentinel_next_epoch(sh)) return FAILOVER_NO_EPOCH;
    begin(sh);
    sh->failover.by_command = sh->failover.reply_is_unsent = true;
    sh->failover.planned = !force;
    sh->failover.forced = force;
    if (shard_vote(sh, slice_of(s->id), sh->failover.epoch)) return FAILOVER_BEGUN;
    abandon_unsaved(sh);
    return FAILOVER_NOT_SAVED;
}

/* False if the host has let a simulated crash return. */
static bool survive(sentinel *s, unsigned crash_point) {
    if (!(s->crash_points & crash_point)) return true;
    s->host->crash(s);
    return false;
}

static void await_votes(shard *sh) {
    bool must_reply_first = sh->failover.reply_is_unsent && (sh->sentinel->crash_points & CRASH_AFTER_ELECTION);
    sh->failover.reply_is_unsent = false;
    if (must_reply_first) return;
    if (!sh->failover.by_command && !shard_won_election(sh)) {
        if (has_lasted(sh, min_i64(LONGEST_ELECTION, sh->options.failover_timeout))) {
            sentinel_failover_abandon(sh, "-failover-abort-not-elected", NULL);
        }
        return;
    }
    instance_alert(sh->master, "+elected-leader");
    if (!survive(sh->sentinel, CRASH_AFTER_ELECTION)) return;
    enter(sh, FAILOVER_SELECT);
    instance_alert(sh->master, "+failover-state-select-slave");
}

static void select_replica(shard *sh) {
    failover_state *f = &sh->failover;
    instance *chosen = f->planned ? handover_find_successor(sh) : NULL;
    if (f->stage == FAILOVER_NONE || (f->planned && !chosen)) return;
    if (!chosen) {
        if (!f->survey_ticket) shard_begin_survey(sh);
        if (!shard_survey_is_over(sh)) return;
        chosen = shard_best_replica(sh, NULL);
    }
    if (!chosen) {
        if (sh->sentinel->now < f->takeover_until) return;
        sentinel_failover_abandon(sh, "-failover-abort-no-good-slave", NULL);
        return;
    }
    f->chosen = chosen;
    instance_alert(chosen, "+selected-slave");
    enter(sh, FAILOVER_SEND_PROMOTION);
    instance_note(chosen, "+failover-state-send-slaveof-noone");
}

static void abandon_if_late(shard *sh) {
    if (sh->failover.stage == FAILOVER_NONE || !has_lasted(sh, sh->options.failover_timeout)) return;
    sentinel_failover_abandon(sh, "-failover-abort-slave-timeout", NULL);
}

/* The fence stops the old master for good, so a handover's lease no longer matters. */
static uint64_t send_takeover(shard *sh) {
    failover_state *f = &sh->failover;
    int64_t now = sh->sentinel->now;
    f->planned = false;
    f->handover = (handover_state){0};
    if (!f->takeover_until) f->takeover_until = saturating_add(now, sh->options.failover_timeout);
    return instance_send_takeover(f->chosen, max_i64(f->takeover_until - now, 1));
}

static void send_promotion(shard *sh) {
    failover_state *f = &sh->failover;
    if ((f->planned && !handover_drain(sh)) || f->chosen->contact->commands.state != LINK_OPEN) {
        abandon_if_late(sh);
        return;
    }
    f->promotion_ticket =
        f->chosen->report.term && !f->forced ? send_takeover(sh) : instance_send_role(f->chosen, NULL);
    enter(sh, FAILOVER_WAIT_PROMOTION);
    instance_note(f->chosen, "+failover-state-wait-promotion");
}

/* A takeover waits while too many nodes are away, so its candidate may well fail meanwhile. Then another is chosen. */
static void watch_takeover(shard *sh) {
    failover_state *f = &sh->failover;
    bool has_given_up = f->chosen->info_ticket >= f->promotion_ticket && !f->chosen->report.is_taking_over;
    if (sh->sentinel->now > f->takeover_until) {
        sentinel_failover_abandon(sh, "-failover-abort-slave-timeout",
                                  "too few nodes were in reach to be sure of every confirmed write");
    } else if ((f->chosen->is_down || has_given_up) && has_lasted(sh, TAKEOVER_RETRY)) {
        f->survey_ticket = 0;
        enter(sh, FAILOVER_SELECT);
    } else {
        instance_poll_info(f->chosen, has_lasted(sh, TAKEOVER_RETRY) ? PROGRESS_POLL : 0);
    }
}

static void finish_takeover(shard *sh) {
    instance_finish_takeover(sh->failover.chosen);
    if (sh->master->contact->commands.state != LINK_OPEN) return;
    instance_send_role(sh->master, &sh->failover.chosen->address);
    if (sh->failover.by_command) SEND(sh->master, NULL, "CLIENT", "UNPAUSE");
}

static void await_promotion(shard *sh) {
    failover_state *f = &sh->failover;
    bool is_promoted = f->chosen->report.is_master && f->chosen->info_ticket >= f->promotion_ticket;
    if (f->takeover_until && !is_promoted) {
        watch_takeover(sh);
        return;
    }
    if (!(f->planned ? handover_demote(sh, is_promoted) : is_promoted)) {
        abandon_if_late(sh);
        return;
    }
    if (f->takeover_until) finish_takeover(sh);
    sh->config_epoch = f->epoch;
    enter(sh, FAILOVER_REPOINT);
    if (!sentinel_save(sh->sentinel)) sh->sentinel->unsaved = true;
    instance_alert(f->chosen, "+promoted-slave");
    if (!survive(sh->sentinel, CRASH_AFTER_PROMOTION)) return;
    instance_alert(sh->master, "+failover-state-reconf-slaves");
    shard_tell_clients(sh, "leader", &sh->master->address, &f->chosen->address);
    shard_send_hellos(sh);
}

static void follow_progress(instance *replica) {
    const sentinel *s = sentinel_of(replica);
    if (replica->repoint == REPOINT_SENT && instance_follows(replica, &replica->shard->failover.chosen->address)) {
        replica->repoint = REPOINT_UNDER_WAY;
        instance_note(replica, "+slave-reconf-inprog");
    }
    if (replica->repoint == REPOINT_UNDER_WAY && replica->report.link_is_up) {
        replica->repoint = REPOINT_DONE;
        instance_note(replica, "+slave-reconf-done");
    }
    if (replica->repoint == REPOINT_SENT && sentinel_since(s, replica->repointed_at) > LONGEST_WITHOUT_PROGRESS) {
        replica->repoint = REPOINT_DONE;
        instance_note(replica, "-slave-reconf-sent-timeout");
    }
}

static bool is_being_repointed(const instance *replica) {
    return replica->repoint == REPOINT_SENT || replica->repoint == REPOINT_UNDER_WAY;
}

static bool repoint(instance *replica, const char *event) {
    const instance *promoted = replica->shard->failover.chosen;
    if (replica == promoted || replica->repoint != REPOINT_NOT_SENT) return false;
    if (replica->contact->commands.state != LINK_OPEN) return false;
    instance_send_role(replica, &promoted->address);
    replica->repoint = REPOINT_SENT;
    replica->repointed_at = sentinel_of(replica)->now;
    instance_note(replica, event);
    return true;
}

static void repoint_replicas(shard *sh) {
    const instance *promoted = sh->failover.chosen;
    int64_t busy = 0, unfinished = 0;
    chain_each (member, &sh->replicas) {
        instance *replica = instance_at(member);
        follow_progress(replica);
        if (is_being_repointed(replica)) instance_poll_info(replica, PROGRESS_POLL);
        busy += is_being_repointed(replica) && !replica->is_down;
        unfinished += replica != promoted && replica->repoint != REPOINT_DONE && !replica->is_down;
    }
    /* A master that confirms writes takes none until it has replicas. */
    int64_t most_busy = promoted->report.term ? INT64_MAX : sh->options.parallel_syncs;
    chain_each (member, &sh->replicas) {
        instance *replica = instance_at(member);
        if (busy < most_busy && repoint(replica, "+slave-reconf-sent")) busy += !replica->is_down;
    }
    bool is_late = has_lasted(sh, sh->options.failover_timeout);
    if (unfinished && !is_late) return;
    if (unfinished) instance_alert(sh->master, "+failover-end-for-timeout");
    instance_alert(sh->master, "+failover-end");
    chain_each (member, &sh->replicas) repoint(instance_at(member), "+slave-reconf-sent-be");
    enter(sh, FAILOVER_SWITCH);
}

static void take_step(shard *sh) {
    switch (sh->failover.stage) {
    case FAILOVER_WAIT_START: await_votes(sh); break;
    case FAILOVER_SELECT: select_replica(sh); break;
    case FAILOVER_SEND_PROMOTION: send_promotion(sh); break;
    case FAILOVER_WAIT_PROMOTION: await_promotion(sh); break;
    case FAILOVER_REPOINT: repoint_replicas(sh); break;
    case FAILOVER_NONE:
    case FAILOVER_SWITCH: break;
    }
}

void sentinel_failover_advance(shard *sh, bool at_tick) {
    failover_state *f = &sh->failover;
    if (f->stage == FAILOVER_SWITCH && at_tick) shard_switch(sh, &f->chosen->address);
    if (f->stage != FAILOVER_NONE && f->stage < FAILOVER_REPOINT && sh->config_epoch > f->epoch) {
        sentinel_failover_abandon(sh, "-failover-abort-not-elected", "a later epoch has confirmed the master");
    }
    for (failover_stage before = FAILOVER_NONE; f->stage != before;) {
        before = f->stage;
        take_step(sh);
    }
}
