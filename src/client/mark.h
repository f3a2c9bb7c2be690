/* Output waits for the writes that it shows. Each client carries the latest mark (db/journal.h) that its output depends
 * on, and net/ sends up to the last mark that is safe. A *keeper* is something that writes must reach before anyone
 * hears of them, such as the AOF. */
#pragma once

#include "db/journal.h"
#include "ds/chain.h"

typedef struct {
    chain link;
    commit_mark reached;
} mark_keeper;

/* The least that a keeper has reached, or with no keeper, the greatest mark there is. Only mark.c changes it. */
extern commit_mark mark_safe;

/* Writes that are committed from now on wait for the keeper. Adding it twice, or removing it twice, does nothing. */
void mark_keeper_add(mark_keeper *keeper);
void mark_keeper_remove(mark_keeper *keeper);

/* It has the writes up to a mark that journal_committed_mark once gave. */
void mark_keeper_reach(mark_keeper *keeper, commit_mark mark);

/* The connections whose output waits for it: how many there are, or have been closed. */
size_t mark_keeper_count_waiting(const mark_keeper *keeper);
size_t mark_keeper_close_waiting(const mark_keeper *keeper);

/* It cannot vouch for the writes that are committed by now. They are applied, so neither a success nor an error would
 * be true: the connections that wait for them are closed, which like a crash leaves the outcome open. Later output
 * does not wait for these writes. */
void mark_keeper_give_up(mark_keeper *keeper);
