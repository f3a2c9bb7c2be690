#include "exec/observe.h"

#include "base/mem.h"
#include "client/monitor.h"
#include "client/slowlog.h"
#include "config/compat.h"

/* Free the result with mem_free. */
static slice *shown_words(const call *c) {
    slice *words = mem_dup(c->argv, c->argc * sizeof *words);
    const command *hider = c->command->spec.hide_secrets ? c->command : c->command->top;
    if (hider->spec.hide_secrets) hider->spec.hide_secrets(words, c->argc);
    return words;
}

/* 5.0 hides all of CLIENT, and the commands that log in. */
bool observe_shows_at_start(const call *c) {
    if (c->woken) return false;
    if (!(c->command->spec.flags & (CMD_SKIP_MONITOR | CMD_ADMIN))) return true;
    category_set categories = c->command->categories;
    return compat_at_least(COMPAT_6_2) && (categories & category_find(SLICE("connection"))) &&
           !(categories & category_find(SLICE("admin")));
}

void observe_call(const call *c) {
    if (chain_is_empty(&monitors) || (c->client->flags & CLIENT_AOF) || (c->command->spec.flags & CMD_UNLISTED)) return;
    slice *words = shown_words(c);
    monitor_feed(c->client, words, c->argc);
    mem_free(words);
}

void observe_slow_call(const call *c, int64_t duration_us) {
    if (!slowlog_wants(duration_us)) return;
    command_stats *stats = &c->command->stats;
    stats->slow_count++;
    stats->slow_us += (uint64_t)duration_us;
    stats->slowest_us = max_size(stats->slowest_us, (uint64_t)duration_us);
    slice *words = shown_words(c);
    slowlog_add(c->client, words, c->argc, duration_us);
    mem_free(words);
}
