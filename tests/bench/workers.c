/* Workloads in which some connections wait for what others send: queues of jobs, and pub/sub. */
#include "wire.h"

static char scratch[MAX_EVENT + 32];

/* The first `producers` connections add jobs, and the others block for one job at a time. Nothing is pipelined. A
 * producer waits while there are as many unfinished jobs as workers. With lists=1 the commands are LPUSH and BRPOP;
 * else XADD, XREADGROUP and XACK. A job is its number, a space and its event. */

static i64 producers, lists, next_producer;
static unsigned char *seen;

static size_t make_job(i64 i) { return event(LIT(digits(scratch, i), " "), i, 0) - scratch; }

static void is_added(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) {
    if (read_values().count != 1) die("job not added");
}
static void finish_job(void) {
    ops++;
    for (i64 k = 0; k < producers; k++) {
        Conn *c = &conns[next_producer++ % producers];
        if (c->head != c->tail) continue;
        kick(c);
        return;
    }
}
static void is_acknowledged(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) {
    expect_header(':', 1, "XACK reply");
    finish_job();
}
static void is_job(Conn *c, UNUSED i64 a, UNUSED i64 b) {
    if (!lists) {
        expect_stream();
        expect("*1\r\n*2\r\n", 8, "one entry");
        c->last = get_id(), c->nheld = 1;
    }
    Values values = read_values();
    if (values.count != 2) die("wrong job");
    i64 i = strtoll(values.last, NULL, 10);
    if (i < 0 || i >= issued || seen[i]++) die("job delivered twice, or never added");
    expect_last(values, scratch, make_job(i));
    if (lists) finish_job();
}
static char *ask_for_job(Conn *c) {
    if (lists) return word(word(begin(c, 3, "BRPOP"), "s"), "0");
    char *p = named(word(word(begin(c, 11, "XREADGROUP"), "GROUP"), "g"), "c", c->index);
    return word(word(word(word(word(word(word(p, "COUNT"), "1"), "BLOCK"), "0"), "STREAMS"), "s"), ">");
}
static void workers(Conn *c) {
    if (c->index < producers) {
        if (!more() || issued - ops >= nconns - producers) return;
        char *p = lists ? word(begin(c, 3, "LPUSH"), "s") : word(word(word(begin(c, 5, "XADD"), "s"), "*"), "job");
        finish(c, long_bulk(c, p, scratch, make_job(issued++)), is_added, 0, 0);
        awaited++; /* a blocked read is awaited only once there is a job for it */
    } else if (c->nheld) {
        c->nheld = 0;
        finish(c, put_id(word(word(begin(c, 4, "XACK"), "s"), "g"), c->last), is_acknowledged, 0, 0);
    } else {
        finish(c, ask_for_job(c), is_job, 0, 0);
        awaited--;
    }
}
static void hire(void) {
    producers = opt("producers", 1), lists = opt("lists", 0);
    seen = must(calloc(n, 1));
}

/* Connection 0 publishes an event, and the next once all the others have it. */

static char message[MAX_EVENT];
static size_t message_len;

static void is_subscribed(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) {
    if (read_values().count != 3) die("wrong SUBSCRIBE reply");
}
static void subscribe(Conn *c) {
    if (c->index && !c->turn++) finish(c, word(begin(c, 2, "SUBSCRIBE"), "ch"), is_subscribed, 0, 0);
}
static void subscribe_all(void) { run(subscribe, nconns); }
static void is_message(UNUSED Conn *c, UNUSED i64 a, UNUSED i64 b) {
    expect(message, message_len, "message");
    if (++ops == issued * (nconns - 1) && conns->head == conns->tail) kick(conns);
}
static void publish(Conn *c) {
    if (c->index || ops < issued * (nconns - 1) || !more()) return;
    size_t len = event(scratch, issued++, 300) - scratch;
    message_len = bulk(LIT(message, "*3\r\n$7\r\nmessage\r\n$2\r\nch\r\n"), scratch, len) - message;
    finish(c, long_bulk(c, word(begin(c, 3, "PUBLISH"), "ch"), scratch, len), is_int, nconns - 1, 0);
    for (Conn *to = conns + 1; to < conns + nconns; to++) finish(to, to->out + to->out_len, is_message, 0, 0);
}

const Mode worker_modes[] = {{"workers", hire, workers, NULL}, {"publish", subscribe_all, publish, NULL}, {0}};
