#include "sentinel/contact.h"

#include <stdio.h>

#include "base/mem.h"
#include "base/num.h"
#include "base/panic.h"
#include "resp/encode.h"
#include "sentinel/hello.h"

enum { REDIAL_PERIOD = 1000, YOUNGEST_TO_DROP = 15000, LONGEST_SILENCE = 3 * HELLO_PERIOD, MOST_WORDS = 8 };

typedef struct {
    answer_handler *handler;
    instance *from;
    uint64_t ticket;
} awaited_reply;

static awaited_reply *awaited(const sentinel_link *link) { return (awaited_reply *)(void *)link->awaited.data; }
static size_t awaited_count(const sentinel_link *link) { return link->awaited.len / sizeof(awaited_reply); }
size_t contact_pending(const contact *c) { return awaited_count(&c->commands) - c->commands.answered; }

contact *contact_new(sentinel *s) {
    contact *c = mem_zalloc(sizeof *c);
    c->sentinel = s;
    c->commands.contact = c->subscription.contact = c;
    c->replied_at = c->good_reply_at = c->unanswered_since = s->now;
    return c;
}

static void flush(sentinel_link *link) {
    if (link->outbox_count) link->contact->sentinel->host->send(link, buf_slice(&link->outbox), link->outbox_count);
    link->outbox.len = link->outbox_count = 0;
    chain_remove(&link->in_outgoing);
}

void contacts_flush(sentinel *s) {
    chain_each (member, &s->outgoing) flush(container_of(member, sentinel_link, in_outgoing));
}

static void close_link(sentinel_link *link) {
    if (link->state == LINK_CLOSED) return;
    link->contact->sentinel->host->hang_up(link);
    link->state = LINK_CLOSED;
    chain_remove(&link->in_outgoing);
    buf_free(&link->outbox);
    buf_free(&link->awaited);
    link->outbox_count = link->answered = 0;
}

void contact_drop(contact *c) {
    close_link(&c->commands);
    close_link(&c->subscription);
    c->commands.redial_at = c->subscription.redial_at = 0;
}

void contact_leave(instance *i) {
    contact *c = i->contact;
    i->contact = NULL;
    for (size_t at = c->commands.answered; at < awaited_count(&c->commands); at++) {
        if (awaited(&c->commands)[at].from == i) awaited(&c->commands)[at].handler = NULL;
    }
    if (--c->users > 0) return;
    flush(&c->commands);
    contact_drop(c);
    mem_free(c);
}

static uint64_t queue(sentinel_link *link, instance *to, answer_handler *handler, const char *const *words,
                      size_t count) {
    if (link->state == LINK_CLOSED) return 0;
    sentinel *s = sentinel_of(to);
    require(count <= MOST_WORDS);
    slice command[MOST_WORDS] = {slice_of(shard_options_command(&to->shard->options, words[0]))};
    for (size_t i = 1; i < count; i++) command[i] = slice_of(words[i]);
    resp_add_command(&link->outbox, command, count);
    if (link->outbox_count++ == 0) chain_append(&s->outgoing, &link->in_outgoing);
    buf_add(&link->awaited, &(awaited_reply){handler, to, ++s->tickets}, sizeof(awaited_reply));
    return s->tickets;
}

uint64_t contact_send(instance *to, answer_handler *handler, const char *const *words, size_t count) {
    return queue(&to->contact->commands, to, handler, words, count);
}

bool contact_still_carries(const contact *c, uint64_t ticket) {
    return c->commands.state != LINK_CLOSED && ticket >= c->commands.first_ticket;
}

const char *contact_digits(char room[NUM_INT_SIZE], int64_t number) {
    *num_format_i64(room, number) = '\0';
    return room;
}

static void log_in(sentinel_link *link, instance *i) {
    const sentinel *s = sentinel_of(i);
    const char *user = i->shard->options.auth_user, *password = i->shard->options.auth_pass;
    if (i->kind == KIND_PEER) {
        user = s->settings.peer_pass ? s->settings.peer_user : NULL;
        password = s->settings.peer_pass ? s->settings.peer_pass : s->password;
    }
    if (password) queue(link, i, NULL, (const char *const[]){"AUTH", user ? user : password, password}, user ? 3 : 2);
}

