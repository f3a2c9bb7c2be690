/* Stream workloads that check every byte of every reply. */
#include "wire.h"

static i64 consumers, maxlen, approx, cursor, *order;
static const char *group, *consumer;
static Id *added;
static unsigned char *seen;

static void fill(Conn *c) { BATCH finish(c, fields(put_id(word(begin(c, 9, "XADD"), "s"), id_of(i)), i), is_id, i, 0); }

static void is_new_id(Conn *c, i64 i, UNUSED i64 b) {
    added[i] = get_id();
    if (id_cmp(added[i], c->last) <= 0) die("XADD IDs do not increase");
    c->last = added[i];
    ops++;
}
static void xadd(Conn *c) {
    BATCH {
        char *p = word(begin(c, 9 + (maxlen ? 2 + approx : 0), "XADD"), "s");
        if (maxlen) p = word(p, "MAXLEN"), p = number(approx ? word(p, "~") : p, maxlen);
        finish(c, fields(word(p, "*"), i), is_new_id, i, 0);
    }
}
static Id scan_first, scan_last;
static i64 scanned, scan_over;
static void is_added_page(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) {
    i64 len = get_header('*');
    scan_over = !len;
    while (len--) {
        expect("*2\r\n", 4, "entry");
        Id id = get_id();
        const char *payload = rp;
        expect("*6\r\n$3\r\nseq\r\n", 13, "entry payload");
        get_header('$');
        u64 i = get_digits();
        rp = payload;
        if (i >= (u64)issued || id_cmp(added[i], id)) die("entry stored under an ID that XADD did not return for it");
        if (id_cmp(id, scan_last) <= 0) die("XRANGE out of order");
        expect_fields(i);
        if (!scanned++) scan_first = id;
        scan_last = id;
    }
}
static void scan_added(Conn *c) {
    if (scan_over) return;
    char *p = put_id(word(begin(c, 6, "XRANGE"), "s"), (Id){scan_last.ms, scan_last.seq + 1});
    finish(c, number(word(word(p, "+"), "COUNT"), 1000), is_added_page, 0, 0);
}
static void xadd_after(void) {
    run(scan_added, 1);
    i64 newer = 0, low = maxlen ? least(maxlen, issued) : issued, high = low + (approx ? maxlen / 10 : 0);
    for (i64 i = 0; i < issued; i++) newer += id_cmp(added[i], scan_first) >= 0;
    if (scanned < low || scanned > high)
        die("stream holds %lld entries, expected %lld to %lld", (long long)scanned, (long long)low, (long long)high);
    if (newer != scanned) die("the entries kept are not the newest");
    finish(conns, word(begin(conns, 2, "XLEN"), "s"), is_int, scanned, 0);
    run(scan_added, 1);
}

static char *read_group(Conn *c, i64 who, i64 limit, int block) { /* all but the ID */
    char *p = word(word(begin(c, 9 + 2 * block, "XREADGROUP"), "GROUP"), group);
    p = number(word(named(p, consumer, who), "COUNT"), limit);
    if (block) p = word(word(p, "BLOCK"), "0");
    return word(word(p, "STREAMS"), "s");
}
static void ack(Conn *c, const i64 *which, i64 len, i64 weight) {
    char *p = word(word(begin(c, 3 + len, "XACK"), "s"), group);
    for (i64 k = 0; k < len; k++) p = put_id(p, id_of(which[k]));
    finish(c, p, is_int, len, weight);
}
static void deliver(Conn *c) {
    for (i64 k = 0; k < depth && more(); k++) {
        i64 len = least(count, n - issued);
        finish(c, word(read_group(c, mix(c->turn++) % consumers, len, 0), ">"), is_read, issued, len);
        issued += len;
    }
}
static void is_delivery(Conn *c, i64 len, UNUSED i64 b) {
    expect_stream();
    const char *entries = rp;
    get_header('*');
    expect("*2\r\n", 4, "entry");
    i64 first = index_of(get_id());
    if (first < 0 || first > issued - len) die("delivery skips entries");
    rp = entries;
    expect_entries(first, len);
    for (i64 i = first; i < first + len; i++) {
        if (seen[i]++) die("entry delivered twice");
        c->held[c->nheld++] = i;
    }
}
static void consume(Conn *c) {
    for (i64 k = 0; k < c->nheld; k += count)
        ack(c, c->held + k, least(count, c->nheld - k), least(count, c->nheld - k));
    c->nheld = 0;
    for (i64 k = 0; k < depth && more(); k++) {
        i64 len = least(count, n - issued);
        finish(c, word(read_group(c, c->index, len, 0), ">"), is_delivery, len, 0);
        issued += len;
    }
}
static void ack_random(Conn *c) { BATCH ack(c, order + i, 1, 1); }

