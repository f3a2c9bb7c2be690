/* A waited key has queues, one for each kind of reader. A waiting client has a *place* in one queue of each of its
 * keys. Nothing here knows what a reader wants: it runs its command again, and that either replies or blocks once more.
 */
#include "exec/blocking.h"

#include "base/checked.h"
#include "base/clock.h"
#include "base/mem.h"
#include "client/key_index.h"
#include "exec/exec.h"
#include "exec/key_hold.h"
#include "exec/pause.h"

typedef struct {
    key_record record;
    chain queues, in_ready;
    bool being_served; /* it and its queues stay, even when empty */
} waited_key;

/* Readers share a queue only if they agree on all of this, and on its name. */
typedef struct {
    waited_key *key;
    int64_t variant;
    uint32_t type;
    uint16_t on_any_change, in_turn;
} queue_kind;

typedef struct {
    chain in_key, places;
    heap_node turn; /* while its key is being served */
    size_t name_len;
    queue_kind kind;
    char name[];
} queue;

typedef struct {
    chain link;
    queue *queue;
    struct waiting *waiting;
} place;

/* Of a command that works in slices. */
typedef struct {
    int64_t began;
    uint64_t progress;
    waited_key *waking_key; /* NULL if it has no places */
    uint32_t reply_mode;
    uint64_t ticket; /* if it is parked */
} unfinished_work;

typedef struct waiting {
    client *client;
    timer timer; /* for the deadline or the retry, whichever comes first */
    int64_t deadline, arrival;
    bool will_retry;
    bool blocked_again; /* by the woken run */
    chain in_unfinished;
    unfinished_work work;
    request again;
    slice label;
    void (*ended)(client *c, void *context, bool must_reply);
    void *context;
    size_t place_count;
    place places[];
} waiting;

bool blocking_has_ready;

static slice identity_of(const void *item) {
    const queue *q = item;
    return (slice){(const char *)q + offsetof(queue, kind), sizeof q->kind + q->name_len};
}

static key_index waited;
static table queues = {.key_of = identity_of};
static chain ready_keys, unfinished, parked;
static const unfinished_work *resumed; /* of the running command */
static const slice no_key;
static heap turns; /* the queues of the key being served, by the arrival of the first in each */
static int64_t arrivals;
static size_t blocked_count;

static queue *queue_at(chain *link) { return container_of(link, queue, in_key); }
static waiting *waiting_at(chain *link) { return container_of(link, place, link)->waiting; }

bool call_may_block(const call *c) { return !c->nested && c->client->transport && !call_is_replay(c); }

bool arg_deadline(call *c, size_t at, int64_t unit_ms, int64_t *deadline) {
    int64_t timeout;
    if (!arg_int_or(c, at, &timeout, "ERR timeout is not an integer or out of range")) return false;
    if (timeout < 0) return call_fail(c, "ERR timeout is negative");
    *deadline = timeout ? saturating_add(c->now, saturating_mul(timeout, unit_ms)) : NEVER;
    return true;
}

static queue *obtain_queue(waited_key *key, const blocking_terms *terms) {
    queue *wanted = mem_alloc(sizeof *wanted + terms->queue.len);
    *wanted = (queue){.name_len = terms->queue.len,
                      .kind = {key, terms->variant, terms->type, terms->on_any_change, terms->in_turn}};
    copy_bytes(wanted->name, terms->queue.ptr, terms->queue.len);
    uint64_t hash = hash_bytes(identity_of(wanted));
    queue *known = table_find_hashed(&queues, identity_of(wanted), hash);
    if (known) {
        mem_free(wanted);
        return known;
    }
    table_add_hashed(&queues, wanted, hash);
    chain_append(&key->queues, &wanted->in_key);
    return wanted;
}

static void drop_queue_if_empty(queue *q) {
    if (!chain_is_empty(&q->places)) return;
    table_remove(&queues, identity_of(q));
    chain_remove(&q->in_key);
    mem_free(q);
}

static void drop_key_if_unwanted(waited_key *key) {
    if (!chain_is_empty(&key->queues)) return;
    chain_remove(&key->in_ready);
    key_index_drop(&waited, &key->record);
    journal_listen_for(SIGNAL_WAKE, waited.count > 0);
}

