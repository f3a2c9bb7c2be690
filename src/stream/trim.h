/* Trimming, and the count of what it costs the groups. Dropping a run of oldest entries is O(log n) however long the
 * run, and the memory goes back in slices. */
#pragma once

#include "stream/group.h"

typedef enum { TRIM_MAXLEN, TRIM_MINID, TRIM_MAXBYTES } trim_goal;
typedef enum { TRIM_KEEPREF, TRIM_DELREF, TRIM_ACKED } trim_references;

typedef struct {
    trim_goal goal;
    uint64_t most;    /* entries for TRIM_MAXLEN, bytes for TRIM_MAXBYTES */
    stream_id min_id; /* for TRIM_MINID */
    bool approximate; /* whole blocks only; TRIM_MAXBYTES always is, and spares the last block */
    uint64_t limit;   /* the most entries to remove; 0 for no limit */
    trim_references references;
} trim_request;

/* Any of the functions may be NULL. They must not change the stream. */
typedef struct {
    void *context;
    /* TRIM_ACKED deleted this entry from behind one that it spared, as stream_delete does. */
    void (*deleted)(void *context, stream_id id);
    /* TRIM_DELREF dropped this pending record, whose entry it removed or passed; or any trim took this waiting
     * entry. Calls come group by group. */
    void (*unreferenced)(void *context, const stream_group *g, stream_id id);
    /* The group has lost entries to a trim for the first time. */
    void (*first_loss)(void *context, const stream_group *g);
} trim_observer;

/* To repeat a trim exactly: XTRIM MAXLEN to (the length before, less `from_front`), then XDEL what was `deleted`, then
 * XACK what was `unreferenced`. The XTRIM counts the same losses wherever it is repeated. */
typedef struct {
    uint64_t removed, from_front;
    uint64_t lost_undelivered, lost_pending; /* over all groups */
} trim_result;

/* `observer` may be NULL. With TRIM_ACKED, entries that were spared once cost nothing to spare again. */
trim_result stream_trim(stream *s, const trim_request *request, const trim_observer *observer);

/* Whether appending an entry with this ID and then trimming (`request` may be NULL) would leave at most `most` entries.
 * Changes nothing that can be seen. */
bool stream_would_fit(stream *s, stream_id id, const trim_request *request, uint64_t most);

/* Whether some group has yet to read, or to acknowledge, this ID. O(groups). */
bool stream_is_needed(stream *s, stream_id id);
/* Whether some group has yet to read an entry, has one waiting, or has an ID pending from the first entry's on.
 * O(groups). */
bool stream_has_unfinished(stream *s);
