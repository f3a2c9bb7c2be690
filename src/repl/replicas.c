#include "repl/replicas.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/mem.h"
#include "exec/gates.h"
#include "net/net.h"
#include "os/child.h"
#include "persist/replication.h"
#include "repl/address.h"
#include "repl/confirm/confirm.h"
#include "repl/fitness.h"
#include "repl/history.h"
#include "repl/options.h"
#include "repl/timing.h"
#include "repl/transfer.h"

typedef enum {
    REPLICA_INTRODUCED, /* has sent REPLCONF, and is an ordinary client so far */
    REPLICA_AWAITS_FORK,
    REPLICA_AWAITS_FILE,
    REPLICA_IN_TRANSFER,
    REPLICA_AWAITS_ACK, /* it finds the end of a diskless transfer only if nothing follows the mark */
    REPLICA_ONLINE
} replica_state;

typedef struct {
    client *client;
    chain link;
    replica_state state;
    char address[ADDRESS_SIZE];
    int port;
    socket_address local;
    uint64_t id;
    bool takes_mark, takes_new_id; /* capa eof, capa psync2 */
    bool speaks_psync, diskless;
    bool snapshot_only; /* rdb-only: a backup, which ends with its transfer */

    /* Its output, in this order. */
    buf preface;
    transfer *transfer;
    shared_reader snapshot, commands;
    uint64_t joined_at_offset;

    bool has_acknowledged[REPLICA_PROMISES];
    uint64_t acknowledged[REPLICA_PROMISES];
    int64_t asked_at, heard_at, sent_at; /* timing_now */
} replica;

static struct {
    chain all;
    size_t count;
    bool roused, some_await_fork;
    int64_t kept_alive_at;
    uint64_t full_syncs, partial_syncs, refused_partial_syncs, output_bytes;
    uint64_t asked_at_offset;
} replicas;

static replica *replica_in(chain *link) { return container_of(link, replica, link); }

#define NAME_FORMAT "%s:%d"
#define NAME_OF(r) (r)->address, (r)->port

/* Output */

static void go_online(replica *r) {
    r->state = REPLICA_ONLINE;
    r->heard_at = timing_now();
    replicas_check_quorum();
}

static void announce_online(replica *r) {
    log_notice("Synchronization with replica " NAME_FORMAT " succeeded", NAME_OF(r));
    go_online(r);
}

static void leave_transfer(replica *r) {
    if (r->transfer) transfer_detach(r->transfer, &r->snapshot);
    r->transfer = NULL;
}

static slice peek_output(client *c) {
    replica *r = c->attachment_state;
    replicas.roused = false;
    if (r->preface.len) return buf_slice(&r->preface);
    if (r->state == REPLICA_ONLINE) return shared_reader_peek(&r->commands);
    return r->state == REPLICA_IN_TRANSFER ? transfer_peek(r->transfer, &r->snapshot) : SLICE("");
}

static void output_sent(client *c, size_t size) {
    replica *r = c->attachment_state;
    replicas.output_bytes += size;
    if (r->preface.len) {
        buf_drop_front(&r->preface, size);
    } else if (r->state == REPLICA_ONLINE) {
        r->commands.offset += size;
    } else {
        r->snapshot.offset += size;
        r->sent_at = timing_now();
        if (!transfer_is_done(r->transfer, &r->snapshot)) return;
        leave_transfer(r);
        r->state = REPLICA_AWAITS_ACK;
        r->heard_at = r->sent_at;
        if (r->snapshot_only) {
            c->flags |= CLIENT_CLOSE_AFTER_REPLY;
        } else if (!r->diskless) {
            announce_online(r);
        }
    }
}

/* What it takes from the backlog to catch up is not held against it, or a backlog above the limit would be useless. */
static size_t output_waiting(const client *c) {
    const replica *r = c->attachment_state;
    if (!r->commands.block) return 0;
    uint64_t from = r->commands.offset > r->joined_at_offset ? r->commands.offset : r->joined_at_offset;
    return (size_t)(history_offset() - from);
}

size_t replicas_most_unsent(void) {
    size_t most = 0;
    chain_each (link, &replicas.all) most = max_size(most, output_waiting(replica_in(link)->client));
    return most;
}

