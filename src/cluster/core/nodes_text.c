#include "cluster/core/nodes_text.h"

#include <inttypes.h>

#include "base/mem.h"
#include "base/num.h"

/* `vars slotAmendment1 SLOT:OWNER:OPEN`, where OWNER is an ID, and OPEN is as on the line of myself. Either may be
 * empty. */
#define AMENDMENT "vars slotAmendment1 "

static const struct {
    const char *word;
    unsigned flag;
} flag_words[] = {{"myself", NODE_MYSELF},     {"master", NODE_MASTER},         {"slave", NODE_REPLICA},
                  {"fail?", NODE_SUSPECTED},   {"fail", NODE_FAILED},           {"handshake", NODE_HANDSHAKE},
                  {"noaddr", NODE_NO_ADDRESS}, {"nofailover", NODE_NO_FAILOVER}};

static void add_flags(unsigned flags, buf *out) {
    size_t start = out->len;
    for (size_t i = 0; i < countof(flag_words); i++) {
        if (!(flags & flag_words[i].flag)) continue;
        if (out->len > start) buf_add_char(out, ',');
        buf_add_text(out, flag_words[i].word);
    }
    if (out->len == start) buf_add_text(out, "noflags");
}

typedef struct {
    const cluster_node *owner;
    unsigned first, last;
} slot_run;

static size_t find_runs(const cluster *c, slot_run **runs) {
    size_t count = 0;
    for (unsigned first = 0, last; first < SLOT_COUNT; first = last + 1) {
        last = cluster_run_end(c, first);
        if (!c->owner[first]) continue;
        if (count % 256 == 0) *runs = mem_realloc_array(*runs, count + 256, sizeof **runs);
        (*runs)[count++] = (slot_run){c->owner[first], first, last};
    }
    return count;
}

static void add_slot(buf *out, char before, unsigned slot) {
    buf_add_char(out, before);
    buf_end_at(out, num_format_u64(buf_room(out, NUM_INT_SIZE), slot));
}

static void add_open_slot(const cluster *c, unsigned slot, buf *out) {
    buf_printf(out, "[%u-%c-%s]", slot, cluster_is_importing(c, slot) ? '<' : '>', c->partner[slot]->id.text);
}

static void add_open_slots(const cluster *c, buf *out) {
    for (unsigned slot = 0, left = c->open_count; left; slot++) {
        if (!c->partner[slot]) continue;
        buf_add_char(out, ' ');
        add_open_slot(c, slot, out);
        left--;
    }
}

static int64_t unix_ms(const cluster *c, int64_t time) { return time ? time + c->unix_shift : 0; }

static void add_fields(const cluster *c, const cluster_node *n, node_listing listing, buf *out) {
    buf_printf(out, "%s %s:%u@%u", n->id.text, n->address.ip, node_client_port(n, listing.second_ports),
               n->address.bus_port);
    if (n->hostname && !listing.for_file) buf_printf(out, ",%s", n->hostname);
    buf_add_char(out, ' ');
    add_flags(n->flags, out);
    buf_printf(out, " %s %" PRId64 " %" PRId64 " %" PRIu64 " %s", n->master ? n->master->id.text : "-",
               unix_ms(c, n->ping_sent), unix_ms(c, n->pong_received), n->config_epoch,
               n == c->myself || node_is_connected(n) ? "connected" : "disconnected");
}

void cluster_list_nodes(const cluster *c, node_listing listing, buf *out) {
    slot_run *runs = NULL;
    size_t run_count = find_runs(c, &runs);
    cluster_each_node (n, c) {
        if ((listing.only && n != listing.only) || (listing.for_file && (n->flags & NODE_HANDSHAKE))) continue;
        add_fields(c, n, listing, out);
        for (size_t i = 0; i < run_count && n->slot_count; i++) {
            if (runs[i].owner != n) continue;
            add_slot(out, ' ', runs[i].first);
            if (runs[i].last > runs[i].first) add_slot(out, '-', runs[i].last);
        }
        if (n == c->myself) add_open_slots(c, out);
        buf_add_char(out, '\n');
    }
    mem_free(runs);
}

