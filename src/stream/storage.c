/* A *run* is a row of closed blocks that become one. That is what lets them compress well, fill a size class, and cost
 * next to no memory once they are cold. */
#include "stream/storage.h"

#include "base/mem.h"
#include "base/panic.h"
#include "ds/chain.h"
#include "ds/table.h"
#include "stream/fetch.h"
#include "stream/group.h"
#include "stream/spill.h"

enum {
    IDLE_MS = 1500,
    READ_MS = 2,
    RUN_BYTES = 256 << 10,
    RUN_ENTRIES = 4096,
    RUN_BLOCKS = 256,
    RUN_SHARE = 8, /* a block's memory returns only when all of it is trimmed, so it is this part of a stream */
    JOIN_AT_MOST = 1 << 20, /* copying more would stall the server */
    LEAST_SAVING_SHARE = 32,
    SLOT_ESTIMATE = 7,
    BLOCKS_PER_STEP = 64,
    GROUPS_TO_ASK = 64
};

/* What is known of a stream that has closed a block. Blocks are named by their bases. */
typedef struct {
    stream *stream;
    chain to_pack;  /* in `stirred`, `aging`, `idle` or `reading`, or at rest */
    chain to_spill; /* in `spillable` or `spilled` */
    stream_id pack_from, spill_from;
    stream_id idle_below; /* the blocks below it will have lain idle at `idle_at` */
    int64_t idle_at;
    stream_id in_use_from; /* the first run that this pass has left because it was read, or the highest ID */
    bool takes_short_runs;
} ledger;

static slice key_of_stream(stream *const *s) { return (slice){(const char *)s, sizeof(stream *)}; }
static slice key_of_ledger(const void *item) { return key_of_stream(&((const ledger *)item)->stream); }

static table ledgers = {.key_of = key_of_ledger};
static chain stirred, aging, idle, reading, spillable, spilled;

static void move_to(chain *list, chain *member) {
    chain_remove(member);
    chain_append(list, member);
}

static ledger *stir(stream *s) {
    ledger *l = table_find(&ledgers, key_of_stream(&s));
    if (!l) {
        l = mem_dup(&(ledger){.stream = s, .in_use_from = STREAM_ID_MAX}, sizeof *l);
        table_add(&ledgers, l);
        s->has_ledger = true;
    }
    if (!chain_is_linked(&l->to_pack)) chain_append(&stirred, &l->to_pack);
    move_to(&spillable, &l->to_spill);
    return l;
}

void storage_note_growth(stream *s) { stir(s); }

void storage_look_again(stream *s, stream_id id) {
    ledger *l = stir(s);
    l->pack_from = stream_id_lower(l->pack_from, id);
    l->spill_from = stream_id_lower(l->spill_from, id);
}

void storage_forget(stream *s) {
    ledger *l = table_remove(&ledgers, key_of_stream(&s));
    chain_remove(&l->to_pack);
    chain_remove(&l->to_spill);
    mem_free(l);
}

static stream_block *next_block(const stream_block *b) { return block_of(tree_next(&b->page)); }

static bool is_closed_below(const stream *s, const stream_block *b, stream_id end) {
    return b && &b->page != s->blocks.last && stream_id_less(b->page.base, end);
}

static stream_block *first_block_from(const stream *s, stream_id id) {
    stream_block *b = block_of(tree_find(&s->blocks, id));
    return b && stream_id_less(b->page.base, id) ? next_block(b) : b;
}

typedef struct {
    stream_block *blocks[RUN_BLOCKS];
    size_t count, bytes, memory;
    bool may_grow; /* only for want of closed blocks has it ended */
} run;

/* A power of two, which is a size class. */
static size_t run_limit(const stream *s) {
    uint64_t share = min_u64(s->block_bytes / RUN_SHARE, RUN_BYTES) | 1;
    return (size_t)1 << (63 - __builtin_clzll(share));
}

