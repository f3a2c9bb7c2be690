/* For commands that use the fields of stream entries, which may be on disk. stream/fetch.h has the rules.
 *
 *     size_t mark = payloads_begin(c);
 *     ... reply without changing anything, or say what a change will need ...
 *     if (!payloads_end(c, mark)) return;
 */
#pragma once

#include "exec/call.h"
#include "stream/fetch.h"

#define PAYLOADS_NO_MARK SIZE_MAX

size_t payloads_begin_slowly(const call *c, bool may_wait);
static inline size_t payloads_begin(const call *c) {
    return fetch_may_be_needed() ? payloads_begin_slowly(c, true) : PAYLOADS_NO_MARK;
}
/* For a command that reads more than memory could hold at once. */
static inline size_t payloads_begin_in_place(const call *c) { return payloads_begin_slowly(c, false); }

/* False if some were missing. What was replied since the mark is then taken back, and the command has either answered
 * with an error or will run again, with that blocking_progress. */
bool payloads_end_at(call *c, size_t mark, uint64_t progress);
static inline bool payloads_end(call *c, size_t mark) {
    return likely(mark == PAYLOADS_NO_MARK) || payloads_end_at(c, mark, 0);
}

/* Makes sure of all that a value of any type holds. It returns as payloads_end does. */
bool payloads_need_value(call *c, const object *o);
/* Only says that they are needed. */
void payloads_announce_value(const object *o);
/* An error reply for the latest failure. It lasts until the next call. */
const char *payloads_error(void);

/* Runs the commands again whose payloads have come. */
void payloads_go_on(void);
