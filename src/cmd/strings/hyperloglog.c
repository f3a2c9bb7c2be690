/* The HyperLogLog commands. */
#include <math.h>

#include "base/random.h"
#include "cmd/strings/family.h"
#include "cmd/strings/t_string.h"
#include "exec/gates.h"
#include "types/hll.h"

#define ERR_DAMAGED "INVALIDOBJ Corrupted HLL object detected"

static bool check_hll(call *c, const object *o) {
    return !o || hll_has_header(object_string(o)) ||
           call_fail(c, "WRONGTYPE Key is not a valid HyperLogLog string value.");
}

static bool read_hll(call *c, slice key, object **o) { return call_read(c, key, TYPE_STRING, o) && check_hll(c, *o); }
static bool write_hll(call *c, slice key, object **o) { return call_write(c, key, TYPE_STRING, o) && check_hll(c, *o); }

static size_t sparse_limit(void) { return (size_t)settings.hll_sparse_max_bytes; }

/* A copy to work on, so that damage found halfway leaves the key as it was. */
static buf draft_of(const object *o) {
    buf draft = {0};
    if (o) {
        buf_add_slice(&draft, object_string(o));
    } else {
        hll_create(&draft);
    }
    return draft;
}

static void store_draft(call *c, slice key, object *old, buf *draft) {
    db_store_string(c->db, key, old, buf_slice(draft), STRING_RAW, true);
    buf_free(draft);
}

static bool add_to_dense(call *c, object *o) {
    bool changed = false;
    for (size_t at = 2; at < c->argc; at++) {
        hll_offer offer = hll_offer_of(c->argv[at]);
        if (hll_register(object_string(o), offer.index) >= offer.value) continue;
        hll_raise_dense(db_edit_string(c->db, &o, 0), offer);
        changed = true;
    }
    return changed;
}

/* `draft` is left empty if nothing changes. Returns false on damage. */
static bool add_to_sparse(const call *c, const object *o, buf *draft) {
    if (!o) *draft = draft_of(NULL);
    for (size_t at = 2; at < c->argc; at++) {
        hll_offer offer = hll_offer_of(c->argv[at]);
        int current = hll_register(draft->len ? buf_slice(draft) : string_of(o), offer.index);
        if (current < 0) return false;
        if (current >= offer.value) continue;
        if (draft->len == 0) *draft = draft_of(o);
        if (!hll_raise(draft, offer, sparse_limit())) return false;
    }
    return true;
}

static void pfadd_command(call *c) {
    object *o;
    if (!write_hll(c, c->argv[1], &o)) return;
    bool changed;
    if (o && hll_is_dense(object_string(o))) {
        changed = add_to_dense(c, o);
    } else {
        buf draft = {0};
        if (!add_to_sparse(c, o, &draft)) {
            buf_free(&draft);
            call_fail(c, ERR_DAMAGED);
            return;
        }
        changed = draft.len > 0;
        if (changed) store_draft(c, c->argv[1], o, &draft);
    }
    if (changed) journal_changed(c->db, c->argv[1], EVENT_STRING, "pfadd", 1);
    reply_int(c->reply, changed);
}

/* The union of every key that the command names. */
static bool merge_keys(call *c, hll_registers *registers, bool *any_dense) {
    for (size_t at = 1; at < c->argc; at++) {
        object *o;
        if (!read_hll(c, c->argv[at], &o)) return false;
        if (!o) continue;
        if (!hll_merge(registers, object_string(o))) return call_fail(c, ERR_DAMAGED);
        *any_dense |= hll_is_dense(object_string(o));
    }
    return true;
}

static void count_one(call *c) {
    object *o;
    uint64_t count = 0;
    if (!read_hll(c, c->argv[1], &o)) return;
    if (o && !hll_cached_count(object_string(o), &count)) {
        hll_registers registers = {0};
        if (!hll_merge(&registers, object_string(o))) {
            call_fail(c, ERR_DAMAGED);
            return;
        }
        count = hll_estimate(&registers);
        /* The cache is part of the value, so it is refreshed only where a write could be made. */
        if (call_is_replay(c) || !gate_write_refusal()) {
            hll_cache_count(db_edit_string(c->db, &o, 0), count);
            journal_record(c->db, c->argv[1], SIGNAL_WATCH, EVENT_STRING, NULL, 1);
        }
    }
    reply_int(c->reply, (int64_t)count);
}

static void pfcount_command(call *c) {
    if (c->argc == 2) {
        count_one(c);
        return;
    }
    hll_registers registers = {0};
    bool any_dense = false;
    if (merge_keys(c, &registers, &any_dense)) reply_int(c->reply, (int64_t)hll_estimate(&registers));
}

static void pfmerge_command(call *c) {
    hll_registers registers = {0};
    bool any_dense = false;
    object *o;
    if (!merge_keys(c, &registers, &any_dense) || !write_hll(c, c->argv[1], &o)) return;
    buf draft = draft_of(o);
    hll_store(&draft, &registers, any_dense ? 0 : sparse_limit());
    hll_mark_stale(draft.data);
    store_draft(c, c->argv[1], o, &draft);
    journal_changed(c->db, c->argv[1], EVENT_STRING, "pfadd", 1);
    reply_ok(c->reply);
}

