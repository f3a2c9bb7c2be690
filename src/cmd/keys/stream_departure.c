#include "cmd/keys/stream_departure.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "cmd/keys/stream_arrival.h"
#include "exec/blocking.h"
#include "exec/commit.h"
#include "exec/key_hold.h"
#include "exec/pause.h"
#include "exec/payload_wait.h"
#include "rdb/rewrite_stream.h"
#include "wire/remote.h"
#include "wire/tls.h"

enum {
    BIG_STREAM_BYTES = 256 << 10,
    PIECE_BYTES = 64 << 10,
    PIECES_UNDER_WAY = 3,
    STEPS_PER_PIECE = 64,
    MOST_TARGET_BACKLOG = 8 << 20,
    POLL_MS = 5,
    MOST_TRIES = 3
};

typedef enum { CHOOSING, BEGINNING, COPYING, FINISHING, COMMITTING } departure_phase;

typedef struct {
    chain link;
    client *client; /* NULL once it has gone */
    database *db;
    migrate_terms terms;
    slice *words; /* the host, two credentials and the keys */
    size_t word_count, at;
    bool was_replica, has_moved_one, is_over;
    buf problem;

    remote target;
    timer step;
    int64_t heard_at, backlog_since;
    bool target_lacks_command;

    /* Of the key at `at`. */
    departure_phase phase;
    unsigned tries;
    const stream *stream; /* only to compare */
    buf landing_key;
    rdb_out commands;
    size_t sent; /* of `commands` */
    stream_rewriter *rewriter;
    uint64_t most_added; /* producers that are faster than we are must not keep us from ever catching up */
    bool is_written;
    key_hold key_hold;
    pause_hold pause;
} departure;

static chain departures;

static slice key_of(const departure *d) { return d->words[d->at]; }

bool stream_departs_in_pieces(const object *o) {
    if (o->type != TYPE_STREAM) return false;
    const stream *s = object_value(o); /* compressed and cold entries take little memory, and as long to send */
    return s->block_bytes > BIG_STREAM_BYTES || object_memory(o, 5) > BIG_STREAM_BYTES;
}

bool stream_is_departing(const database *db, slice key) {
    chain_each (link, &departures) {
        const departure *d = container_of(link, departure, link);
        for (size_t at = d->at; d->db == db && at < d->word_count; at++) {
            if (slice_equal(d->words[at], key)) return true;
        }
    }
    return false;
}

static object *find_living(const departure *d) {
    object *o = db_find_raw(d->db, key_of(d));
    return o && !db_has_expired(d->db, o) ? o : NULL;
}

/* NULL unless the key still holds the stream that we began with. */
static stream *own_stream(const departure *d) {
    const object *o = find_living(d);
    stream *s = o && o->type == TYPE_STREAM ? object_value(o) : NULL;
    return s && s == d->stream && (s->transit & STREAM_DEPARTING) ? s : NULL;
}

/* Answers come during loads and busy scripts too, so they are only noted here, for the next step. */
static void fail(departure *d, const char *error, slice detail) {
    if (!d->problem.len) {
        buf_add_text(&d->problem, error);
        buf_add_slice(&d->problem, detail);
    }
    timer_after(&d->step, 0);
}

static void target_lost(remote *r, const char *cause) {
    log_notice("MIGRATE lost its target: %s", cause);
    fail(container_of(r, departure, target), "IOERR error or timeout reading to target instance", SLICE(""));
}

static bool take_answer(departure *d, resp_item answer, resp_kind expected) {
    d->heard_at = clock_now();
    timer_after(&d->step, 0);
    if (answer.kind == expected) return true;
    fail(d, MIGRATE_TARGET_ERROR, answer.kind == RESP_ERROR ? answer.text : SLICE("the reply is of the wrong type"));
    return false;
}

static void on_status(remote *r, void *context, resp_cursor reply) {
    (void)r;
    take_answer(context, resp_next(&reply), RESP_STATUS);
}

static void on_begun(remote *r, void *context, resp_cursor reply) {
    (void)r;
    departure *d = context;
    resp_item answer = resp_next(&reply);
    d->target_lacks_command = answer.kind == RESP_ERROR && (slice_starts_with(answer.text, SLICE("ERR unknown")) ||
                                                            slice_starts_with(answer.text, SLICE("NOPERM")));
    if (take_answer(d, answer, d->target_lacks_command ? RESP_ERROR : RESP_STRING)) {
        buf_add_slice(&d->landing_key, answer.text);
    }
}

static void on_piece_taken(remote *r, void *context, resp_cursor reply) {
    (void)r;
    departure *d = context;
    resp_item backlog = resp_next(&reply);
    if (!take_answer(d, backlog, RESP_INTEGER)) return;
    if (backlog.number <= MOST_TARGET_BACKLOG) d->backlog_since = 0;
    if (backlog.number > MOST_TARGET_BACKLOG && !d->backlog_since) d->backlog_since = clock_now();
}