static void gather(run *r, const stream *s, stream_block *b, stream_id end) {
    size_t entries = 0, limit = run_limit(s);
    r->count = r->memory = 0;
    r->bytes = sizeof(stream_block) + sizeof(block_annex) + BLOCK_SLACK;
    for (; is_closed_below(s, b, end); b = next_block(b)) {
        size_t bytes = b->used + (size_t)b->live * SLOT_ESTIMATE;
        entries += b->live;
        if (r->count && (r->count == RUN_BLOCKS || r->bytes + bytes > limit || entries > RUN_ENTRIES ||
                         block_parcel(b) || !block_shares_names(r->blocks[0], b)))
            break;
        r->blocks[r->count++] = b;
        r->bytes += bytes;
        r->memory += block_memory(b) + sizeof(tree_row);
    }
    require(r->count > 0);
    r->may_grow = r->bytes < limit && !is_closed_below(s, b, end);
}

/* Since the last time that this was asked. */
static bool was_read(const run *r) {
    uint8_t forms = 0;
    for (size_t i = 0; i < r->count; i++) {
        forms |= r->blocks[i]->form;
        r->blocks[i]->form &= (uint8_t)~BLOCK_READ;
    }
    return forms & BLOCK_READ;
}

static void pack_run(stream *s, const run *r, parcel_codec codec) {
    bool joining_pays = mem_good_size(r->bytes) + sizeof(tree_row) < r->memory - r->memory / LEAST_SAVING_SHARE;
    if (r->bytes <= JOIN_AT_MOST && (joining_pays || codec != CODEC_NONE)) {
        stream_block *joined = block_join(r->blocks, r->count);
        parcel *p = codec == CODEC_NONE ? NULL : parcel_of_block(joined, codec, false);
        joined->form |= BLOCK_TRIED;
        if (p || joining_pays) {
            stream_replace_blocks(s, r->blocks, r->count, p ? block_seal(joined, p) : joined);
            return;
        }
        block_free(&joined->page);
    }
    for (size_t i = 0; i < r->count; i++) r->blocks[i]->form |= BLOCK_TRIED;
}

/* Leaves a plain block of what is not deleted. If the disk fails, the block stays as it is. Returns false if it is
 * still being read. */
static bool compact_sealed(ledger *l, stream_block *b) {
    fetch_begin(true);
    fetch_need_next((stream_cursor){l->stream, b, b->head}, 1);
    fetch_outcome outcome = fetch_end();
    if (outcome != FETCH_DONE) return outcome == FETCH_FAILED;
    l->spill_from = stream_id_lower(l->spill_from, b->page.base);
    move_to(&spillable, &l->to_spill);
    stream_replace_blocks(l->stream, &b, 1, block_compact_joined(b));
    return true;
}

/* Returns the list that the stream belongs in next, or NULL for none. */
static chain *pack_some(ledger *l, parcel_codec codec) {
    stream *s = l->stream;
    stream_block *b = first_block_from(s, l->pack_from);
    for (int i = 0; i < BLOCKS_PER_STEP && is_closed_below(s, b, l->idle_below); i++) {
        if (block_parcel(b) && block_is_sparse(b) && &b->page != s->blocks.first) {
            stream_id after = next_block(b)->page.base;
            if (!compact_sealed(l, b)) return &reading;
            b = first_block_from(s, l->pack_from);
            if (block_parcel(b)) l->pack_from = after;
            return &idle;
        }
        if (!block_parcel(b) && !(b->form & BLOCK_TRIED)) {
            run r;
            gather(&r, s, b, l->idle_below);
            if (r.may_grow) break;
            l->pack_from = next_block(r.blocks[r.count - 1])->page.base;
            if (was_read(&r)) {
                l->in_use_from = stream_id_lower(l->in_use_from, b->page.base);
            } else {
                pack_run(s, &r, codec);
            }
            return &idle;
        }
        b = next_block(b);
        l->pack_from = b->page.base;
        if (i + 1 == BLOCKS_PER_STEP) return &idle;
    }
    bool has_left_some = !stream_id_equal(l->in_use_from, STREAM_ID_MAX);
    l->pack_from = stream_id_lower(l->pack_from, l->in_use_from);
    l->in_use_from = STREAM_ID_MAX;
    return has_left_some || (s->blocks.last && stream_id_less(l->idle_below, s->blocks.last->base)) ? &stirred : NULL;
}

static ledger *first_to_pack(const chain *list) { return container_of(chain_first(list), ledger, to_pack); }

