#include "cluster_sim.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/panic.h"
#include "base/random.h"
#include "cluster/core/election.h"
#include "cluster/core/logic.h"
#include "cluster/core/nodes_text.h"
#include "confirm_model.h"
#include "ds/heap.h"

#define START_TIME INT64_C(1800000000000)

enum { FIRST_PORT = 1000, RETRY_MS = 200, DATA_STEP_MS = 20, BOOT_GAP_MS = 4 };

simulation sim;

typedef struct {
    chain link;
    enum { OPEN, DATA, CLOSE } kind;
    int64_t due;
    size_t size;
    char bytes[];
} segment;

/* One end of a connection, with what is on its way there. */
typedef struct end {
    cluster_link link;
    sim_node *node;
    struct end *peer;
    chain of_node, incoming;
    heap_node next_arrival;
    enum { UNBORN, ALIVE, DEAD } state;
} end;

typedef struct {
    end ends[2];
} connection;

typedef struct {
    cluster view;
    sim_node *node;
} hosted_view;

typedef struct {
    uint16_t owner[SLOT_COUNT]; /* index + 1 */
    slot_set elected;
} epoch_record;

static heap arrivals;
static bool *cuts;
static epoch_record **epochs;
static size_t epoch_count;
static uint64_t seed_in_use;

static sim_node *host_of(cluster *c) { return container_of(c, hosted_view, view)->node; }
static bool *cut_between(const sim_node *from, const sim_node *to) {
    return &cuts[from->index * sim.shape.nodes + to->index];
}
static bool is_awake(const sim_node *n) { return n->view && n->stalled_until <= sim.now; }

node_address sim_address(const sim_node *n) {
    uint16_t port = (uint16_t)(FIRST_PORT + n->index);
    return (node_address){"127.0.0.1", port, port + BUS_PORT_DISTANCE, 0};
}

/* IDs sort in no relation to indexes, and end in the index. */
static node_id id_of(const sim_node *n) {
    node_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64 "%024zx", (n->index + seed_in_use) * UINT64_C(0x9e3779b97f4a7c15),
             n->index);
    return id;
}

sim_node *sim_node_of(const cluster_node *seen) {
    return seen ? &sim.nodes[strtoul(seen->id.text + 32, NULL, 16)] : NULL;
}

cluster_node *sim_seen_by(const sim_node *viewer, const sim_node *n) {
    node_id id = id_of(n);
    return cluster_find(viewer->view, node_id_slice(&id));
}

static void transmit(end *to, int kind, slice bytes) {
    segment *s = mem_alloc(sizeof *s + bytes.len);
    int64_t delay = 1 + (int64_t)random_below((uint64_t)sim.most_delay);
    *s = (segment){.kind = kind, .due = sim.now + delay, .size = bytes.len};
    copy_bytes(s->bytes, bytes.ptr, bytes.len);
    chain_append(&to->incoming, &s->link);
    if (!heap_holds(&to->next_arrival)) heap_set(&arrivals, &to->next_arrival, s->due);
}

static void open_end(end *e) {
    e->state = ALIVE;
    chain_append(&e->node->ends, &e->of_node);
}

static bool is_spent(const end *e) { return e->state != ALIVE && chain_is_empty(&e->incoming); }

static void free_if_spent(end *e) {
    if (is_spent(e) && is_spent(e->peer)) mem_free(e < e->peer ? e : e->peer);
}

static void close_end(end *e, bool tell_peer) {
    e->state = DEAD;
    chain_remove(&e->of_node);
    if (tell_peer) transmit(e->peer, CLOSE, SLICE(""));
}

static cluster_link *dial(cluster *c, const node_address *address) {
    /* A PING on its way to each node that has yet to be set up would take minutes in a big cluster. */
    if (!sim.nodes[address->port - FIRST_PORT].has_booted) return NULL;
    end *ends = ((connection *)mem_zalloc(sizeof(connection)))->ends;
    ends[0] = (end){.node = host_of(c), .peer = &ends[1]};
    ends[1] = (end){.node = &sim.nodes[address->port - FIRST_PORT], .peer = &ends[0]};
    open_end(&ends[0]);
    transmit(&ends[1], OPEN, SLICE(""));
    return &ends[0].link;
}