static void ask(departure *d, remote_answer *answer, const slice *words, size_t count) {
    if (!remote_pending(&d->target)) d->heard_at = clock_now();
    remote_call(&d->target, words, count, answer, d);
}

static slice text_of(int64_t number, char digits[NUM_INT_SIZE]) {
    return (slice){digits, (size_t)(num_format_i64(digits, number) - digits)};
}

static void connect_target(departure *d) {
    char *host = slice_dup(d->terms.host), digits[NUM_INT_SIZE];
    wire_target to = {.host = host, .port = d->terms.port, .tls = tls_settings.cluster};
    bool is_name = strlen(host) == d->terms.host.len;
    if (!is_name || !remote_open(&d->target, &to)) {
        fail(d, "ERR Can't connect to target node: ",
             slice_of(is_name ? wire_error(&d->target.wire) : "Invalid argument"));
    }
    mem_free(host);
    slice auth[3];
    size_t auth_count = migrate_auth_words(&d->terms, auth);
    if (auth_count) ask(d, on_status, auth, auth_count);
    ask(d, on_status, WORDS(SLICE("SELECT"), text_of(d->terms.db, digits)));
}

/* Lets go of the key. Unless it has arrived, the target is told to drop what it has, even if that is all of it. */
static void end_try(departure *d, bool has_arrived) {
    if (d->phase == CHOOSING) return;
    if (!has_arrived && !d->target_lacks_command) ask(d, NULL, WORDS(ARRIVAL_COMMAND, key_of(d), SLICE("ABORT")));
    stream *s = own_stream(d);
    if (s) s->transit = 0;
    key_hold_end(&d->key_hold);
    pause_end(&d->pause);
    blocking_signal_key(d->db, key_of(d));
    stream_rewriter_free(d->rewriter);
    rdb_out_finish(&d->commands);
    buf_free(&d->landing_key);
    d->rewriter = NULL;
    d->commands = rdb_out_to(NULL, NULL);
    d->sent = 0;
    d->is_written = false;
    d->phase = CHOOSING;
}

static void go_to_next_key(departure *d) {
    d->at++;
    d->tries = 0;
}

static void send_whole(departure *d) {
    slice key = key_of(d);
    migrate_whole(&d->terms, d->db, &key, 1, &d->problem);
    d->has_moved_one = true;
    go_to_next_key(d);
}

/* Each of these returns whether the next step can follow at once. */

static bool choose(departure *d) {
    if (remote_pending(&d->target) || pause_is_on()) return false;
    const object *o = find_living(d);
    if (!o) {
        go_to_next_key(d);
    } else if (d->target_lacks_command || o->type != TYPE_STREAM || d->tries++ == MOST_TRIES) {
        send_whole(d);
    } else {
        stream *s = object_value(o);
        s->transit = STREAM_DEPARTING;
        d->stream = s;
        d->phase = BEGINNING;
        slice replace = d->terms.replace ? SLICE("REPLACE") : SLICE("NEW");
        ask(d, on_begun, WORDS(ARRIVAL_COMMAND, key_of(d), SLICE("BEGIN"), ARRIVAL_VERSION, replace));
    }
    return true;
}

static bool begin_copying(departure *d, const stream *s) {
    if (remote_pending(&d->target)) return false;
    if (d->target_lacks_command) {
        end_try(d, false);
        return true;
    }
    d->rewriter = stream_rewriter_new(&d->commands, buf_slice(&d->landing_key));
    d->most_added = s->entries_added + s->length;
    d->phase = COPYING;
    return true;
}

static size_t unsent_bytes(const departure *d) { return d->commands.pending.len - d->sent; }

/* While the target's replicas are behind, empty pieces ask how they are doing: for one timeout at the most. */
static bool may_send(departure *d) {
    bool must_wait = d->backlog_since && clock_now() - d->backlog_since < d->terms.timeout_ms;
    if (must_wait && !remote_pending(&d->target) && clock_now() - d->heard_at >= POLL_MS) {
        ask(d, on_piece_taken, WORDS(ARRIVAL_COMMAND, key_of(d), SLICE("PIECE"), SLICE("")));
    }
    return !must_wait && remote_pending(&d->target) < PIECES_UNDER_WAY;
}

static void send_piece(departure *d) {
    if (d->commands.error) {
        fail(d, payloads_error(), SLICE(""));
        return;
    }
    slice piece = {buf_slice(&d->commands.pending).ptr + d->sent, min_size(unsent_bytes(d), PIECE_BYTES)};
    if (piece.len) ask(d, on_piece_taken, WORDS(ARRIVAL_COMMAND, key_of(d), SLICE("PIECE"), piece));
    d->sent += piece.len;
    if (unsent_bytes(d) > d->sent) return;
    buf_drop_front(&d->commands.pending, d->sent);
    d->sent = 0;
}

/* What holding the key does not stop, such as a script that does not declare it, costs a try. Later tries stop all. */
static void hold_still(departure *d, stream *s) {
    key_hold_begin(&d->key_hold, d->db, key_of(d));
    if (d->tries > 1) pause_begin(&d->pause, PAUSE_WRITES, NEVER);
    s->transit |= STREAM_UNTOUCHED;
    d->phase = FINISHING;
}