/* A time is due once it has wholly passed, so that no wait is short by a part of a millisecond. */
static void set_timer(waiting *w, int64_t retry_at) {
    int64_t due = retry_at ? min_i64(saturating_sub(retry_at, 1), w->deadline) : w->deadline;
    w->will_retry = retry_at != 0;
    timer_at(&w->timer, saturating_add(due, 1));
}

static void time_has_come(timer *t);

static waiting *start_waiting(client *c, int64_t deadline, size_t places) {
    waiting *w = mem_alloc(sizeof *w + places * sizeof(place));
    *w = (waiting){.client = c, .timer.fire = time_has_come, .deadline = deadline, .arrival = arrivals++};
    c->waiting = w;
    c->flags |= CLIENT_BLOCKED;
    blocked_count++;
    return w;
}

/* The label is copied with the request, as one more word. */
static void keep_request(waiting *w, const call *c, const blocking_terms *terms) {
    const slice *argv = terms->argv ? terms->argv : c->argv;
    size_t size = (c->argc + 1) * sizeof(slice) + terms->label.len;
    for (size_t i = 0; i < c->argc; i++) size += argv[i].len;
    slice *words = mem_alloc(size);
    char *bytes = (char *)(words + c->argc + 1);
    for (size_t i = 0; i <= c->argc; i++) {
        slice word = i < c->argc ? argv[i] : terms->label;
        words[i] = (slice){bytes, word.len};
        bytes = copy_bytes(bytes, word.ptr, word.len);
    }
    w->again = (request){.argv = words, .argc = c->argc, .command = c->command};
    w->label = words[c->argc];
}

const slice *call_waking_key(const call *c) { return c->woken == &no_key ? NULL : c->woken; }
const uint64_t *blocking_progress(void) { return resumed ? &resumed->progress : NULL; }

void blocking_go_on_later(call *c, uint64_t progress) {
    waiting *w = c->client->waiting;
    const slice *key = call_waking_key(c);
    if (key) {
        w->blocked_again = w->will_retry = true;
        timer_cancel(&w->timer);
    } else {
        w = start_waiting(c->client, NEVER, 0);
        keep_request(w, c, &(blocking_terms){0});
    }
    w->work = (unfinished_work){resumed ? resumed->began : c->now, progress,
                                key ? container_of(key, waited_key, record.key) : NULL,
                                c->client->flags & CLIENT_REPLY_SKIP, 0};
    chain_append(&unfinished, &w->in_unfinished);
}

void blocking_park(call *c, uint64_t progress, uint64_t ticket) {
    blocking_go_on_later(c, progress);
    waiting *w = c->client->waiting;
    w->work.ticket = ticket;
    chain_remove(&w->in_unfinished);
    chain_append(&parked, &w->in_unfinished);
}

uint64_t blocking_first_ticket(void) {
    return chain_is_empty(&parked) ? UINT64_MAX
                                   : container_of(chain_first(&parked), waiting, in_unfinished)->work.ticket;
}

bool blocking_is_parked(const client *c) {
    return c->waiting && chain_is_linked(&c->waiting->in_unfinished) && c->waiting->work.ticket;
}

void blocking_wait_for_keys(call *c, const blocking_terms *terms) {
    waiting *w = c->client->waiting;
    if (call_waking_key(c)) { /* it keeps its places, so that it is not overtaken */
        w->blocked_again = true;
        set_timer(w, terms->retry_at);
        return;
    }
    int64_t spent = resumed && terms->deadline != NEVER ? c->now - resumed->began : 0;
    w = start_waiting(c->client, terms->deadline - spent, terms->key_count);
    keep_request(w, c, terms);
    for (size_t i = 0; i < terms->key_count; i++) {
        queue *q = obtain_queue(key_index_obtain(&waited, c->db, terms->keys[i], sizeof(waited_key)), terms);
        bool named_twice = !chain_is_empty(&q->places) && waiting_at(q->places.prev) == w;
        if (named_twice) continue;
        place *s = &w->places[w->place_count++];
        *s = (place){.queue = q, .waiting = w};
        chain_append(&q->places, &s->link);
    }
    journal_listen_for(SIGNAL_WAKE, waited.count > 0);
    set_timer(w, terms->retry_at);
}

