#include "broker/lease.h"

#include "base/clock.h"
#include "base/mem.h"
#include "db/due.h"

typedef struct {
    table by_name;
    uint64_t epoch;
    int64_t since; /* whoever has not read since then counts as having closed then */
    int64_t grace_ms;
    /* Where the stream was at the latest read. `stream` is only compared. */
    const stream *stream;
    database *db;
    buf key;
} lease_book;

typedef struct {
    lease lease;
    lease_book *book;
    chain readers; /* the latest last */
    size_t name_len;
    char name[];
} lease_record;

typedef struct {
    client_tie tie;
    chain in_record;
    lease_record *record;
    const client *client;
} reader_tie;

static uint64_t epoch;

void leases_void_all(void) { epoch++; }

bool leases_are_kept(const stream_group *g) {
    const lease_book *book = g->queue ? g->queue->leases : NULL;
    return book && book->epoch == epoch;
}

static slice name_of(const void *item) {
    const lease_record *record = item;
    return (slice){record->name, record->name_len};
}

static void free_record(void *item) {
    lease_record *record = item;
    for (chain *link; (link = chain_pop(&record->readers));) {
        reader_tie *reader = container_of(link, reader_tie, in_record);
        chain_remove(&reader->tie.link);
        mem_free(reader);
    }
    mem_free(record);
}

static void free_book(void *leases) {
    lease_book *book = leases;
    table_clear(&book->by_name, free_record);
    buf_free(&book->key);
    mem_free(book);
}

static lease_record *record_of(const stream_ref *ref, stream_group *g, slice name) {
    group_queue *q = queue_obtain(g, ref->now);
    if (!leases_are_kept(g)) {
        if (q->leases) free_book(q->leases);
        q->leases = mem_dup(&(lease_book){TABLE_OF(name_of), epoch, .since = ref->now}, sizeof(lease_book));
        q->free_leases = free_book;
    }
    lease_book *book = q->leases;
    lease_record *record = table_find(&book->by_name, name);
    if (record) return record;
    record = mem_alloc(sizeof *record + name.len);
    *record = (lease_record){.lease.closed_at = book->since, .book = book, .name_len = name.len};
    copy_bytes(record->name, name.ptr, name.len);
    table_add(&book->by_name, record);
    return record;
}

lease *lease_of(const stream_ref *ref, stream_group *g, const stream_consumer *consumer) {
    return &record_of(ref, g, consumer->member.name)->lease;
}

static void connection_ended(client_tie *tie) {
    reader_tie *reader = container_of(tie, reader_tie, tie);
    lease_record *record = reader->record;
    chain_remove(&reader->in_record);
    mem_free(reader);
    if (!chain_is_empty(&record->readers)) return;
    record->lease = (lease){.closed_at = clock_now()};

    const lease_book *book = record->book;
    const object *o = db_find_raw(book->db, buf_slice(&book->key));
    if (o && o->type == TYPE_STREAM && object_value(o) == book->stream) {
        due_by(book->db, object_key(o), saturating_add(clock_now(), book->grace_ms));
    } else {
        due_review(); /* it has been renamed or moved since */
    }
}

static bool has_read(const lease_record *record, const client *c) {
    for (const chain *link = record->readers.prev; link && link != &record->readers; link = link->prev) {
        if (container_of(link, reader_tie, in_record)->client == c) return true;
    }
    return false;
}

void lease_take(const stream_ref *ref, stream_group *g, const stream_consumer *consumer, client *c, int64_t grace_ms) {
    lease_record *record = record_of(ref, g, consumer->member.name);
    lease_book *book = record->book;
    book->grace_ms = grace_ms;
    book->stream = ref->stream;
    book->db = ref->db;
    book->key.len = 0;
    buf_add_slice(&book->key, ref->key);
    if (has_read(record, c)) return;
    reader_tie *reader =
        mem_dup(&(reader_tie){.tie.cut = connection_ended, .record = record, .client = c}, sizeof *reader);
    chain_append(&c->ties, &reader->tie.link);
    chain_append(&record->readers, &reader->in_record);
    record->lease.is_connected = true;
}

void lease_forget(const stream_group *g, const stream_consumer *consumer) {
    lease_book *book = g->queue ? g->queue->leases : NULL;
    lease_record *record = book ? table_remove(&book->by_name, consumer->member.name) : NULL;
    if (record) free_record(record);
}
