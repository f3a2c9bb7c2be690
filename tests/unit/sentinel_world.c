/* The network, and the host of each Sentinel. */
#include "sentinel_world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/num.h"
#include "base/panic.h"
#include "base/random.h"
#include "resp/encode.h"
#include "sentinel/directives.h"
#include "sentinel/election.h"
#include "sentinel/hello.h"
#include "sentinel/report.h"
#include "sentinel/shards.h"

#define NOTHING_DUE INT64_MAX
#define ADDRESS "192.0.2.1"

simulated_world world;

static world_sentinel *owner_of(const sentinel *s) { return s->owner; }
static int index_of(const world_sentinel *s) { return (int)(s - world.sentinels); }
static bool runs(const world_node *node) { return node->is_up && !node->is_frozen; }
bool world_reaches(const world_node *from, const world_node *to) { return from->side == to->side; }
static int64_t after_delay(void) { return world.now + 1 + (int64_t)random_below((uint64_t)world.longest_delay); }

static void promise(bool is_kept, const char *what, int64_t epoch) {
    if (!is_kept && !world.fault.len) buf_printf(&world.fault, "%s, in epoch %" PRId64, what, epoch);
}

static sentinel *wake(world_sentinel *s) {
    sentinel_set_clock(s->machine, world.now + s->clock_skew);
    s->run_at = world.now;
    return s->machine;
}

shard *world_shard(size_t index) { return shard_find(wake(&world.sentinels[index]), SLICE("jobs")); }

/* IDs are one digit repeated: the Sentinel's index. */
static void check_vote(world_sentinel *voter, const char *candidate, int64_t epoch) {
    require(epoch < MOST_EPOCHS);
    const char *line = strstr(buf_text(&voter->disk), "leader-epoch jobs ");
    promise(line && strtoll(line + strlen("leader-epoch jobs "), NULL, 10) >= epoch, "a vote is not on disk", epoch);
    int8_t choice = (int8_t)(1 + candidate[0] - '0');
    promise(!voter->votes[epoch] || voter->votes[epoch] == choice, "a Sentinel has voted twice", epoch);
    voter->votes[epoch] = choice;
}

static world_packet *packets_of(const world_pipe *pipe) { return (world_packet *)(void *)pipe->packets.data; }
static size_t packet_count(const world_pipe *pipe) { return pipe->packets.len / sizeof(world_packet); }

static void put(world_pipe *pipe, slice bytes) {
    buf_add_slice(&pipe->bytes, bytes);
    buf_add(&pipe->packets, &(world_packet){after_delay(), world.now, pipe->bytes.len}, sizeof(world_packet));
}

void world_send_back(world_connection *c, slice bytes) { put(&c->back, bytes); }

void world_consume(world_pipe *pipe, size_t size) {
    buf_drop_front(&pipe->bytes, size);
    pipe->arrived -= size;
    for (size_t i = 0; i < packet_count(pipe); i++) packets_of(pipe)[i].end -= size;
}

static void empty(world_pipe *pipe) {
    buf_free(&pipe->bytes);
    buf_free(&pipe->packets);
    pipe->arrived = 0;
}

size_t world_read_command(slice input, slice words[8], size_t *count) {
    if (!input.len) return 0;
    resp_cursor cursor = {input.ptr};
    *count = (size_t)resp_next(&cursor).number;
    for (size_t i = 0; i < *count; i++) words[i] = resp_next(&cursor).text;
    return (size_t)(cursor.at - input.ptr);
}

static bool dial(sentinel *s, sentinel_link *link, const endpoint *to) {
    world_connection *c = link->transport = mem_zalloc(sizeof *c);
    c->from = owner_of(s);
    c->link = link;
    c->to = to->port < FIRST_SENTINEL_PORT ? &world.servers[to->port - FIRST_SERVER_PORT].node
                                           : &world.sentinels[to->port - FIRST_SENTINEL_PORT].node;
    c->opens_at = after_delay();
    world.connections = (world_connection **)mem_realloc_array((void *)world.connections, world.connection_count + 1,
                                                               sizeof(world_connection *));
    world.connections[world.connection_count++] = c;
    return true;
}