/* This may close and free any replica that is over its limit, so it comes last in whatever gives them output. */
static void attend_all(void) {
    chain_each (link, &replicas.all) client_attend(replica_in(link)->client);
}

void replicas_rouse(void) {
    if (replicas.roused) return;
    replicas.roused = true;
    attend_all();
}

void replicas_flush(void) {
    chain_each (link, &replicas.all) {
        if (replica_in(link)->state == REPLICA_ONLINE) net_send_now(replica_in(link)->client);
    }
}

/* Coming and going */

/* A replica that is loading sends blank lines. */
static void request_handled(client *c, slice request, slice answer) {
    (void)answer;
    if (request.len <= 2) ((replica *)c->attachment_state)->heard_at = timing_now();
}

static void connection_closed(client *c) {
    replica *r = c->attachment_state;
    if (r->state != REPLICA_INTRODUCED) {
        log_warning("Connection with replica " NAME_FORMAT " lost.", NAME_OF(r));
        chain_remove(&r->link);
        replicas.count--;
        replicas_check_quorum();
    }
    leave_transfer(r);
    shared_reader_close(&r->commands);
    buf_free(&r->preface);
    mem_free(r);
    c->attachment = NULL;
    c->attachment_state = NULL;
}

static const client_attachment attachment = {peek_output, output_sent, output_waiting, request_handled,
                                             connection_closed};

/* NULL, after an error reply, for the master link, the AOF loader and a connection that is closing. */
static replica *introduce(call *c) {
    client *caller = c->client;
    if (caller->attachment == &attachment) return caller->attachment_state;
    if (caller->attachment || !caller->transport || (caller->flags & CLIENT_CLOSING)) {
        call_fail(c, "ERR This connection cannot become a replica");
        return NULL;
    }
    replica *r = mem_zalloc(sizeof *r);
    r->client = caller;
    socket_address peer = caller->transport->describe(caller).peer;
    if (!address_copy(r->address, slice_of(peer.ip))) address_copy(r->address, SLICE("?"));
    caller->attachment = &attachment;
    caller->attachment_state = r;
    return r;
}

bool replica_set_port(call *c, size_t at) {
    int64_t port;
    if (!arg_int(c, at, &port)) return false;
    if (port < 0 || port > UINT16_MAX) return call_fail(c, "ERR Invalid listening port");
    replica *r = introduce(c);
    if (r) r->port = (int)port;
    return r != NULL;
}

bool replica_set_address(call *c, size_t at) {
    slice address = c->argv[at];
    if (address.len >= ADDRESS_SIZE) {
        return call_failf(c, "ERR REPLCONF ip-address provided by replica instance is too long: %zu bytes",
                          address.len);
    }
    replica *r = introduce(c);
    return r && (address_copy(r->address, address) || call_fail(c, "ERR REPLCONF ip-address is not an address"));
}

bool replica_add_capability(call *c, size_t at) {
    replica *r = introduce(c);
    if (!r) return false;
    r->takes_mark |= arg_is(c, at, "eof");
    r->takes_new_id |= arg_is(c, at, "psync2");
    return true;
}

bool replica_set_node_id(call *c, uint64_t id) {
    replica *r = introduce(c);
    if (r && r->state == REPLICA_INTRODUCED) r->id = id;
    return r != NULL;
}

uint64_t replica_node_id(const client *c) {
    return c->attachment == &attachment ? ((const replica *)c->attachment_state)->id : 0;
}

bool replica_set_snapshot_only(call *c, size_t at) {
    int64_t value;
    if (!arg_int(c, at, &value)) return false;
    if (value != 0 && value != 1) return call_fail(c, "ERR value is out of range, value must between 0 and 1");
    replica *r = introduce(c);
    if (r && r->state == REPLICA_INTRODUCED) r->snapshot_only = value;
    return r != NULL;
}

static bool has_confirmed(const replica *r, uint64_t offset, replica_promise promise) {
    return r->has_acknowledged[promise] && r->acknowledged[promise] >= offset;
}