/* Sweeps go through all `size` entries in pages, again and again up to n. */
static void history(Conn *c) {
    if (!cursor && !more()) return;
    i64 len = least(count, size - cursor);
    finish(c, put_id(read_group(c, 0, count, 0), cursor ? id_of(cursor - 1) : (Id){0, 0}), is_read, cursor, len);
    issued += len;
    cursor = len ? cursor + len : 0;
}
static void is_claim(UNUSED Conn *c, i64 first, i64 len) {
    i64 parts = get_header('*');
    expect_id(first + len < size ? id_of(first + len) : (Id){0, 0});
    expect_entries(first, len);
    if (parts == 3) expect_header('*', 0, "number of deleted IDs");
    ops += len;
}
static void autoclaim(Conn *c) {
    if (cursor == size) return;
    i64 len = least(count, size - cursor);
    char *p = word(named(word(word(begin(c, 8, "XAUTOCLAIM"), "s"), group), consumer, 0), "0");
    finish(c, number(word(put_id(p, cursor ? id_of(cursor) : (Id){0, 0}), "COUNT"), count), is_claim, cursor, len);
    cursor += len;
}
static void is_claimed_id(UNUSED Conn *c, i64 i, UNUSED i64 b) {
    expect_header('*', 1, "number of claimed IDs");
    expect_id(id_of(i));
}
static void make_stale(Conn *c) {
    BATCH {
        char *p = word(named(word(word(begin(c, 9, "XCLAIM"), "s"), group), consumer, 0), "0");
        finish(c, word(number(word(put_id(p, id_of(stale_index(i))), "IDLE"), 7200000), "JUSTID"), is_claimed_id,
               stale_index(i), 0);
    }
}
static void is_stale_list(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) {
    char tmp[64];
    expect_header('*', STALE, "number of idle entries");
    for (i64 k = 0; k < STALE; k++) {
        expect_header('*', 4, "row");
        expect_id(id_of(stale_index(k)));
        expect(tmp, named(tmp, consumer, 0) - tmp, "owner");
        if (get_header(':') < 7200000) die("wrong idle time");
        if (get_header(':') < 1) die("wrong delivery count");
    }
    ops++;
}
static void pending_idle(Conn *c) {
    BATCH { /* the threshold moves, so that no two requests are alike */
        char *p = number(word(word(word(begin(c, 8, "XPENDING"), "s"), group), "IDLE"), 3600000 + i);
        finish(c, number(word(word(p, "-"), "+"), 100), is_stale_list, 0, 0);
    }
}
static void xrange(Conn *c) {
    BATCH {
        i64 first = mix(i) % (size - count + 1);
        char *p = word(put_id(word(begin(c, 6, "XRANGE"), "s"), id_of(first)), "+");
        finish(c, number(word(p, "COUNT"), count), is_range, first, count);
    }
}

/* Connection 0 adds one entry at a time. The others block; whichever wakes
 * acknowledges and blocks again. A blocked read is awaited only from the
 * moment an entry is added for it. */
static void is_wakeup(Conn *c, UNUSED i64 a, UNUSED i64 b) {
    expect_stream();
    expect_entries(cursor, 1);
    c->held[c->nheld++] = cursor++;
    kick(conns);
}
static void is_fed(UNUSED Conn *c, i64 i, UNUSED i64 b) { expect_id(id_of(i)); }
static void fanout(Conn *c) {
    if (c->index) {
        if (c->nheld) ack(c, c->held, 1, 1);
        c->nheld = 0;
        finish(c, word(read_group(c, c->index, 1, 1), ">"), is_wakeup, 0, 0);
        awaited--;
    } else if (cursor == issued && more()) {
        finish(c, fields(put_id(word(begin(c, 9, "XADD"), "s"), id_of(issued)), issued), is_fed, issued, 0);
        issued++, awaited++;
    }
}

static void read_options(void) {
    consumers = opt("consumers", 1), maxlen = opt("maxlen", 0), approx = opt("approx", 0);
    group = opt_str("group", "g"), consumer = opt_str("consumer", "c");
}
static void xadd_before(void) {
    read_options();
    added = must(calloc(n, sizeof *added));
}
static void consume_before(void) {
    read_options();
    if (depth * count > MAX_HELD) die("depth * count is too large");
    seen = must(calloc(n, 1));
}
static void shuffle(void) {
    read_options();
    order = must(calloc(size, sizeof *order));
    for (i64 i = 0; i < size; i++) {
        i64 j = mix(i) % (i + 1);
        order[i] = order[j];
        order[j] = i;
    }
}
static void block_consumers(void) {
    read_options();
    for (i64 i = 1; i < nconns; i++) fanout(&conns[i]), flush(&conns[i]);
}

const Mode stream_modes[] = {{"fill", NULL, fill, NULL},
                             {"xadd", xadd_before, xadd, xadd_after},
                             {"deliver", read_options, deliver, NULL},
                             {"consume", consume_before, consume, NULL},
                             {"ack-random", shuffle, ack_random, NULL},
                             {"history", read_options, history, NULL},
                             {"autoclaim", read_options, autoclaim, NULL},
                             {"make-stale", read_options, make_stale, NULL},
                             {"pending-idle", read_options, pending_idle, NULL},
                             {"xrange", NULL, xrange, NULL},
                             {"fanout", block_consumers, fanout, NULL},
                             {0}};
