/* GEORADIUS, GEORADIUSBYMEMBER and GEOSEARCH: several grammars for one search. */
#include <stdlib.h>

#include "base/mem.h"
#include "cmd/collections/t_zset.h"
#include "cmd/geo/family.h"
#include "cmd/geo/geo.h"

typedef struct {
    const object *source; /* NULL if the key does not exist */
    geo_area area;
    double unit;
    const char *origin, *shape; /* the options that gave them */
    int order;                  /* 1 for ASC, -1 for DESC */
    int64_t limit;
    bool any, with_distance, with_hash, with_point;
    const slice *store;
    bool stores_distance;
    const char *store_event;
} search;

typedef struct {
    size_t at, len; /* the member, in the result's text */
    double score, distance;
} hit;

typedef struct {
    hit *hits;
    size_t count, capacity;
    buf text;
} result;

static bool arg_member_origin(call *c, size_t at, search *s) {
    return !s->source || geo_find_member(s->source, c->argv[at], &s->area.centre) ||
           call_fail(c, "ERR could not decode requested zset member");
}

static bool arg_circle(call *c, size_t at, search *s) {
    if (!arg_double_or(c, at, &s->area.radius, "ERR need numeric radius")) return false;
    if (s->area.radius < 0) return call_fail(c, "ERR radius cannot be negative");
    if (!geo_arg_unit(c, at + 1, &s->unit)) return false;
    s->area.radius *= s->unit;
    return true;
}

static bool arg_box(call *c, size_t at, search *s) {
    geo_area *area = &s->area;
    if (!arg_double_or(c, at, &area->width, "ERR need numeric width")) return false;
    if (!arg_double_or(c, at + 1, &area->height, "ERR need numeric height")) return false;
    if (area->width < 0 || area->height < 0) return call_fail(c, "ERR height or width cannot be negative");
    if (!geo_arg_unit(c, at + 2, &s->unit)) return false;
    area->is_box = true;
    area->width *= s->unit;
    area->height *= s->unit;
    return true;
}

/* Each option parser returns the number of words that it took, or 0 after replying with an error. */
typedef size_t option_parser(call *c, size_t at, search *s);

static bool is_option(const call *c, size_t at, const char *name, size_t operands) {
    return at + operands < c->argc && arg_is(c, at, name);
}

static size_t parse_common_option(call *c, size_t at, search *s) {
    if (is_option(c, at, "count", 1)) {
        return arg_int(c, at + 1, &s->limit) && (s->limit > 0 || call_fail(c, "ERR COUNT must be > 0")) ? 2 : 0;
    }
    if (arg_is(c, at, "withdist")) {
        s->with_distance = true;
    } else if (arg_is(c, at, "withhash")) {
        s->with_hash = true;
    } else if (arg_is(c, at, "withcoord")) {
        s->with_point = true;
    } else if (arg_is(c, at, "any")) {
        s->any = true;
        call_has_later_option(c);
    } else if (arg_is(c, at, "asc") || arg_is(c, at, "desc")) {
        s->order = arg_is(c, at, "asc") ? 1 : -1;
    } else {
        return call_fail(c, ERR_SYNTAX);
    }
    return 1;
}

static size_t parse_radius_option(call *c, size_t at, search *s) {
    bool stores = is_option(c, at, "store", 1) || is_option(c, at, "storedist", 1);
    if (!stores || c->command->spec.flags & CMD_READONLY) return parse_common_option(c, at, s);
    s->store = &c->argv[at + 1];
    s->stores_distance = arg_is(c, at, "storedist");
    return 2;
}

/* It stands for both the origin and the shape. Distances are in metres, from its centre. */
static size_t parse_polygon(call *c, size_t at, search *s) {
    int64_t count;
    if (!arg_int_or(c, at + 1, &count, "ERR invalid number of vertices")) return 0;
    if (count < 3 || (size_t)count > (c->argc - at - 2) / 2)
        return call_fail(c, "ERR GEOSEARCH BYPOLYGON must have at least 3 vertices");
    s->area.vertex_count = (size_t)count;
    s->area.vertices = mem_realloc_array(NULL, s->area.vertex_count, sizeof(geo_point));
    for (size_t i = 0; i < s->area.vertex_count; i++) {
        if (!geo_arg_point(c, at + 2 + 2 * i, &s->area.vertices[i])) return 0;
    }
    geo_area_centre_polygon(&s->area);
    s->unit = 1;
    return 2 + 2 * s->area.vertex_count;
}

