/* An intrusive circular list. The head is a link of its own. All zero is both an empty head and an unlinked member. */
#pragma once

#include "base/compiler.h"

typedef struct chain {
    struct chain *prev, *next;
} chain;

static inline bool chain_is_linked(const chain *member) { return member->next != NULL; }
static inline bool chain_is_empty(const chain *head) { return !head->next || head->next == head; }

/* NULL past the end. */
static inline chain *chain_next(const chain *head, const chain *member) {
    return member->next == head ? NULL : member->next;
}
static inline chain *chain_first(const chain *head) { return chain_next(head, head); }

static inline void chain_append(chain *head, chain *member) {
    if (!head->next) head->prev = head->next = head;
    *member = (chain){head->prev, head};
    head->prev->next = member;
    head->prev = member;
}

/* Does nothing to an unlinked member. */
static inline void chain_remove(chain *member) {
    if (!member->next) return;
    member->prev->next = member->next;
    member->next->prev = member->prev;
    *member = (chain){0};
}

/* Unlinks and returns the first member, or NULL. */
static inline chain *chain_pop(chain *head) {
    chain *first = chain_first(head);
    if (!first) return NULL;
    head->next = first->next;
    first->next->prev = head;
    *first = (chain){0};
    return first;
}

/* The body may remove the current member, and no other. */
#define chain_each(link, head)                                                                                         \
    for (chain * (link) = chain_first(head), *link##_after; (link) && (link##_after = chain_next(head, link), true);   \
         (link) = link##_after)