bool replica_acknowledge(client *c, uint64_t offset, replica_promise promise) {
    if (c->attachment != &attachment) return false;
    replica *r = c->attachment_state;
    if (r->state == REPLICA_AWAITS_ACK) announce_online(r);
    if (r->state != REPLICA_ONLINE) return false;
    r->heard_at = timing_now();
    if (gate_is_closed(GATE_TOO_FEW_REPLICAS)) replicas_check_quorum();
    if (has_confirmed(r, offset, promise)) return false;
    r->has_acknowledged[promise] = true;
    r->acknowledged[promise] = offset;
    return true;
}

void replicas_drop_all(void) {
    replicas.asked_at_offset = 0; /* the history may begin anew */
    chain_each (link, &replicas.all) client_close(replica_in(link)->client);
}

/* Synchronization */

static bool try_partial_sync(replica *r, slice id, slice next_offset) {
    if (slice_equal(id, SLICE("?"))) {
        log_notice("Full resync requested by replica " NAME_FORMAT, NAME_OF(r));
        return false;
    }
    int64_t next;
    const char *refusal = num_parse_i64(next_offset, &next) && next > 0 ? history_refusal(id, (uint64_t)next - 1)
                                                                        : "the offset is not a positive number";
    if (refusal) {
        log_notice("Partial resynchronization not accepted: %s (replica " NAME_FORMAT " asked for %.*s:%.*s)", refusal,
                   NAME_OF(r), SLICE_ARGS(id), SLICE_ARGS(next_offset));
        replicas.refused_partial_syncs++;
        return false;
    }
    history_follow_from(&r->commands, (uint64_t)next - 1);
    r->joined_at_offset = history_offset();
    buf_printf(&r->preface, "+CONTINUE%s%s\r\n", r->takes_new_id ? " " : "", r->takes_new_id ? history_id() : "");
    log_notice("Partial resynchronization request from " NAME_FORMAT " accepted. Sending %" PRIu64
               " bytes of backlog starting from offset %" PRId64 ".",
               NAME_OF(r), history_offset() - r->commands.offset, next);
    replicas.partial_syncs++;
    go_online(r);
    return true;
}

static void announce_snapshot(replica *r, replica_state state) {
    r->state = state;
    if (r->speaks_psync) buf_printf(&r->preface, "+FULLRESYNC %s %" PRIu64 "\r\n", history_id(), r->commands.offset);
}

static void begin_transfer(replica *r, transfer *t) {
    r->state = REPLICA_IN_TRANSFER;
    r->transfer = t;
    r->sent_at = timing_now();
    transfer_attach(t, &r->snapshot);
    if (r->snapshot_only) shared_reader_close(&r->commands);
}

static void transfer_moved(void) {
    chain_each (link, &replicas.all) {
        replica *r = replica_in(link);
        if (r->transfer && transfer_has_failed(r->transfer)) client_close(r->client);
    }
    attend_all();
}

static void file_saved(bool ok) {
    chain_each (link, &replicas.all) {
        replica *r = replica_in(link);
        if (r->state != REPLICA_AWAITS_FILE) continue;
        if (!ok) log_warning("SYNC failed. BGSAVE child returned an error");
        transfer *t = ok ? transfer_from_file(settings.dbfilename) : NULL;
        if (t) {
            begin_transfer(r, t);
        } else {
            client_close(r->client);
        }
    }
    attend_all();
}

static bool join_running_save(replica *r) {
    chain_each (link, &replicas.all) {
        const replica *other = replica_in(link);
        if (other->state != REPLICA_AWAITS_FILE) continue;
        log_notice("Waiting for end of BGSAVE for SYNC");
        history_follow_from(&r->commands, other->commands.offset);
        announce_snapshot(r, REPLICA_AWAITS_FILE);
        return true;
    }
    return false;
}

