/* The simulated servers: their data, replication and pauses, the commands that Sentinels send, and their clients. */
#include <inttypes.h>

#include "base/num.h"
#include "base/panic.h"
#include "base/random.h"
#include "confirm_model.h"
#include "resp/encode.h"
#include "sentinel/contact.h"
#include "sentinel_world.h"

enum { LINK_CHECK_PERIOD = 250, LONGEST_WRITE_GAP = 400, USUAL_PRIORITY = 100, MODEL_PERIOD = 25 };

static world_write *write_at(int32_t index) { return (world_write *)(void *)world.writes.data + index; }
static int32_t write_count(void) { return (int32_t)(world.writes.len / sizeof(world_write)); }
static int index_of(const world_server *s) { return (int)(s - world.servers); }
static bool runs(const world_server *s) { return s->node.is_up && !s->node.is_frozen; }
static bool is_paused(const world_server *s) { return world.now < s->paused_until; }

size_t world_confirmed_writes(void) {
    size_t count = 0;
    for (int32_t i = 0; i < write_count(); i++) count += write_at(i)->is_confirmed;
    return count;
}

size_t world_lost_writes(const world_server *s) {
    size_t kept = 0;
    for (int32_t i = s->newest_write; i > 0; i = write_at(i)->parent) kept += write_at(i)->is_confirmed;
    return world_confirmed_writes() - kept;
}

static void break_link(world_server *s) {
    if (s->link_is_up) s->link_down_at = world.now;
    s->link_is_up = false;
    s->replicate_at = world.now + s->lag;
}

static void drop_replicas(const world_server *master) {
    for (size_t i = 0; i < world.server_count; i++) {
        if (world.servers[i].master == index_of(master)) break_link(&world.servers[i]);
    }
}

static void drop_clients(const world_server *s, const world_connection *spared, bool subscribers_too) {
    for (size_t i = 0; i < world.connection_count; i++) {
        world_connection *c = world.connections[i];
        bool is_served = c->to == &s->node && !c->opens_at;
        if (is_served && c != spared && (subscribers_too || !c->is_subscribed)) c->is_closed = true;
    }
    for (size_t i = 0; i < WRITERS; i++) {
        if (world.writers[i].server == index_of(s)) world.writers[i].server = NO_MASTER;
    }
}

void world_set_master(world_server *s, int master) {
    if (s->master == master) return;
    if (model.count) model_follow(index_of(s), master, world.now);
    if (s->master == NO_MASTER) s->link_down_at = world.now;
    if (master == NO_MASTER) s->history_id = ++world.last_id;
    s->master = master;
    break_link(s);
    drop_replicas(s);
}

/* It keeps its data and its role, as with an AOF and a rewritten config file. */
void world_start_server(world_server *s) {
    s->node.is_up = true;
    s->run_id = ++world.last_id;
    s->history_id = ++world.last_id;
    s->link_down_at = -1;
    if (model.count) model_start(index_of(s));
}

void world_kill_server(world_server *s) {
    s->node.is_up = s->node.is_frozen = false;
    s->paused_until = 0;
    if (model.count) model_stop(index_of(s));
    break_link(s);
    drop_replicas(s);
    drop_clients(s, NULL, true);
}

void world_begin_servers(void) {
    buf_add(&world.writes, &(world_write){0}, sizeof(world_write));
    for (size_t i = 0; i < world.server_count; i++) {
        world_server *s = &world.servers[i];
        *s = (world_server){.node.port = FIRST_SERVER_PORT + (int)i, .master = i ? 0 : NO_MASTER, .lag = 2};
        s->priority = USUAL_PRIORITY;
        s->knows_write_pause = true;
        s->link_is_up = i > 0;
        world_start_server(s);
        s->history_id = world.servers[0].history_id;
    }
    for (size_t i = 0; i < WRITERS; i++) world.writers[i].server = NO_MASTER;
}

static bool servers_reach(int a, int b) {
    const world_server *x = &world.servers[a], *y = &world.servers[b];
    return runs(x) && runs(y) && world_reaches(&x->node, &y->node);
}

void world_confirm_writes(uint64_t needed) { model_begin(world.server_count, 1, needed, servers_reach); }

