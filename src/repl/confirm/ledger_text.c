/* Ledgers and standings as text: decimal numbers and addresses, with one space between them. */
#include <inttypes.h>

#include "base/num.h"
#include "repl/confirm/ledger.h"

typedef struct {
    slice rest;
    bool failed;
} scanner;

static slice scan_word(scanner *s) {
    const char *space = memchr(s->rest.ptr, ' ', s->rest.len);
    slice word = {s->rest.ptr, space ? (size_t)(space - s->rest.ptr) : s->rest.len};
    s->rest = slice_from(s->rest, word.len + (space != NULL));
    return word;
}

static uint64_t scan_number(scanner *s, uint64_t most) {
    uint64_t value;
    if (num_parse_u64(scan_word(s), &value) && value <= most) return value;
    s->failed = true;
    return 0;
}

/* Numbers that grow leave room to. */
static ballot scan_ballot(scanner *s) {
    uint64_t number = scan_number(s, INT64_MAX);
    return (ballot){number, scan_number(s, UINT64_MAX)};
}

static bool scanned_whole(const scanner *s) { return !s->failed && s->rest.len == 0; }

void fence_format(uint64_t shard, ballot b, buf *out) {
    buf_printf(out, "%" PRIu64 " %" PRIu64 " %" PRIu64, shard, b.number, b.by);
}

bool fence_parse(slice text, uint64_t *shard, ballot *b) {
    scanner s = {text, false};
    *shard = scan_number(&s, UINT64_MAX);
    *b = scan_ballot(&s);
    return scanned_whole(&s);
}

void ledger_format(const ledger *l, buf *out) {
    fence_format(l->shard, l->term, out);
    buf_printf(out, " %" PRIu64 " %" PRIu64 " %d %zu", l->step, l->needed, l->watched, l->count);
    for (const member *m = l->members; m < l->members + l->count; m++) {
        buf_printf(out, " %" PRIu64 " %d %s %d", m->id, (int)m->state, m->host, m->port);
    }
}

bool ledger_parse(slice text, ledger *l) {
    scanner s = {text, false};
    l->shard = scan_number(&s, UINT64_MAX);
    l->term = scan_ballot(&s);
    l->step = scan_number(&s, INT64_MAX);
    l->needed = scan_number(&s, MOST_MEMBERS);
    l->watched = scan_number(&s, 1);
    l->count = scan_number(&s, MOST_MEMBERS);
    for (member *m = l->members; m < l->members + l->count; m++) {
        m->id = scan_number(&s, UINT64_MAX);
        m->state = (member_state)scan_number(&s, MEMBER_LEAVING);
        s.failed |= !address_copy(m->host, scan_word(&s));
        m->port = (int)scan_number(&s, UINT16_MAX);
    }
    return scanned_whole(&s);
}

void standing_format(const standing *s, buf *out) {
    fence_format(s->id, s->promised, out);
    buf_printf(out, " %" PRIu64 " %d %d %d ", s->offset, s->serving, s->bidding, s->handed);
    ledger_format(&s->ledger, out);
}

bool standing_parse(slice text, standing *out) {
    scanner s = {text, false};
    out->id = scan_number(&s, UINT64_MAX);
    out->promised = scan_ballot(&s);
    out->offset = scan_number(&s, UINT64_MAX);
    out->serving = scan_number(&s, 1);
    out->bidding = scan_number(&s, 1);
    out->handed = scan_number(&s, 1);
    return !s.failed && ledger_parse(s.rest, &out->ledger);
}