static void send_bytes(cluster *c, cluster_link *link, slice bytes) {
    (void)c;
    sim.bytes_sent += bytes.len;
    sim.messages_sent++;
    transmit(container_of(link, end, link)->peer, DATA, bytes);
}

static void hang_up(cluster *c, cluster_link *link) {
    (void)c;
    close_end(container_of(link, end, link), true);
}

static void link_ip(cluster *c, cluster_link *link, bool our_end, char ip[NODE_IP_SIZE]) {
    (void)c, (void)link, (void)our_end;
    node_ip_parse(SLICE("127.0.0.1"), ip);
}

static cluster_replication replication(cluster *c) {
    const sim_node *n = host_of(c);
    bool counts = !n->source || n->heard_at;
    cluster_replication r = {.offset = counts ? n->log.count : 0, .linked = n->linked, .heard_at = n->heard_at};
    if (!model.count) return r;
    r.must_fence = model.nodes[n->index].self.ledger.term.number != 0;
    r.is_unfit = !r.must_fence;
    r.is_stalled = model_counts_as_down((int)n->index);
    return r;
}

static void record_claim(const sim_node *n, bool elected) {
    const cluster *c = n->view;
    size_t epoch = c->myself->config_epoch;
    for (; epoch_count <= epoch; epoch_count++) {
        epochs = mem_realloc_array(epochs, epoch_count + 1, sizeof *epochs);
        epochs[epoch_count] = mem_zalloc(sizeof **epochs);
    }
    epoch_record *record = epochs[epoch];
    slot_set_each (slot, &c->shard_slots) {
        bool clashes = record->owner[slot] && record->owner[slot] != n->index + 1;
        if (clashes && (!sim.has_unvoted_epochs || (elected && slot_set_has(&record->elected, slot)))) {
            panic("seed %" PRIu64 ": slot %u has two owners in epoch %zu", seed_in_use, slot, epoch);
        }
        if (!elected && record->owner[slot]) continue;
        record->owner[slot] = (uint16_t)(n->index + 1);
        slot_set_put(&record->elected, slot, elected);
    }
}

static void save(sim_node *n) {
    n->file.len = 0;
    cluster_format_file(n->view, &n->file);
    n->view->unsaved = SAVED;
}

cluster *sim_enter(sim_node *n) {
    require(n->view);
    n->view->now = sim.now;
    return n->view;
}

static void apply_fencing(sim_node *n) {
    cluster *c = n->view;
    model_node *data = &model.nodes[n->index];
    bool was_fencing = n->is_fencing;
    n->is_fencing = c->election.phase == ELECTION_FENCING;
    if (n->is_fencing && !was_fencing) model_take_over((int)n->index, c->election.due);
    if (n->is_fencing && !data->bid) cluster_end_fencing(c, data->master == MODEL_NO_MASTER);
    if (was_fencing && !n->is_fencing) data->bid = BID_NONE;
    if (node_is_master(c->myself)) model_follow((int)n->index, MODEL_NO_MASTER, sim.now);
    if (c->myself->master) model_follow((int)n->index, (int)sim_node_of(c->myself->master)->index, sim.now);
}

void sim_settle(sim_node *n) {
    cluster *c = sim_enter(n);
    cluster_settle(c);
    if (model.count) apply_fencing(n);
    if (c->unsaved != SAVE_BEFORE_SENDING) return;
    save(n);
    bool is_master = node_is_master(c->myself);
    if (is_master) record_claim(n, n->was_replica && !n->took_over);
    n->was_replica = !is_master;
    n->took_over = false;
    sim_node *source = sim_node_of(c->myself->master);
    if (source == n->source) return;
    n->source = source;
    n->linked = false;
    n->heard_at = 0;
}

