#include "repl/upstream.h"

#include "base/log.h"
#include "db/keyspace.h"
#include "exec/exec.h"
#include "net/net.h"
#include "repl/durable.h"
#include "repl/history.h"
#include "repl/options.h"
#include "repl/replicas.h"
#include "resp/reader.h"
#include "resp/request.h"

enum { KEPT_TRANSACTION_BYTES = 64 * 1024 };

static struct {
    repl_position position;
    bool has_position;
    int master_version;

    client *client;
    void (*lost)(void);
    const command *select, *multi, *ping;
    /* A transaction counts only once it has run: if the link breaks first, the master must send all of it again. */
    buf transaction;
    buf output;
    bool must_acknowledge;
    durable_offset safe, synced;
    uint64_t errors_seen;
} upstream;

uint64_t upstream_input_bytes;

static bool master_is_newer(void) { return upstream.master_version > 5; }
static bool is_translating(void) { return history_records_effects(); }

void upstream_begin(void) {
    upstream.has_position = history_is_shared();
    upstream.position = history_position();
    upstream.master_version = 0;
    history_record_effects(false);
}

void upstream_end(void) {
    replicas_drop_all(); /* they learn the new ID as they come back */
    if (fitness_has_gap()) {
        log_warning("This server becomes a master without some writes of the last one. Its replicas need a full sync");
        history_begin();
    } else {
        history_rename(NULL);
    }
    fitness_restore();
    history_record_effects(true);
}

const repl_position *upstream_position(void) { return upstream.has_position ? &upstream.position : NULL; }

fitness upstream_fitness(void) { return fitness_at(upstream.position.offset); }

void upstream_forget(void) {
    upstream.has_position = false;
    replicas_drop_all();
    history_end();
}

static void share_masters_history(void) {
    replicas_drop_all();
    history_record_effects(false);
    history_adopt(&upstream.position);
}

void upstream_restart(const repl_position *position) {
    upstream.position = *position;
    upstream.has_position = true;
    fitness_restore();
    share_masters_history();
}

void upstream_continue(const char *id) {
    if (id) memcpy(upstream.position.id, id, sizeof upstream.position.id);
    if (is_translating()) {
        if (!master_is_newer()) share_masters_history();
        return;
    }
    bool renamed = strcmp(upstream.position.id, history_id()) != 0;
    if (renamed) history_rename(upstream.position.id);
    if (renamed || master_is_newer()) replicas_drop_all();
}

void upstream_set_master_version(int major) { upstream.master_version = major; }

void upstream_prepare_to_feed(void) {
    if (!master_is_newer() || is_translating()) return;
    log_notice("The master is newer than 5.0, so replicas of this server get its commands rewritten for 5.0, under "
               "another replication ID");
    history_record_effects(true);
    history_begin();
}

/* Failed commands */

/* Takes one request from the front of `requests`. */
static void take_request(slice *requests, request_args *words) {
    const request_limits limits = {.max_args = SIZE_MAX, .max_bulk = REQUEST_MAX_BULK};
    request_progress progress = {0};
    size_t size = requests->len;
    words->count = 0;
    request_parse(*requests, &limits, &progress, words, &size);
    *requests = slice_from(*requests, size);
}

static bool could_be_queued(const request_args *words) {
    const command *cmd = command_find_for_replay(words->items[0]);
    return cmd && command_arity_fits(cmd, words->count);
}

/* Pairs the requests with their replies, and reports those that are errors. */
static void report_failures(slice requests, slice replies, bool from_exec) {
    request_args words = {0};
    for (resp_cursor cursor = {replies.ptr}; requests.len && cursor.at < replies.ptr + replies.len;) {
        take_request(&requests, &words);
        if (!words.count || (from_exec && !could_be_queued(&words))) continue;
        resp_item answer = resp_skip(&cursor);
        if (answer.kind == RESP_ERROR) fitness_note_failure(&words, answer.text, upstream.position.offset);
    }
    request_args_free(&words);
}

static COLD void report_failure(const client *c, slice request, slice answer) {
    bool ran_transaction =
        upstream.transaction.len && !(c->flags & CLIENT_IN_MULTI) && answer.len && *answer.ptr == '*';
    if (!ran_transaction) {
        report_failures(request, answer, false);
        return;
    }
    slice queued = buf_slice(&upstream.transaction);
    request_args multi = {0};
    take_request(&queued, &multi);
    request_args_free(&multi);
    resp_cursor results = {answer.ptr};
    resp_next(&results);
    report_failures(queued, slice_from(answer, (size_t)(results.at - answer.ptr)), true);
}

/* The connection */

static void advance(slice bytes) {
    upstream.position.offset += bytes.len;
    upstream_input_bytes += bytes.len;
    if (is_translating()) return;
    if (master_is_newer()) {
        history_skip(bytes.len);
    } else {
        history_append(bytes);
    }
}

/* Inside a transaction this is known before any of it has run. */
static bool refuse_missing_database(slice request) {
    request_args words = {0};
    take_request(&request, &words);
    int64_t index = 0;
    bool missing = words.count == 2 && slice_is(words.items[0], "select") &&
                   !(num_parse_i64(words.items[1], &index) && keyspace_has_db(index));
    if (missing) {
        fitness_note_stop(&words, SLICE("its writes would land in the wrong database: raise the setting 'databases'"),
                          upstream.position.offset);
        client_close(upstream.client);
    }
    request_args_free(&words);
    return missing;
}

