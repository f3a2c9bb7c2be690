#include "exec/payload_wait.h"

#include <stdio.h>

#include "exec/blocking.h"
#include "exec/pause.h"

/* A pause would keep the command from running again. */
size_t payloads_begin_slowly(const call *c, bool may_wait) {
    fetch_begin(may_wait && call_may_block(c) && !pause_is_on());
    return c->reply->out.len;
}

const char *payloads_error(void) {
    static char text[192];
    snprintf(text, sizeof text, "IOERR cannot read stream entries from the spill file: %s", fetch_problem());
    return text;
}

bool payloads_end_at(call *c, size_t mark, uint64_t progress) {
    fetch_outcome outcome = fetch_end();
    if (outcome == FETCH_DONE) return true;
    reply_truncate(c->reply, mark);
    if (outcome == FETCH_FAILED) return call_fail(c, payloads_error());
    blocking_park(c, progress, fetch_demand());
    fetch_keep_from(blocking_first_ticket());
    return false;
}

void payloads_announce_value(const object *o) {
    if (o->type == TYPE_STREAM) fetch_need_next(stream_start(object_value(o)), UINT64_MAX);
}

bool payloads_need_value(call *c, const object *o) {
    size_t mark = payloads_begin(c);
    payloads_announce_value(o);
    return payloads_end(c, mark);
}

void payloads_go_on(void) {
    blocking_resume_parked(min_u64(fetch_first_unmet(), fetch_demand() + 1));
    fetch_keep_from(blocking_first_ticket());
}
