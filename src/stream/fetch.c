#include "stream/fetch.h"

#include <errno.h>

#include "base/log.h"
#include "base/mem.h"
#include "os/file.h"
#include "stream/spill_file.h"

enum { LANES = 4, BLOCKS_AHEAD = 4, DAMAGED = -1 };

typedef struct fetched_parcel {
    job job;
    parcel *parcel; /* which it holds only while the job runs */
    chain by_use;   /* once it is read */
    chain awaited;  /* while it is not, if a demand has asked */
    uint64_t first_demand, last_demand;
    uint64_t spared_until; /* a tick: whoever has asked for it may take a moment to come back */
    int error;
    uint8_t bytes[];
} fetched_parcel;

uint64_t fetch_misses;
fetch_census fetch_stats;
size_t fetch_cache_limit;

static chain cache, awaited;
static uint64_t demand, ticks, kept_from = UINT64_MAX;
static bool is_demanding, may_wait;
static fetch_outcome outcome;
static int last_error;
static bool is_failing;

/* Read for a walk that has announced nothing, such as a snapshot, which then takes no more memory than this. */
static fetched_parcel *in_passing;

const char *fetch_problem(void) {
    return last_error == DAMAGED ? "a block does not match its checksum" : strerror(last_error);
}

static void read_parcel(job *j) {
    fetched_parcel *f = container_of(j, fetched_parcel, job);
    const parcel *p = f->parcel;
    f->error = file_read_at(spill_fd, f->bytes, parcel_size(p), p->place);
    if (!f->error && parcel_sum(0, f->bytes, parcel_size(p)) != p->checksum) f->error = DAMAGED;
}

static void discard(fetched_parcel *f) {
    if (!f) return;
    if (f == in_passing) in_passing = NULL;
    if (f == f->parcel->fetched) f->parcel->fetched = NULL;
    fetch_stats.cached_bytes -= parcel_size(f->parcel);
    chain_remove(&f->by_use);
    mem_free(f);
}

void fetch_forget(parcel *p) {
    discard(p->fetched);
    if (in_passing && in_passing->parcel == p) discard(in_passing);
}

/* A failure is kept only for whoever has asked. */
static void conclude_read(job *j) {
    fetched_parcel *f = container_of(j, fetched_parcel, job);
    parcel *p = f->parcel;
    chain_remove(&f->awaited);
    chain_append(&cache, &f->by_use);
    if (f->last_demand) f->spared_until = ticks + 2;
    if (f->error && !f->last_demand) discard(f);
    parcel_release(p);
}

static fetched_parcel *prepare(parcel *p) {
    fetched_parcel *f = mem_try_realloc(NULL, sizeof *f + parcel_size(p));
    if (!f) return NULL;
    *f = (fetched_parcel){{.work = read_parcel, .done = conclude_read}, .parcel = p};
    fetch_stats.reads++;
    fetch_stats.cached_bytes += parcel_size(p);
    return f;
}

static void start_read(parcel *p) {
    static job_lane lanes[LANES];
    p->fetched = prepare(p);
    if (!p->fetched) return;
    p->references++;
    job_start(&lanes[fetch_stats.reads % LANES], &p->fetched->job);
}

static const uint8_t *miss(fetch_outcome why) {
    fetch_misses++;
    if (is_demanding && why > outcome) outcome = why;
    return NULL;
}

/* For one that has been read, or NULL if there was no memory. A failure is reported once, and then tried anew. */
static const uint8_t *bytes_of(fetched_parcel *f) {
    if (f && !f->error) {
        is_failing = false;
        return f->bytes;
    }
    last_error = f ? f->error : ENOMEM;
    discard(f);
    fetch_stats.failures++;
    if (!is_failing) log_warning("Cannot read from the stream spill file: %s", fetch_problem());
    is_failing = true;
    return miss(FETCH_FAILED);
}

