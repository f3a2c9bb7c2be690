#include "broker/health.h"

#include "broker/read_plan.h"
#include "broker/terms.h"

/* How far the search for a group's oldest available entry goes, among the ready and among the unread. */
enum { LOOKS = 100 };

stream_id group_oldest_available(const stream_ref *ref, stream_group *g) {
    const stream_rule *rule = stream_group_rule_for(ref, g);
    stream_id oldest = STREAM_ID_MAX;
    if (!read_room_under_cap(g, rule, false)) return oldest;
    timed_id ready = {0};
    for (int i = 0; g->queue && i < LOOKS && queue_next_eligible(g->queue, &ready) && ready.time <= ref->now; i++)
        oldest = stream_id_lower(oldest, ready.id);
    if (!stream_id_equal(oldest, STREAM_ID_MAX)) return oldest;

    job_terms terms = terms_of_rules(stream_rule_for(ref), rule);
    stream_cursor at = stream_seek_after(ref->stream, g->last_delivered);
    stream_entry entry;
    for (int i = 0; stream_next(&at, &entry); i++) {
        if (i == LOOKS || queue_would_admit(g->queue, &terms, &entry, ref->now)) return entry.id;
    }
    return oldest;
}