static int64_t first_time_in(const chain *list) {
    return chain_is_empty(list) ? INT64_MAX : first_to_pack(list)->idle_at;
}

int64_t storage_pack_due(void) {
    if (!chain_is_empty(&stirred) || !chain_is_empty(&idle)) return 0;
    return min_i64(first_time_in(&aging), first_time_in(&reading));
}

static void begin_pass(ledger *l, chain *list, int64_t idle_at) {
    l->idle_below = l->stream->blocks.last ? l->stream->blocks.last->base : STREAM_ID_MIN;
    l->idle_at = idle_at;
    move_to(list, &l->to_pack);
}

static void pack_first_idle(int64_t now, parcel_codec codec) {
    ledger *l = first_to_pack(&idle);
    chain *next = pack_some(l, codec);
    l->idle_at = now + READ_MS;
    chain_remove(&l->to_pack);
    if (next) chain_append(next, &l->to_pack);
}

void storage_pack_step(int64_t now, parcel_codec codec) {
    if (!chain_is_empty(&stirred)) {
        begin_pass(first_to_pack(&stirred), &aging, now + IDLE_MS);
    } else if (min_i64(first_time_in(&aging), first_time_in(&reading)) <= now) {
        move_to(&idle, chain_first(first_time_in(&aging) <= now ? &aging : &reading));
    } else if (!chain_is_empty(&idle)) {
        pack_first_idle(now, codec);
    }
}

bool storage_pack_early(int64_t now, parcel_codec codec) {
    if (chain_is_empty(&idle)) {
        const chain *young = chain_is_empty(&aging) ? &stirred : &aging;
        if (chain_is_empty(young)) return false;
        begin_pass(first_to_pack(young), &idle, now);
    }
    pack_first_idle(now, codec);
    return true;
}

/* Whether it holds a group's next entry, or follows the block that does. */
static bool is_read_next(const stream *s, const stream_block *b) {
    const tree_page *before = tree_previous(&b->page);
    stream_id from = before ? before->base : STREAM_ID_MIN, to = block_id_at(b, b->count - 1);
    for (size_t i = 0; i < min_size(stream_group_count(s), GROUPS_TO_ASK); i++) {
        stream_id position = stream_group_unordered(s, i)->last_delivered;
        if (!stream_id_less(position, from) && stream_id_less(position, to)) return true;
    }
    return false;
}

/* Returns whether the stream may have more. */
static bool spill_some(ledger *l, parcel_codec codec, bool eager) {
    stream *s = l->stream;
    stream_block *b = first_block_from(s, l->spill_from);
    for (int i = 0; i < BLOCKS_PER_STEP; i++) {
        if (!is_closed_below(s, b, STREAM_ID_MAX)) return false;
        parcel *p = block_parcel(b);
        if (!p) {
            run r;
            gather(&r, s, b, STREAM_ID_MAX);
            if (r.may_grow && !l->takes_short_runs && !eager) return false;
            stream_block *joined = block_join(r.blocks, r.count);
            stream_replace_blocks(s, r.blocks, r.count, block_seal(joined, parcel_of_block(joined, codec, true)));
            return true;
        }
        bool goes = !parcel_is_cold(p) && !p->is_leaving && (eager || !is_read_next(s, b));
        b = next_block(b);
        l->spill_from = b->page.base;
        if (!goes) continue;
        spill_add(p);
        break;
    }
    return true;
}

/* The streams take turns, and each gives up its oldest blocks: its history first, and then its backlog. */
bool storage_spill_step(parcel_codec codec, bool eager) {
    if (chain_is_empty(&spillable)) return false;
    ledger *l = container_of(chain_first(&spillable), ledger, to_spill);
    bool has_more = spill_some(l, codec, eager);
    l->takes_short_runs &= has_more;
    move_to(has_more ? &spillable : &spilled, &l->to_spill);
    return true;
}

void storage_spill_anew(void) {
    for (chain *link; (link = chain_pop(&spilled));) {
        ledger *l = container_of(link, ledger, to_spill);
        l->spill_from = STREAM_ID_MIN;
        l->takes_short_runs = true;
        chain_append(&spillable, link);
    }
}
