#include "sentinel/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/rehearsal.h"
#include "client/pubsub.h"
#include "sentinel/commands.h"
#include "sentinel/config_file.h"
#include "sentinel/events.h"
#include "sentinel/names.h"
#include "sentinel/records.h"
#include "sentinel/scripts.h"
#include "wire/remote.h"
#include "wire/tls.h"

enum { SIMULATED_CRASH_STATUS = 99 };

typedef struct {
    remote remote;
    sentinel_link *link;
} dialled_link;

static sentinel *machine;

/* This clock is never set, and runs on while the machine sleeps. */
static int64_t clock_since_boot(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

sentinel *sentinel_now(void) {
    sentinel_set_clock(machine, clock_since_boot());
    return machine;
}

static sentinel_link *link_of(remote *r) {
    sentinel_now();
    return container_of(r, dialled_link, remote)->link;
}

static remote *remote_of(const sentinel_link *link) { return &((dialled_link *)link->transport)->remote; }

static void opened(remote *r) { sentinel_link_opened(link_of(r), wire_local(&r->wire).ip); }
static void pushed(remote *r, resp_cursor message) { sentinel_link_pushed(link_of(r), message); }

static void replied(remote *r, void *context, resp_cursor answer) {
    (void)context;
    sentinel_link_replied(link_of(r), answer);
}

static void lost(remote *r, const char *cause) {
    log_debug("A link of this Sentinel has ended: %s", cause);
    sentinel_link_lost(link_of(r));
}

static void hang_up(sentinel_link *link) {
    remote_close(remote_of(link));
    mem_free(link->transport);
}

static bool dial(sentinel *s, sentinel_link *link, const endpoint *to) {
    (void)s;
    dialled_link *dialled = link->transport = mem_alloc(sizeof *dialled);
    *dialled = (dialled_link){{.lost = lost, .opened = opened, .pushed = pushed}, link};
    wire_target target = {to->ip, to->port, wire_usual_source(), tls_settings.replication};
    if (remote_open(&dialled->remote, &target)) return true;
    hang_up(link);
    return false;
}

static void send_commands(sentinel_link *link, slice commands, size_t count) {
    remote_call_encoded(remote_of(link), commands, count, replied, NULL);
}

static void limit_delivery(sentinel_link *link, int64_t ms) { wire_limit_delivery(&remote_of(link)->wire, (int)ms); }

static name_status look_up(sentinel *s, const char *name, char ip[SOCKET_IP_SIZE]) {
    (void)s;
    return sentinel_names_find(name, ip);
}

static void names_changed(void) { sentinel_names_changed(sentinel_now()); }

static bool save(sentinel *s) {
    (void)s;
    return sentinel_file_save();
}

static void announce(sentinel *s, log_level level, const char *name, const char *text) {
    (void)s;
    log_line(level, "%s%s%s", name ? name : "", name ? " " : "", text);
    if (name) pubsub_publish(slice_of(name), slice_of(text), 0);
}

static void report_script(const char *event, const char *text) { announce(machine, LEVEL_WARNING, event, text); }

static script_queue scripts = {.report = report_script};

static void run_script(sentinel *s, const char *const *argv) {
    (void)s;
    script_queue_add(&scripts, argv);
}

void sentinel_reply_scripts(reply *r) { script_queue_reply(&scripts, sentinel_now()->now, r); }

static void crash(sentinel *s) {
    (void)s;
    log_warning("Sentinel CRASH because of SENTINEL simulate-failure");
    _Exit(SIMULATED_CRASH_STATUS);
}

static const sentinel_host host = {dial, send_commands, limit_delivery, hang_up, look_up,
                                   save, announce,      run_script,     crash};

static void set_up(void) {
    machine = sentinel_new(&host, NULL, clock_since_boot());
    sentinel_file_setup(machine);
}

const feature sentinel_config_feature = {.setup = set_up, .start = sentinel_file_apply};

static bool start(void) {
    if (rehearsing) return true;
    sentinel *s = sentinel_now();
    s->unsaved = false;
    if (!s->id[0]) {
        random_hex(s->id, SENTINEL_ID_DIGITS);
        if (!sentinel_save(s)) return false;
    }
    sentinel_names_start(names_changed);
    int64_t port = tls_settings.replication && tls_settings.port ? tls_settings.port : settings.port;
    sentinel_start(s, (int)port, settings.requirepass);
    return true;
}

static void tick(void) {
    script_queue_run(&scripts, sentinel_now()->now);
    sentinel_names_sweep();
}

static int64_t end_turn(void) {
    int64_t wait = sentinel_run(sentinel_now());
    return clock_now() + wait;
}

static void add_info(buf *out) {
    const sentinel *s = sentinel_now();
    buf_printf(out,
               "sentinel_masters:%zu\r\nsentinel_tilt:%d\r\nsentinel_tilt_since_seconds:%" PRId64
               "\r\nsentinel_total_tilt:%" PRId64 "\r\nsentinel_running_scripts:%zu\r\n"
               "sentinel_scripts_queue_length:%zu\r\nsentinel_simulate_failure_flags:%u\r\n",
               table_count(&s->shards_by_name), s->tilt_at != 0, s->tilt_at ? sentinel_since(s, s->tilt_at) / 1000 : -1,
               s->tilt_count, scripts.running, scripts.length, s->crash_points);
    size_t index = 0;
    chain_each (member, &s->shards) shard_add_info(shard_at(member), index++, out);
}

const feature sentinel_feature = {
    COMMAND_TABLES(sentinel_commands),
    INFO_PARTS(INFO_PART("Sentinel", add_info)),
    .start = start,
    .tick = tick,
    .end_turn = end_turn,
};
