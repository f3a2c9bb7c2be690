#include "exec/feature.h"

#include "base/mem.h"
#include "base/panic.h"
#include "base/rehearsal.h"

static const feature *const *features;
static size_t count;

/* Those with work in each turn, so that the others cost the loop nothing. Both end with NULL. */
static const feature **enders, **flushers;

static void list_turn_takers(void) {
    const feature **ender = enders = mem_zalloc((count + 1) * sizeof *enders);
    const feature **flusher = flushers = mem_zalloc((count + 1) * sizeof *flushers);
    for (size_t i = 0; i < count; i++) {
        if (features[i]->end_turn) *ender++ = features[i];
        if (features[count - 1 - i]->flush) *flusher++ = features[count - 1 - i];
    }
}

void features_setup(const feature *const *list) {
    require(!features);
    for (features = list; features[count]; count++) {
        const feature *f = features[count];
        for (const command_spec *const *table = f->commands; table && *table; table++) commands_register(*table);
        if (f->settings) config_add_settings(f->settings);
        for (const setting_hook *h = f->setting_hooks; h && h->name; h++) config_on_change(h->name, h->apply);
        if (f->setup) f->setup();
    }
    list_turn_takers();
}

size_t feature_count(void) { return count; }
const feature *feature_at(size_t index) { return features[index]; }

bool features_start(void) {
    for (size_t i = 0; i < count; i++) {
        if (features[i]->start && !features[i]->start()) return false;
    }
    return true;
}

void features_tick(void) {
    for (size_t i = 0; i < count; i++) {
        if (features[i]->tick) features[i]->tick();
    }
}

int64_t features_end_turn(void) {
    int64_t due = NEVER;
    for (const feature **f = enders; *f; f++) due = min_i64(due, (*f)->end_turn());
    return due;
}

bool features_flush(void) {
    bool more = false;
    for (const feature **f = flushers; *f; f++) more |= (*f)->flush();
    return more;
}

void features_load_step(void) {
    for (size_t i = 0; i < count; i++) {
        if (features[i]->load_step) features[i]->load_step();
    }
}

bool features_may_stop(shutdown_saving saving) {
    for (size_t i = count; i-- > 0;) {
        if (features[i]->may_stop && !features[i]->may_stop(saving)) return false;
    }
    return true;
}

void features_stop(void) {
    if (rehearsing) return; /* the socket file and the rest belong to the running server */
    for (size_t i = count; i-- > 0;) {
        if (features[i]->stop) features[i]->stop();
    }
}

void features_reset_stats(void) {
    for (size_t i = 0; i < count; i++) {
        if (features[i]->reset_stats) features[i]->reset_stats();
    }
}

size_t features_exempt_memory(void) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        if (features[i]->exempt_memory) total += features[i]->exempt_memory();
    }
    return total;
}
