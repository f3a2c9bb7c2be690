/* Blocked clients. A woken reader runs its ordinary command again, with its first deadline. */
#pragma once

#include "exec/admit.h"
#include "os/timer.h"

typedef struct {
    const slice *keys;
    size_t key_count;
    /* The command runs again when a key changes and then holds this type; with `on_any_change`, whatever it holds. */
    value_type type;
    bool on_any_change;
    /* Readers of one key share a queue if they agree on its name, its variant and the fields around them. With
     * `in_turn`, waking stops at the first that has to block again, since the rest would too. Such readers are woken
     * in their order of arrival even across queues. */
    slice queue;
    int64_t variant;
    bool in_turn;
    int64_t deadline; /* Unix ms; on timeout the reply is a null array */
    /* If not 0, its keys become ready at this time. Should it leave before, the next in turn runs again. */
    int64_t retry_at;
    /* What to run again, if not the request itself: XREAD with `$` resolved. As many words as the request. */
    const slice *argv;
    /* Copied for blocking_each_reader: the consumer's name. */
    slice label;
} blocking_terms;

/* False inside EXEC, a script or replay, where the command must answer as if it had timed out. */
bool call_may_block(const call *c);

/* Blocks instead of replying; everything is copied. From a woken run it keeps the client's place and deadline, and
 * reads only `retry_at`. */
void blocking_wait_for_keys(call *c, const blocking_terms *terms);

/* For a command that has done one slice of long work, and has replied nothing. Its client waits, and it runs again as
 * it ran now, whatever its deadline. `call.woken` is then set even if no key woke it. Only if call_may_block. */
void blocking_go_on_later(call *c, uint64_t progress);
/* What the running command passed there last; NULL if it is not going on. */
const uint64_t *blocking_progress(void);
/* The key that woke the command, or NULL if it runs as on its arrival. */
const slice *call_waking_key(const call *c);
/* Gives each such command its next slice. */
void blocking_go_on(void);
bool blocking_has_unfinished(void);

/* As blocking_go_on_later, for a command that waits for the disk: it goes on only at a blocking_resume_parked that is
 * above its ticket. Tickets must rise. */
void blocking_park(call *c, uint64_t progress, uint64_t ticket);
void blocking_resume_parked(uint64_t below);
/* UINT64_MAX if none is parked. */
uint64_t blocking_first_ticket(void);
static inline bool blocking_has_parked(void) { return blocking_first_ticket() != UINT64_MAX; }
/* Such a client has no reply for a timeout. */
bool blocking_is_parked(const client *c);

/* Parses a timeout of `unit_ms` units into a deadline; 0 means none. */
bool arg_deadline(call *c, size_t at, int64_t unit_ms, int64_t *deadline);

/* Blocks on something other than keys. `ended` is called once, whatever ends the wait. If `must_reply` it writes the
 * reply, from how things stand then. */
void blocking_wait_until(call *c, int64_t deadline, void (*ended)(client *c, void *context, bool must_reply),
                         void *context);

/* End a wait: with no reply, for a client that is closing; with the reply that it gets at its deadline; with an error.
 * Nothing else may reply to a blocked client, since only these heed CLIENT REPLY OFF. */
void blocking_cancel(client *c);
void blocking_finish(client *c);
void blocking_fail(client *c, const char *error);
/* For a master that turns replica: fails every wait, and closes those clients after the reply. */
void blocking_fail_all(const char *error);

/* Makes the readers of a key, or of every key, run again at the next commit. */
void blocking_signal_key(database *db, slice key);
void blocking_signal_db(database *db);

/* Calls `visit` with the label of each reader in the key's `in_turn` queues of that name. */
void blocking_each_reader(database *db, slice key, slice queue, void (*visit)(void *context, slice label),
                          void *context);

size_t blocking_client_count(void);
/* What a client that waits for keys will run again, or NULL. */
const request *blocking_request_of(const client *c);

typedef struct {
    size_t clients_with_deadline, keys, keys_of_groups;
} blocking_census;
/* O(connections and queues). */
blocking_census blocking_count(void);

/* For the commit. Readers stay ready through a command, a load and a pause. */
extern bool blocking_has_ready;
void blocking_serve_ready(void);