static void take_segment(end *e, const segment *s) {
    if (s->kind == OPEN && e->node->view) {
        open_end(e);
        e->peer->link.established = true;
    } else if (e->state != ALIVE) {
        if (s->kind != CLOSE && e->peer->state == ALIVE) transmit(e->peer, CLOSE, SLICE(""));
    } else if (s->kind == CLOSE) {
        cluster_link_lost(&e->link);
        close_end(e, false);
    } else {
        packet p;
        require(!packet_decode((slice){s->bytes, s->size}, &p));
        cluster_receive(sim_enter(e->node), &e->link, &p);
        sim_settle(e->node);
    }
}

static void deliver(end *e) {
    if (*cut_between(e->peer->node, e->node) || (e->node->view && !is_awake(e->node))) {
        heap_set(&arrivals, &e->next_arrival, sim.now + 1 + (int64_t)random_below(RETRY_MS));
        return;
    }
    segment *s = container_of(chain_pop(&e->incoming), segment, link);
    take_segment(e, s);
    mem_free(s);
    chain *next = chain_first(&e->incoming);
    if (next) {
        heap_set(&arrivals, &e->next_arrival, container_of(next, segment, link)->due);
    } else {
        heap_remove(&arrivals, &e->next_arrival);
        free_if_spent(e);
    }
}

unsigned sim_home_slot(size_t shard) { return (unsigned)(shard * SLOT_COUNT / sim.shape.shards); }

static void resize_log(sim_log *log, size_t count) {
    log->items = mem_realloc_array(log->items, count + 1, sizeof *log->items);
    log->count = count;
}

static void take_writes(sim_node *n) {
    const cluster *c = n->view;
    if (!sim.writes_flow || !c->is_up || c->handover.paused) return;
    for (size_t shard = 0; shard < sim.shape.shards; shard++) {
        if (c->owner[sim_home_slot(shard)] != c->myself) continue;
        resize_log(&n->log, n->log.count + 1);
        n->log.items[n->log.count - 1] = (uint32_t)(sim.confirmed[shard]++ * sim.shape.shards + shard);
    }
}

/* A log that is not the start of its master's is replaced, as by a full sync. Otherwise it gains part of the rest. */
static void replicate(sim_node *n) {
    const sim_node *source = n->source;
    n->linked = !n->cannot_link && is_awake(source) && !*cut_between(source, n) && !*cut_between(n, source);
    if (!n->linked) return;
    n->heard_at = sim.now;
    if (n->lags) return;
    const sim_log *theirs = &source->log;
    size_t had = n->log.count;
    bool continues = had <= theirs->count && (!had || n->log.items[had - 1] == theirs->items[had - 1]);
    if (continues && had == theirs->count) return;
    resize_log(&n->log, continues ? had + random_below(theirs->count - had + 1) : theirs->count);
    for (size_t i = continues ? had : 0; i < n->log.count; i++) n->log.items[i] = theirs->items[i];
}

static void step_node(sim_node *n) {
    if (sim.now % DATA_STEP_MS == 0) {
        if (n->source) replicate(n);
        if (!n->source) take_writes(n);
        if (model.count) model_step((int)n->index, n->view->is_up && !n->view->handover.paused, sim.now);
        sim_settle(n);
    }
    if (sim.now < n->tick_at) return;
    n->tick_at = sim.now + CLUSTER_TICK_MS;
    cluster_tick(sim_enter(n));
    sim_settle(n);
    if (n->view->unsaved) save(n);
}

void sim_run(int64_t ms) {
    for (int64_t until = sim.now + ms; sim.now < until;) {
        sim.now++;
        while (heap_next_due(&arrivals) <= sim.now)
            deliver(container_of(heap_at(&arrivals, 0)->node, end, next_arrival));
        for (sim_node *n = sim.nodes; n < sim.nodes + sim.shape.nodes; n++) {
            if (is_awake(n)) step_node(n);
        }
    }
}

