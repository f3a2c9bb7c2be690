#include "metrics/scrape.h"

#include "acl/users.h"
#include "base/mem.h"
#include "base/reclaim.h"
#include "broker/health.h"
#include "db/due.h"
#include "db/keyspace.h"
#include "exec/access.h"
#include "exec/exec.h"
#include "metrics/figures.h"
#include "metrics/text.h"
#include "stream/fetch.h"

/* In the order of the values in `measure`. */
static const struct {
    const char *name, *help;
    bool is_time; /* kept in ms */
} families[] = {
    {"group_lag", "Entries that the group has not read.", false},
    {"group_pending", "Entries that are read and not acknowledged.", false},
    {"group_delayed", "Waiting entries whose time has not come.", false},
    {"group_behind_key", "Waiting entries behind another with their key.", false},
    {"group_ready", "Waiting entries that a read would get.", false},
    {"group_resting", "Entries that back off before a retry.", false},
    {"group_oldest_unread_seconds", "Age of the oldest entry that a read would get.", true},
    {"group_oldest_idle_seconds", "Longest time since a pending entry was delivered.", true},
    {"group_lost_undelivered_total", "Entries removed before the group read them.", false},
    {"group_lost_pending_total", "Entries removed while pending.", false},
    {"group_dead_lettered_total", "Entries given up as dead letters.", false},
};

typedef struct {
    heap_node rank;
    uint64_t values[countof(families)];
    size_t labels_len;
    char labels[];
} group_row;

typedef enum { FIGURES, GATHERING, SORTING, WRITING, FREEING, OVER } scrape_stage;

struct scrape {
    scrape_stage stage;
    char *user_name;
    size_t max_groups, groups_seen;
    buf text, labels;

    /* Where the figures or the gathering have got to. `keys` has those in hand, each followed by its length. */
    size_t feature_index, next_group;
    int db;
    uint64_t cursor;
    bool db_is_scanned;
    buf keys;

    heap worst;      /* the least bad is first */
    table by_labels; /* a group can be met twice, if others of its stream come and go */
    group_row **rows;
    size_t row_count, family, next_row;
};

static slice labels_of(const void *item) {
    const group_row *row = item;
    return (slice){row->labels, row->labels_len};
}

static bool may_run(acl_user *user, const slice *argv, size_t argc) {
    const command *cmd = command_resolve(command_find_for_replay(argv[0]), argv, argc);
    return cmd && !access_check(user, cmd, argv, argc).reason;
}

scrape *scrape_new(acl_user *user, size_t max_groups) {
    if (!may_run(user, (slice[]){SLICE("info")}, 1)) return NULL;
    bool sees_groups = may_run(user, (slice[]){SLICE("xinfo"), SLICE("queues")}, 2);
    scrape *s = mem_alloc(sizeof *s);
    *s = (scrape){.user_name = slice_dup(slice_of(user->name)),
                  .max_groups = max_groups,
                  .db = sees_groups ? 0 : live_keyspace.count,
                  .by_labels = TABLE_OF(labels_of)};
    return s;
}

static bool free_some(void *context) {
    scrape *s = context;
    if (!table_drain_some(&s->by_labels, mem_free) || !heap_drain_some(&s->worst)) return false;
    buf_free(&s->text);
    buf_free(&s->labels);
    buf_free(&s->keys);
    mem_free((void *)s->rows);
    mem_free(s->user_name);
    mem_free(s);
    return true;
}

void scrape_free(scrape *s) { reclaim(s, free_some); }

/* As XINFO QUEUES sorts: by the age of the oldest unfinished entry. Among groups with none, losses come first. */
static int64_t badness(const stream_ref *ref, stream_group *g, stream_id available) {
    stream_id unfinished = group_oldest_unfinished(g, available);
    if (!stream_id_equal(unfinished, STREAM_ID_MAX))
        return INT64_MAX - (int64_t)min_u64(unfinished.ms, (uint64_t)ref->now);
    stream_group_losses losses = stream_group_get_losses(g);
    return losses.lost_undelivered || losses.lost_pending || losses.dead_lettered;
}

static group_row *measure(const stream_ref *ref, stream_group *g, stream_id available, slice labels) {
    queue_census waiting = queue_take_census(g, ref->now);
    stream_group_losses losses = stream_group_get_losses(g);
    group_row *row = mem_alloc(sizeof *row + labels.len);
    *row = (group_row){.values = {stream_count_above(g->stream, g->last_delivered), g->pending_count, waiting.delayed,
                                  waiting.behind_key, waiting.ready, waiting.resting,
                                  (uint64_t)entry_age(available, ref->now),
                                  (uint64_t)stream_ms_since(ref->now, pending_oldest_delivery(g)),
                                  losses.lost_undelivered, losses.lost_pending, losses.dead_lettered},
                       .labels_len = labels.len};
    copy_bytes(row->labels, labels.ptr, labels.len);
    return row;
}

static group_row *take_least_bad(scrape *s) {
    group_row *row = container_of(heap_at(&s->worst, 0)->node, group_row, rank);
    heap_remove(&s->worst, &row->rank);
    return row;
}

