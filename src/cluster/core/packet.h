/* Messages of the cluster bus. We write 5.0's format, and read that of every later version too. */
#pragma once

#include "base/buf.h"
#include "cluster/core/identity.h"
#include "cluster/core/slot_set.h"

typedef enum {
    PACKET_PING,
    PACKET_PONG,
    PACKET_MEET,
    PACKET_FAIL,
    PACKET_PUBLISH,
    PACKET_VOTE_REQUEST,
    PACKET_VOTE,
    PACKET_UPDATE,
    PACKET_HANDOVER,
    PACKET_MODULE,
    PACKET_SHARD_PUBLISH,
    PACKET_TYPE_COUNT
} packet_type;

enum { PACKET_PAUSED = 1, PACKET_FORCED = 2, PACKET_TAKES_EXTENSIONS = 4 };
enum { PACKET_HEADER_SIZE = 2256, PACKET_MOST_GOSSIP = UINT16_MAX };

/* Its pointers and slices borrow from the bytes that it was decoded from. */
typedef struct {
    packet_type type;
    bool anonymous; /* Valkey's light header, which has none of the sender's fields */

    node_id sender, master;
    node_address address;
    unsigned node_flags, flags;
    bool cluster_is_down;
    uint64_t current_epoch, offset;
    /* A replica sends its master's. */
    uint64_t config_epoch;
    const slot_set *slots;

    /* PING, PONG and MEET, as encoded. */
    slice gossip, extensions;
    size_t extension_count;
    /* FAIL and UPDATE. */
    node_id subject;
    uint64_t subject_epoch;
    const slot_set *subject_slots;
    /* The two kinds of PUBLISH, and a module's message. */
    slice channel, message;
    uint64_t module_id;
    uint8_t module_kind;
} packet;

typedef struct {
    node_id id;
    uint32_t ping_sent, pong_received; /* Unix seconds */
    node_address address;
    unsigned flags;
} gossip_entry;

enum { EXTENSION_HOSTNAME = 0, EXTENSION_FORGOTTEN = 2 };

typedef struct {
    unsigned type;
    slice hostname;
    node_id forgotten;
    uint64_t ban_seconds;
} packet_extension;

static inline bool packet_has_gossip(packet_type type) { return type <= PACKET_MEET; }
/* As in CLUSTER INFO. */
const char *packet_type_name(packet_type type);

typedef enum { FRAME_INCOMPLETE, FRAME_WHOLE, FRAME_BROKEN } packet_framing;

/* Finds the end of the message that `input` starts with. `most_payload` bounds what is published. After FRAME_BROKEN
 * the connection is of no more use. */
packet_framing packet_frame(slice input, uint64_t most_payload, size_t *size);
/* Takes one whole message. Returns NULL, or why it is to be dropped. */
const char *packet_decode(slice bytes, packet *out);
void packet_encode(const packet *p, buf *out);

/* Each takes the next item off what is left of a decoded packet's field, passing over those that make no sense. */
bool packet_next_gossip(slice *gossip, gossip_entry *out);
bool packet_next_extension(slice *extensions, packet_extension *out);

void packet_add_gossip(buf *gossip, const gossip_entry *entry);
void packet_add_hostname(buf *extensions, slice hostname);