/* GETREG and TODENSE both leave the dense form. */
static void debug_registers(call *c, object *o) {
    hll_registers registers = {0};
    if (!hll_merge(&registers, object_string(o))) {
        call_fail(c, ERR_DAMAGED);
        return;
    }
    bool converts = !hll_is_dense(object_string(o));
    if (converts) {
        buf draft = draft_of(o);
        hll_store(&draft, &registers, 0);
        store_draft(c, c->argv[2], o, &draft);
        journal_record(c->db, c->argv[2], SIGNAL_WATCH, EVENT_STRING, NULL, 1);
    }
    if (arg_is(c, 1, "todense")) {
        reply_int(c->reply, converts);
        return;
    }
    reply_array(c->reply, HLL_REGISTERS);
    for (size_t i = 0; i < HLL_REGISTERS; i++) reply_int(c->reply, registers.at[i]);
}

static void debug_runs(call *c, slice hll) {
    if (hll_is_dense(hll)) {
        call_fail(c, "ERR HLL encoding is not sparse");
        return;
    }
    buf text = {0};
    hll_describe_runs(hll, &text);
    reply_bulk(c->reply, buf_slice(&text));
    buf_free(&text);
}

/* The key is checked before the subcommand, as in 5.0, so there is no subcommand table. */
static void pfdebug_command(call *c) {
    object *o;
    if (!write_hll(c, c->argv[2], &o)) return;
    bool needs_dense = arg_is(c, 1, "getreg") || arg_is(c, 1, "todense");
    if (!o) {
        call_fail(c, "ERR The specified key does not exist");
    } else if (!needs_dense && !arg_is(c, 1, "decode") && !arg_is(c, 1, "encoding")) {
        call_failf(c, "ERR Unknown PFDEBUG subcommand '%.*s'", SLICE_ARGS(c->argv[1]));
    } else if (c->argc != 3) {
        call_failf(c, "ERR Wrong number of arguments for the '%.*s' subcommand", SLICE_ARGS(c->argv[1]));
    } else if (needs_dense) {
        debug_registers(c, o);
    } else if (arg_is(c, 1, "decode")) {
        debug_runs(c, object_string(o));
    } else {
        reply_status(c->reply, hll_is_dense(object_string(o)) ? SLICE("dense") : SLICE("sparse"));
    }
}

/* Adds a million elements through both stored forms and to plain registers. Returns NULL or what went wrong. */
static const char *find_selftest_fault(buf *hll) {
    hll_registers expected = {0};
    uint64_t element[2] = {random_next(), 0};
    for (uint64_t added = 1, checkpoint = 1; added <= 1000000; added++) {
        element[1] = added;
        hll_offer offer = hll_offer_of((slice){(const char *)element, sizeof element});
        if (expected.at[offer.index] < offer.value) {
            expected.at[offer.index] = offer.value;
            if (!hll_raise(hll, offer, sparse_limit())) return "damaged runs";
        }
        if (added < checkpoint) continue;
        checkpoint *= 10;
        hll_registers stored = {0};
        if (!hll_merge(&stored, buf_slice(hll)) || memcmp(&stored, &expected, sizeof stored) != 0)
            return "wrong registers";
        double tolerance = 3 + 8 * 1.04 / sqrt(HLL_REGISTERS) * (double)added;
        if (fabs((double)hll_estimate(&stored) - (double)added) > tolerance) return "too big an error";
    }
    return NULL;
}

static void pfselftest_command(call *c) {
    buf hll = draft_of(NULL);
    const char *fault = find_selftest_fault(&hll);
    buf_free(&hll);
    if (fault) {
        call_failf(c, "TESTFAILED %s", fault);
    } else {
        reply_ok(c->reply);
    }
}

const command_spec hyperloglog_commands[] = {
    {"pfadd", pfadd_command, -2, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.8.9", "@write @hyperloglog @fast",
     ONE_KEY(KEY_ADDED_TO)},
    {"pfcount", pfcount_command, -2, CMD_READONLY | CMD_MAY_REPLICATE, "2.8.9", "@read @hyperloglog @slow",
     KEYS(KEY_RANGE(1, -1, 1, KEY_RW | KEY_ACCESS))},
    {"pfmerge", pfmerge_command, -2, CMD_WRITE | CMD_DENYOOM, "2.8.9", "@write @hyperloglog @slow",
     KEYS(KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT), KEY_RANGE(2, -1, 1, KEY_READ))},
    {"pfdebug", pfdebug_command, -3, CMD_WRITE, "2.8.9", "@write @hyperloglog @admin @slow @dangerous",
     KEYS(KEY_AT(2, KEY_RW | KEY_ACCESS)), SHOWN_KEYS(0, 0, 0)},
    {"pfselftest", pfselftest_command, 1, CMD_ADMIN, "2.8.9", "@hyperloglog @admin @slow @dangerous", NO_KEYS},
    {0},
};
