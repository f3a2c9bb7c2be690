/* What the load generator's files share: its options, its connections and its loop. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNUSED __attribute__((unused))

typedef int64_t i64;
typedef uint64_t u64;
typedef struct {
    u64 ms, seq;
} Id;
typedef struct Conn Conn;
typedef void Check(Conn *, i64 a, i64 b);
enum { QUEUE = 2048, MAX_HELD = 1000, POOL = 1 << 16, HASHES = 10000, STALE = 10 };
#define BASE_MS 1700000000000ULL

struct Conn {
    struct ssl_st *tls;
    int fd, index, writing, nheld;
    char *out, *in;
    size_t out_len, out_sent, out_cap, in_len, in_cap, reply_at, scan_at;
    i64 missing; /* RESP values still to come in the reply being framed */
    struct {
        Check *check;
        i64 a, b;
    } want[QUEUE];
    unsigned head, tail;
    double sent_at;
    Id last;
    i64 turn, held[MAX_HELD]; /* held: delivered, not yet acknowledged */
};

typedef struct {
    const char *name;
    void (*prepare)(void); /* once connected; may be NULL */
    void (*load)(Conn *);  /* queues a connection's next batch */
    void (*verify)(void);  /* after the measurement; may be NULL */
} Mode;

/* Each list ends with {0}. */
extern const Mode stream_modes[], job_modes[], type_modes[], worker_modes[], template_modes[];

extern Conn *conns;
extern char pool[POOL + 64];
extern i64 n, size, depth, nconns, count, gone;
extern i64 issued, ops, awaited;
extern int late;
extern double stop_at, worst_round_trip;
extern const char *rp, *reply_start, *reply_end; /* reader of the current reply */

_Noreturn void die(const char *fmt, ...);
void *must(void *p);
const char *opt_str(const char *name, const char *fallback);
i64 opt(const char *name, i64 fallback);
double wall_seconds(void);

enum { MAX_EVENT = 5000 };
void make_vocabulary(void);
/* Writes JSON event i, of about `len` bytes, and returns its end. With 0 it has about 200 to 4,000, 560 on average. */
char *event(char *p, u64 i, u64 len);

void connect_all(int port);
void flush(Conn *c);
/* Refills the connection if it awaits nothing, and sends. */
void kick(Conn *c);
/* Runs `mode` on the first `active` connections until no reply is awaited. */
void run(void (*mode)(Conn *), i64 active);

static inline int more(void) { return issued < n && !late; }
static inline i64 least(i64 a, i64 b) { return a < b ? a : b; }
#define BATCH for (i64 k = 0, i; k < depth && more() && (i = issued++, 1); k++)
