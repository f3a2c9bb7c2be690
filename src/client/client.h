/* Whoever sends commands: a connection, the master link, the AOF loader or a script. */
#pragma once

#include "acl/users.h"
#include "config/settings.h"
#include "db/journal.h"
#include "ds/chain.h"
#include "os/socket.h"
#include "resp/reply.h"

typedef struct client client;

enum {
    CLIENT_AUTHENTICATED = 1 << 0,
    CLIENT_IN_MULTI = 1 << 1,
    CLIENT_WATCH_TRIPPED = 1 << 2,
    CLIENT_MULTI_REFUSED = 1 << 3, /* a command could not be queued */
    CLIENT_BLOCKED = 1 << 4,
    CLIENT_MONITOR = 1 << 5,
    CLIENT_CLOSE_AFTER_REPLY = 1 << 6,
    CLIENT_CLOSING = 1 << 7, /* it runs and receives nothing more, and is freed between events */
    CLIENT_REPLY_OFF = 1 << 8,
    CLIENT_REPLY_SKIP = 1 << 9, /* this command's reply */
    CLIENT_REPLY_SKIP_NEXT = 1 << 10,
    CLIENT_UNIX_SOCKET = 1 << 11,
    CLIENT_REPLICA = 1 << 12, /* its replies are dropped; it gets its feed instead */
    CLIENT_MASTER = 1 << 13,
    CLIENT_AOF = 1 << 14,
    CLIENT_SCRIPT = 1 << 15,
    CLIENT_MODULE = 1 << 21,
    CLIENT_SPEAKS_7 = 1 << 16,     /* replays what Redis 7.0 or later wrote */
    CLIENT_RUNNING = 1 << 17,      /* its command is running, so its reply is unfinished */
    CLIENT_UNDER_WAY = 1 << 18,    /* its transaction has begun to run, or its script to write */
    CLIENT_OUT_OF_ROOM = 1 << 19,  /* its script began when memory was full */
    CLIENT_POSTPONED = 1 << 20,    /* its next request waits for the end of a pause */
    CLIENT_METERED = 1 << 22,      /* HOTKEYS counts its commands */
    CLIENT_SPOKE_LATER = 1 << 23,  /* it has used a name or an option that 5.0 lacks */
    CLIENT_TRACKS_READS = 1 << 24, /* it is told of changes to the keys that it reads */
    CLIENT_NO_EVICT = 1 << 25,     /* maxmemory-clients spares it */
    CLIENT_NO_TOUCH = 1 << 26,     /* its commands do not count as uses of their keys */
    CLIENT_HELD = 1 << 29,         /* its replies wait until whoever set this clears it and attends to the client */
    CLIENT_SPEAKS_5 = 1 << 30,     /* replays what a stock Redis 5.0 wrote, for all that is known */

    /* What a client has chosen for itself, and RESET clears. */
    CLIENT_MODES = CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_REPLY_SKIP_NEXT | CLIENT_NO_EVICT | CLIENT_NO_TOUCH,
    /* Applies effects that were decided elsewhere: no gates, no expiry, no blocking, no stream policies. */
    CLIENT_REPLAY = CLIENT_MASTER | CLIENT_AOF
};

/* What it has told a cluster node. ASKING is for its next request, and turns to ASKED during that. */
enum { ROUTING_READ_ONLY = 1, ROUTING_ASKING = 2, ROUTING_ASKED = 4 };

/* What replication attaches to a connection. Any member may be NULL. */
typedef struct {
    /* Output from a buffer that is not the client's own, sent after its replies. `peek` gives the next bytes, or none.
     */
    slice (*peek)(client *c);
    void (*sent)(client *c, size_t size);
    /* The bytes waiting there, for the output limit and CLIENT LIST. */
    size_t (*backlog)(const client *c);
    /* After each request of a master or replica, blank ones too: its bytes as received, and the reply that was
     * dropped. Writing to the client's reply overwrites `answer`. */
    void (*handled)(client *c, slice request, slice answer);
    /* From client_close, once. */
    void (*closed)(client *c);
} client_attachment;

/* What CLIENT LIST and INFO show of a connection. */
typedef struct {
    int fd;
    socket_address peer;
    size_t input_size, input_free, output_size, output_memory;
    size_t io_thread; /* 0 is the main thread */
    bool reading, writing, tls;
} client_link_state;

