/* A Sentinel's decisions, as a state machine. It touches no socket, file or clock: a host hands it the time and what
 * has arrived, and does what it asks for. sentinel/process.c is the real host, and the tests have a simulated one.
 *
 * The host calls sentinel_set_clock before each other function here, and sentinel_run after every batch of them. */
#pragma once

#include "base/log.h"
#include "resp/reader.h"
#include "sentinel/address.h"

typedef struct sentinel sentinel;
typedef struct sentinel_link sentinel_link;

typedef enum { NAME_FOUND, NAME_PENDING, NAME_UNKNOWN } name_status;

/* None of these may call back into the machine, except to read it. */
typedef struct {
    /* Ends in sentinel_link_opened or sentinel_link_lost. False if it failed at once. */
    bool (*dial)(sentinel *s, sentinel_link *link, const endpoint *to);
    /* `count` commands, in one piece. The link may still be dialling. */
    void (*send)(sentinel_link *link, slice commands, size_t count);
    /* From now on, what has not arrived `ms` after it was sent must never arrive, even if this process dies. */
    void (*limit_delivery)(sentinel_link *link, int64_t ms);
    /* Also called for a link that was lost. Nothing more is heard of it. */
    void (*hang_up)(sentinel_link *link);
    /* Never waits. After NAME_PENDING the host calls sentinel_names_changed once it knows. */
    name_status (*look_up)(sentinel *s, const char *name, char ip[SOCKET_IP_SIZE]);
    /* Makes the text of sentinel_write_directives durable. */
    bool (*save)(sentinel *s);
    /* An event, or with no name a line for the log. */
    void (*announce)(sentinel *s, log_level level, const char *name, const char *text);
    /* `argv` ends with NULL. */
    void (*run_script)(sentinel *s, const char *const *argv);
    /* For SIMULATE-FAILURE. The real host does not return. */
    void (*crash)(sentinel *s);
} sentinel_host;

/* `clock` is in ms, from any origin. */
sentinel *sentinel_new(const sentinel_host *host, void *owner, int64_t clock);
void sentinel_free(sentinel *s);
/* Once the directives are read. `port` is where it listens; `password` is its own, which peers share. */
void sentinel_start(sentinel *s, int port, const char *password);

/* A clock that jumps starts TILT. */
void sentinel_set_clock(sentinel *s, int64_t clock);
/* Does what is due, saves and sends. Returns the ms until it must run again. */
int64_t sentinel_run(sentinel *s);

void sentinel_link_opened(sentinel_link *link, const char *local_ip);
void sentinel_link_lost(sentinel_link *link);
/* The reply to the oldest command that has none. */
void sentinel_link_replied(sentinel_link *link, resp_cursor reply);
/* A pub/sub message. The link may be gone afterwards. */
void sentinel_link_pushed(sentinel_link *link, resp_cursor message);
void sentinel_names_changed(sentinel *s);
