#include "broker/backlog.h"

#include "base/clock.h"
#include "base/mem.h"
#include "exec/blocking.h"
#include "exec/exec.h"
#include "exec/gates.h"
#include "exec/payload_wait.h"
#include "os/child.h"
#include "os/loop.h"
#include "os/memory_limit.h"
#include "stream/spill.h"
#include "stream/spill_file.h"
#include "stream/storage.h"

enum {
    SLICE_US = 250,
    BUSY_SHARE = 50,  /* beside commands, packing gets this part of the time that they take, */
    SPARE_SHARE = 25, /* and this part of the time that they leave, in which a client may be about to send more */
    QUIET_US = 5000,
    PURGE_BYTES = 512 << 10,
    RETRY_MS = 1000,
    EXCESS_SHARE = 4, /* of stream-spill-above: once that much more is in memory, the server waits for the disk */
    LEAST_EXCESS = 16 << 20,
    CACHE_SHARE = 4,
    LEAST_CACHE = 4 << 20
};

static int codec;
static int64_t spill_above;
static bool is_eager;

static const choice codecs[] = {{"lz4", CODEC_LZ4}, {"zstd", CODEC_ZSTD}, {"no", CODEC_NONE}, {0}};

static setting rows[] = {
    {"stream-compression", SETTING_CHOICE(&codec, "lz4", codecs)},
    {"stream-spill-above", SETTING_NUMBER(size, &spill_above, "0", 0, INT64_MAX)},
    {"stream-spill-eagerly", SETTING_FLAG(&is_eager, "no"), .traits = BY_NAME_ONLY},
    {0},
};

static int64_t us_since(uint64_t tick) { return (int64_t)clock_ticks_to_us(clock_ticks() - tick); }
static uint64_t bytes_in_memory(void) { return block_plain_bytes + parcel_bytes.warm; }

/* The allocator would keep the freed pages for seconds. */
static void give_memory_back(void) {
    static uint64_t most;
    if (most >= bytes_in_memory() + PURGE_BYTES) {
        mem_flush_cache();
        mem_purge();
        most = 0;
    }
    if (bytes_in_memory() > most) most = bytes_in_memory();
}

/* Packing while a child saves would only add memory, since the child holds on to the old pages. */
static int64_t pack_slice(void) {
    static uint64_t ended, commands_at, commands;
    static int64_t credit_us;
    int64_t due = storage_pack_due();
    if (likely(due > clock_now())) return due;
    if (child_running() || gate_is_closed(GATE_LOADING)) return NEVER;

    uint64_t began = clock_ticks();
    if (commands != exec_stats.commands) commands_at = began;
    commands = exec_stats.commands;
    bool is_quiet = us_since(commands_at) >= QUIET_US;
    int64_t busy_us = us_since(loop_woke_at), spare_us = max_i64(us_since(ended) - busy_us, 0);
    credit_us = is_quiet ? SLICE_US : min_i64(credit_us + busy_us / BUSY_SHARE + spare_us / SPARE_SHARE, SLICE_US);
    while (credit_us > us_since(began) && storage_pack_due() <= clock_now())
        storage_pack_step(clock_now(), (parcel_codec)codec);
    if (credit_us > 0) {
        if (is_quiet) give_memory_back();
        credit_us -= us_since(began);
    }
    ended = clock_ticks();
    return clock_now() + !is_quiet;
}

/* Data that fitted in memory only because it was compressed must load again. Where there is plenty, a fast start is
 * worth more. */
static void pack_while_loading(void) {
    static uint64_t machine;
    if (storage_pack_due() == INT64_MAX) return;
    if (!machine) {
        memory_limit limit = memory_limit_tightest("", 0);
        machine = min_u64(memory_installed(), limit.name ? limit.bytes : UINT64_MAX);
    }
    uint64_t most = settings.maxmemory ? min_u64((uint64_t)settings.maxmemory, machine) : machine;
    while (mem_used() > most / 2 && storage_pack_early(clock_now(), (parcel_codec)codec)) continue;
}

static int64_t end_turn(void) {
    if (unlikely(blocking_has_parked())) payloads_go_on();
    return pack_slice();
}

static uint64_t excess(void) {
    uint64_t staying = bytes_in_memory() - spill.leaving_bytes;
    return is_eager ? 1 : staying - min_u64(staying, (uint64_t)spill_above);
}

/* After a failed write it rests. Returns whether it has more to do at once. */
static NOINLINE bool spill_slice(void) {
    static uint64_t failures;
    static int64_t failed_at, swept_at;
    bool must_keep_up = is_eager || gate_is_closed(GATE_LOADING);
    for (uint64_t began = clock_ticks(); excess();) {
        if (failures != spill.failures) failed_at = clock_now();
        failures = spill.failures;
        if ((uint64_t)(clock_now() - failed_at) < RETRY_MS) break;
        bool is_urgent = must_keep_up || excess() > max_size((size_t)spill_above / EXCESS_SHARE, LEAST_EXCESS);
        if (!spill_has_room()) {
            spill_send(is_urgent);
            if (!spill_has_room()) return false;
        } else if (!is_urgent && us_since(began) >= SLICE_US) {
            spill_send(false);
            return true;
        } else if (!storage_spill_step((parcel_codec)codec, is_eager)) {
            if ((uint64_t)(clock_now() - swept_at) < RETRY_MS) break;
            swept_at = clock_now();
            storage_spill_anew();
        }
    }
    spill_send(is_eager);
    return false;
}

/* This runs during a load too, which therefore stays within the same memory. */
static bool flush(void) {
    if (likely(!spill_above && !is_eager && !spill.leaving_bytes && !fetch_stats.cached_bytes)) return false;
    fetch_cache_limit = is_eager ? 0 : max_size((size_t)spill_above / CACHE_SHARE, LEAST_CACHE);
    fetch_keep_from(blocking_first_ticket());
    fetch_trim();
    if (spill_above || is_eager) return spill_slice();
    spill_send(false);
    return false;
}

static void tick(void) {
    static uint64_t commands;
    parcel_frames_drop(commands == exec_stats.commands);
    commands = exec_stats.commands;
    fetch_tick();
    spill_tidy();
}

static void add_info(buf *out) {
    const struct {
        const char *name;
        unsigned long long value;
    } lines[] = {{"plain_bytes", block_plain_bytes},    {"compressed_bytes", parcel_bytes.warm},
                 {"cold_bytes", parcel_bytes.cold},     {"cold_cached_bytes", fetch_stats.cached_bytes},
                 {"spill_reads", fetch_stats.reads},    {"spill_read_errors", fetch_stats.failures},
                 {"spill_write_errors", spill.failures}};
    for (size_t i = 0; i < countof(lines); i++) buf_printf(out, "stream_%s:%llu\r\n", lines[i].name, lines[i].value);
}

const feature backlog_feature = {
    .settings = rows,
    INFO_PARTS({"Streams", add_info, .on_request = true}),
    .tick = tick,
    .end_turn = end_turn,
    .flush = flush,
    .load_step = pack_while_loading,
};
