/* Another server that this one sends commands to, without waiting: calls are pipelined, and each reply goes to its own
 * callback. There is no timeout and no reconnecting: the owner closes a remote that is too slow, and opens it again.
 *
 * Callbacks come only from the loop. Any of them may make calls, or close the remote and then open or free it. */
#pragma once

#include "base/buf.h"
#include "resp/reader.h"
#include "wire/dial.h"

typedef struct remote remote;

/* `reply` is whole and sound, and lasts until this returns. */
typedef void remote_answer(remote *r, void *context, resp_cursor reply);

/* Embed one in its owner, who fills in the first fields and zeroes the rest. */
struct remote {
    /* The connection failed or ended, and the remote is closed. Calls that had no reply are forgotten. */
    void (*lost)(remote *r, const char *cause);
    /* It is connected. May be NULL. */
    void (*opened)(remote *r);
    /* A pub/sub message, or whatever else comes unasked, such as the confirmation of a SUBSCRIBE's second channel. If
     * it is NULL, that counts as a broken protocol. */
    void (*pushed)(remote *r, resp_cursor message);

    wire wire;
    bool in_use, announced;
    bool *closed; /* tells the function that is calling back */
    buf input, output, calls;
    size_t answered; /* of `calls` */
    resp_progress progress;
};

enum { REMOTE_LONGEST_REPLY = 64 << 20 };

/* Calls may be made at once. False if it failed at once: wire_error(&r->wire) says why, and `lost` is not called. */
bool remote_open(remote *r, const wire_target *to);
/* Forgets the calls that have no reply yet, and calls nothing. Does nothing to a closed remote. */
void remote_close(remote *r);

/* From remote_open on, and from `opened` on. */
static inline bool remote_is_open(const remote *r) { return r->in_use; }
static inline bool remote_is_connected(const remote *r) { return r->announced; }

/* `answer` may be NULL. Does nothing on a closed remote. */
void remote_call(remote *r, const slice *words, size_t count, remote_answer *answer, void *context);
/* The same for `count` commands that are encoded already. They leave in one write. */
void remote_call_encoded(remote *r, slice commands, size_t count, remote_answer *answer, void *context);
/* How many calls have no reply yet. */
size_t remote_pending(const remote *r);
/* Drops the replies that would go to `context`, so that it can be freed. */
void remote_forget(remote *r, const void *context);