static bool dial_if_due(sentinel_link *link, instance *i, const char *purpose) {
    sentinel *s = sentinel_of(i);
    if (link->state != LINK_CLOSED || s->now < link->redial_at) return false;
    link->redial_at = s->now + min_i64(REDIAL_PERIOD, i->shard->options.down_after);
    if (endpoint_is_named(&i->address)) s->host->look_up(s, i->address.host, i->address.ip);
    if (!i->address.ip[0] || !s->host->dial(s, link, &i->address)) return false;
    link->state = LINK_DIALLING;
    link->dialled_at = link->heard_at = s->now;
    link->first_ticket = s->tickets + 1;
    log_in(link, i);
    char name[32];
    snprintf(name, sizeof name, "sentinel-%.8s-%s", s->id, purpose);
    queue(link, i, NULL, (const char *const[]){"CLIENT", "SETNAME", name}, 3);
    return true;
}

static bool is_old(const sentinel_link *link) {
    return link->state != LINK_CLOSED && sentinel_since(link->contact->sentinel, link->dialled_at) > YOUNGEST_TO_DROP;
}

/* A paused master is silent for a reason, and its demotion may be waiting on that connection. */
static bool may_be_paused(const instance *i) {
    const handover_state *h = &i->shard->failover.handover;
    return i->kind == KIND_MASTER && sentinel_since(sentinel_of(i), h->paused_at) < h->lease + PING_PERIOD;
}

bool contact_maintain(instance *i) {
    contact *c = i->contact;
    const sentinel *s = c->sentinel;
    if (is_old(&c->commands) && c->unanswered_since && !may_be_paused(i) &&
        sentinel_since(s, max_i64(c->unanswered_since, c->replied_at)) > i->shard->options.down_after / 2) {
        close_link(&c->commands);
    }
    if (is_old(&c->subscription) && sentinel_since(s, c->subscription.heard_at) > LONGEST_SILENCE) {
        close_link(&c->subscription);
    }
    if (i->kind != KIND_PEER && dial_if_due(&c->subscription, i, "pubsub")) {
        queue(&c->subscription, i, NULL, (const char *const[]){"SUBSCRIBE", HELLO_CHANNEL}, 2);
    }
    return dial_if_due(&c->commands, i, "cmd");
}

bool contact_is_connected(const instance *i) {
    const contact *c = i->contact;
    return c->commands.state == LINK_OPEN && (i->kind == KIND_PEER || c->subscription.state == LINK_OPEN);
}

void sentinel_link_opened(sentinel_link *link, const char *local_ip) {
    link->state = LINK_OPEN;
    snprintf(link->local_ip, sizeof link->local_ip, "%s", local_ip);
}

/* Every change of role closes our connections too, and that must not look like a failure. */
void sentinel_link_lost(sentinel_link *link) {
    if (link->contact->good_reply_at >= link->dialled_at && link->state == LINK_OPEN) link->redial_at = 0;
    close_link(link);
}

void sentinel_link_replied(sentinel_link *link, resp_cursor reply) {
    awaited_reply oldest = awaited(link)[link->answered++];
    if (2 * link->answered >= awaited_count(link)) {
        buf_drop_front(&link->awaited, link->answered * sizeof oldest);
        link->answered = 0;
    }
    link->heard_at = link->contact->sentinel->now;
    if (oldest.handler) oldest.handler(oldest.from, oldest.ticket, reply);
}

void sentinel_link_pushed(sentinel_link *link, resp_cursor message) {
    sentinel *s = link->contact->sentinel;
    link->heard_at = s->now;
    resp_item whole = resp_next(&message);
    if (!resp_is_aggregate(&whole) || whole.number != 3) return;
    resp_item kind = resp_skip(&message), channel = resp_skip(&message), text = resp_skip(&message);
    if (text.kind == RESP_STRING && slice_equal(kind.text, SLICE("message")) &&
        slice_equal(channel.text, SLICE(HELLO_CHANNEL))) {
        sentinel_hear_hello(s, text.text);
    }
}