int64_t sim_run_until(bool (*done)(void), int64_t most_ms) {
    int64_t start = sim.now;
    while (!done()) {
        if (sim.now - start >= most_ms) return -1;
        sim_run(CLUSTER_TICK_MS);
    }
    return sim.now - start;
}

void sim_boot(sim_node *n) {
    static const cluster_host host = {dial, send_bytes, hang_up, link_ip, replication};
    hosted_view *hosted = mem_zalloc(sizeof *hosted);
    hosted->node = n;
    cluster *c = n->view = &hosted->view;
    cluster_init(c, &host, sim.now);
    buf problem = {0};
    if (!cluster_parse_file(c, buf_slice(&n->file), &problem)) panic("%s", buf_text(&problem));
    node_id id = id_of(n);
    if (!c->myself) cluster_add_node(c, &id, NODE_MYSELF | NODE_MASTER);
    cluster_options options = {.address = sim_address(n),
                               .node_timeout = sim.shape.node_timeout,
                               .replication_ping_ms = 10000,
                               .validity_factor = sim.shape.validity_factor,
                               .migration_barrier = max_i64(1, 2 * sim.shape.confirm_replicas),
                               .needs_full_coverage = true,
                               .allows_migration = true};
    options.address.ip[0] = '\0';
    cluster_configure(c, &options);
    n->tick_at = sim.now + (int64_t)random_below(CLUSTER_TICK_MS);
    n->was_replica = false;
    n->has_booted = true;
    if (model.count) model_start((int)n->index);
    sim_settle(n);
}

void sim_crash(sim_node *n, bool quietly) {
    for (chain *link; (link = chain_first(&n->ends));) {
        end *e = container_of(link, end, of_node);
        cluster_link_lost(&e->link);
        close_end(e, !quietly);
        free_if_spent(e);
    }
    cluster_free(n->view);
    if (model.count) model_stop((int)n->index);
    mem_free(container_of(n->view, hosted_view, view));
    *n = (sim_node){.index = n->index, .file = n->file, .log = n->log, .has_booted = true};
}

void sim_cut(const sim_node *from, const sim_node *to) { *cut_between(from, to) = true; }

void sim_isolate(const sim_node *n) {
    for (const sim_node *other = sim.nodes; other < sim.nodes + sim.shape.nodes; other++) {
        *cut_between(n, other) = *cut_between(other, n) = true;
    }
}

void sim_heal(void) {
    memset(cuts, 0, sim.shape.nodes * sim.shape.nodes);
    for (sim_node *n = sim.nodes; n < sim.nodes + sim.shape.nodes; n++)
        n->stalled_until = n->lags = n->cannot_link = false;
}

static void write_first_file(sim_node *own) {
    size_t shards = sim.shape.shards;
    for (const sim_node *n = sim.nodes; shards && n < sim.nodes + sim.shape.nodes; n++) {
        size_t shard = n->index % shards;
        bool is_master = n->index < shards;
        buf_printf(&own->file, "%s 127.0.0.1:%u %s%s %s 0 0 %zu connected", id_of(n).text, sim_address(n).port,
                   n == own ? "myself," : "", is_master ? "master" : "slave",
                   is_master ? "-" : id_of(&sim.nodes[shard]).text, shard + 1);
        if (is_master) buf_printf(&own->file, " %u-%u", sim_home_slot(shard), sim_home_slot(shard + 1) - 1);
        buf_add_char(&own->file, '\n');
    }
}

static bool nodes_reach(int a, int b) {
    const sim_node *x = &sim.nodes[a], *y = &sim.nodes[b];
    return is_awake(x) && is_awake(y) && !*cut_between(x, y) && !*cut_between(y, x);
}