void blocking_wait_until(call *c, int64_t deadline, void (*ended)(client *c, void *context, bool must_reply),
                         void *context) {
    waiting *w = start_waiting(c->client, deadline, 0);
    w->ended = ended;
    w->context = context;
    set_timer(w, 0);
}

/* Only the first in a queue keeps its retry time up to date, so its successor has to look for itself. */
static void pass_on_retry(place *s) {
    chain *places = &s->queue->places, *next = chain_next(places, &s->link);
    if (!next || chain_first(places) != &s->link || chain_is_linked(&waiting_at(next)->in_unfinished)) return;
    set_timer(waiting_at(next), clock_now());
}

static void leave_place(place *s) {
    waited_key *key = s->queue->kind.key;
    chain_remove(&s->link);
    if (key->being_served) return;
    drop_queue_if_empty(s->queue);
    drop_key_if_unwanted(key);
}

static void end_wait(client *c, bool with_reply) {
    waiting *w = c->waiting;
    if (!w) return;
    c->waiting = NULL;
    c->flags &= ~(uint32_t)CLIENT_BLOCKED;
    c->active_at = clock_now();
    blocked_count--;
    timer_cancel(&w->timer);
    chain_remove(&w->in_unfinished);
    for (size_t i = 0; i < w->place_count; i++) {
        if (w->will_retry) pass_on_retry(&w->places[i]);
        leave_place(&w->places[i]);
    }

    bool must_reply = with_reply && !(c->flags & CLIENT_REPLY_OFF);
    if (w->ended) {
        w->ended(c, w->context, must_reply);
    } else if (must_reply) {
        reply_null_array(&c->reply);
    }
    mem_free((void *)w->again.argv);
    mem_free(w);
    client_attend(c);
}

void blocking_cancel(client *c) { end_wait(c, false); }
void blocking_finish(client *c) { end_wait(c, true); }

void blocking_fail(client *c, const char *error) {
    if (c->waiting && c->waiting->again.command) c->waiting->again.command->stats.failures++;
    if (c->waiting && !(c->flags & CLIENT_REPLY_OFF)) reply_error(&c->reply, error);
    blocking_cancel(c);
}

void blocking_fail_all(const char *error) {
    chain_each (link, client_list()) {
        client *c = client_in_list(link);
        if (!c->waiting) continue;
        c->flags |= CLIENT_CLOSE_AFTER_REPLY;
        blocking_fail(c, error);
    }
}

static void make_ready(void *record) {
    waited_key *key = record;
    if (!key || chain_is_linked(&key->in_ready)) return;
    chain_append(&ready_keys, &key->in_ready);
    blocking_has_ready = true;
}

void blocking_signal_key(database *db, slice key) { make_ready(key_index_find(&waited, db, key)); }
void blocking_signal_db(database *db) { key_index_each(&waited, db, make_ready); }

void blocking_each_reader(database *db, slice key, slice name, void (*visit)(void *context, slice label),
                          void *context) {
    waited_key *found = key_index_find(&waited, db, key);
    if (!found) return;
    chain_each (in_key, &found->queues) {
        queue *q = queue_at(in_key);
        if (!q->kind.in_turn || !slice_equal((slice){q->name, q->name_len}, name)) continue;
        chain_each (link, &q->places) visit(context, waiting_at(link)->label);
    }
}

size_t blocking_client_count(void) { return blocked_count; }

const request *blocking_request_of(const client *c) {
    return c->waiting && c->waiting->place_count ? &c->waiting->again : NULL;
}

/* Whether this is the first of its key's queues of group readers. */
static bool leads_groups(const queue *q) {
    chain_each (link, &q->kind.key->queues) {
        if (queue_at(link)->kind.in_turn && queue_at(link)->kind.type == TYPE_STREAM) return queue_at(link) == q;
    }
    return false;
}

blocking_census blocking_count(void) {
    blocking_census census = {.keys = waited.count};
    chain_each (link, client_list()) {
        const waiting *w = client_in_list(link)->waiting;
        census.clients_with_deadline += w && w->deadline != NEVER;
    }
    table_iterator it = {0};
    for (const queue *q; (q = table_next(&queues, &it));) census.keys_of_groups += leads_groups(q);
    return census;
}

