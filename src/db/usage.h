/* How recently, or under an LFU policy how often, a key was used: the 24 bits that eviction goes by. */
#pragma once

#include "base/clock.h"
#include "config/settings.h"
#include "db/object.h"

static inline bool usage_counts_frequency(void) {
    return settings.maxmemory_policy == EVICT_VOLATILE_LFU || settings.maxmemory_policy == EVICT_ALLKEYS_LFU;
}

/* Under the LRM policies, only a command that may change a key uses it. */
static inline bool usage_counts_only_writes(void) {
    return settings.maxmemory_policy == EVICT_VOLATILE_LRM || settings.maxmemory_policy == EVICT_ALLKEYS_LRM;
}

static inline bool usage_counts_idleness(void) {
    return settings.maxmemory_policy == EVICT_VOLATILE_LRU || settings.maxmemory_policy == EVICT_ALLKEYS_LRU ||
           usage_counts_only_writes();
}

/* Seconds, modulo 2^24. */
static inline uint32_t usage_clock(void) { return (uint32_t)((uint64_t)clock_now() / 1000) & 0xffffff; }

/* Set while a client runs whose commands do not count as uses. */
extern bool usage_is_ignored;

void usage_start(object *o);
void usage_count_access(object *o);

static inline void usage_touch(object *o, bool for_write) {
    if (unlikely(usage_counts_frequency())) {
        usage_count_access(o);
    } else if (o->usage != usage_clock()) { /* reading leaves the page shared with a child that saves */
        if (usage_counts_only_writes() ? for_write : !usage_is_ignored) o->usage = usage_clock() & 0xffffff;
    }
}

int64_t usage_idle_seconds(const object *o);
unsigned usage_frequency(const object *o);

/* For RESTORE and loading. Each does nothing under a policy that goes by the other. */
void usage_set_idle_seconds(object *o, int64_t seconds);
void usage_set_frequency(object *o, unsigned frequency);
