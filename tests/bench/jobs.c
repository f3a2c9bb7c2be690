/* A job's whole life. In each batch a connection acknowledges what it holds, adds `count` jobs and reads as many.
 *
 * With keys=N each job has one of N keys in the field `k`; ordered=1 checks that no key has two in flight or goes out
 * of order. With delay=MS each job is due at a random time up to that far ahead, and none may come early. That time is
 * in the field `at`, or with poller=SHA it is a score in the sorted set `z`, from which that script moves jobs to the
 * stream. */
#include <time.h>

#include "wire.h"

enum { TEXT_SIZE = 64, MOST_CONNECTIONS = 64 };

static i64 keys, ordered, delay, delivered, *due;
static const char *poller;
static unsigned char *seen;
static struct {
    Id last;
    int in_flight;
} * key_states;
static Id held_ids[MOST_CONNECTIONS][MAX_HELD];

static i64 unix_ms(void) {
    struct timespec t;
    clock_gettime(CLOCK_REALTIME, &t);
    return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

static i64 key_of(i64 i) { return (i64)(mix(i) % keys); }

static char *job_text(char *p, i64 i) {
    char text[32 + TEXT_SIZE], *end = digits(text, i);
    *end++ = ' ';
    return bulk(p, text, (char *)mempcpy(end, text_of(i, 7), TEXT_SIZE) - text);
}

static void is_any_id(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) { get_id(); }
static void is_any_count(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) { get_header(':'); }

static void add_job(Conn *c, i64 i, i64 now) {
    if (delay) due[i] = now + 1 + (i64)(mix(i) % delay);
    if (poller) {
        finish(c, job_text(number(word(begin(c, 4, "ZADD"), "z"), due[i]), i), is_int, 1, 0);
        return;
    }
    char *p = job_text(word(word(word(begin(c, 7, "XADD"), "s"), "*"), "job"), i);
    finish(c, delay ? number(word(p, "at"), due[i]) : named(word(p, "k"), "customer", key_of(i)), is_any_id, 0, 0);
}

static void take_job(Conn *c, i64 now) {
    char text[256];
    expect("*2\r\n", 4, "entry");
    Id id = get_id();
    get_header('*');
    expect_text("job", 3);
    const char *value = rp;
    get_header('$');
    i64 i = (i64)get_digits();
    rp = value;
    if (i >= issued || seen[i]++) die("a job was invented, or delivered twice");
    char *end = job_text(text, i);
    if (!poller) end = delay ? number(word(end, "at"), due[i]) : named(word(end, "k"), "customer", key_of(i));
    expect(text, end - text, "job");
    if (delay && due[i] > now) die("a job came early");
    if (ordered) {
        if (key_states[key_of(i)].in_flight++ || id_cmp(id, key_states[key_of(i)].last) <= 0)
            die("a key is out of order");
        key_states[key_of(i)].last = id;
    }
    held_ids[c->index][c->nheld] = id;
    c->held[c->nheld++] = i;
    delivered++;
}

static void are_jobs(Conn *c, UNUSED i64 a, UNUSED i64 b) {
    if (get_header('*') < 0) return;
    expect("*2\r\n$1\r\ns\r\n", 11, "stream header");
    for (i64 left = get_header('*'), now = unix_ms(); left; left--) take_job(c, now);
}

static void acknowledge(Conn *c) {
    char *p = word(word(begin(c, 3 + c->nheld, "XACK"), "s"), "g");
    for (int k = 0; k < c->nheld; k++) {
        p = put_id(p, held_ids[c->index][k]);
        if (ordered) key_states[key_of(c->held[k])].in_flight = 0;
    }
    finish(c, p, is_int, c->nheld, c->nheld);
    c->nheld = 0;
}

static void work(Conn *c) {
    int was_idle = !c->nheld;
    if (c->nheld) acknowledge(c);
    i64 now = unix_ms();
    for (i64 k = 0; k < count && more(); k++) add_job(c, issued++, now);
    if (!more() && delivered == issued) return;
    /* Once all are added, the rest is waited for at a poller's pace. */
    if (!more() && was_idle) nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    if (poller)
        finish(c, number(number(word(word(begin(c, 5, "EVALSHA"), poller), "0"), now), count), is_any_count, 0, 0);
    char *p = named(word(word(begin(c, 9, "XREADGROUP"), "GROUP"), "g"), "c", c->index);
    finish(c, word(word(word(number(word(p, "COUNT"), count), "STREAMS"), "s"), ">"), are_jobs, 0, 0);
}

static void prepare(void) {
    keys = opt("keys", 1), ordered = opt("ordered", 0), delay = opt("delay", 0), poller = opt_str("poller", NULL);
    if (nconns > MOST_CONNECTIONS || count > MAX_HELD) die("too many connections, or too large a count");
    seen = must(calloc(n, 1));
    due = must(calloc(n, sizeof *due));
    key_states = must(calloc(keys, sizeof *key_states));
}

const Mode job_modes[] = {{"jobs", prepare, work, NULL}, {0}};
