#include "exec/pause.h"

static chain holds;

static void set_gates(void) {
    bool all = false;
    chain_each (link, &holds) all |= container_of(link, pause_hold, link)->scope == PAUSE_ALL;
    gate_set(GATE_PAUSED, !chain_is_empty(&holds));
    gate_set(GATE_PAUSED_ALL, all);
    if (!pause_is_on()) db_reads_keep_expired = false;
}

static void time_is_up(timer *end) { pause_end(container_of(end, pause_hold, end)); }

void pause_begin(pause_hold *hold, pause_scope scope, int64_t until) {
    if (!chain_is_linked(&hold->link)) {
        *hold = (pause_hold){.end.fire = time_is_up};
        chain_append(&holds, &hold->link);
    }
    if (scope == PAUSE_ALL) hold->scope = scope;
    hold->until = max_i64(hold->until, until);
    timer_at(&hold->end, hold->until);
    set_gates();
}

void pause_end(pause_hold *hold) {
    chain_remove(&hold->link);
    timer_cancel(&hold->end);
    set_gates();
}
