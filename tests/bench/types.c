/* Workloads on the other types, which read back what they wrote. */
#include "wire.h"

static i64 version;
static const char *sha;

static void put_key(Conn *c, i64 i) {
    finish(c, bulk(key(begin(c, 3, "SET"), i), text_of(i, version), 16), is_ok, 0, 0);
}
static void get_key(Conn *c, i64 i) { finish(c, key(begin(c, 2, "GET"), i), is_text, i, version); }
static void fill_keys(Conn *c) { BATCH put_key(c, i); }
static void set(Conn *c) { BATCH put_key(c, mix(i) % size); }
static void get(Conn *c) { BATCH get_key(c, mix(i) % size); }

static char *hash_field(char *p, i64 i) { return named(named(p, "h:", i % HASHES), "field", i / HASHES); }
static void hset(Conn *c) {
    BATCH finish(c, bulk(hash_field(begin(c, 4, "HSET"), i), text_of(i, 0), 16), is_int, 1, 1);
}
static void hget(Conn *c) { BATCH finish(c, hash_field(begin(c, 3, "HGET"), i), is_text, i, 0); }

static void zadd(Conn *c) {
    BATCH finish(c, named(number(word(begin(c, 4, "ZADD"), "z"), score_of(i)), "member:", i), is_int, 1, 1);
}
static void is_score(UNUSED Conn *c, i64 i, UNUSED i64 b) {
    i64 len = get_header('$');
    if (len < 1 || strtod(rp, NULL) != (double)score_of(i)) die("wrong score");
    rp += len + 2;
}
static void zscore(Conn *c) { BATCH finish(c, named(word(begin(c, 3, "ZSCORE"), "z"), "member:", i), is_score, i, 0); }

static void list(Conn *c) { /* a batch of pushes, then the pops that undo it */
    if (c->nheld) {
        while (c->nheld) finish(c, named(begin(c, 2, "LPOP"), "l:", c->index), is_text, c->held[--c->nheld], 0);
        return;
    }
    BATCH {
        c->held[c->nheld++] = i;
        finish(c, bulk(named(begin(c, 3, "LPUSH"), "l:", c->index), text_of(i, 0), 16), is_int, c->nheld, 1);
    }
}
static void evalsha(Conn *c) {
    BATCH {
        char *p = named(word(word(begin(c, 5, "EVALSHA"), sha), "1"), "n:", c->index);
        finish(c, number(p, 1 + i % 7), is_int, c->turn += 1 + i % 7, 1);
    }
}
static void counter(Conn *c) {
    if (!c->nheld++) finish(c, word(named(begin(c, 3, "INCRBY"), "n:", c->index), "0"), is_int, c->turn, 0);
}

static void read_options(void) {
    version = opt("version", 0), sha = opt_str("sha", "");
    if (depth > MAX_HELD) die("depth is too large");
}
static void read_back(void (*mode)(Conn *), i64 active) {
    n = issued, issued = 0, depth = 256;
    run(mode, active);
}
static void set_after(void) { read_back(get, 1); }
static void hset_after(void) { read_back(hget, 1); }
static void zadd_after(void) { read_back(zscore, 1); }
static void evalsha_after(void) { read_back(counter, nconns); }

const Mode type_modes[] = {{"fill-keys", read_options, fill_keys, NULL},
                           {"set", read_options, set, set_after},
                           {"get", read_options, get, NULL},
                           {"hset", NULL, hset, hset_after},
                           {"zadd", NULL, zadd, zadd_after},
                           {"list", read_options, list, NULL},
                           {"evalsha", read_options, evalsha, evalsha_after},
                           {0}};
