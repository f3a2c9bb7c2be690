#include "cmd/streams/stream_health.h"

#include <stdlib.h>

#include "acl/user.h"
#include "base/arena.h"
#include "base/glob.h"
#include "broker/health.h"
#include "broker/rule_grammar.h"
#include "broker/terms.h"
#include "cmd/streams/stream_args.h"
#include "cmd/streams/stream_info_fields.h"
#include "cmd/streams/stream_slices.h"
#include "db/due.h"
#include "exec/pause.h"
#include "exec/payload_wait.h"

enum { HEALTH_FIELDS = 9, WAITING_FIELDS = 5, DEFAULT_QUEUES = 100 };

static void fields_of_health(reply *r, stream_group *g, int64_t now) {
    reply_text(r, "name");
    reply_bulk(r, g->member.name);
    field_count(r, "lag", stream_count_above(g->stream, g->last_delivered));
    field_count(r, "pending", g->pending_count);
    field_int(r, "oldest-idle", stream_ms_since(now, pending_oldest_delivery(g)));

    pending_entry worst;
    bool has_pending = pending_most_delivered(g, &worst);
    field_int(r, "most-deliveries", has_pending ? worst.deliveries : 0);
    reply_text(r, "most-delivered-id");
    if (has_pending) {
        reply_stream_id(r, worst.id);
    } else {
        reply_null(r);
    }

    stream_group_losses losses = stream_group_get_losses(g);
    field_count(r, "lost-undelivered", losses.lost_undelivered);
    field_count(r, "lost-pending", losses.lost_pending);
    field_count(r, "dead-lettered", losses.dead_lettered);
}

void xinfo_health_command(call *c) {
    stream_ref ref;
    if (!stream_open_existing(c, c->argv[2], FOR_READING, &ref)) return;
    reply_array(c->reply, stream_group_count(ref.stream));
    for (size_t i = 0; i < stream_group_count(ref.stream); i++) {
        reply_map(c->reply, HEALTH_FIELDS);
        fields_of_health(c->reply, stream_group_at(ref.stream, i), c->now);
    }
}

static void fields_of_waiting(reply *r, const stream_group *g, int64_t now) {
    queue_census census = queue_take_census(g, now);
    field_count(r, "delayed", census.delayed);
    field_count(r, "behind-key", census.behind_key);
    field_count(r, "ready", census.ready);
    field_count(r, "resting", census.resting);
    field_if_known(r, "next-due", census.next_due == INT64_MAX ? STREAM_UNKNOWN : census.next_due);
}

/* A visit would do this soon. As with the expiry of a key, a look does not wait for it. */
static bool bring_up_to_date(const call *c, const stream_ref *ref, stream_group *g, size_t *budget) {
    bool has_terms = g->queue || (g->pending_count && stream_group_rule_for(ref, g)->order_field.len);
    if (has_terms && ref->heeds_rules && !c->nested && !pause_is_on()) terms_follow_rules(ref, g);
    return terms_index_some(ref, g, budget);
}

void xinfo_waiting_command(call *c) {
    stream_ref ref;
    stream_group *g = stream_open_existing(c, c->argv[2], FOR_READING, &ref) ? stream_require_group(c, &ref) : NULL;
    if (!g) return;
    size_t budget = stream_budget(c);
    if (!bring_up_to_date(c, &ref, g, &budget) && call_may_block(c)) {
        blocking_go_on_later(c, 0);
        return;
    }
    reply_map(c->reply, WAITING_FIELDS);
    fields_of_waiting(c->reply, g, c->now);
}

typedef struct {
    stream_ref ref;
    stream_group *group;
    stream_id available, unfinished;
} queue_row;

typedef struct {
    call *call;
    slice pattern;
    size_t budget;
    ARENA_LIST(queue_row) rows;
} queue_list;

static void list_groups(void *context, object *o) {
    queue_list *list = context;
    const call *c = list->call;
    if (o->type != TYPE_STREAM || db_has_expired(c->db, o)) return;
    if (!glob_match(list->pattern, object_key(o)) || !user_may_read_key(c->client->user, object_key(o))) return;
    stream_ref ref = stream_ref_of(c->db, o);
    ref.heeds_rules = true; /* a replica shows the rules that it would act on */
    for (size_t i = 0; i < stream_group_count(ref.stream); i++) {
        stream_group *g = stream_group_unordered(ref.stream, i);
        terms_index_some(&ref, g, &list->budget);
        stream_id available = group_oldest_available(&ref, g);
        stream_id unfinished = group_oldest_unfinished(g, available);
        arena_push(&list->rows, (queue_row){ref, g, available, unfinished});
    }
}

static int compare_rows(const void *first, const void *second) {
    const queue_row *a = first, *b = second;
    if (!stream_id_equal(a->unfinished, b->unfinished)) return stream_id_less(a->unfinished, b->unfinished) ? -1 : 1;
    int by_key = slice_compare(a->ref.key, b->ref.key);
    return by_key ? by_key : slice_compare(a->group->member.name, b->group->member.name);
}

static void field_rule(reply *r, const char *name, const stream_rule *rule) {
    buf text = {0};
    reply_text(r, name);
    rule_format(rule, &text);
    if (text.len) {
        reply_bulk(r, buf_slice(&text));
    } else {
        reply_null(r);
    }
    buf_free(&text);
}

static void reply_queue(reply *r, const queue_row *row) {
    const stream_ref *ref = &row->ref;
    reply_map(r, HEALTH_FIELDS + WAITING_FIELDS + 4);
    reply_text(r, "key");
    reply_bulk(r, ref->key);
    fields_of_health(r, row->group, ref->now);
    fields_of_waiting(r, row->group, ref->now);
    field_int(r, "oldest-unread", entry_age(row->available, ref->now));
    field_rule(r, "stream-rule", stream_rule_for(ref));
    field_rule(r, "group-rule", stream_group_rule_for(ref, row->group));
}

void xinfo_queues_command(call *c) {
    queue_list list = {c, SLICE("*"), ATOMIC_BUDGET, {0}};
    size_t count = DEFAULT_QUEUES;
    for (size_t at = 2; at < c->argc; at += 2) {
        if (at + 1 == c->argc || (!arg_is(c, at, "match") && !arg_is(c, at, "count"))) {
            call_fail(c, ERR_SYNTAX);
            return;
        }
        if (arg_is(c, at, "match")) {
            list.pattern = c->argv[at + 1];
        } else if (!arg_positive_count(c, at + 1, &count)) {
            return;
        }
    }
    size_t mark = payloads_begin(c);
    due_each_listed(c->db, list_groups, &list);
    if (!payloads_end(c, mark)) return;
    if (list.rows.count) qsort(list.rows.items, list.rows.count, sizeof(queue_row), compare_rows);
    count = min_size(count, list.rows.count);
    reply_array(c->reply, count);
    for (size_t i = 0; i < count; i++) reply_queue(c->reply, &list.rows.items[i]);
}
