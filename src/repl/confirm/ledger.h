/* A shard's ledger: how far its data has come, and which nodes hold it. The master writes it into the data, as notes,
 * so each copy of the data carries the ledger that describes it. docs/confirmed-writes.md gives the reasons for the
 * rules. Nothing here touches a socket or a clock. */
#pragma once

#include "base/buf.h"
#include "repl/address.h"

/* Drawn at random by each process, since one that has restarted may have lost writes and promises. Never 0. */
typedef uint64_t member_id;

/* Names one node's attempt to be the master. Once that has succeeded, it is called a term. */
typedef struct {
    uint64_t number;
    member_id by;
} ballot;

int ballot_compare(ballot a, ballot b);

/* A member counts toward confirmation only after, and stays listed until after, every later master must know of it. */
typedef enum { MEMBER_JOINING, MEMBER_COUNTING, MEMBER_LEAVING } member_state;

typedef struct {
    member_id id;
    member_state state;
    int port;
    char host[ADDRESS_SIZE];
} member;

enum { MOST_MEMBERS = 32 };

typedef struct {
    uint64_t shard; /* random; 0 if this data has no ledger */
    ballot term;
    uint64_t step;   /* grows with each batch of writes and each change of the roster */
    uint64_t needed; /* confirm-replicas */
    bool watched;    /* by a Sentinel or a cluster that fences */
    size_t count;
    member members[MOST_MEMBERS]; /* the roster, with the master in it */
} ledger;

/* Which of two ledgers of one shard is further on. */
int ledger_compare(const ledger *a, const ledger *b);
const member *ledger_find(const ledger *l, member_id id);
bool member_is_at(const member *m, const char *host, int port);

/* Some of the nodes that follow the master now, with the master among them. States mean nothing here. */
typedef struct {
    size_t count;
    member nodes[MOST_MEMBERS];
} attendance;

/* Whether what these nodes hold, the roster included, is confirmed. */
bool ledger_is_confirmed_by(const ledger *l, const attendance *holders);

/* Takes the roster one step toward those who are present. Only newcomers are added until the roster as it stands has
 * been confirmed in this term. `long_gone` has a bit for each member, by its place. Returns whether it changed. */
bool ledger_revise(ledger *l, const attendance *present, bool roster_confirmed, uint32_t long_gone);

/* What a node says of itself. */
typedef struct {
    member_id id;
    ballot promised; /* it takes no data from an earlier term */
    uint64_t offset; /* of replication, or 0: it tells equal ledgers apart, so that others need no full sync */
    bool serving, bidding;
    bool handed; /* it got the end of its data from another candidate, not from that term's master */
    ledger ledger;
} standing;

/* One line of words. The parsers take any bytes; after a failure the result is to be ignored. */
void ledger_format(const ledger *l, buf *out);
bool ledger_parse(slice text, ledger *l);
void standing_format(const standing *s, buf *out);
bool standing_parse(slice text, standing *s);
/* A shard and a ballot, as a fence names them. */
void fence_format(uint64_t shard, ballot b, buf *out);
bool fence_parse(slice text, uint64_t *shard, ballot *b);
