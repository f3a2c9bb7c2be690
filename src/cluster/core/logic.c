#include "cluster/core/logic.h"

#include "cluster/core/claims.h"
#include "cluster/core/election.h"
#include "cluster/core/failure.h"
#include "cluster/core/membership.h"
#include "cluster/core/send.h"

static void hear_header(cluster *c, cluster_node *sender, const packet *p) {
    cluster_hear_epochs(c, sender, p);
    cluster_hear_pause(c, sender, p);
}

static void receive_gossip(cluster *c, cluster_link *link, const packet *p, cluster_node *known) {
    bool was_dialled = link->dialled;
    cluster_node *sender = cluster_identify(c, link, p, known);
    if (was_dialled && !link->dialled) return;
    if (sender) {
        hear_header(c, sender, p);
        cluster_hear_extensions(c, p, sender);
        cluster_hear_role(c, sender, p);
        if (was_dialled && p->type == PACKET_PONG) cluster_hear_pong(c, sender);
    }
    if (p->type != PACKET_PONG) cluster_send_gossip(c, link, PACKET_PONG, sender);
    if (sender || (p->type == PACKET_MEET && !known)) cluster_hear_gossip(c, p, sender);
}

void cluster_receive(cluster *c, cluster_link *link, const packet *p) {
    c->received[p->type]++;
    if (p->anonymous) return;
    cluster_node *sender = cluster_find(c, node_id_slice(&p->sender));
    if (sender && (sender->flags & NODE_HANDSHAKE)) return; /* an ID that we made up */
    if (packet_has_gossip(p->type)) {
        receive_gossip(c, link, p, sender);
        return;
    }
    if (!sender || sender == c->myself) return;
    hear_header(c, sender, p);
    switch (p->type) {
    case PACKET_FAIL: cluster_hear_fail(c, sender, p); break;
    case PACKET_UPDATE: cluster_hear_update(c, p); break;
    case PACKET_VOTE_REQUEST: cluster_hear_vote_request(c, link, sender, p); break;
    case PACKET_VOTE: cluster_hear_vote(c, sender, p); break;
    case PACKET_HANDOVER: cluster_hear_handover_request(c, sender); break;
    default: break;
    }
}

void cluster_link_lost(cluster_link *link) {
    if (link->dialled) link->dialled->link = NULL;
    link->dialled = NULL;
}

void cluster_tick(cluster *c) {
    cluster_tick_membership(c);
    cluster_tick_failures(c);
    cluster_tick_failovers(c);
    cluster_tick_replica_migration(c);
    c->unsettled = true;
}

void cluster_settle(cluster *c) {
    if (!c->unsettled && !c->handover.until) return;
    cluster_follow_chain(c);
    cluster_advance_failovers(c);
    cluster_judge_health(c);
    cluster_send_announcement_if_due(c);
    c->unsettled = false;
}