static void consider_group(scrape *s, const stream_ref *ref, stream_group *g) {
    /* It waits for no disk: an entry that is not at hand counts as available. */
    bool may_miss = fetch_may_be_needed();
    if (may_miss) fetch_begin(true);
    stream_id available = group_oldest_available(ref, g);
    if (may_miss) fetch_end();

    int64_t score = badness(ref, g, available);
    s->groups_seen++;
    if (s->worst.count == s->max_groups && score <= heap_next_due(&s->worst)) return;
    s->labels.len = 0;
    buf_printf(&s->labels, "{db=\"%d\",key=\"", s->db);
    metric_add_label_value(&s->labels, ref->key);
    buf_add_text(&s->labels, "\",group=\"");
    metric_add_label_value(&s->labels, g->member.name);
    buf_add_text(&s->labels, "\"}");
    if (table_find(&s->by_labels, buf_slice(&s->labels))) {
        s->groups_seen--;
        return;
    }
    group_row *row = measure(ref, g, available, buf_slice(&s->labels));
    table_add(&s->by_labels, row);
    heap_set(&s->worst, &row->rank, score);
    if (s->worst.count > s->max_groups) mem_free(table_remove(&s->by_labels, labels_of(take_least_bad(s))));
}

/* Takes one group of the last key in hand, or lets go of that key. */
static void gather_from_key(scrape *s) {
    size_t len;
    memcpy(&len, s->keys.data + s->keys.len - sizeof len, sizeof len);
    size_t key_at = s->keys.len - sizeof len - len;
    database *db = live_db(s->db);
    const object *o = db_find_raw(db, (slice){s->keys.data + key_at, len});
    const acl_user *user = users_find(&acl_users, slice_of(s->user_name));
    if (o && o->type == TYPE_STREAM && !db_has_expired(db, o) && user && user_may_read_key(user, object_key(o))) {
        stream_ref ref = stream_ref_of(db, o);
        ref.heeds_rules = true; /* as in XINFO QUEUES */
        if (s->next_group < stream_group_count(ref.stream)) {
            consider_group(s, &ref, stream_group_unordered(ref.stream, s->next_group++));
            return;
        }
    }
    s->keys.len = key_at;
    s->next_group = 0;
}

static void hold_key(void *keys, object *o) {
    slice key = object_key(o);
    buf_add_slice(keys, key);
    buf_add(keys, &key.len, sizeof key.len);
}

static void end_gathering(scrape *s) {
    s->row_count = s->worst.count;
    s->rows = (group_row **)mem_realloc_array(NULL, s->row_count + 1, sizeof(group_row *));
    metric_add_heading(&s->text, "groups", "Consumer groups that this user may see.");
    buf_printf(&s->text, METRIC_PREFIX "groups %zu\n", s->groups_seen);
    metric_add_heading(&s->text, "groups_omitted", "Groups left out by metrics-max-groups.");
    buf_printf(&s->text, METRIC_PREFIX "groups_omitted %zu\n", s->groups_seen - s->row_count);
    s->stage = SORTING;
}

static void gather(scrape *s) {
    if (s->db == live_keyspace.count || gate_is_closed(GATE_LOADING)) {
        end_gathering(s);
    } else if (s->keys.len) {
        gather_from_key(s);
    } else if (s->db_is_scanned) {
        s->db++;
        s->db_is_scanned = false;
    } else {
        s->cursor = due_scan_listed(live_db(s->db), s->cursor, hold_key, &s->keys);
        s->db_is_scanned = s->cursor == 0;
    }
}

static void sort_one(scrape *s) {
    size_t left = s->worst.count;
    if (left) s->rows[left - 1] = take_least_bad(s);
    if (!left) s->stage = s->row_count ? WRITING : OVER;
}

static void write_one(scrape *s) {
    const char *name = families[s->family].name;
    if (s->next_row == 0) metric_add_heading(&s->text, name, families[s->family].help);
    const group_row *row = s->rows[s->next_row++];
    unsigned long long value = row->values[s->family];
    buf_add_text(&s->text, METRIC_PREFIX);
    buf_add_text(&s->text, name);
    buf_add_slice(&s->text, labels_of(row));
    if (families[s->family].is_time) {
        buf_printf(&s->text, " %llu.%03llu\n", value / 1000, value % 1000);
    } else {
        buf_printf(&s->text, " %llu\n", value);
    }
    if (s->next_row < s->row_count) return;
    s->next_row = 0;
    if (++s->family == countof(families)) s->stage = FREEING;
}

/* False if it can do nothing now. */
static bool step(scrape *s) {
    switch (s->stage) {
    case FIGURES:
        figures_add(&s->text, feature_at(s->feature_index));
        if (++s->feature_index == feature_count()) s->stage = GATHERING;
        return true;
    case GATHERING:
        if (exec_is_yielding() && !gate_is_closed(GATE_LOADING)) return false; /* a script is half way */
        gather(s);
        return true;
    case SORTING: sort_one(s); return true;
    case WRITING: write_one(s); return true;
    case FREEING: /* here, since the slices of base/reclaim may be longer than ours */
        if (table_drain_some(&s->by_labels, mem_free)) s->stage = OVER;
        return true;
    case OVER: break;
    }
    return false;
}

size_t scrape_read(scrape *s, char *out, size_t room, int64_t until_us) {
    while (s->text.len < room && clock_monotonic_us() < until_us && step(s)) continue;
    size_t size = min_size(room, s->text.len);
    if (size == 0) return 0;
    memcpy(out, s->text.data, size);
    buf_drop_front(&s->text, size);
    return size;
}

bool scrape_is_over(const scrape *s) { return s->stage == OVER && s->text.len == 0; }
