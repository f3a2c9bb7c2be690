#include "cluster/core/packet.h"

#include "base/reader.h"

#define SIGNATURE SLICE("RCmb")

enum {
    VERSION = 1,
    PREFIX_SIZE = 16, /* up to the count of gossip entries; all of a light header */
    LIGHT = 0x8000,
    RESERVED_SIZE = 30,
    GOSSIP_SIZE = 104,
    EXTENSION_HEADER_SIZE = 8,
    MOST_WITHOUT_PAYLOAD = 16 << 20
};

const char *packet_type_name(packet_type type) {
    static const char *const names[PACKET_TYPE_COUNT] = {"ping",    "pong",     "meet",        "fail",
                                                         "publish", "auth-req", "auth-ack",    "update",
                                                         "mfstart", "module",   "publishshard"};
    return names[type];
}

static bool is_publish(unsigned type) { return type == PACKET_PUBLISH || type == PACKET_SHARD_PUBLISH; }

packet_framing packet_frame(slice input, uint64_t most_payload, size_t *size) {
    reader r = reader_over(input);
    slice signature = reader_take(&r, SIGNATURE.len);
    uint64_t length = reader_be(&r, 4);
    if (r.failed) return FRAME_INCOMPLETE;
    if (!slice_equal(signature, SIGNATURE) || length < PREFIX_SIZE) return FRAME_BROKEN;
    reader_take(&r, 4);
    unsigned type = (unsigned)reader_be(&r, 2);
    if (r.failed) return FRAME_INCOMPLETE;
    if (length < PACKET_HEADER_SIZE && !(type & LIGHT)) return FRAME_BROKEN;
    type &= ~(unsigned)LIGHT;
    uint64_t payload = is_publish(type) || type == PACKET_MODULE ? most_payload : 0;
    if (length > MOST_WITHOUT_PAYLOAD && length - MOST_WITHOUT_PAYLOAD > payload) return FRAME_BROKEN;
    *size = (size_t)length;
    return input.len >= length ? FRAME_WHOLE : FRAME_INCOMPLETE;
}

static slice before_nul(slice field) { return (slice){field.ptr, strnlen(field.ptr, field.len)}; }

static bool read_id(reader *r, node_id *id) { return node_id_parse(reader_take(r, NODE_ID_LENGTH), id); }
static bool read_ip(reader *r, char *ip) { return node_ip_parse(before_nul(reader_take(r, NODE_IP_SIZE)), ip); }
static const slot_set *read_slots(reader *r) { return (const slot_set *)reader_take(r, sizeof(slot_set)).ptr; }

static bool read_master(reader *r, node_id *id) {
    static const char none[NODE_ID_LENGTH];
    slice field = reader_take(r, NODE_ID_LENGTH);
    return slice_equal(field, (slice){none, sizeof none}) || node_id_parse(field, id);
}

static bool read_sender(reader *r, packet *p) {
    p->current_epoch = reader_be(r, 8);
    p->config_epoch = reader_be(r, 8);
    p->offset = reader_be(r, 8);
    if (!read_id(r, &p->sender)) return false;
    p->slots = read_slots(r);
    if (!read_master(r, &p->master) || !read_ip(r, p->address.ip)) return false;
    p->extension_count = reader_be(r, 2);
    reader_take(r, RESERVED_SIZE);
    p->address.second_port = (uint16_t)reader_be(r, 2);
    p->address.bus_port = (uint16_t)reader_be(r, 2);
    p->node_flags = (unsigned)reader_be(r, 2);
    p->cluster_is_down = reader_byte(r);
    p->flags = reader_byte(r);
    reader_take(r, 2);
    return node_id_compare(&p->sender, &p->master) != 0;
}

static slice read_extension(reader *r, unsigned *type) {
    uint64_t length = reader_be(r, 4);
    *type = (unsigned)reader_be(r, 2);
    reader_take(r, 2);
    if (length < EXTENSION_HEADER_SIZE || length % 8) reader_fail(r);
    return reader_take(r, r->failed ? 0 : length - EXTENSION_HEADER_SIZE);
}

static void read_gossip(reader *r, packet *p, size_t count) {
    p->gossip = reader_take(r, count * GOSSIP_SIZE);
    p->extensions = (slice){r->at, reader_left(r)};
    unsigned type;
    for (size_t i = 0; i < p->extension_count && !r->failed; i++) read_extension(r, &type);
}

/* Returns false for a bad ID. */
static bool read_body(reader *r, packet *p, size_t gossip_count) {
    if (packet_has_gossip(p->type)) {
        read_gossip(r, p, gossip_count);
        return true;
    }
    p->extension_count = 0;
    if (is_publish(p->type)) {
        uint64_t channel_length = reader_be(r, 4), message_length = reader_be(r, 4);
        p->channel = reader_take(r, channel_length);
        p->message = reader_take(r, message_length);
    } else if (p->type == PACKET_MODULE) {
        p->module_id = reader_le(r, 8);
        uint64_t length = reader_be(r, 4);
        p->module_kind = reader_byte(r);
        p->message = reader_take(r, length);
    } else if (p->type == PACKET_FAIL) {
        return read_id(r, &p->subject);
    } else if (p->type == PACKET_UPDATE) {
        p->subject_epoch = reader_be(r, 8);
        if (!read_id(r, &p->subject)) return false;
        p->subject_slots = read_slots(r);
    }
    return true;
}