static void send_commands(sentinel_link *link, slice commands, size_t count) {
    world_connection *c = link->transport;
    if (c->from->has_crashed) return;
    put(&c->out, commands);
    slice words[8] = {0};
    for (size_t words_in_it = 0; count-- > 0;) {
        commands = slice_from(commands, world_read_command(commands, words, &words_in_it));
        int64_t epoch;
        if (words_in_it == 6 && words[5].len == SENTINEL_ID_DIGITS && num_parse_i64(words[4], &epoch)) {
            check_vote(c->from, words[5].ptr, epoch);
        }
    }
}

static void limit_delivery(sentinel_link *link, int64_t ms) {
    ((world_connection *)link->transport)->delivery_limit = ms;
}

/* What was sent is still delivered, as by a kernel. */
static void hang_up(sentinel_link *link) {
    world_connection *c = link->transport;
    c->link = NULL;
    if (c->opens_at) c->is_closed = true;
}

static name_status look_up(sentinel *s, const char *name, char ip[SOCKET_IP_SIZE]) {
    (void)s, (void)name, (void)ip;
    return NAME_UNKNOWN;
}

static bool save(sentinel *s) {
    world_sentinel *owner = owner_of(s);
    if (owner->disk_is_broken || owner->has_crashed) return false;
    owner->disk.len = 0;
    sentinel_write_directives(s, &owner->disk);
    return true;
}

static void announce(sentinel *s, log_level level, const char *name, const char *text) {
    (void)level;
    world_sentinel *owner = owner_of(s);
    buf_printf(&owner->log, "%s %s\n", name ? name : "", text);
    if (world.traces) printf("# %8" PRId64 " sentinel %d: %s %s\n", world.now, index_of(owner), name ? name : "", text);
    world.promotions += name && strcmp(name, "+promoted-slave") == 0;
    if (!name || strcmp(name, "+elected-leader") != 0) return;
    const failover_state *f = &shard_find(s, SLICE("jobs"))->failover;
    if (f->by_command) return;
    promise(!world.leaders[f->epoch], "there are two leaders", f->epoch);
    world.leaders[f->epoch] = 1;
}

static void run_script(sentinel *s, const char *const *argv) { (void)s, (void)argv; }
static void crash(sentinel *s) { owner_of(s)->has_crashed = true; }

static const sentinel_host host = {dial, send_commands, limit_delivery, hang_up, look_up,
                                   save, announce,      run_script,     crash};

void world_start_sentinel(world_sentinel *s) {
    enum { MOST_LINES = 32 };
    word_list words[MOST_LINES] = {0};
    sentinel_line lines[MOST_LINES];
    size_t count = 0, bad;
    for (slice text = buf_slice(&s->disk); text.len; count++) {
        require(count < MOST_LINES && words_split(&words[count], sentinel_cut(&text, '\n')));
        lines[count] = (sentinel_line){words[count].items + 1, words[count].count - 1, true};
    }
    s->machine = sentinel_new(&host, s, world.now + s->clock_skew);
    require(sentinel_read_directives(s->machine, lines, count, &bad, &world.fault));
    while (count > 0) words_free(&words[--count]);
    s->node.is_up = true;
    s->has_crashed = false;
    s->run_at = world.now;
    sentinel_start(s->machine, s->node.port, "");
}

void world_kill_sentinel(world_sentinel *s) {
    if (!s->node.is_up) return;
    s->has_crashed = true;
    sentinel_free(s->machine);
    s->machine = NULL;
    s->node.is_up = s->node.is_frozen = false;
    for (size_t i = 0; i < world.connection_count; i++) {
        if (world.connections[i]->to == &s->node) world.connections[i]->is_closed = true;
    }
}

static void answer_peer(world_sentinel *s, const slice *words, buf *out) {
    int64_t port, epoch;
    require(num_parse_i64(words[3], &port) && num_parse_i64(words[4], &epoch));
    peer_answer answer = sentinel_answer_peer(wake(s), words[2], port, epoch, words[5]);
    if (answer.voted_for[0] != '*') check_vote(s, answer.voted_for, answer.vote_epoch);
    buf_printf(out, "*3\r\n:%d\r\n", answer.is_down);
    resp_add_bulk(out, slice_of(answer.voted_for));
    buf_printf(out, ":%" PRId64 "\r\n", answer.vote_epoch);
}