/* How a connection is reached. net/ provides it. */
typedef struct {
    /* It has output to send, input to go on with, or must be closed. The work is done after the commit. */
    void (*attend)(client *c);
    client_link_state (*describe)(const client *c);
    /* Our end of it. This takes a system call. */
    socket_address (*local_address)(const client *c);
    /* For a running command that talks to its client itself. Nothing may be waiting to be sent. */
    struct wire *(*wire_of)(client *c);
} client_transport;

/* Something that must hear of a connection's end. Link it into `client.ties`, and unlink it to hear nothing. */
typedef struct client_tie {
    chain link;
    void (*cut)(struct client_tie *tie); /* it has been unlinked */
} client_tie;

struct client {
    reply reply;
    uint32_t flags;
    uint8_t routing;
    uint8_t script_debugging; /* what SCRIPT DEBUG has asked for */
    bool may_try_blocking; /* a script's client, for which blocking commands answer at once instead of being refused */
    database *db;
    acl_user *user;
    const struct command *last_command; /* that arrived, even if it was refused; NULL if unknown */
    commit_mark mark;                   /* the latest write that its output may show; see client/mark.h */
    uint64_t commands_run;
    uint64_t id;
    int64_t created_at, active_at;               /* Unix ms */
    uint64_t write_offset;                       /* the replication offset after its last command, for WAIT */
    char *name, *library_name, *library_version; /* NULL if unset */

    const client_transport *transport; /* NULL for the loader's and the scripts' clients */
    const client_attachment *attachment;
    void *attachment_state;
    chain in_all; /* connections only */

    struct transaction *transaction;
    struct watch_list *watches;
    struct waiting *waiting;
    struct subscriptions *subscriptions;
    struct tracker *tracker;
    chain in_monitors, ties;
    buf held_pushes; /* they follow the reply that is being written */

    size_t interest_bytes; /* taken by its subscriptions, watches and prefixes */
    size_t counted_bytes;  /* its memory when maxmemory-clients last looked */
    uint64_t bytes_received, bytes_sent, reads;
};

/* With a transport, the client is listed among the connections. */
void client_init(client *c, const client_transport *transport, uint32_t flags);
/* Sets or clears a flag on every connection, those to come included. */
void client_flag_all(uint32_t flag, bool on);
/* The last step of client_destroy (exec/exec.h). */
void client_free_members(client *c);

static inline void client_spoke_later(client *c) {
    c->flags = (c->flags & ~(uint32_t)CLIENT_SPEAKS_5) | CLIENT_SPOKE_LATER;
}

/* Ends a connection without sending what is left. Safe at any time, on any client: the memory goes later. */
void client_close(client *c);

/* Call after writing to the reply or the feed of a client other than the one whose command is running. */
static inline void client_attend(client *c) {
    if (c->transport) c->transport->attend(c);
}

/* Sends a whole frame that is not a reply: a message or a MONITOR line. It never lands inside another frame, and leaves
 * once `mark` is safe. */
void client_push(client *c, slice frame, commit_mark mark);

static inline bool client_must_authenticate(const client *c) {
    return !acl_default_is_open() && !(c->flags & (CLIENT_AUTHENTICATED | CLIENT_REPLAY | CLIENT_SCRIPT));
}

static inline void client_log_in(client *c, acl_user *user) {
    c->user = user;
    c->flags |= CLIENT_AUTHENTICATED;
}

/* Makes it as a new connection is: the default user, if that needs no password. */
static inline void client_log_out(client *c) {
    c->user = &acl_default_user;
    c->flags &= ~(uint32_t)CLIENT_AUTHENTICATED;
}

/* What waits to be sent on a connection, its feed included. */
static inline size_t client_unsent_bytes(const client *c) {
    bool has_feed = c->attachment && c->attachment->backlog;
    return c->transport->describe(c).output_size + (has_feed ? c->attachment->backlog(c) : 0);
}

/* Whether one of the enable-... settings lets the client through. */
bool client_belongs_to(const client *c, audience allowed);

client_class client_class_of(const client *c);
/* "ip:port", "[ip]:port" or "path:0". */
void client_format_address(const client *c, buf *out);
void client_format_local_address(const client *c, buf *out);

/* The connections, oldest first, through client.in_all. Those that are CLIENT_CLOSING stay listed until they are freed,
 * but are neither counted nor found by ID. */
chain *client_list(void);
size_t client_count(void);
static inline client *client_in_list(chain *link) { return container_of(link, client, in_all); }
client *client_by_id(uint64_t id);