void replicas_admit(call *c) {
    replica *r = introduce(c);
    if (!r) return;
    log_notice("Replica " NAME_FORMAT " asks for synchronization", NAME_OF(r));
    c->client->flags |= CLIENT_REPLICA;
    if (settings.repl_disable_tcp_nodelay) wire_set_nodelay(net_wire_of(c->client), false);
    r->local = wire_local(net_wire_of(c->client));
    if (!r->id) r->id = XXH3_64bits_withSeed(r->address, strlen(r->address), (uint64_t)r->port);
    r->state = REPLICA_AWAITS_FORK;
    r->speaks_psync = c->argc >= 3;
    r->asked_at = r->heard_at = timing_now();
    chain_append(&replicas.all, &r->link);
    replicas.count++;
    if (r->speaks_psync && !r->snapshot_only && try_partial_sync(r, c->argv[1], c->argv[2])) return;
    replicas.full_syncs++;
    if (!join_running_save(r)) replicas.some_await_fork = true;
}

static void fork_for_waiting(bool diskless) {
    transfer *t = NULL;
    bool started = false;
    if (!fitness_has_gap()) {
        log_notice("Starting BGSAVE for SYNC with target: %s", diskless ? "replicas sockets" : "disk");
        if (diskless) t = transfer_from_child(transfer_moved);
        started = diskless ? t != NULL : persist_start_snapshot(file_saved);
    }
    chain_each (link, &replicas.all) {
        replica *r = replica_in(link);
        if (r->state != REPLICA_AWAITS_FORK) continue;
        if (!started) {
            client_close(r->client);
            continue;
        }
        r->diskless = diskless;
        history_follow_snapshot(&r->commands);
        announce_snapshot(r, REPLICA_AWAITS_FILE);
        if (diskless) begin_transfer(r, t);
    }
    attend_all();
}

void replicas_finish_turn(void) {
    replicas.roused = false;
    if (!replicas.some_await_fork || child_running() != CHILD_NONE) return;
    const replica *first = NULL;
    bool diskless = settings.repl_diskless_sync;
    int64_t waiting = 0;
    chain_each (link, &replicas.all) {
        const replica *r = replica_in(link);
        if (r->state != REPLICA_AWAITS_FORK) continue;
        if (!first) first = r;
        diskless &= r->takes_mark;
        waiting++;
    }
    /* A diskless transfer cannot be joined later, so it gives others time to arrive. */
    bool enough = repl_options.diskless_max_replicas && waiting >= repl_options.diskless_max_replicas;
    if (first && diskless && !enough && !timing_passed(first->asked_at, settings.repl_diskless_sync_delay)) return;
    replicas.some_await_fork = false;
    if (first) fork_for_waiting(diskless);
}

/* Supervision */

static bool has_timed_out(replica *r) {
    switch (r->state) {
    case REPLICA_IN_TRANSFER:
        if (!peek_output(r->client).len) r->sent_at = timing_now(); /* the wait is not its fault */
        return timing_passed(r->sent_at, settings.repl_timeout);
    case REPLICA_AWAITS_ACK: return timing_passed(r->heard_at, settings.repl_timeout);
    case REPLICA_ONLINE: return r->speaks_psync && timing_passed(r->heard_at, settings.repl_timeout);
    default: return false;
    }
}

void replicas_tick(void) {
    bool keep_alive = timing_repeat(&replicas.kept_alive_at, 1);
    chain_each (link, &replicas.all) {
        replica *r = replica_in(link);
        if (has_timed_out(r)) {
            log_warning("Disconnecting timedout replica: " NAME_FORMAT, NAME_OF(r));
            client_close(r->client);
        } else if (r->transfer && transfer_has_failed(r->transfer)) {
            client_close(r->client);
        } else if (keep_alive && r->state < REPLICA_IN_TRANSFER && !r->preface.len) {
            buf_add_char(&r->preface, '\n');
            client_attend(r->client);
        }
    }
    replicas_check_quorum();
}

static int64_t lag_seconds(const replica *r) {
    return r->state >= REPLICA_AWAITS_ACK ? (timing_now() - r->heard_at) / 1000 : 0;
}

static bool wants_quorum(void) { return settings.min_replicas_to_write && settings.min_replicas_max_lag; }

static int64_t count_good(void) {
    int64_t good = 0;
    chain_each (link, &replicas.all) {
        const replica *r = replica_in(link);
        good += r->state == REPLICA_ONLINE && lag_seconds(r) <= settings.min_replicas_max_lag;
    }
    return good;
}

