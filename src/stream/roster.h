/* Named members, found by name or by a small stable number, and listed in name order: a stream's groups, a group's
 * consumers. It owns none of them. All zero is an empty roster. */
#pragma once

#include "ds/table.h"

typedef struct {
    slice name;
    uint32_t number; /* from 1 */
} roster_member;

typedef struct {
    roster_member **by_number; /* with holes; entry 0 is one */
    roster_member **by_name;   /* NULL until it is asked for */
    table *index;              /* NULL while the members are few */
    roster_member *recent;     /* the one found last, or NULL */
    uint32_t count, capacity, likely_free;
} roster;

roster_member *roster_search(const roster *r, slice name);
static inline roster_member *roster_find(const roster *r, slice name) {
    return r->recent && slice_equal(r->recent->name, name) ? r->recent : roster_search(r, name);
}

/* The member's name is set, and not yet present. */
void roster_add(roster *r, roster_member *member);
void roster_remove(roster *r, roster_member *member);

/* The member at that place in name order. The first call after a change sorts. */
roster_member *roster_at(const roster *r, size_t place);

/* Hands a few members to `release`. Returns true once all are gone and the roster's own memory is freed. */
bool roster_drain_some(roster *r, void (*release)(roster_member *member));
size_t roster_memory(const roster *r);
