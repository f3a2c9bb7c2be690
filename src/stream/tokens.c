#include "stream/tokens.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/panic.h"
#include "base/reclaim.h"
#include "ds/chain.h"
#include "ds/table.h"

typedef struct {
    table records;
    chain by_age;
    size_t name_len;
    char name[];
} producer;

typedef struct {
    chain in_stream, in_producer;
    producer *producer;
    stream_id id;
    int64_t added_at;
    uint32_t token_len;
    bool from_notes;
    char token[];
} record;

typedef struct stream_tokens {
    stream_token_limits limits;
    table producers;
    chain by_age;
    size_t bytes, count, count_from_notes;
    stream_token_totals totals;
} stream_tokens;

enum { FREED_PER_STEP = 32 };

static slice producer_name(const void *item) {
    const producer *p = item;
    return (slice){p->name, p->name_len};
}

static slice record_token(const void *item) {
    const record *r = item;
    return (slice){r->token, r->token_len};
}

static record *oldest_record(const stream_tokens *t) {
    chain *link = chain_first(&t->by_age);
    return link ? container_of(link, record, in_stream) : NULL;
}

static int64_t lapses_at(const stream_tokens *t, const record *r) {
    return saturating_add(r->added_at, (int64_t)t->limits.duration_s * 1000);
}

static void forget(stream_tokens *t, record *r) {
    producer *p = r->producer;
    chain_remove(&r->in_stream);
    chain_remove(&r->in_producer);
    table_remove(&p->records, record_token(r));
    t->bytes -= sizeof *r + r->token_len;
    t->count--;
    t->count_from_notes -= r->from_notes;
    mem_free(r);
    if (table_count(&p->records)) return;
    table_remove(&t->producers, producer_name(p));
    t->bytes -= sizeof *p + p->name_len;
    mem_free(p);
}

/* Returns when the oldest of the rest lapses. */
static int64_t forget_some(stream_tokens *t, int64_t now) {
    for (int freed = 0;; freed++) {
        record *r = oldest_record(t);
        if (!r) return INT64_MAX;
        if (freed == FREED_PER_STEP || lapses_at(t, r) > now) return lapses_at(t, r);
        forget(t, r);
    }
}

static bool free_some(void *garbage) {
    forget_some(garbage, INT64_MAX);
    if (oldest_record(garbage)) return false;
    mem_free(garbage);
    return true;
}

void stream_tokens_free(stream *s) {
    if (s->tokens) reclaim(s->tokens, free_some);
    s->tokens = NULL;
}

size_t stream_tokens_memory(const stream *s) {
    return s->tokens ? sizeof *s->tokens + s->tokens->bytes + table_memory(&s->tokens->producers) : 0;
}

bool stream_tokens_get_limits(const stream *s, stream_token_limits *limits) {
    if (s->tokens) *limits = s->tokens->limits;
    return s->tokens != NULL;
}

void stream_tokens_set_limits(stream *s, stream_token_limits limits) {
    require(limits.duration_s - 1 < STREAM_TOKEN_MAX_DURATION_S);
    require(limits.per_producer - 1 < STREAM_TOKEN_MAX_PER_PRODUCER);
    stream_token_limits old;
    if (stream_tokens_get_limits(s, &old) && old.duration_s == limits.duration_s &&
        old.per_producer == limits.per_producer) {
        return;
    }
    stream_tokens fresh = {.limits = limits, .producers = TABLE_OF(producer_name)};
    if (s->tokens) fresh.totals = s->tokens->totals;
    stream_tokens_free(s);
    s->tokens = mem_dup(&fresh, sizeof fresh);
}

stream_token_totals *stream_tokens_totals(const stream *s) { return s->tokens ? &s->tokens->totals : NULL; }
size_t stream_tokens_count(const stream *s) { return s->tokens ? s->tokens->count : 0; }
size_t stream_tokens_producer_count(const stream *s) { return s->tokens ? table_count(&s->tokens->producers) : 0; }

static record *find_record(const stream_tokens *t, slice name, slice token) {
    const producer *p = table_find(&t->producers, name);
    return p ? table_find(&p->records, token) : NULL;
}

bool stream_tokens_find(const stream *s, slice producer_id, slice token, int64_t now, stream_id *id) {
    const record *r = s->tokens ? find_record(s->tokens, producer_id, token) : NULL;
    if (!r || lapses_at(s->tokens, r) <= now) return false;
    *id = r->id;
    return true;
}

bool stream_tokens_find_content(const stream *s, slice producer_id, const slice *words, size_t pairs, int64_t now,
                                char token[STREAM_CONTENT_TOKEN_SIZE], stream_id *id) {
    stream_content_token(words, pairs, token);
    if (!s || !s->tokens) return false;
    if (stream_tokens_find(s, producer_id, (slice){token, STREAM_CONTENT_TOKEN_SIZE}, now, id)) return true;
    if (!s->tokens->count_from_notes) return false;
    char older[STREAM_CONTENT_TOKEN_SIZE];
    stream_sha1_content_token(words, pairs, older);
    return stream_tokens_find(s, producer_id, (slice){older, sizeof older}, now, id);
}

static producer *find_or_add_producer(stream_tokens *t, slice name) {
    producer *p = table_find(&t->producers, name);
    if (p) return p;
    p = mem_alloc(sizeof *p + name.len);
    *p = (producer){.records = TABLE_OF(record_token), .name_len = name.len};
    copy_bytes(p->name, name.ptr, name.len);
    table_add(&t->producers, p);
    t->bytes += sizeof *p + name.len;
    return p;
}

void stream_tokens_add(stream *s, const stream_token *token) {
    stream_tokens *t = s->tokens;
    require(t && token->token.len <= UINT32_MAX);
    forget_some(t, token->added_at);
    record *r = find_record(t, token->producer, token->token);
    if (r) forget(t, r);
    producer *p = find_or_add_producer(t, token->producer);
    r = mem_alloc(sizeof *r + token->token.len);
    *r = (record){.producer = p,
                  .id = token->id,
                  .added_at = token->added_at,
                  .token_len = (uint32_t)token->token.len,
                  .from_notes = token->from_notes};
    t->count++;
    t->count_from_notes += r->from_notes;
    copy_bytes(r->token, token->token.ptr, token->token.len);
    table_add(&p->records, r);
    chain_append(&p->by_age, &r->in_producer);
    chain_append(&t->by_age, &r->in_stream);
    t->bytes += sizeof *r + r->token_len;
    if (table_count(&p->records) > t->limits.per_producer) forget(t, container_of(p->by_age.next, record, in_producer));
}

int64_t stream_tokens_next_lapse(const stream *s) {
    const record *r = s->tokens ? oldest_record(s->tokens) : NULL;
    return r ? lapses_at(s->tokens, r) : INT64_MAX;
}

int64_t stream_tokens_expire(stream *s, int64_t now) { return s->tokens ? forget_some(s->tokens, now) : INT64_MAX; }

void stream_tokens_each(const stream *s, void (*visit)(void *context, const stream_token *token), void *context) {
    if (!s->tokens) return;
    chain_each (link, &s->tokens->by_age) {
        const record *r = container_of(link, record, in_stream);
        visit(context, &(stream_token){producer_name(r->producer), record_token(r), r->id, r->added_at, r->from_notes});
    }
}
