#include "persist/loading.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/reclaim.h"
#include "exec/exec.h"
#include "exec/feature.h"
#include "exec/gates.h"
#include "rdb/format.h"

enum { PAUSE_EVERY_US = 5000, LOG_EVERY_US = 2000000 };

static struct {
    uint64_t total, done, file_start, file_size;
    int64_t started_at, started_us, paused_us, logged_us;
} load;

static struct {
    int writer_major;
    bool later_format, other_file;
} met;

static void (*on_pause)(void);
static void (*on_progress)(double percent, double seconds);

void loading_on_progress(void (*report)(double percent, double seconds)) { on_progress = report; }

void loading_on_pause(void (*keep_alive)(void)) { on_pause = keep_alive; }

void loading_begin(uint64_t total_bytes) {
    clock_refresh();
    memset(&load, 0, sizeof load);
    load.total = total_bytes;
    load.started_at = clock_now() / 1000;
    load.started_us = load.paused_us = load.logged_us = clock_monotonic_us();
    gate_set(GATE_LOADING, true);
}

static double seconds_so_far(void) { return (double)(clock_monotonic_us() - load.started_us) / 1e6; }
static double percent_done(void) { return load.total ? 100.0 * (double)load.done / (double)load.total : 0; }

static void advance(uint64_t offset) {
    reclaim_finish(); /* nothing else frees what a replay deletes */
    features_load_step();
    int64_t now = clock_monotonic_us();
    load.done = load.file_start + offset;
    if (now - load.logged_us >= LOG_EVERY_US) {
        log_notice("Loading: %.0f%% of %" PRIu64 " bytes", percent_done(), load.total);
        if (on_progress) on_progress(percent_done(), seconds_so_far());
        load.logged_us = now;
    }
    if (now - load.paused_us < PAUSE_EVERY_US) return;
    if (on_pause) on_pause();
    exec_yield();
    load.paused_us = clock_monotonic_us();
}

void loading_follow(rdb_in *in) {
    load.file_start += load.file_size;
    load.file_size = in->size;
    in->progress = advance;
}

double loading_end(void) {
    features_load_step();
    gate_set(GATE_LOADING, false);
    return seconds_so_far();
}

void loading_note_snapshot(const rdb_summary *summary) {
    met.writer_major = summary->writer_major;
    met.later_format |= summary->version > RDB_VERSION;
}

void loading_note_later_format(void) { met.later_format = true; }
void loading_note_other_file(void) { met.other_file = true; }
int loading_writer_major(void) { return met.writer_major; }
bool loading_met_later_format(void) { return met.later_format; }
bool loading_chose_other_file(void) { return met.other_file; }

void loading_info(buf *out) {
    if (!gate_is_closed(GATE_LOADING)) return;
    double percent = percent_done();
    buf_printf(out,
               "loading_start_time:%" PRId64 "\r\nloading_total_bytes:%" PRIu64 "\r\nloading_loaded_bytes:%" PRIu64
               "\r\nloading_loaded_perc:%.2f\r\nloading_eta_seconds:%.0f\r\n",
               load.started_at, load.total, load.done, percent,
               percent > 0 && percent <= 100 ? seconds_so_far() * (100 - percent) / percent : 1);
}