void sim_start(sim_shape shape, uint64_t seed) {
    if (sim.nodes) sim_end(); /* after a failed test */
    if (!getenv("SIM_LOG")) {
        log_set_level(LEVEL_WARNING);
        log_set_file("/dev/null");
    }
    random_seed(seed_in_use = seed);
    sim = (simulation){.shape = shape, .now = START_TIME, .most_delay = 2};
    sim.nodes = mem_zalloc(shape.nodes * sizeof *sim.nodes);
    sim.confirmed = mem_zalloc((shape.shards + 1) * sizeof *sim.confirmed);
    cuts = mem_zalloc(shape.nodes * shape.nodes);
    for (size_t i = 0; i < shape.nodes; i++) sim.nodes[i].index = i;
    for (size_t i = 0; i < shape.nodes; i++) {
        write_first_file(&sim.nodes[i]);
        sim_boot(&sim.nodes[i]);
        sim_run(BOOT_GAP_MS);
    }
    if (shape.confirm_replicas) model_begin(shape.nodes, shape.shards, (uint64_t)shape.confirm_replicas, nodes_reach);
}

void sim_end(void) {
    sim_heal();
    for (sim_node *n = sim.nodes; n < sim.nodes + sim.shape.nodes; n++) {
        if (n->view) sim_crash(n, true);
        buf_free(&n->file);
        mem_free(n->log.items);
    }
    while (arrivals.count) deliver(container_of(heap_at(&arrivals, 0)->node, end, next_arrival));
    while (epoch_count) mem_free(epochs[--epoch_count]);
    mem_free(sim.nodes);
    mem_free(sim.confirmed);
    mem_free(cuts);
    sim.nodes = NULL;
    model_end();
}

sim_node *sim_owner(unsigned slot) {
    sim_node *owner = NULL;
    for (sim_node *n = sim.nodes; n < sim.nodes + sim.shape.nodes; n++) {
        if (!n->view || n->view->owner[slot] != n->view->myself) continue;
        if (!owner || n->view->myself->config_epoch > owner->view->myself->config_epoch) owner = n;
    }
    return owner;
}

uint64_t sim_lost_writes(size_t shard) {
    const sim_node *owner = sim_owner(sim_home_slot(shard));
    uint64_t kept = 0;
    for (size_t i = 0; owner && i < owner->log.count; i++) kept += owner->log.items[i] % sim.shape.shards == shard;
    return sim.confirmed[shard] - kept;
}

static const char *fault_in_view(const sim_node *viewer) {
    const cluster *c = viewer->view;
    if (sim.shape.shards && !c->is_up) return "a node holds the cluster to be down";
    if (c->node_count != sim.shape.nodes) return "a node does not know just the others";
    cluster_each_node (seen, c) {
        if (seen->flags & NODE_HANDSHAKE) return "a handshake is open";
        const cluster *own = sim_node_of(seen)->view;
        if (!own) continue;
        if (seen->flags & NODE_DOUBTED) return "a running node is doubted";
        if (sim_node_of(seen->master) != sim_node_of(own->myself->master)) return "a role is not known";
        if (seen->master && seen->master->master) return "a replica follows a replica";
        if (seen->slot_count != own->myself->slot_count) return "a node's slots are not known";
        if (node_is_master(seen) && seen != c->myself && node_is_master(c->myself) &&
            own->myself->config_epoch == c->myself->config_epoch) {
            return "two masters share an epoch";
        }
    }
    for (unsigned first = 0, last; first < SLOT_COUNT; first = last + 1) {
        last = cluster_run_end(c, first);
        const cluster *own = c->owner[first] ? sim_node_of(c->owner[first])->view : NULL;
        if (c->owner[first] && !own) return "a slot's owner is dead";
        if (own && (own->owner[first] != own->myself || cluster_run_end(own, first) != last)) return "owners differ";
    }
    return NULL;
}

const char *sim_disagreement(void) {
    const char *fault = NULL;
    for (const sim_node *n = sim.nodes; !fault && n < sim.nodes + sim.shape.nodes; n++) {
        if (n->view) fault = fault_in_view(n);
    }
    return fault;
}
