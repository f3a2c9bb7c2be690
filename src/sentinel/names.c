#include "sentinel/names.h"

#include "base/clock.h"
#include "base/mem.h"
#include "ds/table.h"
#include "wire/lookup.h"

enum { FRESH_US = 1000000, UNUSED_US = 300000000, MOST_NAMES = 10000 };

typedef struct {
    chain in_use_order;
    lookup lookup;
    name_status status;
    int64_t asked_us, found_us;
    char ip[SOCKET_IP_SIZE];
    char name[];
} known_name;

static slice name_of(const void *item) { return slice_of(((const known_name *)item)->name); }

static table names = {.key_of = name_of};
static chain use_order;
static void (*on_change)(void);

void sentinel_names_start(void (*changed)(void)) { on_change = changed; }

static bool is_among(const char *ip, const host_addresses *found) {
    for (size_t i = 0; i < found->count; i++) {
        if (strcmp(found->ip[i], ip) == 0) return true;
    }
    return false;
}

/* An address is kept while it is among the name's, and through an outage of the resolver. */
static void take_addresses(lookup *l, const host_addresses *found) {
    known_name *known = container_of(l, known_name, lookup);
    known->found_us = clock_monotonic_us();
    if (known->status == NAME_PENDING && found->count == 0) {
        known->status = NAME_UNKNOWN;
        log_warning("Failed to resolve hostname '%s': %s", known->name, found->problem);
    }
    if (found->count == 0 || is_among(known->ip, found)) return;
    known->status = NAME_FOUND;
    memcpy(known->ip, found->ip[0], sizeof known->ip);
    if (on_change) on_change();
}

static void refresh(known_name *known) {
    if (on_change) {
        lookup_start(&known->lookup, known->name);
        return;
    }
    host_addresses found;
    socket_look_up(known->name, &found);
    take_addresses(&known->lookup, &found);
}

name_status sentinel_names_find(const char *name, char ip[SOCKET_IP_SIZE]) {
    known_name *known = table_find(&names, slice_of(name));
    if (!known) {
        if (table_count(&names) == MOST_NAMES) return NAME_PENDING;
        known = mem_zalloc(sizeof *known + strlen(name) + 1);
        memcpy(known->name, name, strlen(name));
        known->lookup.done = take_addresses;
        known->status = NAME_PENDING;
        table_add(&names, known);
    }
    known->asked_us = clock_monotonic_us();
    chain_remove(&known->in_use_order);
    chain_append(&use_order, &known->in_use_order);
    bool is_stale = known->status == NAME_PENDING || known->asked_us - known->found_us > FRESH_US;
    if (is_stale && !lookup_is_running(&known->lookup)) refresh(known);
    if (known->status == NAME_FOUND) memcpy(ip, known->ip, sizeof known->ip);
    return known->status;
}

void sentinel_names_sweep(void) {
    chain_each (member, &use_order) {
        known_name *known = container_of(member, known_name, in_use_order);
        if (clock_monotonic_us() - known->asked_us < UNUSED_US) return;
        chain_remove(member);
        lookup_cancel(&known->lookup);
        mem_free(table_remove(&names, name_of(known)));
    }
}
