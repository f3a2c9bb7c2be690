#include "exec/client_budget.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "exec/client_line.h"
#include "exec/multi.h"

/* Under a smaller limit, nobody could connect to raise it. */
enum { LEAST_LIMIT = 128 * 1024 };

uint64_t client_budget_evictions;

/* Only growth is added, so this is never below the truth. All are measured again when it passes the limit. */
static size_t upper_estimate;
static size_t measured_for; /* the limit at that time */

size_t client_memory(const client *c) {
    client_link_state link = c->transport->describe(c);
    return sizeof *c + link.input_size + link.output_size + c->held_pushes.len + multi_queued_bytes(c) +
           c->interest_bytes + (c->name ? strlen(c->name) : 0);
}

/* 0 means none. */
static size_t limit_in_bytes(void) {
    int64_t limit = settings.maxmemory_clients;
    if (limit < 0) limit = settings.maxmemory / 100 * -limit;
    return limit ? max_size((size_t)limit, LEAST_LIMIT) : 0;
}

static bool is_counted(const client *c) { return !(c->flags & (CLIENT_CLOSING | CLIENT_REPLICA | CLIENT_MASTER)); }

static int larger_first(const void *a, const void *b) {
    size_t left = (*(client *const *)a)->counted_bytes, right = (*(client *const *)b)->counted_bytes;
    return (left < right) - (left > right);
}

static void evict(client *c) {
    buf line = {0};
    client_line_add(&line, c);
    log_notice("Evicting client: %s", buf_text(&line));
    buf_free(&line);
    upper_estimate -= c->counted_bytes;
    client_budget_evictions++;
    client_close(c);
}

static void enforce(size_t limit) {
    client **candidates = (client **)mem_realloc_array(NULL, client_count() + 1, sizeof(client *));
    size_t count = 0;
    upper_estimate = 0;
    measured_for = limit;
    chain_each (link, client_list()) {
        client *c = client_in_list(link);
        if (!is_counted(c)) continue;
        c->counted_bytes = client_memory(c);
        upper_estimate += c->counted_bytes;
        if (!(c->flags & CLIENT_NO_EVICT)) candidates[count++] = c;
    }
    if (upper_estimate > limit) qsort((void *)candidates, count, sizeof(client *), larger_first);
    for (size_t i = 0; i < count && upper_estimate > limit; i++) evict(candidates[i]);
    mem_free((void *)candidates);
}

void client_budget_review_slowly(client *c) {
    size_t limit = limit_in_bytes();
    if (!limit || !is_counted(c)) return;
    size_t bytes = client_memory(c);
    if (bytes > c->counted_bytes) upper_estimate += bytes - c->counted_bytes;
    c->counted_bytes = bytes;
    if (upper_estimate > limit || limit != measured_for) enforce(limit);
}