const char *packet_decode(slice bytes, packet *out) {
    *out = (packet){0};
    reader r = reader_over(bytes);
    reader_take(&r, SIGNATURE.len + 4);
    if (reader_be(&r, 2) != VERSION) return "unknown version";
    out->address.port = (uint16_t)reader_be(&r, 2);
    unsigned type = (unsigned)reader_be(&r, 2);
    size_t gossip_count = reader_be(&r, 2);
    out->anonymous = type & LIGHT;
    type &= ~(unsigned)LIGHT;
    if (type >= PACKET_TYPE_COUNT || (out->anonymous && !is_publish(type))) return "unknown type";
    out->type = type;
    bool named_well = (out->anonymous || read_sender(&r, out)) && read_body(&r, out, gossip_count);
    if (!named_well && !r.failed) return "bad node ID or address";
    /* A module's message may be padded: senders count the rest of a structure. */
    return r.failed || (reader_left(&r) && type != PACKET_MODULE) ? "the length does not fit the type" : NULL;
}

bool packet_next_gossip(slice *gossip, gossip_entry *out) {
    while (gossip->len >= GOSSIP_SIZE) {
        reader r = reader_over(*gossip);
        *gossip = slice_from(*gossip, GOSSIP_SIZE);
        if (!read_id(&r, &out->id)) continue;
        out->ping_sent = (uint32_t)reader_be(&r, 4);
        out->pong_received = (uint32_t)reader_be(&r, 4);
        if (!read_ip(&r, out->address.ip)) continue;
        out->address.port = (uint16_t)reader_be(&r, 2);
        out->address.bus_port = (uint16_t)reader_be(&r, 2);
        out->flags = (unsigned)reader_be(&r, 2);
        out->address.second_port = (uint16_t)reader_be(&r, 2);
        return true;
    }
    return false;
}

bool packet_next_extension(slice *extensions, packet_extension *out) {
    for (reader r = reader_over(*extensions); reader_left(&r);) {
        slice content = read_extension(&r, &out->type);
        if (r.failed) break;
        *extensions = (slice){r.at, reader_left(&r)};
        if (out->type == EXTENSION_HOSTNAME) {
            out->hostname = before_nul(content);
            if (node_hostname_is_valid(out->hostname)) return true;
        } else if (out->type == EXTENSION_FORGOTTEN) {
            reader fields = reader_over(content);
            if (!read_id(&fields, &out->forgotten)) continue;
            out->ban_seconds = reader_be(&fields, 8);
            if (!fields.failed) return true;
        }
    }
    return false;
}

static void add_number(buf *out, uint64_t value, size_t size) {
    store_be64(buf_room(out, 8), value << (64 - 8 * size));
    out->len += size;
}

static void add_padded(buf *out, slice text, size_t size) {
    copy_bytes(memset(buf_room(out, size), 0, size), text.ptr, text.len);
    out->len += size;
}

static void add_id(buf *out, const node_id *id) { add_padded(out, slice_of(id->text), NODE_ID_LENGTH); }

static void add_body(const packet *p, buf *out) {
    if (packet_has_gossip(p->type)) {
        buf_add_slice(out, p->gossip);
        buf_add_slice(out, p->extensions);
    } else if (is_publish(p->type)) {
        add_number(out, p->channel.len, 4);
        add_number(out, p->message.len, 4);
        buf_add_slice(out, p->channel);
        buf_add_slice(out, p->message);
    } else if (p->type == PACKET_MODULE) {
        add_number(out, __builtin_bswap64(p->module_id), 8);
        add_number(out, p->message.len, 4);
        add_number(out, p->module_kind, 1);
        buf_add_slice(out, p->message);
    } else if (p->type == PACKET_FAIL) {
        add_id(out, &p->subject);
    } else if (p->type == PACKET_UPDATE) {
        add_number(out, p->subject_epoch, 8);
        add_id(out, &p->subject);
        buf_add(out, p->subject_slots, sizeof(slot_set));
    }
}

void packet_encode(const packet *p, buf *out) {
    size_t start = out->len;
    buf_add_slice(out, SIGNATURE);
    add_number(out, 0, 4);
    add_number(out, VERSION, 2);
    add_number(out, p->address.port, 2);
    add_number(out, p->type, 2);
    add_number(out, p->gossip.len / GOSSIP_SIZE, 2);
    add_number(out, p->current_epoch, 8);
    add_number(out, p->config_epoch, 8);
    add_number(out, p->offset, 8);
    add_id(out, &p->sender);
    buf_add(out, p->slots, sizeof(slot_set));
    add_id(out, &p->master);
    add_padded(out, slice_of(p->address.ip), NODE_IP_SIZE);
    add_number(out, p->extension_count, 2);
    add_padded(out, SLICE(""), RESERVED_SIZE);
    add_number(out, p->address.second_port, 2);
    add_number(out, p->address.bus_port, 2);
    add_number(out, p->node_flags, 2);
    add_number(out, p->cluster_is_down, 1);
    add_number(out, p->flags, 1);
    add_number(out, 0, 2);
    add_body(p, out);
    store_be32(out->data + start + SIGNATURE.len, (uint32_t)(out->len - start));
}

void packet_add_gossip(buf *gossip, const gossip_entry *entry) {
    add_id(gossip, &entry->id);
    add_number(gossip, entry->ping_sent, 4);
    add_number(gossip, entry->pong_received, 4);
    add_padded(gossip, slice_of(entry->address.ip), NODE_IP_SIZE);
    add_number(gossip, entry->address.port, 2);
    add_number(gossip, entry->address.bus_port, 2);
    add_number(gossip, entry->flags, 2);
    add_number(gossip, entry->address.second_port, 2);
    add_number(gossip, 0, 2);
}

void packet_add_hostname(buf *extensions, slice hostname) {
    size_t padded = (hostname.len / 8 + 1) * 8;
    add_number(extensions, EXTENSION_HEADER_SIZE + padded, 4);
    add_number(extensions, EXTENSION_HOSTNAME, 2);
    add_number(extensions, 0, 2);
    add_padded(extensions, hostname, padded);
}
