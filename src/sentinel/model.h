/* What a Sentinel knows. A shard is a named master, its replicas, and the peers that watch it too.
 *
 * Times are on the machine's own clock, `now`, which never goes back. A time of 0 is long ago, or never. */
#pragma once

#include "ds/chain.h"
#include "ds/table.h"
#include "sentinel/globals.h"
#include "sentinel/machine.h"
#include "sentinel/options.h"

enum { SENTINEL_ID_DIGITS = 40 };

/* Periods that all Sentinels of a quorum keep to, in ms. */
enum { PING_PERIOD = 1000, HELLO_PERIOD = 2000, INFO_PERIOD = 10000, URGENT_INFO_PERIOD = 1000, ASK_PERIOD = 1000 };

typedef struct contact contact;
typedef struct instance instance;
typedef struct shard shard;

struct sentinel_link {
    contact *contact;
    void *transport; /* the host's */
    enum { LINK_CLOSED, LINK_DIALLING, LINK_OPEN } state;
    int64_t dialled_at, heard_at, redial_at;
    uint64_t first_ticket; /* commands with lower ones went over an earlier connection */
    char local_ip[SOCKET_IP_SIZE];

    chain in_outgoing;
    buf outbox;
    size_t outbox_count;
    buf awaited; /* the commands that have no reply yet, from index `answered` on */
    size_t answered;
};

/* The connections to one address. A peer's is shared by all the shards that it watches, and has no subscription. */
struct contact {
    sentinel *sentinel;
    size_t users;
    sentinel_link commands, subscription;
    int64_t pinged_at, replied_at, good_reply_at;
    int64_t unanswered_since; /* the oldest PING without a good reply */
};

/* What a server's latest INFO said. */
typedef struct {
    bool is_master, link_is_up, announced, says_if_announced;
    char run_id[SENTINEL_ID_DIGITS + 1], history_id[SENTINEL_ID_DIGITS + 1];
    char master_host[SENTINEL_HOST_SIZE];
    int64_t master_port, link_down_ms, priority, offset;
    /* Confirmed writes. The term is 0 if it has no ledger. */
    int64_t term, step;
    bool confirms, is_watched, is_taking_over;
} server_report;

typedef enum { KIND_MASTER, KIND_REPLICA, KIND_PEER } instance_kind;
typedef enum { REPOINT_NOT_SENT, REPOINT_SENT, REPOINT_UNDER_WAY, REPOINT_DONE } repoint_stage;

struct instance {
    chain link;
    shard *shard;
    instance_kind kind;
    endpoint address;
    contact *contact;
    uint64_t first_ticket; /* commands with lower ones were sent before it was known */
    bool is_down;
    int64_t went_down_at, hello_sent_at;

    /* A server. */
    server_report report;
    buf info;
    int64_t info_at, info_asked_at;
    uint64_t info_ticket, asked_ticket; /* of the INFO that `report` is from, and of the one that is awaited, or 0 */
    int64_t role_since, history_since, following_since, rebooted_at;
    bool script_kill_sent;
    repoint_stage repoint;
    int64_t repointed_at;

    /* A peer. */
    char *id, *voted_for;
    int64_t vote_epoch, hello_at, asked_at, answered_at;
    bool says_down;
};

typedef enum {
    FAILOVER_NONE,
    FAILOVER_WAIT_START,
    FAILOVER_SELECT,
    FAILOVER_SEND_PROMOTION,
    FAILOVER_WAIT_PROMOTION,
    FAILOVER_REPOINT, /* from here on clients get the new address, and there is no going back */
    FAILOVER_SWITCH
} failover_stage;

typedef enum {
    HANDOVER_NONE,
    HANDOVER_MARKING,
    HANDOVER_CLOSING_IN,
    HANDOVER_PAUSING,
    HANDOVER_DRAINING,
    HANDOVER_DEMOTING,
    HANDOVER_DEMOTED
} handover_stage;

/* The old master's part in a planned failover. */
typedef struct {
    handover_stage stage;
    bool master_answered, pauses_writes_only;
    uint64_t ticket; /* of the latest step: earlier replies do not count */
    int64_t round_at, paused_at, budget, lease;
    int64_t mark; /* the offset that a replica must reach */
    char refusal[160];
} handover_state;

typedef struct {
    failover_stage stage;
    chain in_active;
    bool by_command, planned, forced;
    bool reply_is_unsent; /* to the command, until the host has had a turn */
    int64_t epoch, stage_since;
    int64_t takeover_until; /* 0 unless a replica was told to fence the others and promote itself */
    uint64_t survey_ticket; /* replicas are compared by INFOs from this one on */
    uint64_t promotion_ticket;
    instance *chosen;
    handover_state handover;
} failover_state;

struct shard {
    chain link;
    sentinel *sentinel;
    char *name;
    shard_options options;
    instance *master;
    chain replicas, peers;
    size_t replica_count, peer_count;
    int64_t config_epoch;
    int64_t agreed_down_at; /* since when a quorum holds the master down; 0 if it does not */
    char *voted_for;        /* NULL if unknown */
    int64_t vote_epoch;
    int64_t last_try_at; /* of its own or of one that it voted for */
    failover_state failover;
    /* A planned failover that was given up while its demotion had no answer. */
    instance *unsettled_successor;
    int64_t unsettled_epoch;
};

enum { CRASH_AFTER_ELECTION = 1, CRASH_AFTER_PROMOTION = 2 };

struct sentinel {
    const sentinel_host *host;
    void *owner;
    char id[SENTINEL_ID_DIGITS + 1];
    int port;
    char *password;
    sentinel_settings settings;
    bool deny_scripts_reconfig;
    unsigned crash_points;

    int64_t epoch;
    chain shards, active_failovers, outgoing;
    table shards_by_name;
    uint64_t tickets; /* every command that is sent has the next one */
    bool wants_round; /* there is something new to dial, before the next tick */
    bool unsaved;
    int64_t save_retry_at;

    int64_t clock, now, ticked_at, next_tick_at;
    int64_t tilt_at, tilt_count; /* `tilt_at` is 0 outside TILT */
};

#define instance_at(member) container_of(member, instance, link)
#define shard_at(member) container_of(member, shard, link)

static inline sentinel *sentinel_of(const instance *i) { return i->shard->sentinel; }
static inline int64_t sentinel_since(const sentinel *s, int64_t time) { return s->now - time; }

/* Saves at once, for a change that must not be confirmed otherwise. For others, set `unsaved`. */
bool sentinel_save(sentinel *s);
/* Makes an address of a host that may be a name. */
name_status sentinel_resolve(sentinel *s, slice host, int port, endpoint *address);
/* The host as replies, events, hellos and the file give it. */
const char *sentinel_shown_host(const sentinel *s, const endpoint *address);