void replicas_check_quorum(void) {
    bool too_few_good = wants_quorum() && !role_is_replica() && count_good() < settings.min_replicas_to_write;
    gate_set(GATE_TOO_FEW_REPLICAS, confirm_review() || too_few_good);
}

size_t replicas_count(void) { return replicas.count; }

size_t replicas_count_at(uint64_t offset, replica_promise promise) {
    size_t count = 0;
    chain_each (link, &replicas.all) {
        const replica *r = replica_in(link);
        count += has_confirmed(r, offset, promise);
    }
    return count;
}

/* Reports */

void replicas_reply_role(reply *out) {
    reply_opening list = reply_open(out, SHAPE_ARRAY, replicas.count);
    size_t count = 0;
    chain_each (link, &replicas.all) {
        const replica *r = replica_in(link);
        if (r->state < REPLICA_AWAITS_ACK) continue;
        reply_array(out, 3);
        reply_text(out, r->address);
        reply_bulk_int(out, r->port);
        reply_bulk_int(out, (int64_t)r->acknowledged[REPLICA_HAS_IT]);
        count++;
    }
    reply_close(out, list, count);
}

static const char *state_name(const replica *r) {
    if (r->state >= REPLICA_AWAITS_ACK) return "online";
    return r->state == REPLICA_IN_TRANSFER && !r->diskless ? "send_bulk" : "wait_bgsave";
}

static bool is_caught_up(const replica *r) {
    if (r->state != REPLICA_ONLINE || r->preface.len || r->commands.offset < history_offset()) return false;
    return !r->speaks_psync || has_confirmed(r, history_data_end(), REPLICA_HAS_IT);
}

bool replicas_next(replica_status *status) {
    chain *link = status->at ? status->at : &replicas.all;
    while ((link = chain_next(&replicas.all, link)) && replica_in(link)->snapshot_only) continue;
    if (!link) return false;
    const replica *r = replica_in(link);
    *status =
        (replica_status){.at = link,
                         .address = r->address,
                         .own_address = settings.replica_announce_ip[0] ? settings.replica_announce_ip : r->local.ip,
                         .id = r->id,
                         .state = state_name(r),
                         .port = r->port,
                         .online = r->state >= REPLICA_AWAITS_ACK,
                         .caught_up = is_caught_up(r),
                         .acknowledged = r->acknowledged[REPLICA_HAS_IT],
                         .lag_seconds = lag_seconds(r)};
    return true;
}

void replicas_ask_once(void) {
    /* Below a 5.0 master the stream is the master's, and nothing may be added to it. */
    if (!replicas.count || !history_records_effects() || replicas.asked_at_offset > history_data_end()) return;
    history_ask_for_acks();
    replicas.asked_at_offset = history_offset();
}

void replicas_info(buf *out) {
    buf_printf(out, "connected_slaves:%zu\r\n", replicas.count);
    if (wants_quorum()) buf_printf(out, "min_slaves_good_slaves:%" PRId64 "\r\n", count_good());
    size_t index = 0;
    chain_each (link, &replicas.all) {
        const replica *r = replica_in(link);
        buf_printf(out, "slave%zu:ip=%s,port=%d,state=%s,offset=%" PRIu64 ",lag=%" PRId64 "\r\n", index++, NAME_OF(r),
                   state_name(r), r->acknowledged[REPLICA_HAS_IT], lag_seconds(r));
    }
}

uint64_t replicas_output_bytes(void) { return replicas.output_bytes; }

void replicas_stats_info(buf *out) {
    buf_printf(out, "sync_full:%" PRIu64 "\r\nsync_partial_ok:%" PRIu64 "\r\nsync_partial_err:%" PRIu64 "\r\n",
               replicas.full_syncs, replicas.partial_syncs, replicas.refused_partial_syncs);
    buf_printf(out, "total_net_repl_output_bytes:%" PRIu64 "\r\n", replicas.output_bytes);
}

void replicas_reset_stats(void) {
    replicas.full_syncs = replicas.partial_syncs = replicas.refused_partial_syncs = replicas.output_bytes = 0;
}