static void step_model(void) {
    world.model_at = world.now + MODEL_PERIOD;
    for (world_server *s = world.servers; s < world.servers + world.server_count; s++) {
        if (runs(s) && model_step(index_of(s), !is_paused(s), world.now)) world_set_master(s, NO_MASTER);
    }
}

static void send_writes_on(const world_server *master) {
    for (world_server *s = world.servers; s < world.servers + world.server_count; s++) {
        if (s->master != index_of(master) || !s->link_is_up || s->write_in_flight != s->newest_write) continue;
        s->write_in_flight = master->newest_write;
        s->replicate_at = world.now + s->lag;
    }
}

static void replicate(world_server *s) {
    const world_server *master = &world.servers[s->master];
    s->replicate_at = world.now + LINK_CHECK_PERIOD;
    if (!runs(master) || !world_reaches(&s->node, &master->node) || is_paused(s)) return;
    if (!s->link_is_up) {
        if (master->master != NO_MASTER && !master->link_is_up) return;
        s->link_is_up = true;
        s->history_id = master->history_id;
        s->write_in_flight = master->newest_write;
    }
    bool has_news = s->newest_write != s->write_in_flight;
    s->newest_write = s->write_in_flight;
    s->write_in_flight = master->newest_write;
    if (s->write_in_flight != s->newest_write) s->replicate_at = world.now + s->lag;
    if (has_news) send_writes_on(s);
}

/* A client stays with its server for as long as that takes its writes, whatever the Sentinels say by then. */
static void write_once(world_writer *w) {
    w->write_at = world.now + 1 + (int64_t)random_below(random_below(2) ? LONGEST_WRITE_GAP : 10);
    if (w->server == NO_MASTER) {
        size_t asked = random_below(world.sentinel_count);
        if (!world.sentinels[asked].node.is_up) return;
        w->server = world_named_master(asked);
    }
    world_server *s = &world.servers[w->server];
    if (!s->node.is_up || s->master != NO_MASTER) w->server = NO_MASTER;
    if (w->server == NO_MASTER || !runs(s) || is_paused(s)) return;
    world_write added = {s->newest_write, write_at(s->newest_write)->offset + 1, .is_confirmed = true};
    s->newest_write = write_count();
    buf_add(&world.writes, &added, sizeof added);
    send_writes_on(s);
}

int64_t world_run_servers(void) {
    if (model.count && world.model_at <= world.now) step_model();
    int64_t next = model.count ? world.model_at : INT64_MAX;
    for (size_t i = 0; i < WRITERS; i++) {
        if (world.writers[i].write_at <= world.now) write_once(&world.writers[i]);
        next = min_i64(next, world.writers[i].write_at);
    }
    for (world_server *s = world.servers; s < world.servers + world.server_count; s++) {
        if (runs(s) && s->master != NO_MASTER && s->replicate_at <= world.now) replicate(s);
    }
    for (const world_server *s = world.servers; s < world.servers + world.server_count; s++) {
        if (runs(s) && s->master != NO_MASTER) next = min_i64(next, s->replicate_at);
        if (is_paused(s)) next = min_i64(next, s->paused_until);
    }
    return next;
}

static void add_info(const world_server *s, buf *out) {
    buf text = {0};
    int32_t offset = write_at(s->newest_write)->offset;
    buf_printf(&text, "run_id:%040d\r\nrole:%s\r\n", s->run_id, s->master == NO_MASTER ? "master" : "slave");
    if (s->master != NO_MASTER) {
        buf_printf(&text, "master_host:192.0.2.1\r\nmaster_port:%d\r\nmaster_link_status:%s\r\n",
                   FIRST_SERVER_PORT + s->master, s->link_is_up ? "up" : "down");
        buf_printf(&text, "slave_repl_offset:%d\r\nslave_priority:%d\r\n", offset, s->priority);
    }
    if (s->master != NO_MASTER && !s->link_is_up) {
        buf_printf(&text, "master_link_down_since_seconds:%" PRId64 "\r\n",
                   s->link_down_at < 0 ? -1 : (world.now - s->link_down_at) / 1000);
    }
    for (const world_server *r = world.servers; r < world.servers + world.server_count; r++) {
        if (r->master != index_of(s) || !r->link_is_up) continue;
        buf_printf(&text, "slave%d:ip=192.0.2.1,port=%d,state=online\r\n", index_of(r), r->node.port);
    }
    if (model.count) {
        const model_node *n = &model.nodes[index_of(s)];
        buf_printf(&text, "confirm_watched:1\r\nconfirm_term:%" PRIu64 "\r\nconfirm_step:%" PRIu64 "\r\n",
                   n->self.ledger.term.number, n->self.ledger.step);
        buf_printf(&text, "confirm_takeover:%s\r\n", n->bid ? "asking" : "none");
    }
    buf_printf(&text, "master_replid:%040d\r\nmaster_repl_offset:%d\r\n", s->history_id, offset);
    resp_add_bulk(out, buf_slice(&text));
    buf_free(&text);
}

