/* The data, and RESP both ways. Entry i, key i and value i are pure functions of i, so one run can check what
 * another loaded. */
#pragma once

#include "loadgen.h"

static inline u64 mix(u64 x) {
    x = (x + 1) * 0x9e3779b97f4a7c15ULL;
    x = (x ^ x >> 31) * 0xd6e8feb86659fd93ULL;
    return x ^ x >> 32;
}
/* Four entries per millisecond, with uneven gaps between milliseconds. */
static inline Id id_of(i64 i) { return (Id){BASE_MS + i / 4 * 3 + mix(i / 4) % 3, i % 4}; }
static inline i64 index_of(Id id) { return (i64)((id.ms - BASE_MS) / 3 * 4 + id.seq); }
static inline int id_cmp(Id a, Id b) {
    return a.ms != b.ms ? (a.ms > b.ms) - (a.ms < b.ms) : (a.seq > b.seq) - (a.seq < b.seq);
}
static inline const char *text_of(i64 i, i64 salt) { return pool + mix(i * 8 + salt) % POOL; }
static inline i64 stale_index(i64 k) { return (2 * k + 1) * size / (2 * STALE); }
static inline i64 score_of(i64 i) { return mix(i) % 1000000000; }

/* ---- Writing RESP: each function returns the new end ---- */

#define LIT(p, s) ((char *)mempcpy(p, s, sizeof(s) - 1))
static inline char *digits(char *p, u64 v) {
    char tmp[20];
    int k = 20;
    do tmp[--k] = '0' + v % 10;
    while (v /= 10);
    while (k < 20) *p++ = tmp[k++];
    return p;
}
static inline char *header(char *p, char type, u64 v) {
    *p++ = type;
    p = digits(p, v);
    return LIT(p, "\r\n");
}
static inline char *bulk(char *p, const char *s, size_t len) {
    p = mempcpy(header(p, '$', len), s, len);
    return LIT(p, "\r\n");
}
static inline char *word(char *p, const char *s) { return bulk(p, s, strlen(s)); }
static inline char *named(char *p, const char *prefix, u64 v) {
    char tmp[48];
    return bulk(p, tmp, digits(stpcpy(tmp, prefix), v) - tmp);
}
static inline char *number(char *p, u64 v) { return named(p, "", v); }
static inline char *key(char *p, i64 i) { return named(p, "key:", 10000000 + i); }
static inline char *put_id(char *p, Id id) {
    char tmp[48], *e = digits(tmp, id.ms);
    *e++ = '-';
    return bulk(p, tmp, digits(e, id.seq) - tmp);
}
static inline char *fields(char *p, i64 i) { /* three fields, about 100 bytes */
    p = number(LIT(p, "$3\r\nseq\r\n"), i);
    p = bulk(LIT(p, "$6\r\nsource\r\n"), text_of(i, 6), 16);
    return bulk(LIT(p, "$7\r\npayload\r\n"), text_of(i, 7), 64);
}
static inline char *begin(Conn *c, int argc, const char *name) {
    size_t room = c->out_len + 512 + 48 * (size_t)argc;
    if (room > c->out_cap) c->out = must(realloc(c->out, c->out_cap = 2 * room));
    return word(header(c->out + c->out_len, '*', argc), name);
}
/* A word that `begin` may have left no room for. */
static inline char *long_bulk(Conn *c, const char *p, const char *s, size_t len) {
    size_t used = p - c->out, room = used + len + 512;
    if (room > c->out_cap) c->out = must(realloc(c->out, c->out_cap = 2 * room));
    return bulk(c->out + used, s, len);
}
static inline void finish(Conn *c, char *end, Check *check, i64 a, i64 b) {
    if (c->tail - c->head == QUEUE) die("pipeline too deep");
    c->out_len = end - c->out;
    unsigned slot = c->tail++ % QUEUE;
    c->want[slot].check = check, c->want[slot].a = a, c->want[slot].b = b;
    awaited++;
}

