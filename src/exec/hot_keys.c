#include "exec/hot_keys.h"

#include <sys/resource.h>

#include "base/mem.h"
#include "base/random.h"
#include "os/timer.h"

static hot_keys_session *session;

static void time_is_up(timer *t) {
    (void)t;
    hot_keys_stop();
}

static timer end = {.fire = time_is_up};

static int64_t ms_of(struct timeval t) { return t.tv_sec * 1000 + t.tv_usec / 1000; }

static hot_moment this_moment(void) {
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    return (hot_moment){clock_now(), ms_of(used.ru_utime), ms_of(used.ru_stime)};
}

const hot_keys_session *hot_keys(void) {
    if (session && session->is_active) session->ended = this_moment();
    return session;
}

void hot_keys_forget(void) {
    for (size_t i = 0; session && i < HOT_METRICS; i++) ranking_clear(&session->of[i].keys);
    mem_free(session);
    session = NULL;
}

void hot_keys_start(const hot_keys_plan *plan) {
    hot_keys_forget();
    session = mem_alloc(sizeof *session);
    *session = (hot_keys_session){.plan = *plan, .began = this_moment(), .is_active = true};
    for (size_t i = 0; i < HOT_METRICS; i++) session->of[i].keys = ranking_empty();
    if (plan->duration_seconds) timer_after(&end, plan->duration_seconds * 1000);
    client_flag_all(CLIENT_METERED, true);
}

void hot_keys_stop(void) {
    session->ended = this_moment();
    session->is_active = false;
    timer_cancel(&end);
    client_flag_all(CLIENT_METERED, false);
}

typedef struct {
    key_visitor visitor;
    const call *call;
    size_t count, first;
    uint64_t share[HOT_METRICS];
} key_walk;

static void count_key(key_visitor *visitor, size_t at, unsigned access) {
    key_walk *walk = container_of(visitor, key_walk, visitor);
    if (!(access & KEY_NOT_KEY) && !walk->count++) walk->first = at;
}

static void charge_key(key_visitor *visitor, size_t at, unsigned access) {
    const key_walk *walk = container_of(visitor, key_walk, visitor);
    for (size_t i = 0; i < HOT_METRICS && !(access & KEY_NOT_KEY); i++) {
        if (session->plan.wants[i]) ranking_add(&session->of[i].keys, walk->call->argv[at], (int64_t)walk->share[i]);
    }
}

/* A command's keys share its cost equally. */
static void charge(const call *c, const uint64_t cost[HOT_METRICS]) {
    const hot_keys_plan *plan = &session->plan;
    key_walk walk = {{count_key}, .call = c};
    command_visit_keys(c->command, c->argv, c->argc, &walk.visitor);
    if (!walk.count) return;
    bool in_slots = !plan->has_slots || plan->slots[slot_of(c->argv[walk.first])];
    bool sampled = in_slots && random_below((uint64_t)plan->sample_ratio) == 0;
    for (size_t i = 0; i < HOT_METRICS; i++) {
        session->of[i].all += cost[i];
        if (in_slots) session->of[i].in_slots += cost[i];
        if (sampled) session->of[i].sampled += cost[i];
        walk.share[i] = cost[i] / walk.count;
    }
    walk.visitor = (key_visitor){charge_key};
    if (sampled) command_visit_keys(c->command, c->argv, c->argc, &walk.visitor);
}

static size_t request_bytes(const call *c) {
    if (c->woken) return 0;
    size_t bytes = c->raw.len;
    for (size_t i = 0; !c->raw.len && i < c->argc; i++) bytes += c->argv[i].len + 1;
    return bytes;
}

void hot_keys_run(call *c) {
    size_t reply_start = c->reply->out.len;
    uint64_t began = clock_ticks();
    c->command->spec.handler(c);
    if (!session || !session->is_active || !command_has_keys(c->command)) return;
    uint64_t ran = clock_ticks();
    size_t reply_bytes = max_size(c->reply->out.len, reply_start) - reply_start;
    charge(c, (const uint64_t[]){[HOT_CPU] = ran - began, [HOT_NET] = request_bytes(c) + reply_bytes});
    session->own_ticks += clock_ticks() - ran;
}
