#include "repl/fitness.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/panic.h"
#include "exec/command.h"
#include "exec/gates.h"
#include "repl/options.h"
#include "repl/timing.h"

enum { FIRST_PAUSE_MS = 10 * 1000, LONGEST_PAUSE_MS = 3600 * 1000 };

static struct {
    bool has_gap, stopped;
    uint64_t gap_offset, stop_offset;
    int64_t gap_since, may_repair_at, pause_ms; /* timing_now */
    uint64_t failures;
} state;

fitness fitness_at(uint64_t offset) {
    if (state.has_gap) return UNFIT_GAP;
    if (gate_is_closed(GATE_AOF_FAILED) && !repl_options.ignore_disk_errors) return UNFIT_DISK;
    return state.stopped && state.stop_offset == offset ? UNFIT_STOPPED : FIT;
}

const char *fitness_name(fitness f) {
    static const char *const names[] = {
        [FIT] = "fit", [UNFIT_GAP] = "missed-write", [UNFIT_DISK] = "disk-error", [UNFIT_STOPPED] = "stopped"};
    return names[f];
}

bool fitness_has_gap(void) { return state.has_gap; }
uint64_t fitness_whole_offset(uint64_t offset) { return state.has_gap ? state.gap_offset : offset; }

static void report(const request_args *words, slice cause, uint64_t offset) {
    state.failures++;
    slice subject = words->count > 1 ? words->items[1] : SLICE("");
    log_warning("== CRITICAL == This replica could not apply '%.*s %.*s' from its master, after offset %" PRIu64
                ": %.*s",
                SLICE_ARGS(words->items[0]), SLICE_ARGS(subject), offset, SLICE_ARGS(cause));
    if (repl_options.on_failure != ON_FAILURE_GO_ON) {
        panic("A command of the master failed, and propagation-error-behavior says to stop");
    }
}

static bool mentions(slice text, const char *part) { return memmem(text.ptr, text.len, part, strlen(part)) != NULL; }

/* Masters before 7.0 may send a script itself. One that wrote and then failed there does both here too. */
static bool failed_on_master_too(const request_args *words, slice cause) {
    if (!slice_is(words->items[0], "eval") && !slice_is(words->items[0], "evalsha")) return false;
    static const char *const ours_alone[] = {"NOSCRIPT", "Error compiling script", "Unknown Redis command",
                                             "not enough memory", "lua-memory-limit"};
    for (size_t i = 0; i < countof(ours_alone); i++) {
        if (mentions(cause, ours_alone[i])) return false;
    }
    /* Local writes can make a script fail that the master ran whole. */
    return settings.replica_read_only;
}

/* Many modules replicate a command whatever its outcome. Only a clash with a local key is known to be ours. */
static bool is_modules_own_error(const request_args *words, slice cause) {
    const command *cmd = command_find_for_replay(words->items[0]);
    return cmd && cmd->spec.extension && (settings.replica_read_only || !mentions(cause, "WRONGTYPE"));
}

void fitness_note_failure(const request_args *words, slice cause, uint64_t offset) {
    if (is_modules_own_error(words, cause)) {
        log_verbose("The master's '%.*s' ended in an error: %.*s", SLICE_ARGS(words->items[0]), SLICE_ARGS(cause));
        return;
    }
    report(words, cause, offset);
    if (state.has_gap || failed_on_master_too(words, cause)) return;
    log_warning("This replica lacks a write. Until a full sync it confirms nothing, and its priority is 0");
    state.has_gap = true;
    state.gap_offset = offset;
    state.gap_since = timing_now();
    if (state.gap_since - state.may_repair_at > LONGEST_PAUSE_MS) state.pause_ms = 0;
}

void fitness_note_stop(const request_args *words, slice cause, uint64_t offset) {
    report(words, cause, offset);
    state.stopped = true;
    state.stop_offset = offset;
}

static bool may_repair(void) { return state.has_gap && timing_now() >= state.may_repair_at; }

/* Failures come in runs, so even the first repair waits for their end. */
bool fitness_repair_is_due(void) { return may_repair() && timing_now() - state.gap_since >= FIRST_PAUSE_MS; }

bool fitness_begin_repair(void) {
    if (!may_repair()) return false;
    state.pause_ms = min_i64(max_i64(2 * state.pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    state.may_repair_at = timing_now() + state.pause_ms;
    return true;
}

void fitness_forget_repairs(void) { state.may_repair_at = state.pause_ms = 0; }
void fitness_restore(void) { state.has_gap = state.stopped = false; }

uint64_t fitness_failure_count(void) { return state.failures; }
void fitness_reset_stats(void) { state.failures = 0; }