/* An origin or a shape may be given again, but only in the same way. */
static bool chooses(const call *c, size_t at, const char *name, size_t operands, const char **chosen) {
    if (!is_option(c, at, name, operands) || (*chosen && strcmp(*chosen, name) != 0)) return false;
    *chosen = name;
    return true;
}

static size_t parse_search_option(call *c, size_t at, search *s) {
    if (!s->origin && !s->shape && chooses(c, at, "bypolygon", 2, &s->shape)) {
        s->origin = s->shape;
        return parse_polygon(c, at, s);
    }
    if (chooses(c, at, "frommember", 1, &s->origin)) return arg_member_origin(c, at + 1, s) ? 2 : 0;
    if (chooses(c, at, "fromlonlat", 2, &s->origin)) return geo_arg_point(c, at + 1, &s->area.centre) ? 3 : 0;
    if (chooses(c, at, "byradius", 2, &s->shape)) return arg_circle(c, at + 1, s) ? 3 : 0;
    if (chooses(c, at, "bybox", 3, &s->shape)) return arg_box(c, at + 1, s) ? 4 : 0;
    if (!s->store || !arg_is(c, at, "storedist")) return parse_common_option(c, at, s);
    s->stores_distance = true;
    return 1;
}

static size_t extras_wanted(const search *s) { return (size_t)s->with_distance + s->with_hash + s->with_point; }

static bool parse_options(call *c, size_t at, option_parser *parse, search *s) {
    for (size_t taken; at < c->argc; at += taken) {
        taken = parse(c, at, s);
        if (!taken) return false;
    }
    if (s->store && extras_wanted(s)) {
        return call_fail(
            c, parse == parse_radius_option
                   ? "ERR STORE option in GEORADIUS is not compatible with WITHDIST, WITHHASH and WITHCOORDS options"
                   : "ERR GEOSEARCHSTORE is not compatible with WITHDIST, WITHHASH and WITHCOORD options");
    }
    if (s->any && !s->limit) return call_fail(c, "ERR the ANY argument requires COUNT argument");
    if (s->limit && !s->any && !s->order) s->order = 1;
    return true;
}

static void add_hit(result *found, slice member, double score, double distance) {
    if (found->count == found->capacity) {
        found->capacity = max_size(16, 2 * found->capacity);
        found->hits = mem_realloc_array(found->hits, found->capacity, sizeof *found->hits);
    }
    found->hits[found->count++] = (hit){found->text.len, member.len, score, distance};
    buf_add_slice(&found->text, member);
}

static slice member_of(const result *found, const hit *h) {
    return (slice){buf_slice(&found->text).ptr + h->at, h->len};
}

/* Equal distances stay in the order found. */
static int compare_hits(const void *left, const void *right, void *order) {
    const hit *a = left, *b = right;
    if (a->distance == b->distance) return (a->at > b->at) - (a->at < b->at);
    return a->distance < b->distance ? -*(int *)order : *(int *)order;
}

static void find_hits(search *s, result *found) {
    const zset_value *z = object_value(s->source);
    geo_range ranges[GEO_MAX_RANGES];
    size_t range_count = geo_area_ranges(&s->area, ranges);
    for (size_t i = 0; i < range_count; i++) {
        zset_iterator it = zset_iterate(z, zset_count_below(z, ranges[i].from, false), false);
        slice member;
        for (double score, distance; zset_next(&it, &member, &score) && score < ranges[i].before;) {
            if (s->any && (int64_t)found->count == s->limit) break;
            if (geo_area_holds(&s->area, geo_decode(score), &distance))
                add_hit(found, member, score, distance / s->unit);
        }
    }
    if (s->order && found->count) qsort_r(found->hits, found->count, sizeof *found->hits, compare_hits, &s->order);
    if (s->limit) found->count = (size_t)min_i64((int64_t)found->count, s->limit);
}

static void reply_hits(reply *r, const search *s, const result *found) {
    reply_array(r, found->count);
    for (size_t i = 0; i < found->count; i++) {
        const hit *h = &found->hits[i];
        if (extras_wanted(s)) reply_array(r, 1 + extras_wanted(s));
        reply_bulk(r, member_of(found, h));
        if (s->with_distance) geo_reply_distance(r, h->distance);
        if (s->with_hash) reply_int(r, (int64_t)geo_bits(h->score));
        if (s->with_point) geo_reply_point(r, geo_decode(h->score));
    }
}

