/* GEOADD and the commands that look members up. */
#include "cmd/geo/geo.h"

#include <stdio.h>

#include "base/mem.h"
#include "cmd/collections/collection.h"
#include "cmd/geo/family.h"
#include "types/zset.h"

bool geo_arg_point(call *c, size_t at, geo_point *point) {
    if (!arg_double(c, at, &point->longitude) || !arg_double(c, at + 1, &point->latitude)) return false;
    return geo_is_valid(*point) ||
           call_failf(c, "ERR invalid longitude,latitude pair %f,%f", point->longitude, point->latitude);
}

bool geo_arg_unit(call *c, size_t at, double *metres) {
    static const struct {
        const char *name;
        double metres;
    } units[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.34}};
    for (size_t i = 0; i < countof(units); i++) {
        *metres = units[i].metres;
        if (!arg_is(c, at, units[i].name)) continue;
        if (!slice_equal(c->argv[at], slice_of(units[i].name))) call_has_later_option(c);
        return true;
    }
    return call_failf(c, "ERR unsupported unit provided. please use %s",
                      c->command->after_5_0 ? "M, KM, FT, MI" : "m, km, ft, mi");
}

bool geo_find_member(const object *o, slice member, geo_point *point) {
    double score;
    if (!o || !zset_score(object_value(o), member, &score)) return false;
    *point = geo_decode(score);
    return true;
}

static void reply_coordinate(reply *r, double degrees) {
    char digits[NUM_LONG_DOUBLE_SIZE];
    slice text = {digits, (size_t)(num_format_long_double(digits, degrees) - digits)};
    if (r->resp3) {
        reply_encoded(r, SLICE(","));
        reply_encoded(r, text);
        reply_encoded(r, SLICE("\r\n"));
    } else {
        reply_bulk(r, text);
    }
}

void geo_reply_point(reply *r, geo_point point) {
    reply_array(r, 2);
    reply_coordinate(r, point.longitude);
    reply_coordinate(r, point.latitude);
}

void geo_reply_distance(reply *r, double distance) {
    char digits[NUM_DOUBLE_SIZE];
    snprintf(digits, sizeof digits, "%.4f", distance);
    reply_text(r, digits);
}

typedef struct {
    double score;
    slice member;
} placement;

typedef struct {
    unsigned conditions;
    bool counts_moves;
    placement *places;
    size_t count;
} addition;

/* The caller frees `places`, also after a failure. */
static bool parse_addition(call *c, addition *add) {
    size_t at = 2;
    for (; arg_is(c, at, "nx") || arg_is(c, at, "xx") || arg_is(c, at, "ch"); at++) {
        if (arg_is(c, at, "nx")) add->conditions |= ZSET_IF_ABSENT;
        if (arg_is(c, at, "xx")) add->conditions |= ZSET_IF_PRESENT;
        add->counts_moves |= arg_is(c, at, "ch");
    }
    if (at == c->argc || (c->argc - at) % 3 != 0) {
        return call_fail(c, "ERR syntax error. Try GEOADD key [x1] [y1] [name1] [x2] [y2] [name2] ... ");
    }
    if (add->conditions == (ZSET_IF_ABSENT | ZSET_IF_PRESENT)) return call_fail(c, ERR_SYNTAX);
    add->places = mem_realloc_array(NULL, (c->argc - at) / 3, sizeof *add->places);
    for (geo_point point; at < c->argc; at += 3) {
        if (!geo_arg_point(c, at, &point)) return false;
        add->places[add->count++] = (placement){(double)geo_encode(point), c->argv[at + 2]};
    }
    return true;
}

/* Leaves in `add` only the places that changed something. Returns how many members are new. */
static size_t apply_addition(addition *add, zset_value **z) {
    size_t added = 0, changed = 0;
    for (size_t i = 0; i < add->count; i++) {
        placement place = add->places[i];
        zset_outcome outcome = zset_update(z, place.member, &place.score, add->conditions);
        added += outcome == ZSET_ADDED;
        if (outcome == ZSET_ADDED || outcome == ZSET_CHANGED) add->places[changed++] = place;
    }
    add->count = changed;
    return added;
}

static void record_addition(call *c, const addition *add) {
    journal_changed(c->db, c->argv[1], EVENT_ZSET, "zadd", add->count);
    if (!journal_wants_effects()) return;
    effect_batch batch = {
        .db = c->db, .name = SLICE("zadd"), .key = c->argv[1], .words_per_item = 2, .items = add->count};
    for (size_t i = 0; i < add->count; i++) {
        buf *effect = batch_next_item(&batch);
        resp_add_bulk_int(effect, (int64_t)add->places[i].score);
        resp_add_bulk(effect, add->places[i].member);
    }
}

static void geoadd_command(call *c) {
    addition add = {0};
    object *o;
    if (parse_addition(c, &add) && call_write(c, c->argv[1], TYPE_ZSET, &o)) {
        zset_value *z = o ? object_value(o) : zset_new();
        size_t added = apply_addition(&add, &z);
        if (o || added) {
            collection_keep(c, c->argv[1], o, TYPE_ZSET, z);
        } else {
            zset_release(z);
        }
        if (add.count) record_addition(c, &add);
        reply_int(c->reply, (int64_t)(add.counts_moves ? add.count : added));
    }
    mem_free(add.places);
}

static void reply_for_members(call *c, void (*found)(reply *r, geo_point point), void (*missing)(reply *r)) {
    object *o;
    if (!call_read(c, c->argv[1], TYPE_ZSET, &o)) return;
    reply_array(c->reply, c->argc - 2);
    for (size_t at = 2; at < c->argc; at++) {
        geo_point point;
        if (geo_find_member(o, c->argv[at], &point)) {
            found(c->reply, point);
        } else {
            missing(c->reply);
        }
    }
}

static void reply_hash(reply *r, geo_point point) {
    char text[GEO_HASH_SIZE];
    geo_format_hash(point, text);
    reply_bulk(r, (slice){text, sizeof text});
}

static void geopos_command(call *c) { reply_for_members(c, geo_reply_point, reply_null_array); }
static void geohash_command(call *c) { reply_for_members(c, reply_hash, reply_null); }

static void geodist_command(call *c) {
    double unit = 1;
    object *o;
    if (c->argc > 5) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    if ((c->argc == 5 && !geo_arg_unit(c, 4, &unit)) || !call_read(c, c->argv[1], TYPE_ZSET, &o)) return;
    geo_point from, to;
    if (geo_find_member(o, c->argv[2], &from) && geo_find_member(o, c->argv[3], &to)) {
        geo_reply_distance(c->reply, geo_distance(from, to) / unit);
    } else {
        reply_null(c->reply);
    }
}

const command_spec geo_commands[] = {
    {"geoadd", geoadd_command, -5, CMD_WRITE | CMD_DENYOOM, "3.2.0", "@write @geo @slow", ONE_KEY(KEY_UPDATED)},
    {"geodist", geodist_command, -4, CMD_READONLY, "3.2.0", "@read @geo @slow", ONE_KEY(KEY_READ)},
    {"geohash", geohash_command, -2, CMD_READONLY, "3.2.0", "@read @geo @slow", ONE_KEY(KEY_READ)},
    {"geopos", geopos_command, -2, CMD_READONLY, "3.2.0", "@read @geo @slow", ONE_KEY(KEY_READ)},
    {0},
};
