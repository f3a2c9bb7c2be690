#include "client/tracking.h"

#include "base/mem.h"
#include "base/reclaim.h"

enum { FORGOTTEN_PER_TURN = 1000, KEPT_FRAME_BYTES = 64 * 1024 };

/* Readers are known by ID, in order, so one that leaves costs nothing until the key changes. */
typedef struct {
    uint64_t *readers;
    uint32_t reader_count, key_len;
    char key[];
} read_key;

typedef struct {
    chain link;
    uint64_t author_id; /* 0 unless one client made all its changes */
    size_t key_len;
    char key[];
} changed_key;

typedef struct {
    slice text;
    chain in_all, followers;
    table changed_by_key;
    chain changed;
} prefix;

typedef struct {
    slice text;
    prefix *prefix;
    tracker *tracker;
    chain in_prefix, in_tracker;
} follower;

static slice read_key_name(const void *item) {
    return (slice){((const read_key *)item)->key, ((const read_key *)item)->key_len};
}
static slice changed_key_name(const void *item) {
    return (slice){((const changed_key *)item)->key, ((const changed_key *)item)->key_len};
}
static slice prefix_text(const void *item) { return ((const prefix *)item)->text; }

static table read_keys = {.key_of = read_key_name}, prefix_by_text = {.key_of = prefix_text};
static chain trackers, prefixes;
static size_t tracker_count, reader_total;
static bool prefixes_have_news;

/* Messages */

/* NULL, after telling the client, if its listener has gone. */
static client *listener_of(tracker *t) {
    if (!t->listener_id) return t->client;
    client *listener = client_by_id(t->listener_id);
    if (listener) return listener;
    t->modes |= TRACK_LOST_LISTENER;
    if (!t->client->reply.resp3) return NULL;
    reply frame = {.resp3 = true};
    reply_push(&frame, 2);
    reply_text(&frame, "tracking-redir-broken");
    reply_int(&frame, (int64_t)t->listener_id);
    client_push(t->client, buf_slice(&frame.out), 0);
    buf_free(&frame.out);
    return NULL;
}

/* No keys at all means every key. A RESP2 connection can take a message only while it is subscribed. */
static void invalidate(tracker *t, const slice *keys, size_t count) {
    static reply frame;
    client *listener = listener_of(t);
    if (!listener || !(listener->reply.resp3 || (t->listener_id && listener->subscriptions))) return;
    frame.resp3 = listener->reply.resp3;
    reply_encoded(&frame, frame.resp3 ? SLICE(">2\r\n$10\r\ninvalidate\r\n")
                                      : SLICE("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n"));
    if (count) {
        resp_add_command(&frame.out, keys, count);
    } else {
        reply_null(&frame);
    }
    client_push(listener, buf_slice(&frame.out), journal_mark());
    buf_reset(&frame.out, KEPT_FRAME_BYTES);
}

static bool is_own_change(const tracker *t, uint64_t author_id) {
    return (t->modes & TRACK_NO_LOOP) && t->client->id == author_id;
}

/* Keys that were read */

static void free_read_key(void *item) {
    mem_free(((read_key *)item)->readers);
    mem_free(item);
}

static bool free_some_read_keys(void *garbage) {
    if (!table_drain_some(garbage, free_read_key)) return false;
    mem_free(garbage);
    return true;
}

static void forget_read_keys(void) {
    if (table_count(&read_keys)) reclaim(mem_dup(&read_keys, sizeof read_keys), free_some_read_keys);
    read_keys = TABLE_OF(read_key_name);
    reader_total = 0;
}

static void tell_readers(slice key, uint64_t author_id) {
    read_key *k = table_remove(&read_keys, key);
    if (!k) return;
    for (size_t i = 0; i < k->reader_count; i++) {
        const client *reader = client_by_id(k->readers[i]);
        if (reader && (reader->flags & CLIENT_TRACKS_READS) && !is_own_change(reader->tracker, author_id))
            invalidate(reader->tracker, &key, 1);
    }
    reader_total -= k->reader_count;
    free_read_key(k);
}

static bool has_too_many_keys(void) {
    return settings.tracking_table_max_keys && table_count(&read_keys) > (size_t)settings.tracking_table_max_keys;
}

static void forget_some_key(void) { tell_readers(read_key_name(table_random(&read_keys)), 0); }

static read_key *obtain_read_key(slice key) {
    uint64_t hash = db_hash(key);
    read_key *k = table_count(&read_keys) ? table_find_hashed(&read_keys, key, hash) : NULL;
    if (k) return k;
    k = mem_alloc(sizeof *k + key.len);
    *k = (read_key){.key_len = (uint32_t)key.len};
    copy_bytes(k->key, key.ptr, key.len);
    table_add_hashed(&read_keys, k, hash);
    return k;
}

void tracking_remember(const client *c, slice key) {
    read_key *k = obtain_read_key(key);
    size_t count = k->reader_count, at = 0;
    for (size_t end = count; at < end;) {
        size_t middle = (at + end) / 2;
        if (k->readers[middle] == c->id) return;
        if (k->readers[middle] < c->id) {
            at = middle + 1;
        } else {
            end = middle;
        }
    }
    if ((count & (count - 1)) == 0)
        k->readers = mem_realloc_array(k->readers, max_size(2 * count, 1), sizeof *k->readers);
    memmove(k->readers + at + 1, k->readers + at, (count - at) * sizeof *k->readers);
    k->readers[at] = c->id;
    k->reader_count++;
    reader_total++;
    if (has_too_many_keys()) forget_some_key();
}