/* ---- Reading a reply that is known to be complete ---- */

static inline void expect(const char *s, size_t len, const char *what) {
    if ((size_t)(reply_end - rp) < len || memcmp(rp, s, len) != 0) die("wrong %s", what);
    rp += len;
}
static inline u64 get_digits(void) {
    u64 v = 0;
    if (rp >= reply_end || *rp < '0' || *rp > '9') die("number expected");
    while (*rp >= '0' && *rp <= '9') v = v * 10 + (*rp++ - '0');
    return v;
}
static inline i64 get_header(char type) {
    expect(&type, 1, "reply type");
    int negative = *rp == '-';
    rp += negative;
    i64 v = get_digits();
    expect("\r\n", 2, "line end");
    return negative ? -v : v;
}
static inline void expect_header(char type, i64 v, const char *what) {
    i64 got = get_header(type);
    if (got != v) die("wrong %s: %lld, expected %lld", what, (long long)got, (long long)v);
}
static inline Id get_id(void) {
    Id id;
    get_header('$');
    id.ms = get_digits();
    expect("-", 1, "ID");
    id.seq = get_digits();
    expect("\r\n", 2, "ID");
    return id;
}
static inline void expect_id(Id id) {
    if (id_cmp(get_id(), id))
        die("wrong ID, expected %llu-%llu", (unsigned long long)id.ms, (unsigned long long)id.seq);
}
static inline void expect_text(const char *s, size_t len) {
    char tmp[128];
    expect(tmp, bulk(tmp, s, len) - tmp, "value");
}
static inline void expect_fields(i64 i) {
    char tmp[256];
    expect(tmp, fields(LIT(tmp, "*6\r\n"), i) - tmp, "entry payload");
}
static inline void expect_entries(i64 first, i64 len) {
    expect_header('*', len, "number of entries");
    for (i64 i = first; i < first + len; i++) {
        expect("*2\r\n", 4, "entry");
        expect_id(id_of(i));
        if (i < gone)
            expect("*-1\r\n", 5, "payload for a trimmed entry");
        else
            expect_fields(i);
    }
}
static inline void expect_stream(void) { expect("*1\r\n*2\r\n$1\r\ns\r\n", 15, "stream header"); }

/* The integers and strings of a reply, nulls not counted. */
typedef struct {
    i64 count;
    const char *last;
    size_t last_len;
} Values;

static inline Values read_values(void) {
    Values values = {0, "", 0};
    for (i64 items = 1; items > 0; items--) {
        char type = *rp;
        if (type == '+' || type == ':') {
            const char *text = rp + 1;
            rp = (const char *)rawmemchr(rp, '\n') + 1;
            values = (Values){values.count + 1, text, rp - 2 - text};
            continue;
        }
        i64 len = get_header(type);
        if (type == '*' && len > 0) items += len;
        if (type != '$' || len < 0) continue;
        values = (Values){values.count + 1, rp, len};
        rp += len + 2;
    }
    return values;
}
static inline void expect_last(Values values, const char *s, size_t len) {
    if (values.last_len != len || memcmp(values.last, s, len) != 0)
        die("wrong last value, expected %.*s", (int)least((i64)len, 60), s);
}

static inline void is_int(UNUSED Conn *c, i64 v, i64 weight) {
    expect_header(':', v, "integer");
    ops += weight;
}
static inline void is_ok(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) {
    expect("+OK\r\n", 5, "status");
    ops++;
}
static inline void is_text(UNUSED Conn *c, i64 i, i64 salt) {
    expect_text(text_of(i, salt), 16);
    ops++;
}
static inline void is_id(UNUSED Conn *c, i64 i, UNUSED i64 b) {
    expect_id(id_of(i));
    ops++;
}
static inline void is_range(UNUSED Conn *c, i64 first, i64 len) {
    expect_entries(first, len);
    ops++;
}
static inline void is_read(UNUSED Conn *c, i64 first, i64 len) {
    expect_stream();
    expect_entries(first, len);
    ops += len;
}