/* Returns whether the wait is over. */
static bool wake(waiting *w, const waited_key *key) {
    client *c = w->client;
    if (chain_is_linked(&w->in_unfinished)) return false; /* one slice a turn, however often its keys change */
    w->blocked_again = false;
    if (!(c->flags & CLIENT_CLOSING)) exec_woken(c, &w->again, &key->record.key);
    if (w->blocked_again) return false;
    blocking_cancel(c);
    return true;
}

/* As in 5.0, a key that now holds another type leaves its poppers blocked. */
static bool is_worth_waking(const queue *q) {
    if (q->kind.on_any_change) return true;
    const object *o = db_find_raw(q->kind.key->record.db, q->kind.key->record.key);
    return o && o->type == q->kind.type;
}

static void serve_everyone(queue *q) {
    chain_each (link, &q->places) {
        if (is_worth_waking(q)) wake(waiting_at(link), q->kind.key);
    }
}

static void await_turn(queue *q) {
    if (!chain_is_empty(&q->places)) heap_set(&turns, &q->turn, waiting_at(chain_first(&q->places))->arrival);
}

/* A woken command may leave any queue of the key, or make the key ready again. So the queues stay until the end, and
 * each turn looks afresh at who is first. A queue whose first reader blocks again gets no further turn. */
static void serve_key(waited_key *key) {
    if (key_is_held(key->record.db, key->record.key)) return;
    key->being_served = true;
    chain_each (link, &key->queues) (queue_at(link)->kind.in_turn ? await_turn : serve_everyone)(queue_at(link));
    while (turns.count) {
        queue *q = container_of(heap_at(&turns, 0)->node, queue, turn);
        heap_remove(&turns, &q->turn);
        chain *first = chain_first(&q->places);
        if (first && is_worth_waking(q) && wake(waiting_at(first), key)) await_turn(q);
    }
    key->being_served = false;
    chain_each (link, &key->queues) drop_queue_if_empty(queue_at(link));
    drop_key_if_unwanted(key);
}

static bool may_wake(void) {
    return !exec_current() && !exec_is_yielding() && !gate_is_closed(GATE_LOADING) && !pause_is_on();
}

void blocking_serve_ready(void) {
    if (!may_wake()) return;
    for (chain *link; (link = chain_pop(&ready_keys));) serve_key(container_of(link, waited_key, in_ready));
    blocking_has_ready = false;
}

static void give_next_slice(waiting *w) {
    client *c = w->client;
    unfinished_work work = w->work;
    resumed = &work;
    c->flags |= work.reply_mode;
    if (work.waking_key) {
        /* It has missed their signals, and so have those behind it. */
        for (size_t i = 0; i < w->place_count; i++) make_ready(w->places[i].queue->kind.key);
        wake(w, work.waking_key);
    } else {
        /* This wait ends first, since the command may begin another. */
        request again = w->again;
        w->again.argv = NULL;
        blocking_cancel(c);
        if (!(c->flags & CLIENT_CLOSING)) exec_woken(c, &again, &no_key);
        mem_free((void *)again.argv);
    }
    resumed = NULL;
}

bool blocking_has_unfinished(void) { return !chain_is_empty(&unfinished); }

void blocking_go_on(void) {
    chain round = {0};
    for (chain *link; may_wake() && (link = chain_pop(&unfinished));) chain_append(&round, link);
    for (chain *link; (link = chain_pop(&round));) give_next_slice(container_of(link, waiting, in_unfinished));
    blocking_serve_ready();
}

void blocking_resume_parked(uint64_t below) {
    while (may_wake() && blocking_first_ticket() < below)
        give_next_slice(container_of(chain_pop(&parked), waiting, in_unfinished));
    blocking_serve_ready();
}

static void time_has_come(timer *t) {
    waiting *w = container_of(t, waiting, timer);
    if (w->deadline < clock_now()) {
        blocking_finish(w->client);
        return;
    }
    set_timer(w, 0);
    for (size_t i = 0; i < w->place_count; i++) make_ready(w->places[i].queue->kind.key);
}
