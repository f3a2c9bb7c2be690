#include "repl/history.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/random.h"
#include "exec/commit.h"
#include "repl/split.h"

enum { MIN_BACKLOG_SIZE = 16 * 1024 };

static struct {
    char id[REPL_ID_DIGITS + 1];
    char previous_id[REPL_ID_DIGITS + 1]; /* "" if there is none */
    uint64_t previous_end;
    shared_buffer bytes;
    bool shared, records_effects, in_transaction;
    uint64_t chatter_start, chatter_end; /* the latest run of commands that change no data */
    void (*grown)(void);
} history;

static void append_effect(slice command) {
    const slice multi = SLICE("*1\r\n$5\r\nMULTI\r\n");
    if (unlikely(command.len >= SPLIT_LEAST_SIZE)) {
        split_command(command, history.in_transaction, history_append);
        return;
    }
    if (unlikely(command.len <= multi.len)) history.in_transaction = slice_equal(command, multi); /* or it is EXEC */
    history_append(command);
}

static effect_sink sink = {.write = append_effect, .selected_db = -1};

static void connect_sink(void) {
    sink.selected_db = -1;
    commit_set_sink(TO_REPLICAS, history.shared && history.records_effects ? &sink : NULL);
}

static void restart(uint64_t offset, bool shared) {
    shared_buffer_restart(&history.bytes, offset);
    commit_replication_offset = offset;
    history.shared = shared;
    history.chatter_start = history.chatter_end = offset;
    history_disown();
    connect_sink();
}

void history_setup(void (*grown)(void)) {
    history.grown = grown;
    history.records_effects = true;
    history_disown();
}

const char *history_id(void) { return history.id; }
uint64_t history_offset(void) { return history.bytes.end; }
bool history_is_shared(void) { return history.shared; }
bool history_records_effects(void) { return history.records_effects; }

repl_position history_position(void) {
    repl_position position = {.offset = history_offset(), .db = sink.selected_db < 0 ? 0 : sink.selected_db};
    memcpy(position.id, history.id, sizeof position.id);
    return position;
}

bool history_id_is_valid(slice id) {
    for (size_t i = 0; i < id.len; i++) {
        if (!isalnum((unsigned char)id.ptr[i])) return false;
    }
    return id.len == REPL_ID_DIGITS;
}

void history_begin(void) { restart(history_offset(), true); }
void history_end(void) { restart(history_offset(), false); }

void history_adopt(const repl_position *position) {
    restart(position->offset, true);
    memcpy(history.id, position->id, sizeof history.id);
}

void history_rename(const char *id) {
    memcpy(history.previous_id, history.id, sizeof history.id);
    history.previous_end = history_offset();
    if (id) {
        memcpy(history.id, id, sizeof history.id);
    } else {
        random_hex(history.id, REPL_ID_DIGITS);
    }
    log_warning("Setting secondary replication ID to %s, valid up to offset: %" PRIu64 ". New replication ID is %s",
                history.previous_id, history.previous_end + 1, history.id);
}

void history_disown(void) {
    random_hex(history.id, REPL_ID_DIGITS);
    history.previous_id[0] = '\0';
}

void history_record_effects(bool on) {
    history.records_effects = on;
    connect_sink();
}

void history_append(slice bytes) {
    size_t memory = history.bytes.memory;
    shared_buffer_append(&history.bytes, bytes);
    commit_replication_offset = history.bytes.end;
    if (unlikely(history.bytes.memory != memory)) history_trim();
    history.grown();
}

uint64_t history_data_end(void) {
    return history_offset() == history.chatter_end ? history.chatter_start : history_offset();
}

static void append_chatter(slice command) {
    history.chatter_start = history_data_end();
    history.chatter_end = history_offset() + command.len;
    history_append(command);
}

void history_ping(void) { append_chatter(SLICE("*1\r\n$4\r\nPING\r\n")); }
void history_ask_for_acks(void) { append_chatter(SLICE("*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n")); }

void history_skip(size_t size) {
    shared_buffer_restart(&history.bytes, history_offset() + size);
    commit_replication_offset = history.bytes.end;
}

static uint64_t backlog_size(void) { return (uint64_t)max_i64(settings.repl_backlog_size, MIN_BACKLOG_SIZE); }

static uint64_t backlog_start(void) {
    uint64_t held = history_offset() - shared_buffer_start(&history.bytes);
    return history_offset() - (held < backlog_size() ? held : backlog_size());
}

void history_follow_snapshot(shared_reader *r) {
    sink.selected_db = -1;
    history_follow_from(r, history_offset());
}

static bool is_id(slice id, const char *own) { return own[0] && slice_equal(id, slice_of(own)); }

const char *history_refusal(slice id, uint64_t offset) {
    if (!is_id(id, history.id)) {
        if (!is_id(id, history.previous_id)) return "Replication ID mismatch";
        if (offset > history.previous_end) return "the replica went on with the previous master";
    }
    if (offset > history_offset()) return "the replica is ahead of this server";
    return history.shared && offset >= backlog_start() ? NULL : "lack of backlog";
}

void history_follow_from(shared_reader *r, uint64_t offset) { shared_reader_open(r, &history.bytes, offset); }

void history_trim(void) { shared_buffer_trim(&history.bytes, backlog_start()); }

size_t history_memory(void) { return history.bytes.memory; }
size_t history_backlog_bytes(void) { return (size_t)min_i64((int64_t)history_memory(), (int64_t)backlog_size()); }

void history_info(buf *out) {
    bool has_previous = history.previous_id[0] != '\0';
    buf_printf(out, "master_replid:%s\r\n", history.id);
    buf_printf(out, "master_replid2:%s\r\n",
               has_previous ? history.previous_id : "0000000000000000000000000000000000000000");
    buf_printf(out, "master_repl_offset:%" PRIu64 "\r\n", history_offset());
    buf_printf(out, "second_repl_offset:%" PRId64 "\r\n", has_previous ? (int64_t)(history.previous_end + 1) : -1);
    buf_printf(out, "repl_backlog_active:%d\r\n", history.shared);
    buf_printf(out, "repl_backlog_size:%" PRIu64 "\r\n", backlog_size());
    buf_printf(out, "repl_backlog_first_byte_offset:%" PRIu64 "\r\n", history.shared ? backlog_start() + 1 : 0);
    buf_printf(out, "repl_backlog_histlen:%" PRIu64 "\r\n", history_offset() - backlog_start());
}