static bool copy_entries(departure *d, stream *s) {
    if (!may_send(d)) return false;
    bool has_caught_up = unsent_bytes(d) < PIECE_BYTES && stream_rewrite_ahead(d->rewriter, s);
    send_piece(d);
    if (!has_caught_up && s->entries_added <= d->most_added) return true;
    if (pause_is_on()) return false;
    hold_still(d, s);
    return true;
}

static bool send_the_rest(departure *d, const stream *s) {
    if (!d->is_written || unsent_bytes(d)) {
        if (!may_send(d)) return false;
        for (int i = 0; i < STEPS_PER_PIECE && !d->is_written && unsent_bytes(d) < PIECE_BYTES; i++) {
            d->is_written = stream_rewrite_step(d->rewriter, s);
        }
        send_piece(d);
        return true;
    }
    /* Another's pause may be a failover's, which our DEL would spoil. */
    if (remote_pending(&d->target) || (pause_is_on() && d->tries == 1)) return false;
    pause_begin(&d->pause, PAUSE_WRITES, NEVER);
    char ttl[NUM_INT_SIZE], length[NUM_INT_SIZE];
    ask(d, on_status,
        WORDS(ARRIVAL_COMMAND, key_of(d), SLICE("COMMIT"), text_of((int64_t)s->length, length),
              text_of(migrate_ttl_of(d->db, find_living(d)), ttl)));
    d->phase = COMMITTING;
    return false;
}

static bool let_go(departure *d) {
    if (remote_pending(&d->target)) return false;
    if (!d->terms.copy) migrate_remove(d->db, key_of(d));
    end_try(d, true);
    d->has_moved_one = true;
    go_to_next_key(d);
    return true;
}

static bool advance(departure *d) {
    if (d->phase == CHOOSING) return choose(d);
    if (d->phase == COMMITTING) return let_go(d);
    stream *s = own_stream(d);
    if (!s || (d->phase == FINISHING && !(s->transit & STREAM_UNTOUCHED))) {
        end_try(d, false);
        return true;
    }
    return d->phase == BEGINNING ? begin_copying(d, s) : d->phase == COPYING ? copy_entries(d, s) : send_the_rest(d, s);
}

static void finish(departure *d) {
    end_try(d, false);
    d->is_over = true;
    if (d->client) blocking_finish(d->client);
    remote_close(&d->target);
    timer_cancel(&d->step);
    chain_remove(&d->link);
    buf_free(&d->problem);
    mem_free(d->words);
    mem_free(d);
}

static bool must_end(departure *d) {
    if (remote_pending(&d->target) && clock_now() - d->heard_at > d->terms.timeout_ms) {
        target_lost(&d->target, "it does not answer");
    }
    if (role_is_replica() != d->was_replica) fail(d, "ERR this server's role has changed", SLICE(""));
    return d->problem.len || d->at == d->word_count || (!d->client && d->phase != COMMITTING);
}

static void take_step(timer *t) {
    departure *d = container_of(t, departure, step);
    if (must_end(d)) {
        finish(d);
        return;
    }
    size_t at = d->at;
    timer_after(t, advance(d) ? 0 : POLL_MS);
    if (d->at == at) return;
    commit_all();
    if (!d->client) return;
    d->client->mark = journal_committed_mark();
    d->client->write_offset = commit_replication_offset;
}

static void wait_has_ended(client *c, void *context, bool must_reply) {
    departure *d = context;
    d->client = NULL;
    if (!must_reply) return;
    if (!d->is_over) {
        reply_error(&c->reply, "IOERR the migration was interrupted");
    } else if (d->problem.len) {
        reply_error_slice(&c->reply, buf_slice(&d->problem));
    } else {
        reply_status(&c->reply, d->has_moved_one ? SLICE("OK") : SLICE("NOKEY"));
    }
}

void stream_depart(call *c, const migrate_terms *terms, const slice *keys, size_t count, bool has_moved_one) {
    enum { FIRST_KEY = 3 };
    slice *words = arena_array(slice, FIRST_KEY + count);
    words[0] = terms->host;
    memcpy(words + 1, terms->credentials, sizeof terms->credentials);
    memcpy(words + FIRST_KEY, keys, count * sizeof *keys);
    departure *d = mem_alloc(sizeof *d);
    *d = (departure){.client = c->client,
                     .db = c->db,
                     .terms = *terms,
                     .words = slices_dup(words, FIRST_KEY + count),
                     .word_count = FIRST_KEY + count,
                     .at = FIRST_KEY,
                     .was_replica = role_is_replica(),
                     .has_moved_one = has_moved_one,
                     .target.lost = target_lost,
                     .step.fire = take_step};
    d->terms.host = d->words[0];
    memcpy(d->terms.credentials, d->words + 1, sizeof d->terms.credentials);
    chain_append(&departures, &d->link);
    blocking_wait_until(c, NEVER, wait_has_ended, d);
    timer_after(&d->step, 0);
    connect_target(d);
}