/* Prefixes */

static prefix *obtain_prefix(slice text) {
    prefix *p = table_find(&prefix_by_text, text);
    if (p) return p;
    p = mem_alloc(sizeof *p + text.len);
    copy_bytes((char *)(p + 1), text.ptr, text.len);
    *p = (prefix){.text = {(const char *)(p + 1), text.len}, .changed_by_key = TABLE_OF(changed_key_name)};
    table_add(&prefix_by_text, p);
    chain_append(&prefixes, &p->in_all);
    return p;
}

static size_t cost_of(slice text) { return sizeof(follower) + sizeof(prefix) + text.len; }

void tracking_add_prefix(client *c, slice text) {
    for (const slice *known = NULL; (known = tracking_next_prefix(c->tracker, known));) {
        if (slice_equal(*known, text)) return;
    }
    prefix *p = obtain_prefix(text);
    follower *f = mem_alloc(sizeof *f);
    *f = (follower){.text = p->text, .prefix = p, .tracker = c->tracker};
    chain_append(&p->followers, &f->in_prefix);
    chain_append(&c->tracker->prefixes, &f->in_tracker);
    c->interest_bytes += cost_of(text);
}

const slice *tracking_next_prefix(const tracker *t, const slice *previous) {
    chain *link =
        chain_next(&t->prefixes, previous ? &container_of(previous, follower, text)->in_tracker : &t->prefixes);
    return link ? &container_of(link, follower, in_tracker)->text : NULL;
}

static void forget_changes(prefix *p) {
    table_clear(&p->changed_by_key, mem_free);
    p->changed = (chain){0};
}

static void unfollow(follower *f) {
    prefix *p = f->prefix;
    f->tracker->client->interest_bytes -= cost_of(p->text);
    chain_remove(&f->in_prefix);
    mem_free(f);
    if (!chain_is_empty(&p->followers)) return;
    forget_changes(p);
    table_remove(&prefix_by_text, p->text);
    chain_remove(&p->in_all);
    mem_free(p);
}

static void gather_change(prefix *p, slice key, uint64_t author_id) {
    changed_key *k = table_find(&p->changed_by_key, key);
    if (k) {
        if (k->author_id != author_id) k->author_id = 0;
        return;
    }
    k = mem_alloc(sizeof *k + key.len);
    *k = (changed_key){.author_id = author_id, .key_len = key.len};
    copy_bytes(k->key, key.ptr, key.len);
    table_add(&p->changed_by_key, k);
    chain_append(&p->changed, &k->link);
    prefixes_have_news = true;
}

static void tell_followers(prefix *p) {
    slice *keys = mem_realloc_array(NULL, table_count(&p->changed_by_key), sizeof *keys);
    chain_each (in_prefix, &p->followers) {
        tracker *t = container_of(in_prefix, follower, in_prefix)->tracker;
        size_t count = 0;
        chain_each (link, &p->changed) {
            const changed_key *k = container_of(link, changed_key, link);
            if (!is_own_change(t, k->author_id)) keys[count++] = changed_key_name(k);
        }
        if (count) invalidate(t, keys, count);
    }
    mem_free(keys);
    forget_changes(p);
}

/* Trackers */

void tracking_start(client *c, unsigned modes, uint64_t listener_id) {
    if (!c->tracker) {
        c->tracker = mem_zalloc(sizeof *c->tracker);
        c->tracker->client = c;
        chain_append(&trackers, &c->tracker->in_all);
        tracker_count++;
        journal_listen_for(SIGNAL_STALE, true);
    }
    c->tracker->modes = modes;
    c->tracker->listener_id = listener_id;
    if (!(modes & TRACK_PREFIXES)) c->flags |= CLIENT_TRACKS_READS;
}

void tracking_stop(client *c) {
    tracker *t = c->tracker;
    if (!t) return;
    for (chain *link; (link = chain_pop(&t->prefixes));) unfollow(container_of(link, follower, in_tracker));
    chain_remove(&t->in_all);
    mem_free(t);
    c->tracker = NULL;
    c->flags &= ~(uint32_t)CLIENT_TRACKS_READS;
    if (--tracker_count > 0) return;
    forget_read_keys();
    journal_listen_for(SIGNAL_STALE, false);
}

void tracking_signal_key(slice key, const client *author) {
    uint64_t author_id = author ? author->id : 0;
    chain_each (link, &prefixes) {
        prefix *p = container_of(link, prefix, in_all);
        if (slice_starts_with(key, p->text)) gather_change(p, key, author_id);
    }
    tell_readers(key, author_id);
}

void tracking_signal_everything(void) {
    chain_each (link, &trackers) invalidate(container_of(link, tracker, in_all), NULL, 0);
    forget_read_keys();
}

bool tracking_flush(void) {
    if (likely(!tracker_count)) return false;
    if (prefixes_have_news) {
        prefixes_have_news = false;
        chain_each (link, &prefixes) {
            prefix *p = container_of(link, prefix, in_all);
            if (!chain_is_empty(&p->changed)) tell_followers(p);
        }
    }
    for (size_t i = 0; i < FORGOTTEN_PER_TURN && has_too_many_keys(); i++) forget_some_key();
    return has_too_many_keys();
}

tracking_census tracking_count(void) {
    return (tracking_census){tracker_count, table_count(&read_keys), reader_total, table_count(&prefix_by_text)};
}
