#include "repl/durable.h"

/* Past this, each new pair replaces the last, which only delays its news. Under `appendfsync no` none is ever reached.
 */
enum { MOST_PAIRS = 1024 };

typedef struct {
    log_position position;
    uint64_t offset;
} pair;

static const pair *pairs_of(const durable_offset *d) { return (const pair *)(const void *)d->pairs.data; }

void durable_update(durable_offset *d, uint64_t offset, log_position done) {
    if (d->pairs.len == MOST_PAIRS * sizeof(pair)) d->pairs.len -= sizeof(pair);
    buf_add(&d->pairs, &(pair){log_position_now(), offset}, sizeof(pair));
    size_t passed = 0;
    for (; passed < d->pairs.len / sizeof(pair) && pairs_of(d)[passed].position <= done; passed++) {
        d->has_reached = true;
        d->reached = pairs_of(d)[passed].offset;
    }
    buf_drop_front(&d->pairs, passed * sizeof(pair));
}

bool durable_has_news(const durable_offset *d, log_position done) {
    return d->pairs.len && pairs_of(d)[0].position <= done;
}

void durable_reset(durable_offset *d) {
    buf_free(&d->pairs);
    *d = (durable_offset){0};
}
