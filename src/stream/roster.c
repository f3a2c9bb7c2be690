#include "stream/roster.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/panic.h"

/* Up to this many numbers, comparing every name is faster than hashing one. */
enum { SCANNED_CAPACITY = 16, FIRST_CAPACITY = 2, DRAIN_STEP = 16 };

static slice name_of(const void *member) { return ((const roster_member *)member)->name; }

roster_member *roster_search(const roster *r, slice name) {
    roster_member *found = r->index ? table_find(r->index, name) : NULL;
    for (uint32_t number = 1; !r->index && !found && number < r->capacity; number++) {
        roster_member *member = r->by_number[number];
        if (member && slice_equal(member->name, name)) found = member;
    }
    return ((roster *)r)->recent = found; /* a cache: the roster itself is unchanged */
}

static void forget_order(roster *r) {
    mem_free((void *)r->by_name);
    r->by_name = NULL;
}

static void grow(roster *r) {
    uint32_t capacity = r->capacity ? 2 * r->capacity : FIRST_CAPACITY;
    r->by_number = (roster_member **)mem_realloc_settled((void *)r->by_number, capacity, sizeof(roster_member *));
    for (uint32_t number = r->capacity; number < capacity; number++) r->by_number[number] = NULL;
    if (capacity > SCANNED_CAPACITY && !r->index) {
        r->index = mem_dup(&TABLE_OF(name_of), sizeof(table));
        for (uint32_t number = 1; number < r->capacity; number++) table_add(r->index, r->by_number[number]);
    }
    r->capacity = capacity;
}

void roster_add(roster *r, roster_member *member) {
    require(!roster_search(r, member->name));
    if (r->count + 1 >= r->capacity) grow(r);
    /* When members come and go one at a time, the number after the last is free or the freed one is remembered. */
    uint32_t number = r->likely_free ? r->likely_free : 1;
    while (r->by_number[number]) number = number + 1 < r->capacity ? number + 1 : 1;
    r->by_number[number] = member;
    r->likely_free = ++r->count + 1 < r->capacity && !r->by_number[r->count + 1] ? r->count + 1 : number;
    member->number = number;
    if (r->index) table_add(r->index, member);
    forget_order(r);
}

void roster_remove(roster *r, roster_member *member) {
    require(r->by_number[member->number] == member);
    r->by_number[member->number] = NULL;
    r->likely_free = member->number;
    r->count--;
    r->recent = NULL;
    if (r->index) table_remove(r->index, member->name);
    forget_order(r);
}

static int compare_names(const void *a, const void *b) {
    return slice_compare((*(roster_member *const *)a)->name, (*(roster_member *const *)b)->name);
}

roster_member *roster_at(const roster *r, size_t place) {
    require(place < r->count);
    if (!r->by_name) {
        roster_member **sorted = (roster_member **)mem_realloc_array(NULL, r->count, sizeof(roster_member *));
        for (uint32_t number = 1, count = 0; count < r->count; number++) {
            if (r->by_number[number]) sorted[count++] = r->by_number[number];
        }
        qsort((void *)sorted, r->count, sizeof(roster_member *), compare_names);
        ((roster *)r)->by_name = sorted; /* a cache: the roster itself is unchanged */
    }
    return r->by_name[place];
}

bool roster_drain_some(roster *r, void (*release)(roster_member *member)) {
    if (r->index) {
        if (!table_drain_some(r->index, NULL)) return false;
        mem_free(r->index);
        r->index = NULL;
    }
    for (int step = 0; step < DRAIN_STEP && r->count; step++) {
        roster_member *member = r->by_number[--r->capacity];
        if (!member) continue;
        r->count--;
        release(member);
    }
    if (r->count) return false;
    mem_free((void *)r->by_number);
    forget_order(r);
    return true;
}

size_t roster_memory(const roster *r) {
    return r->capacity * sizeof(roster_member *) + (r->index ? sizeof(table) + table_memory(r->index) : 0);
}