void cluster_format_file(const cluster *c, buf *out) {
    cluster_list_nodes(c, (node_listing){.for_file = true}, out);
    buf_printf(out, "vars currentEpoch %" PRIu64 " lastVoteEpoch %" PRIu64 "\n", c->current_epoch, c->last_vote_epoch);
}

void cluster_format_amendment(const cluster *c, unsigned slot, buf *out) {
    buf_printf(out, AMENDMENT "%u:%s:", slot, c->owner[slot] ? c->owner[slot]->id.text : "");
    if (c->partner[slot]) add_open_slot(c, slot, out);
    buf_add_char(out, '\n');
}

/* Takes what comes before the first `separator` off `rest`, and the separator too; without one, all of it. */
static slice cut(slice *rest, char separator) {
    const char *end = memchr(rest->ptr, separator, rest->len);
    slice before = {rest->ptr, end ? (size_t)(end - rest->ptr) : rest->len};
    *rest = slice_from(*rest, before.len + (end != NULL));
    return before;
}

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

/* Empty at the end of the line. */
static slice next_word(slice *line) {
    while (line->len && is_blank(line->ptr[0])) *line = slice_from(*line, 1);
    slice word = {line->ptr, 0};
    while (word.len < line->len && !is_blank(word.ptr[word.len])) word.len++;
    *line = slice_from(*line, word.len);
    return word;
}

static bool parse_below(slice text, unsigned limit, unsigned *out) {
    uint64_t value;
    if (!num_parse_u64(text, &value) || value >= limit) return false;
    *out = (unsigned)value;
    return true;
}

static bool parse_address(const cluster *c, slice field, cluster_node *n) {
    slice bus = cut(&field, ','), place = cut(&bus, '@');
    const char *colon = memrchr(place.ptr, ':', place.len);
    if (!colon) return false;
    slice ip = {place.ptr, (size_t)(colon - place.ptr)};
    unsigned port, bus_port, tls_port = 0;
    if (!node_ip_parse(ip, n->address.ip) || !parse_below(slice_from(place, ip.len + 1), 65536, &port)) return false;
    bus_port = port + BUS_PORT_DISTANCE;
    if (bus.len ? !parse_below(bus, 65536, &bus_port) : bus_port > UINT16_MAX) return false;
    slice hostname = cut(&field, ',');
    if (node_hostname_is_valid(hostname)) cluster_set_hostname(n, hostname);
    while (field.len) {
        slice value = cut(&field, ','), name = cut(&value, '=');
        if (slice_is(name, "tls-port") && !parse_below(value, 65536, &tls_port)) return false;
    }
    bool tls_comes_first = c->options.uses_tls && tls_port;
    n->address.port = (uint16_t)(tls_comes_first ? tls_port : port);
    n->address.second_port = (uint16_t)(tls_comes_first ? port : tls_port);
    n->address.bus_port = (uint16_t)bus_port;
    return true;
}

static bool parse_flags(slice field, unsigned *flags) {
    while (field.len) {
        slice word = cut(&field, ',');
        size_t i = 0;
        while (i < countof(flag_words) && !slice_is(word, flag_words[i].word)) i++;
        if (i == countof(flag_words) && !slice_is(word, "noflags")) return false;
        if (i < countof(flag_words)) *flags |= flag_words[i].flag;
    }
    return (*flags & NODE_ROLE) != NODE_ROLE;
}

enum { AT_ID, AT_ADDRESS, AT_FLAGS, AT_MASTER, AT_PING, AT_PONG, AT_EPOCH, AT_LINK, FIELD_COUNT };

typedef struct {
    cluster *c;
    slice fields[FIELD_COUNT], slots;
    unsigned flags;
    slice culprit; /* the word that a refusal is about */
} node_line;

static const char *refuse(node_line *line, slice culprit, const char *cause) {
    line->culprit = culprit;
    return cause;
}