static void serve_peer(world_sentinel *s, world_connection *c) {
    slice words[8] = {0};
    buf out = {0};
    for (size_t size, count; (size = world_read_command((slice){c->out.bytes.data, c->out.arrived}, words, &count));) {
        if (slice_is(words[0], "sentinel")) {
            answer_peer(s, words, &out);
        } else {
            if (slice_is(words[0], "publish")) sentinel_hear_hello(wake(s), words[2]);
            buf_add_text(&out, slice_is(words[0], "ping") ? "+PONG\r\n" : "+OK\r\n");
        }
        world_consume(&c->out, size);
    }
    world_send_back(c, buf_slice(&out));
    buf_free(&out);
}

static void read_replies(world_connection *c) {
    while (c->link && c->back.arrived) {
        size_t size;
        slice input = {c->back.bytes.data, c->back.arrived};
        require(resp_measure(input, SIZE_MAX, &(resp_progress){0}, &size) == RESP_WHOLE);
        wake(c->from);
        if (slice_starts_with(input, SLICE("*3\r\n$7\r\nmessage"))) {
            sentinel_link_pushed(c->link, (resp_cursor){input.ptr});
        } else {
            sentinel_link_replied(c->link, (resp_cursor){input.ptr});
        }
        world_consume(&c->back, size);
    }
}

static void land_packets(world_pipe *pipe) {
    while (pipe->packets.len && packets_of(pipe)->due <= world.now) {
        pipe->arrived = packets_of(pipe)->end;
        buf_drop_front(&pipe->packets, sizeof(world_packet));
    }
}

static int64_t next_packet(const world_pipe *pipe) { return pipe->packets.len ? packets_of(pipe)->due : NOTHING_DUE; }

static int64_t delivery_deadline(const world_connection *c) {
    return c->delivery_limit && c->out.packets.len ? packets_of(&c->out)->sent_at + c->delivery_limit : NOTHING_DUE;
}

static void carry(world_connection *c) {
    bool is_reachable = world_reaches(&c->from->node, c->to);
    if (delivery_deadline(c) <= world.now) {
        c->is_closed = true;
        empty(&c->back);
    }
    if (c->is_closed) empty(&c->out);
    if (is_reachable && c->opens_at && c->opens_at <= world.now && runs(&c->from->node)) {
        c->opens_at = 0;
        c->is_closed |= !c->to->is_up;
        if (c->link && !c->is_closed) {
            wake(c->from);
            sentinel_link_opened(c->link, ADDRESS);
        }
    }
    if (c->opens_at) return;
    if (is_reachable) land_packets(&c->out);
    if (is_reachable) land_packets(&c->back);
    if (c->out.arrived && !c->is_closed && runs(c->to)) {
        if (c->to->port < FIRST_SENTINEL_PORT) {
            world_serve(container_of(c->to, world_server, node), c);
        } else {
            serve_peer(container_of(c->to, world_sentinel, node), c);
        }
    }
    if (!runs(&c->from->node)) return;
    read_replies(c);
    if (c->link && c->is_closed && !c->back.bytes.len && is_reachable) {
        wake(c->from);
        sentinel_link_lost(c->link);
    }
}

static int64_t next_carry(const world_connection *c) {
    if (!world_reaches(&c->from->node, c->to)) return delivery_deadline(c);
    if (c->opens_at) return runs(&c->from->node) ? c->opens_at : NOTHING_DUE;
    if (c->is_closed && c->link && !c->back.bytes.len && runs(&c->from->node)) return world.now;
    return min_i64(next_packet(&c->out), next_packet(&c->back));
}

static void free_connection(size_t index) {
    world_connection *c = world.connections[index];
    empty(&c->out);
    empty(&c->back);
    buf_free(&c->queued);
    mem_free(c);
    world.connections[index] = world.connections[--world.connection_count];
}

static bool is_idle(const world_connection *c) {
    return !c->opens_at && !c->is_closed && !c->out.bytes.len && !c->back.bytes.len;
}

