#include "db/due.h"

#include "base/mem.h"
#include "db/keyspace.h"

typedef struct {
    heap_node time;
    uint32_t key_len : 31, listed : 1;
    char key[];
} appointment;

int64_t due_next = INT64_MAX;

static const due_handler *handlers[TYPE_LIMIT];

static struct {
    bool running;
    int db;
    uint64_t cursor;
} review;

void due_define(value_type type, const due_handler *handler) { handlers[type] = handler; }

static slice key_of(const void *item) {
    const appointment *a = item;
    return (slice){a->key, a->key_len};
}

static appointment *obtain(database *db, slice key) {
    table *keys = &db->agenda.keys;
    uint64_t hash = db_hash(key);
    appointment *a = table_count(keys) ? table_find_hashed(keys, key, hash) : NULL;
    if (a) return a;
    a = mem_alloc(sizeof *a + key.len);
    *a = (appointment){.key_len = key.len & INT32_MAX};
    copy_bytes(a->key, key.ptr, key.len);
    keys->key_of = key_of;
    table_add_hashed(keys, a, hash);
    return a;
}

void due_by(database *db, slice key, int64_t when) {
    if (when == INT64_MAX) return;
    appointment *a = obtain(db, key);
    heap *times = &db->agenda.times;
    if (!heap_holds(&a->time) || when < heap_due_of(times, &a->time)) heap_set(times, &a->time, when);
    if (db->live) due_next = min_i64(due_next, when);
}

int64_t due_time_of(const database *db, slice key) {
    const appointment *a = table_find(&db->agenda.keys, key);
    return a && heap_holds(&a->time) ? heap_due_of(&db->agenda.times, &a->time) : INT64_MAX;
}

void due_enlist(database *db, slice key) { obtain(db, key)->listed = true; }

void due_each_listed(database *db, void (*visit)(void *context, object *o), void *context) {
    table_iterator it = {0};
    for (const appointment *a; (a = table_next(&db->agenda.keys, &it));) {
        if (a->listed) visit(context, db_find_raw(db, key_of(a)));
    }
}

typedef struct {
    database *db;
    void (*visit)(void *context, object *o);
    void *context;
} listed_scan;

static void visit_if_listed(void *context, void *item) {
    const listed_scan *scan = context;
    const appointment *a = item;
    if (a->listed) scan->visit(scan->context, db_find_raw(scan->db, key_of(a)));
}

uint64_t due_scan_listed(database *db, uint64_t cursor, void (*visit)(void *context, object *o), void *context) {
    return table_scan(&db->agenda.keys, cursor, visit_if_listed, &(listed_scan){db, visit, context});
}

void due_forget_key(database *db, slice key) {
    appointment *a = table_remove_hashed(&db->agenda.keys, key, db_hash(key));
    if (!a) return;
    heap_remove(&db->agenda.times, &a->time);
    mem_free(a);
}

bool due_drain_some(database *db) {
    return table_drain_some(&db->agenda.keys, mem_free) && heap_drain_some(&db->agenda.times);
}

void due_consider(database *db, object *o) {
    if (handlers[o->type]) handlers[o->type]->consider(db, o);
}

void due_arrived(database *db, object *o) {
    if (handlers[o->type] && handlers[o->type]->arrived) handlers[o->type]->arrived(o);
    due_consider(db, o);
}

void due_review(void) {
    review.running = true;
    review.db = 0;
    review.cursor = 0;
    due_next = INT64_MIN;
}

void due_content_replaced(const database *db) {
    due_next = min_i64(due_next, heap_next_due(&db->agenda.times));
    if (review.running) due_review(); /* keys may have moved to where it has been */
}

static void review_key(void *db, void *o) { due_consider(db, o); }

static void review_some(void) {
    database *db = live_db(review.db);
    review.cursor = db_scan(db, review.cursor, review_key, db);
    if (!review.cursor) review.running = ++review.db < live_keyspace.count;
}

static void visit_first(database *db) {
    appointment *a = container_of(heap_at(&db->agenda.times, 0)->node, appointment, time);
    object *o = db_find_raw(db, key_of(a));
    if (a->listed) {
        heap_remove(&db->agenda.times, &a->time);
    } else {
        due_forget_key(db, object_key(o));
    }
    handlers[o->type]->visit(db, o);
}

bool due_step(int64_t now) {
    bool reviewed = review.running;
    if (reviewed) review_some();
    database *first = live_db(0);
    for (int i = 1; i < live_keyspace.count; i++) {
        if (heap_next_due(&live_db(i)->agenda.times) < heap_next_due(&first->agenda.times)) first = live_db(i);
    }
    int64_t next = heap_next_due(&first->agenda.times);
    due_next = review.running ? INT64_MIN : next;
    if (next <= now) visit_first(first);
    return reviewed || next <= now;
}