/* The first pass, which makes the node. */
static const char *define_node(node_line *line) {
    cluster *c = line->c;
    const slice *fields = line->fields;
    node_id id;
    if (!node_id_parse(fields[AT_ID], &id)) return refuse(line, fields[AT_ID], "bad node ID");
    if (cluster_find(c, fields[AT_ID])) return refuse(line, fields[AT_ID], "a second line for the node");
    bool is_myself = line->flags & NODE_MYSELF;
    if (is_myself && c->myself) return refuse(line, fields[AT_ID], "a second node is flagged myself:");
    cluster_node *n = cluster_add_node(c, &id, line->flags & ~NODE_DOUBTED);
    if (!parse_address(c, fields[AT_ADDRESS], n)) return refuse(line, fields[AT_ADDRESS], "bad address");
    if (!num_parse_u64(fields[AT_EPOCH], &n->config_epoch)) return refuse(line, fields[AT_EPOCH], "bad config epoch");
    if (n->config_epoch > c->current_epoch) c->current_epoch = n->config_epoch;
    if (is_myself) return NULL;
    cluster_set_doubt(c, n, line->flags & NODE_FAILED ? NODE_FAILED : line->flags & NODE_SUSPECTED);
    if (!slice_is(fields[AT_PING], "0")) n->ping_sent = c->now;
    if (!slice_is(fields[AT_PONG], "0")) n->pong_received = c->now;
    return NULL;
}

/* One that has no line of its own gets an address when it first pings us. */
static cluster_node *mentioned_node(cluster *c, slice text) {
    node_id id;
    if (!node_id_parse(text, &id)) return NULL;
    cluster_node *n = cluster_find(c, text);
    return n ? n : cluster_add_node(c, &id, NODE_MASTER | NODE_NO_ADDRESS);
}

static const char *parse_open_slot(cluster *c, cluster_node *n, slice word) {
    unsigned slot;
    if (word.len < 2 || word.ptr[word.len - 1] != ']') return "bad open slot";
    slice id = {word.ptr + 1, word.len - 2}, number = cut(&id, '-'), arrow = cut(&id, '-');
    bool importing = slice_is(arrow, "<");
    if (!parse_below(number, SLOT_COUNT, &slot) || !(importing || slice_is(arrow, ">"))) return "bad open slot";
    cluster_node *partner = mentioned_node(c, id);
    if (!partner) return "bad open slot";
    if (n == c->myself && node_is_master(n)) cluster_open_slot(c, slot, partner, importing);
    return NULL;
}

static const char *parse_slots(cluster *c, cluster_node *n, slice word) {
    unsigned first, last;
    slice end = word, start = cut(&end, '-');
    if (start.len == word.len) end = start;
    if (!parse_below(start, SLOT_COUNT, &first) || !parse_below(end, SLOT_COUNT, &last) || last < first) {
        return "bad slot";
    }
    /* 5.0 lets a replica add slots, which nobody else ever believes. */
    for (unsigned slot = first; slot <= last && node_is_master(n); slot++) {
        if (c->owner[slot] && c->owner[slot] != n) return "another node has a slot of";
        cluster_set_owner(c, slot, n);
    }
    return NULL;
}

/* The second pass, when all nodes are there. */
static const char *relate_node(node_line *line) {
    cluster *c = line->c;
    cluster_node *n = cluster_find(c, line->fields[AT_ID]);
    slice master_id = line->fields[AT_MASTER];
    if (!slice_is(master_id, "-")) {
        cluster_node *master = mentioned_node(c, master_id);
        if (!master || master == n) return refuse(line, master_id, "bad master ID");
        if (!node_is_master(n)) cluster_make_replica(c, n, master);
    }
    if (!(n->flags & NODE_ROLE) && n == c->myself) cluster_make_master(c, n);
    for (slice word; (word = next_word(&line->slots)).len;) {
        if (!(n->flags & NODE_ROLE)) cluster_make_master(c, n);
        const char *cause = word.ptr[0] == '[' ? parse_open_slot(c, n, word) : parse_slots(c, n, word);
        if (cause) return refuse(line, word, cause);
    }
    return NULL;
}