static void publish(const world_server *s, slice text) {
    buf message = {0};
    resp_add_command(&message, WORDS(SLICE("message"), SLICE(HELLO_CHANNEL), text));
    for (size_t i = 0; i < world.connection_count; i++) {
        world_connection *c = world.connections[i];
        if (c->to == &s->node && c->is_subscribed && !c->is_closed) world_send_back(c, buf_slice(&message));
    }
    buf_free(&message);
}

static const char *run_client(world_server *s, const world_connection *c, const slice *words, size_t count) {
    bool is_newer = slice_is(words[1], "unpause") || (slice_is(words[1], "pause") && count == 4);
    if (is_newer && !s->knows_write_pause) return "-ERR Unknown subcommand\r\n";
    if (slice_is(words[1], "kill")) drop_clients(s, c, false);
    if (slice_is(words[1], "unpause")) s->paused_until = 0;
    int64_t ms;
    if (slice_is(words[1], "pause") && num_parse_i64(words[2], &ms)) {
        s->pauses_all = count == 3;
        s->paused_until = max_i64(s->paused_until, world.now + ms);
    }
    return "+OK\r\n";
}

static void run(world_server *s, world_connection *c, const slice *words, size_t count, buf *out) {
    const char *reply = "+OK\r\n";
    int64_t port, ms;
    if (slice_is(words[0], "info")) {
        add_info(s, out);
        return;
    }
    if (slice_is(words[0], "ping")) reply = s->is_loading ? "-LOADING\r\n" : "+PONG\r\n";
    if (slice_is(words[0], "ping") && model.count && model_counts_as_down(index_of(s))) reply = "-NOREPLICAS\r\n";
    if (slice_is(words[0], "replconf") && s->master != NO_MASTER && num_parse_i64(words[2], &ms)) {
        model_take_over(index_of(s), world.now + ms);
    }
    if (slice_is(words[0], "client")) reply = run_client(s, c, words, count);
    if (slice_is(words[0], "publish")) publish(s, words[2]);
    if (slice_is(words[0], "subscribe")) c->is_subscribed = true;
    if (slice_is(words[0], "slaveof")) {
        world_set_master(s, num_parse_i64(words[2], &port) ? (int)port - FIRST_SERVER_PORT : NO_MASTER);
    }
    buf_add_text(out, reply);
}

static void end_transaction(world_server *s, world_connection *c, bool runs_it, buf *out) {
    slice words[8] = {0}, rest = buf_slice(&c->queued);
    if (runs_it) resp_add_array(out, c->queued_count);
    if (!runs_it) buf_add_text(out, "+OK\r\n");
    for (size_t size, count; runs_it && (size = world_read_command(rest, words, &count));) {
        run(s, c, words, count, out);
        rest = slice_from(rest, size);
    }
    c->in_transaction = false;
    c->queued.len = c->queued_count = 0;
}

void world_serve(world_server *s, world_connection *c) {
    slice words[8] = {0};
    buf out = {0};
    for (size_t size, count; (size = world_read_command((slice){c->out.bytes.data, c->out.arrived}, words, &count));) {
        if (is_paused(s) && (s->pauses_all || slice_is(words[0], "publish"))) break;
        if (slice_is(words[0], "exec") || slice_is(words[0], "discard")) {
            end_transaction(s, c, slice_is(words[0], "exec"), &out);
        } else if (c->in_transaction) {
            buf_add(&c->queued, c->out.bytes.data, size);
            c->queued_count++;
            buf_add_text(&out, "+QUEUED\r\n");
        } else {
            c->in_transaction = slice_is(words[0], "multi");
            run(s, c, words, count, &out);
        }
        world_consume(&c->out, size);
    }
    if (out.len) world_send_back(c, buf_slice(&out));
    buf_free(&out);
}
