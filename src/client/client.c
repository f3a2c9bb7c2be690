#include "client/client.h"

#include "base/clock.h"
#include "base/mem.h"
#include "client/pubsub.h"
#include "client/tracking.h"
#include "db/keyspace.h"

static slice id_of(const void *item) { return (slice){(const char *)&((const client *)item)->id, sizeof(uint64_t)}; }

static chain connections;
static table open_by_id = {.key_of = id_of};

static uint32_t flags_of_all;

void client_flag_all(uint32_t flag, bool on) {
    flags_of_all = on ? flags_of_all | flag : flags_of_all & ~flag;
    chain_each (link, &connections) {
        client *c = client_in_list(link);
        c->flags = (c->flags & ~flag) | flags_of_all;
    }
}

void client_init(client *c, const client_transport *transport, uint32_t flags) {
    static uint64_t last_id = 1;
    *c = (client){.flags = flags, .db = live_db(0), .id = ++last_id, .transport = transport};
    c->user = transport && !(flags & CLIENT_REPLAY) ? &acl_default_user : &acl_superuser;
    c->created_at = c->active_at = clock_now();
    if (!transport) return;
    c->flags |= flags_of_all;
    chain_append(&connections, &c->in_all);
    table_add(&open_by_id, c);
}

void client_close(client *c) {
    if (!c->transport || (c->flags & CLIENT_CLOSING)) return;
    c->flags |= CLIENT_CLOSING;
    table_remove(&open_by_id, id_of(c));
    if (c->attachment && c->attachment->closed) c->attachment->closed(c);
    client_attend(c);
}

void client_free_members(client *c) {
    for (chain *link; (link = chain_pop(&c->ties));) {
        client_tie *tie = container_of(link, client_tie, link);
        tie->cut(tie);
    }
    pubsub_forget(c);
    tracking_stop(c);
    chain_remove(&c->in_monitors);
    chain_remove(&c->in_all);
    buf_free(&c->reply.out);
    buf_free(&c->held_pushes);
    mem_free(c->name);
    mem_free(c->library_name);
    mem_free(c->library_version);
}

/* The limit is looked up, since the running command may itself have subscribed. */
static void hold_push(client *c, slice frame) {
    size_t limit = (size_t)settings.client_output_buffer_limit[client_class_of(c)].hard_bytes;
    bool fits = !limit || !c->transport || client_unsent_bytes(c) + c->held_pushes.len + frame.len < limit;
    if (!c->reply.overflowed && fits && buf_try_grow(&c->held_pushes, frame.len)) {
        if (c->reply.limit && c->reply.out.len + c->held_pushes.len + frame.len > c->reply.limit)
            c->reply.overflowed = true;
        if (!c->reply.overflowed) buf_add_slice(&c->held_pushes, frame);
    } else {
        c->reply.overflowed = true;
        buf_free(&c->held_pushes);
    }
}

void client_push(client *c, slice frame, commit_mark mark) {
    if (c->flags & (CLIENT_CLOSING | CLIENT_CLOSE_AFTER_REPLY | CLIENT_REPLICA | CLIENT_REPLAY)) return;
    if (mark > c->mark) c->mark = mark;
    if (c->flags & CLIENT_RUNNING) {
        hold_push(c, frame);
        return;
    }
    reply_frame(&c->reply, frame);
    client_attend(c);
}

client_class client_class_of(const client *c) {
    if (c->flags & CLIENT_REPLICA) return CLASS_REPLICA;
    return c->subscriptions ? CLASS_PUBSUB : CLASS_NORMAL;
}

bool client_belongs_to(const client *c, audience allowed) {
    if (allowed != ALLOW_LOCAL || !c->transport) return allowed == ALLOW_ANYONE;
    socket_address peer = c->transport->describe(c).peer;
    return (c->flags & CLIENT_UNIX_SOCKET) || socket_address_is_local(&peer);
}

static void format_address(const client *c, socket_address address, buf *out) {
    if (c->flags & CLIENT_UNIX_SOCKET) {
        buf_printf(out, "%s:0", settings.unixsocket);
    } else {
        buf_printf(out, strchr(address.ip, ':') ? "[%s]:%d" : "%s:%d", address.ip, address.port);
    }
}

void client_format_address(const client *c, buf *out) {
    format_address(c, c->transport ? c->transport->describe(c).peer : (socket_address){.ip = "?"}, out);
}

void client_format_local_address(const client *c, buf *out) { format_address(c, c->transport->local_address(c), out); }

chain *client_list(void) { return &connections; }
size_t client_count(void) { return table_count(&open_by_id); }

client *client_by_id(uint64_t id) { return table_find(&open_by_id, (slice){(const char *)&id, sizeof id}); }