static void count_request(client *c, slice request, slice answer) {
    if (unlikely(c->reply.errors != upstream.errors_seen)) {
        upstream.errors_seen = c->reply.errors;
        /* The master ran the whole transaction, so a command that is unknown here must not cost the others. */
        c->flags &= ~(uint32_t)CLIENT_MULTI_REFUSED;
        report_failure(c, request, answer);
    }
    if (c->flags & CLIENT_IN_MULTI) {
        buf_add_slice(&upstream.transaction, request);
        return;
    }
    if (upstream.transaction.len) {
        advance(buf_slice(&upstream.transaction));
        buf_reset(&upstream.transaction, KEPT_TRANSACTION_BYTES);
    }
    advance(request);
    upstream.position.db = c->db->index;
}

/* Runs a command that the master did not send, and returns its reply. */
static slice supply(client *c, slice name) {
    size_t reply_start = c->reply.out.len;
    exec_request(c, &(request){.argv = &name, .argc = 1, .command = command_find_for_replay(name)});
    slice answer = slice_from(buf_slice(&c->reply.out), reply_start);
    reply_truncate(&c->reply, reply_start);
    return answer;
}

/* 5.0 sends no EXEC for a transaction that calls SAVE. The next MULTI or heartbeat shows that it is over. */
static void request_handled(client *c, slice bytes, slice answer) {
    const command *cmd = c->last_command;
    if (unlikely(cmd == upstream.select) && refuse_missing_database(bytes)) return;
    bool lacks_exec =
        upstream.transaction.len && (cmd == upstream.multi || cmd == upstream.ping) && (c->flags & CLIENT_SPEAKS_5);
    if (likely(!lacks_exec)) {
        count_request(c, bytes, answer);
        return;
    }
    if (cmd == upstream.ping) count_request(c, bytes, answer);
    upstream.errors_seen = c->reply.errors;
    count_request(c, SLICE(""), supply(c, SLICE("exec")));
    if (cmd == upstream.multi) count_request(c, bytes, supply(c, SLICE("multi")));
}

static bool may_acknowledge(void) { return upstream_fitness() == FIT || upstream_fitness() == UNFIT_STOPPED; }

/* ACK is what `appendfsync` calls safe, and FACK what a power cut would leave. */
static void add_acknowledgement(buf *out) {
    uint64_t offset = upstream.position.offset;
    if (settings.appendonly) {
        durable_update(&upstream.safe, offset, log_position_safe());
        durable_update(&upstream.synced, offset, log_position_synced());
        if (!repl_options.ignore_disk_errors) offset = upstream.safe.reached;
    }
    bool tells_of_disk = settings.appendonly && upstream.synced.has_reached;
    resp_add_array(out, tells_of_disk ? 5 : 3);
    resp_add_bulk(out, SLICE("REPLCONF"));
    resp_add_bulk(out, SLICE("ACK"));
    resp_add_bulk_int(out, (int64_t)offset);
    if (!tells_of_disk) return;
    resp_add_bulk(out, SLICE("FACK"));
    resp_add_bulk_int(out, (int64_t)upstream.synced.reached);
}

void upstream_finish_turn(void) {
    if (!upstream.client || !settings.appendonly) return;
    if (durable_has_news(&upstream.safe, log_position_safe()) ||
        durable_has_news(&upstream.synced, log_position_synced())) {
        upstream_acknowledge();
    }
}

static slice peek_output(client *c) {
    (void)c;
    if (upstream.must_acknowledge && !upstream.output.len && may_acknowledge()) {
        upstream.must_acknowledge = false;
        add_acknowledgement(&upstream.output);
    }
    return buf_slice(&upstream.output);
}

static void output_sent(client *c, size_t size) {
    (void)c;
    buf_drop_front(&upstream.output, size);
}

static void connection_closed(client *c) {
    c->attachment = NULL;
    upstream.client = NULL;
    buf_free(&upstream.transaction);
    buf_free(&upstream.output);
    durable_reset(&upstream.safe);
    durable_reset(&upstream.synced);
    upstream.lost();
}

void upstream_attach(wire *w, slice unread, void (*lost)(void)) {
    static const client_attachment attachment = {
        .peek = peek_output, .sent = output_sent, .handled = request_handled, .closed = connection_closed};
    uint32_t flags = CLIENT_MASTER | CLIENT_AUTHENTICATED | (upstream.master_version >= 7 ? CLIENT_SPEAKS_7 : 0);
    if (!master_is_newer()) flags |= CLIENT_SPEAKS_5;
    client *c = net_adopt(w, flags, unread);
    c->attachment = &attachment;
    c->db = live_db(upstream.position.db);
    upstream.client = c;
    upstream.lost = lost;
    upstream.select = command_find_for_replay(SLICE("select"));
    upstream.multi = command_find_for_replay(SLICE("multi"));
    upstream.ping = command_find_for_replay(SLICE("ping"));
    upstream.errors_seen = c->reply.errors;
    upstream_acknowledge();
}

client *upstream_client(void) { return upstream.client; }

size_t upstream_unapplied_bytes(void) {
    const client *c = upstream.client;
    return c ? upstream.transaction.len + c->transport->describe(c).input_size : 0;
}

void upstream_acknowledge(void) {
    if (!upstream.client) return;
    upstream.must_acknowledge = true;
    client_attend(upstream.client);
}