/* Does all that is due in this ms, and returns the next in which something is. */
static int64_t step(void) {
    for (size_t i = 0; i < world.connection_count; i++) {
        if (!is_idle(world.connections[i])) carry(world.connections[i]);
    }
    int64_t next = world_run_servers();
    for (world_sentinel *s = world.sentinels; s < world.sentinels + world.sentinel_count; s++) {
        if (runs(&s->node) && s->run_at <= world.now) s->run_at = world.now + sentinel_run(wake(s));
        if (s->has_crashed) world_kill_sentinel(s);
        if (runs(&s->node)) next = min_i64(next, s->run_at);
    }
    for (size_t i = world.connection_count; i-- > 0;) {
        const world_connection *c = world.connections[i];
        if (!c->link && (c->is_closed || !c->out.bytes.len)) {
            free_connection(i);
        } else if (!is_idle(c)) {
            next = min_i64(next, next_carry(c));
        }
    }
    return max_i64(next, world.now + 1);
}

bool world_run_until(bool (*holds)(void), int64_t longest) {
    for (int64_t end = world.now + longest;;) {
        int64_t next = step();
        if (holds && holds()) return true;
        world.now = min_i64(next, end);
        if (next > end) return false;
    }
}

void world_run(int64_t ms) { world_run_until(NULL, ms); }

static void add_id(buf *text, size_t index) {
    for (int i = 0; i < SENTINEL_ID_DIGITS; i++) buf_add_char(text, (char)('0' + index));
    buf_add_char(text, '\n');
}

void world_begin(size_t servers, size_t sentinels, int quorum, const char *directives) {
    world = (simulated_world){.now = 1, .longest_delay = 1, .server_count = servers, .sentinel_count = sentinels};
    world.traces = getenv("SIMULATION_TRACE") != NULL;
    world_begin_servers();
    for (size_t i = 0; i < sentinels; i++) {
        world_sentinel *s = &world.sentinels[i];
        s->node.port = FIRST_SENTINEL_PORT + (int)i;
        buf_printf(&s->disk, "sentinel monitor jobs " ADDRESS " %d %d\n%ssentinel myid ", FIRST_SERVER_PORT, quorum,
                   directives);
        add_id(&s->disk, i);
        for (size_t peer = 0; peer < sentinels; peer++) {
            buf_printf(&s->disk, "sentinel known-sentinel jobs " ADDRESS " %zu ", FIRST_SENTINEL_PORT + peer);
            add_id(&s->disk, peer);
        }
        world_start_sentinel(s);
    }
}

void world_end(void) {
    for (size_t i = 0; i < world.sentinel_count; i++) {
        world_kill_sentinel(&world.sentinels[i]);
        buf_free(&world.sentinels[i].disk);
        buf_free(&world.sentinels[i].log);
    }
    while (world.connection_count) free_connection(0);
    mem_free((void *)world.connections);
    buf_free(&world.writes);
    buf_free(&world.fault);
    world = (simulated_world){0};
}

void world_heal(void) {
    for (world_server *s = world.servers; s < world.servers + world.server_count; s++) {
        s->node = (world_node){.port = s->node.port, .is_up = s->node.is_up};
        if (!s->node.is_up) world_start_server(s);
    }
    for (world_sentinel *s = world.sentinels; s < world.sentinels + world.sentinel_count; s++) {
        s->node = (world_node){.port = s->node.port, .is_up = s->node.is_up};
        s->disk_is_broken = false;
        if (!s->node.is_up) world_start_sentinel(s);
    }
}

bool world_has_logged(size_t index, const char *text) {
    return strstr(buf_text(&world.sentinels[index].log), text) != NULL;
}

static const shard *only_shard(size_t index) { return shard_at(world.sentinels[index].machine->shards.next); }

int world_named_master(size_t index) { return shard_current_address(only_shard(index))->port - FIRST_SERVER_PORT; }

bool world_agrees(void) {
    int master = world_named_master(0);
    for (size_t i = 0; i < world.sentinel_count; i++) {
        const shard *sh = only_shard(i);
        if (world_named_master(i) != master || sh->failover.stage != FAILOVER_NONE || sh->master->is_down) return false;
    }
    for (int i = 0; i < (int)world.server_count; i++) {
        const world_server *s = &world.servers[i];
        if (i == master ? s->master != NO_MASTER : s->master != master || !s->link_is_up) return false;
    }
    return true;
}