/* The owner's own line may be from before its promotion. */
static const char *parse_amendment(node_line *line, slice word) {
    cluster *c = line->c;
    unsigned slot;
    slice open = word, number = cut(&open, ':'), id = cut(&open, ':');
    cluster_node *owner = mentioned_node(c, id);
    bool is_sound = parse_below(number, SLOT_COUNT, &slot) && (owner || !id.len) && node_is_master(c->myself);
    if (!is_sound || (open.len && open.ptr[0] != '[')) return refuse(line, word, "bad slot amendment");
    if (owner) cluster_make_master(c, owner);
    cluster_set_owner(c, slot, owner);
    cluster_open_slot(c, slot, NULL, false);
    return open.len ? refuse(line, word, parse_open_slot(c, c->myself, open)) : NULL;
}

static const char *parse_vars(node_line *line, slice rest) {
    for (slice name; (name = next_word(&rest)).len;) {
        slice text = next_word(&rest);
        bool is_vote = slice_is(name, "lastvoteepoch");
        if (!is_vote && !slice_is(name, "currentepoch")) continue;
        uint64_t epoch;
        if (!num_parse_u64(text, &epoch)) return refuse(line, name, "no number after");
        if (is_vote) line->c->last_vote_epoch = epoch;
        if (epoch > line->c->current_epoch) line->c->current_epoch = epoch;
    }
    return NULL;
}

typedef enum { DEFINE_NODES, RELATE_NODES, AMEND_SLOTS } reading_pass;

static const char *parse_line(node_line *line, slice text, reading_pass pass) {
    if (pass == AMEND_SLOTS) {
        if (!slice_starts_with(text, SLICE(AMENDMENT))) return NULL;
        text = slice_from(text, strlen(AMENDMENT));
        return parse_amendment(line, next_word(&text));
    }
    slice first = line->fields[0] = next_word(&text);
    if (!first.len) return NULL;
    if (slice_is(first, "vars")) return parse_vars(line, text);
    for (size_t i = 1; i < FIELD_COUNT; i++) line->fields[i] = next_word(&text);
    if (!line->fields[AT_LINK].len) return refuse(line, first, "fewer than eight fields for");
    if (!parse_flags(line->fields[AT_FLAGS], &line->flags)) return refuse(line, line->fields[AT_FLAGS], "bad flags");
    line->slots = text;
    if (line->flags & NODE_HANDSHAKE) return NULL;
    return pass == DEFINE_NODES ? define_node(line) : relate_node(line);
}

static bool parse_lines(cluster *c, slice text, reading_pass pass, buf *problem) {
    char line_end = memchr(text.ptr, '\n', text.len) ? '\n' : '\r';
    for (size_t number = 1; text.len; number++) {
        node_line line = {.c = c};
        slice with_comment = cut(&text, line_end);
        const char *cause = parse_line(&line, cut(&with_comment, '#'), pass);
        if (!cause) continue;
        buf_printf(problem, "line %zu: %s '%.*s'", number, cause, SLICE_ARGS(line.culprit));
        return false;
    }
    return true;
}

/* A power cut can end the file anywhere in its amendments, and some file systems show zeros for the rest. */
static slice without_torn_amendment(slice text) {
    const char *line_end = memrchr(text.ptr, '\n', text.len);
    if (!line_end) return text;
    slice whole = {text.ptr, (size_t)(line_end + 1 - text.ptr)}, last = slice_from(text, whole.len);
    while (last.len && !last.ptr[last.len - 1]) last.len--;
    return slice_starts_with(last, SLICE(AMENDMENT)) || slice_starts_with(SLICE(AMENDMENT), last) ? whole : text;
}

bool cluster_parse_file(cluster *c, slice text, buf *problem) {
    const slice byte_order_mark = SLICE("\xef\xbb\xbf");
    if (slice_starts_with(text, byte_order_mark)) text = slice_from(text, byte_order_mark.len);
    text = without_torn_amendment(text);
    if (!parse_lines(c, text, DEFINE_NODES, problem)) return false;
    if (!c->myself && (c->node_count || memmem(text.ptr, text.len, "vars", 4))) {
        buf_add_text(problem, "no node is flagged myself");
        return false;
    }
    return parse_lines(c, text, RELATE_NODES, problem) && parse_lines(c, text, AMEND_SLOTS, problem);
}