/* The effect is the result and not the request, since another machine's trigonometry may round differently. */
static void store_hits(call *c, const search *s, const result *found) {
    zset_value *z = zset_new();
    for (size_t i = 0; i < found->count; i++) {
        const hit *h = &found->hits[i];
        zset_put(&z, member_of(found, h), s->stores_distance ? h->distance : h->score);
    }
    zset_store_spelled_out(c, *s->store, z, s->store_event);
}

static void run_search(call *c, search *s) {
    result found = {0};
    if (s->source) find_hits(s, &found);
    if (s->store) {
        store_hits(c, s, &found);
    } else {
        reply_hits(c->reply, s, &found);
    }
    mem_free(found.hits);
    buf_free(&found.text);
}

static bool read_source(call *c, size_t at, search *s) {
    object *o;
    if (!call_read(c, c->argv[at], TYPE_ZSET, &o)) return false;
    s->source = o;
    return true;
}

static void search_radius(call *c, bool by_member) {
    search s = {.store_event = "georadiusstore"};
    if (!read_source(c, 1, &s)) return;
    /* 5.0 stops here, whatever the arguments. Later versions go on to delete the STORE key, and log the command. */
    bool is_logged_effect = call_is_replay(c) && !(c->client->flags & CLIENT_SCRIPT);
    if (!s.source && !is_logged_effect) {
        reply_array(c->reply, 0);
        return;
    }
    size_t radius_at = by_member ? 3 : 4;
    if (!(by_member ? arg_member_origin(c, 2, &s) : geo_arg_point(c, 2, &s.area.centre))) return;
    if (!arg_circle(c, radius_at, &s)) return;
    if (parse_options(c, radius_at + 2, parse_radius_option, &s)) run_search(c, &s);
}

static void georadius_command(call *c) { search_radius(c, false); }
static void georadiusbymember_command(call *c) { search_radius(c, true); }

static void geosearch_command(call *c) {
    bool stores = c->command->spec.flags & CMD_WRITE;
    search s = {.store = stores ? &c->argv[1] : NULL, .store_event = "geosearchstore"};
    bool parsed = read_source(c, 1 + stores, &s) && parse_options(c, 2 + stores, parse_search_option, &s);
    if (parsed && s.origin && s.shape) {
        run_search(c, &s);
    } else if (parsed) {
        call_failf(c, "ERR exactly one of %s can be specified for %.*s",
                   s.origin ? "BYRADIUS and BYBOX" : "FROMMEMBER or FROMLONLAT", SLICE_ARGS(c->argv[0]));
    }
    mem_free(s.area.vertices);
}

static void radius_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    size_t target = 0;
    for (size_t at = 5; at + 1 < argc; at++) {
        if (slice_is(argv[at], "store") || slice_is(argv[at], "storedist")) target = ++at;
    }
    key_visit(visitor, 1, KEY_READ);
    if (target) key_visit(visitor, target, KEY_REPLACED);
}

const command_spec geo_search_commands[] = {
    {"georadius", georadius_command, -6, CMD_WRITE, "3.2.0", "@write @geo @slow",
     KEYS(KEY_AT(1, KEY_READ), KEY_AFTER("STORE", 6, KEY_REPLACED), KEY_AFTER("STOREDIST", 6, KEY_REPLACED)),
     .find_keys = radius_keys},
    {"georadius_ro", georadius_command, -6, CMD_READONLY | CMD_SHOWN_MOVABLE, "3.2.10", "@read @geo @slow",
     ONE_KEY(KEY_READ)},
    {"georadiusbymember", georadiusbymember_command, -5, CMD_WRITE, "3.2.0", "@write @geo @slow",
     KEYS(KEY_AT(1, KEY_READ), KEY_AFTER("STORE", 5, KEY_REPLACED), KEY_AFTER("STOREDIST", 5, KEY_REPLACED)),
     .find_keys = radius_keys},
    {"georadiusbymember_ro", georadiusbymember_command, -5, CMD_READONLY | CMD_SHOWN_MOVABLE, "3.2.10",
     "@read @geo @slow", ONE_KEY(KEY_READ)},
    {"geosearch", geosearch_command, -7, CMD_READONLY, "6.2.0", "@read @geo @slow", ONE_KEY(KEY_READ)},
    {"geosearchstore", geosearch_command, -8, CMD_WRITE | CMD_DENYOOM, "6.2.0", "@write @geo @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEY_AT(2, KEY_READ))},
    {0},
};