/* Through the cache, where it then stays for this demand. */
static const uint8_t *need(parcel *p) {
    if (outcome == FETCH_FAILED) return miss(FETCH_FAILED);
    if (!p->fetched && may_wait) start_read(p);
    if (!p->fetched && !may_wait && (p->fetched = prepare(p))) read_parcel(&p->fetched->job);
    fetched_parcel *f = p->fetched;
    if (!f) return bytes_of(NULL);
    f->last_demand = demand + !demand;
    if (!may_wait) job_wait(&f->job);
    if (!job_is_running(&f->job)) {
        chain_remove(&f->by_use);
        chain_append(&cache, &f->by_use);
        f->spared_until = 0;
        return bytes_of(f);
    }
    if (!chain_is_linked(&f->awaited)) {
        f->first_demand = demand;
        chain_append(&awaited, &f->awaited);
    }
    return miss(FETCH_UNDER_WAY);
}

/* A child comes here too, for whom a running job never ends. */
const uint8_t *fetch_bytes(parcel *p) {
    const fetched_parcel *f = p->fetched;
    if (may_wait || outcome == FETCH_FAILED) return need(p);
    if (f && !job_is_running(&f->job) && !f->error) return f->bytes;
    if (in_passing && in_passing->parcel == p) return in_passing->bytes;
    discard(in_passing);
    in_passing = prepare(p);
    if (in_passing) read_parcel(&in_passing->job);
    return bytes_of(in_passing);
}

void fetch_trim(void) {
    for (chain *link; fetch_stats.cached_bytes > fetch_cache_limit && (link = chain_first(&cache));) {
        fetched_parcel *f = container_of(link, fetched_parcel, by_use);
        if (f->last_demand >= kept_from || f->spared_until > ticks) break;
        discard(f);
    }
    if (fetch_stats.cached_bytes > fetch_cache_limit) discard(in_passing);
}

void fetch_tick(void) { ticks++; }

void fetch_begin(bool waits) {
    fetch_trim();
    demand++;
    is_demanding = true;
    may_wait = waits;
    outcome = FETCH_DONE;
}

fetch_outcome fetch_end(void) {
    fetch_outcome result = outcome;
    is_demanding = may_wait = false;
    outcome = FETCH_DONE;
    return result;
}

fetch_outcome fetch_outcome_so_far(void) { return outcome; }
uint64_t fetch_demand(void) { return demand; }
void fetch_keep_from(uint64_t first) { kept_from = first; }

uint64_t fetch_first_unmet(void) {
    return chain_is_empty(&awaited) ? UINT64_MAX
                                    : container_of(chain_first(&awaited), fetched_parcel, awaited)->first_demand;
}

static parcel *cold_parcel_of(const stream_block *b) {
    parcel *p = block_parcel(b);
    return p && parcel_is_cold(p) ? p : NULL;
}

static bool need_block(const stream_block *b) { return !cold_parcel_of(b) || need(cold_parcel_of(b)); }

bool fetch_need_entry_slowly(const stream *s, stream_id id) {
    stream_cursor at = stream_seek(s, id);
    return !at.block || !cold_parcel_of(at.block) || !stream_has_id(&at, id) || need_block(at.block);
}

/* Moves over those of the `*count` entries that lie in one block, which becomes the cursor's. */
static bool pass_block(stream_cursor *at, uint64_t *count) {
    stream_id id;
    if (!*count || !stream_step(at, &id)) return false;
    const stream_block *b = at->block;
    if (--*count) *count -= min_u64(*count, b->live - block_live_before(b, at->index));
    at->index = b->count;
    return true;
}

bool fetch_need_next(stream_cursor at, uint64_t count) {
    bool has_all = true;
    while (fetch_may_be_needed() && pass_block(&at, &count)) has_all &= need_block(at.block);
    return has_all;
}

void fetch_ahead(stream_cursor at, uint64_t count) {
    while (pass_block(&at, &count)) continue;
    for (int i = 0; i < BLOCKS_AHEAD && at.block && stream_cursor_enter_next_block(&at); i++) {
        parcel *p = cold_parcel_of(at.block);
        if (p && !p->fetched && parcel_size(p) <= fetch_cache_limit / BLOCKS_AHEAD) start_read(p);
    }
}
