#include "repl/link.h"

#include <inttypes.h>

#include "base/log.h"
#include "db/keyspace.h"
#include "exec/gates.h"
#include "exec/pause.h"
#include "net/net.h"
#include "repl/adopt.h"
#include "repl/confirm/node.h"
#include "repl/download.h"
#include "repl/history.h"
#include "repl/timing.h"
#include "repl/upstream.h"
#include "resp/reader.h"
#include "wire/dial.h"
#include "wire/tls.h"

enum { READ_SIZE = 256 * 1024, MAX_ANSWER = 64 * 1024, FIRST_RETRY_MS = 100, LAST_RETRY_MS = 1000 };
enum { LONGEST_BACK_OFF_MS = 5 * 60 * 1000 };

/* In the order in which they are passed. A handshake state is named after the request whose answer is due. */
typedef enum {
    LINK_OFF,
    LINK_RESTING,
    LINK_CONNECTING,
    LINK_PING,
    LINK_AUTH,
    LINK_PORT,
    LINK_ADDRESS,
    LINK_CAPABILITIES,
    LINK_VALKEY_FORMAT,
    LINK_VERSION,
    LINK_STANDING,
    LINK_PSYNC,
    LINK_SNAPSHOT_HEADER,
    LINK_SNAPSHOT,
    LINK_LOADING,
    LINK_UP
} link_state;

static struct {
    link_state state;
    wire wire; /* handed to net/ once the link is up */
    buf input;
    download download;
    repl_position offered; /* by FULLRESYNC */
    bool knows_version;
    int64_t heard_at, spoke_at, retry_at, retry_ms; /* timing_now */
    int64_t back_off_ms; /* after the last snapshot that could not be used; 0 once the link has come up */
    offer_state offer;
    uint64_t attempts, attempts_in_all, input_bytes;
    int64_t up_since, down_seconds;
    int64_t down_since; /* Unix seconds; 0 if it was never up */
} master = {.wire.watch.fd = -1};

static void rest(void) {
    if (master.offer == OFFER_UNSENT) master.offer = OFFER_REFUSED;
    if (master.offer == OFFER_SENT) master.offer = OFFER_UNANSWERED;
    /* A master that has been out of reach may come back as another version, on the same data. */
    if (master.state <= LINK_PSYNC) master.knows_version = false;
    wire_close(&master.wire);
    buf_free(&master.input);
    download_discard(&master.download);
    master.state = LINK_RESTING;
    master.retry_at = timing_now() + master.retry_ms;
    master.retry_ms = min_i64(max_i64(2 * master.retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
}

/* Each snapshot costs the master a fork, and one that could not be stored or loaded will most likely fail again. */
static void back_off(void) {
    master.back_off_ms = min_i64(max_i64(2 * master.back_off_ms, LAST_RETRY_MS), LONGEST_BACK_OFF_MS);
    master.retry_ms = master.back_off_ms;
    log_notice("The next synchronization is tried in %" PRId64 " seconds", master.back_off_ms / 1000);
}

static void connection_lost(void) {
    log_warning("Connection with master lost.");
    gate_set(GATE_MASTER_DOWN, true);
    master.down_since = clock_now() / 1000;
    if (timing_passed(master.heard_at, 1)) master.retry_ms = 0; /* a link that breaks at once must not spin */
    rest();
}

static void come_up(void) {
    master.state = LINK_UP;
    master.knows_version = true;
    master.back_off_ms = 0;
    master.up_since = clock_now() / 1000;
    if (master.down_since) master.down_seconds += master.up_since - master.down_since;
    gate_set(GATE_MASTER_DOWN, false);
    upstream_attach(&master.wire, buf_slice(&master.input), connection_lost);
    buf_free(&master.input);
}

/* Requests */

static void ask(link_state awaiting, const slice *words, size_t count) {
    buf request = {0};
    resp_add_command(&request, words, count);
    master.state = awaiting;
    /* Everything before it has been answered, so the socket has room. */
    if (wire_write(&master.wire, buf_slice(&request)) != (ssize_t)request.len) {
        log_warning("Sending command to master in replication handshake: %s", wire_error(&master.wire));
        rest();
    }
    buf_free(&request);
}

static slice format_number(char digits[NUM_INT_SIZE], uint64_t number) {
    return (slice){digits, (size_t)(num_format_u64(digits, number) - digits)};
}

static bool offer_is_out(void) { return master.offer == OFFER_SENT || master.offer == OFFER_UNANSWERED; }

static void ask_psync(void) {
    const repl_position *position = upstream_position();
    char digits[NUM_INT_SIZE];
    slice words[] = {SLICE("PSYNC"), SLICE("?"), SLICE("-1"), SLICE("FAILOVER")};
    if (!position) {
        log_notice("Partial resynchronization not possible (no cached master)");
    } else if (fitness_begin_repair()) {
        log_notice("Asking for a full synchronization, since this replica lacks a write");
    } else {
        log_notice("Trying a partial resynchronization (request %s:%" PRIu64 ").", position->id, position->offset + 1);
        words[1] = slice_of(position->id);
        words[2] = format_number(digits, position->offset + 1);
    }
    if (master.offer == OFFER_UNSENT) master.offer = OFFER_SENT;
    ask(LINK_PSYNC, words, countof(words) - !offer_is_out());
}

size_t link_login(slice words[LINK_LOGIN_WORDS]) {
    if (!settings.masterauth[0]) return 0;
    size_t count = 0;
    words[count++] = SLICE("AUTH");
    if (settings.masteruser[0]) words[count++] = slice_of(settings.masteruser);
    words[count++] = slice_of(settings.masterauth);
    return count;
}

int link_own_port(void) {
    if (settings.replica_announce_port) return (int)settings.replica_announce_port;
    return (int)(tls_settings.replication && tls_settings.port ? tls_settings.port : settings.port);
}

static void ask_standing(void) {
    buf introduction = {0};
    node_introduce(&introduction);
    ask(LINK_STANDING, WORDS(SLICE("REPLCONF"), SLICE("follower"), buf_slice(&introduction)));
    buf_free(&introduction);
}

/* Sends the first request of the handshake that is needed after the one just answered. */
static void ask_next(void) {
    char digits[NUM_INT_SIZE];
    link_state done = master.state;
    if (done < LINK_PING) {
        ask(LINK_PING, WORDS(SLICE("PING")));
    } else if (done < LINK_AUTH && settings.masterauth[0]) {
        slice words[LINK_LOGIN_WORDS];
        ask(LINK_AUTH, words, link_login(words));
    } else if (done < LINK_PORT) {
        ask(LINK_PORT,
            WORDS(SLICE("REPLCONF"), SLICE("listening-port"), format_number(digits, (uint64_t)link_own_port())));
    } else if (done < LINK_ADDRESS && settings.replica_announce_ip[0]) {
        ask(LINK_ADDRESS, WORDS(SLICE("REPLCONF"), SLICE("ip-address"), slice_of(settings.replica_announce_ip)));
    } else if (done < LINK_CAPABILITIES) {
        ask(LINK_CAPABILITIES, WORDS(SLICE("REPLCONF"), SLICE("capa"), SLICE("eof"), SLICE("capa"), SLICE("psync2")));
    } else if (done < LINK_VALKEY_FORMAT) {
        /* Valkey sends no snapshot with field expiries unless told that its format is read. Others refuse this. */
        ask(LINK_VALKEY_FORMAT, WORDS(SLICE("REPLCONF"), SLICE("version"), SLICE("9.1.0")));
    } else if (done < LINK_VERSION && upstream_position() && !master.knows_version) {
        /* The version decides what the master's words mean, and without a snapshot nothing else would tell it. */
        ask(LINK_VERSION, WORDS(SLICE("INFO"), SLICE("server")));
    } else if (done < LINK_STANDING && confirm_is_on()) {
        ask_standing();
    } else {
        ask_psync();
    }
}

/* Answers. Each of these returns false if the attempt is over. */

static bool starts(slice answer, const char *text) { return slice_starts_with(answer, slice_of(text)); }

static bool take_pong(slice answer) {
    if (starts(answer, "+") || starts(answer, "-NOAUTH") || starts(answer, "-NOPERM") ||
        starts(answer, "-NOREPLICAS") || starts(answer, "-ERR operation not permitted")) {
        log_notice("Master replied to PING, replication can continue...");
        return true;
    }
    log_warning("Error reply to PING from master: '%.*s'", SLICE_ARGS(answer));
    return false;
}

static void take_version(slice info) {
    const slice field = SLICE("redis_version:");
    const char *found = memmem(info.ptr, info.len, field.ptr, field.len);
    const char *digits = found ? found + field.len : NULL;
    const char *dot = digits ? memchr(digits, '.', (size_t)(info.ptr + info.len - digits)) : NULL;
    int64_t major;
    const slice ours = SLICE("\nfreshet_version:");
    if (memmem(info.ptr, info.len, ours.ptr, ours.len)) {
        upstream_set_master_version(5); /* whatever `redis-compat` makes it claim */
    } else if (dot && num_parse_i64((slice){digits, (size_t)(dot - digits)}, &major) && major > 0 && major < INT_MAX) {
        upstream_set_master_version((int)major);
    } else {
        log_notice("(Non critical) Master does not tell its version: %.*s", SLICE_ARGS(info));
    }
}

static bool parse_id(slice text, char id[REPL_ID_DIGITS + 1]) {
    if (!history_id_is_valid(text)) return false;
    *copy_bytes(id, text.ptr, text.len) = '\0';
    return true;
}

/* `terms` is "<id> <offset>". */
static bool take_full_resync(slice terms) {
    int64_t offset;
    if (terms.len <= REPL_ID_DIGITS || terms.ptr[REPL_ID_DIGITS] != ' ' ||
        !parse_id((slice){terms.ptr, REPL_ID_DIGITS}, master.offered.id) ||
        !num_parse_i64(slice_from(terms, REPL_ID_DIGITS + 1), &offset) || offset < 0) {
        log_warning("Master replied with wrong +FULLRESYNC syntax.");
        return false;
    }
    master.offered.offset = (uint64_t)offset;
    log_notice("Full resync from master: %s:%" PRId64, master.offered.id, offset);
    master.state = LINK_SNAPSHOT_HEADER;
    return true;
}

/* `terms` is " <id>" or nothing. */
static bool take_continue(slice terms) {
    char id[REPL_ID_DIGITS + 1];
    if (!upstream_position() || (terms.len && !parse_id(slice_from(terms, 1), id))) {
        log_warning("Master replied with a +CONTINUE that fits no request of ours.");
        return false;
    }
    log_notice("Successful partial resynchronization with master.");
    log_notice("MASTER <-> REPLICA sync: Master accepted a Partial Resynchronization.");
    upstream_continue(terms.len ? id : NULL);
    come_up();
    return true;
}

static void take_answer_to_offer(slice answer) {
    bool took_it_earlier =
        master.offer == OFFER_UNANSWERED && starts(answer, "-ERR PSYNC FAILOVER can't be sent to a master");
    master.offer = starts(answer, "+") || took_it_earlier ? OFFER_TAKEN : OFFER_REFUSED;
}

static bool take_psync_answer(slice answer) {
    if (offer_is_out()) take_answer_to_offer(answer);
    if (starts(answer, "+FULLRESYNC ")) return take_full_resync(slice_from(answer, strlen("+FULLRESYNC ")));
    if (starts(answer, "+CONTINUE")) return take_continue(slice_from(answer, strlen("+CONTINUE")));
    if (starts(answer, "-NOMASTERLINK") || starts(answer, "-LOADING")) {
        log_notice("Master is currently unable to PSYNC but should be in the future: %.*s", SLICE_ARGS(answer));
    } else {
        log_warning("Unexpected reply to PSYNC from master: %.*s", SLICE_ARGS(answer));
    }
    return false;
}

static bool take_snapshot_header(slice header) {
    master.state = LINK_SNAPSHOT;
    if (download_begin(&master.download, header)) return true;
    back_off();
    return false;
}

static bool take_answer(slice answer) {
    switch (master.state) {
    case LINK_PSYNC: return take_psync_answer(answer);
    case LINK_SNAPSHOT_HEADER: return take_snapshot_header(answer);
    case LINK_PING:
        if (!take_pong(answer)) return false;
        break;
    case LINK_AUTH:
        if (!starts(answer, "-")) break;
        log_warning("Unable to AUTH to MASTER: %.*s", SLICE_ARGS(answer));
        return false;
    case LINK_STANDING:
        if (!node_may_follow(answer)) return false;
        break;
    case LINK_VALKEY_FORMAT: break;
    case LINK_VERSION: take_version(answer); break;
    default:
        if (starts(answer, "-")) log_notice("(Non critical) Master refused a REPLCONF: %.*s", SLICE_ARGS(answer));
    }
    ask_next();
    return true;
}

/* The first answer in `input`: a line with its mark, or the text of INFO. A snapshot's header is only a line, although
 * it looks like the start of a string. */
static resp_status cut_answer(slice *input, slice *answer) {
    /* A master that is busy with our snapshot sends blank lines. */
    while (starts(*input, "\n") || starts(*input, "\r\n")) *input = slice_from(*input, 1);
    if (master.state != LINK_VERSION || !starts(*input, "$")) return resp_cut_line(input, answer);
    size_t size;
    resp_status status = resp_measure(*input, MAX_ANSWER, &(resp_progress){0}, &size);
    if (status != RESP_WHOLE) return status;
    resp_item info = resp_next(&(resp_cursor){input->ptr});
    *answer = info.kind == RESP_STRING ? info.text : SLICE("");
    *input = slice_from(*input, size);
    return RESP_WHOLE;
}

static bool awaits_answer(void) { return master.state >= LINK_PING && master.state <= LINK_SNAPSHOT_HEADER; }

static bool take_answers(void) {
    buf answer = {0}; /* a copy, since taking it may end the attempt or hand the input on */
    bool ok = true;
    resp_status status = RESP_WHOLE;
    while (ok && status == RESP_WHOLE && awaits_answer()) {
        slice rest = buf_slice(&master.input), text = SLICE("");
        status = cut_answer(&rest, &text);
        answer.len = 0;
        buf_add_slice(&answer, text);
        buf_drop_front(&master.input, master.input.len - rest.len);
        if (status == RESP_WHOLE) ok = take_answer(buf_slice(&answer));
    }
    buf_free(&answer);
    if (status == RESP_MALFORMED) log_warning("Bad protocol from MASTER: an answer in the handshake is not RESP");
    if (status == RESP_TOO_BIG) {
        log_warning("Bad protocol from MASTER: an answer in the handshake is longer than %d bytes", MAX_ANSWER);
    }
    return ok && status <= RESP_INCOMPLETE;
}

static bool take_input(void) {
    if (!take_answers()) return false;
    if (master.state != LINK_SNAPSHOT) return true;
    download_status status = download_take(&master.download, &master.input);
    if (status == DOWNLOAD_WHOLE) {
        master.state = LINK_LOADING;
        wire_want(&master.wire, 0);
    }
    if (status == DOWNLOAD_FAILED) back_off();
    return status != DOWNLOAD_FAILED;
}

/* The connection */

static bool finish_connecting(void) {
    if (!wire_is_connected(&master.wire) || !wire_want(&master.wire, LOOP_READ)) {
        log_warning("Error condition on socket for SYNC: %s", wire_error(&master.wire));
        return false;
    }
    ask_next();
    return true;
}

static bool receive(void) {
    ssize_t size = wire_read(&master.wire, buf_room(&master.input, READ_SIZE), READ_SIZE);
    if (size == WIRE_LATER) return true;
    if (size < 0) {
        log_warning("I/O error trying to sync with MASTER: %s", wire_error(&master.wire));
        return false;
    }
    master.input.len += (size_t)size;
    net_stats.input_bytes += (uint64_t)size;
    master.input_bytes += (uint64_t)size;
    return take_input();
}

static void wire_ready(wire *w, unsigned events) {
    (void)w;
    (void)events;
    master.heard_at = timing_now();
    if (!(master.state == LINK_CONNECTING ? finish_connecting() : receive())) rest();
}

wire_target link_target(const char *host, int port) {
    return (wire_target){.host = host, .port = port, .source = wire_usual_source(), .tls = tls_settings.replication};
}

static void connect_to_master(void) {
    log_notice("Connecting to MASTER %s:%" PRId64, settings.master_host, settings.master_port);
    master.attempts++;
    master.attempts_in_all++;
    wire_target target = link_target(settings.master_host, (int)settings.master_port);
    if (!wire_connect(&master.wire, &target, wire_ready) || !wire_want(&master.wire, LOOP_WRITE)) {
        log_warning("Unable to connect to MASTER: %s", wire_error(&master.wire));
        rest();
        return;
    }
    log_notice("MASTER <-> REPLICA sync started");
    master.state = LINK_CONNECTING;
    master.heard_at = timing_now();
}

static void disconnect(void) {
    if (upstream_client()) client_close(upstream_client());
    master.retry_ms = master.back_off_ms = 0;
    rest();
    master.offer = OFFER_NONE;
    master.attempts = 0;
}

void link_start(void) {
    disconnect();
    fitness_forget_repairs();
    master.knows_version = false;
    gate_set(GATE_MASTER_DOWN, true);
}

void link_stop(void) {
    disconnect();
    master.state = LINK_OFF;
    master.down_since = 0;
    gate_set(GATE_MASTER_DOWN, false);
}

void link_hurry(void) { master.retry_at = 0; }
void link_offer_role(void) { master.offer = OFFER_UNSENT; }
offer_state link_offer_state(void) { return master.offer; }

static int64_t idle_seconds(const client *c) { return max_i64(clock_now() - c->active_at, 0) / 1000; }

void link_tick(void) {
    if (master.state == LINK_UP) {
        /* During CLIENT PAUSE the master is not read, which is not its fault. */
        if (pause_is_on()) upstream_client()->active_at = clock_now();
        if (idle_seconds(upstream_client()) > settings.repl_timeout) {
            log_warning("MASTER timeout: no data nor PING received...");
            client_close(upstream_client());
        } else if (fitness_repair_is_due()) {
            client_close(upstream_client());
        } else if (timing_repeat(&master.spoke_at, 1)) {
            upstream_acknowledge();
        }
    } else if (master.state > LINK_RESTING && master.state < LINK_LOADING &&
               timing_passed(master.heard_at, settings.repl_timeout + 1)) {
        log_warning("%s", master.state < LINK_SNAPSHOT_HEADER
                              ? "Timeout connecting to the MASTER..."
                              : "Timeout receiving bulk data from MASTER... If the problem persists try to set the "
                                "'repl-timeout' parameter in redis.conf to a larger value.");
        rest();
    }
}

/* A failure to send shows as soon as the link is up. */
void link_keep_alive(void) {
    if (master.state != LINK_LOADING) return;
    if (timing_repeat(&master.spoke_at, 1)) wire_write(&master.wire, SLICE("\n"));
}

static void load_snapshot(void) {
    log_notice("MASTER <-> REPLICA sync: Loading DB in memory");
    rdb_summary summary;
    master.download.open = false;
    master.spoke_at = timing_now();
    adoption outcome = adopt_snapshot(&master.download.draft, &summary, link_keep_alive);
    if (outcome != ADOPTED) {
        log_warning("Failed trying to load the MASTER synchronization DB from disk. The old data %s.",
                    outcome == ADOPTION_KEPT_OLD_DATA ? "stays" : "is gone");
        if (outcome == ADOPTION_LEFT_NOTHING) {
            upstream_forget();
            master.down_since = 0;
        }
        back_off();
        rest();
        return;
    }
    master.offered.db = keyspace_has_db(summary.position.stream_db) ? summary.position.stream_db : 0;
    upstream_set_master_version(summary.writer_major);
    upstream_restart(&master.offered);
    log_notice("MASTER <-> REPLICA sync: Finished with success");
    come_up();
}

void link_finish_turn(void) {
    if (master.state == LINK_RESTING && timing_now() >= master.retry_at) connect_to_master();
    if (master.state == LINK_LOADING) load_snapshot();
}

const char *link_state_name(void) {
    if (master.state <= LINK_RESTING) return "connect";
    if (master.state == LINK_CONNECTING) return "connecting";
    if (master.state <= LINK_PSYNC) return "handshake";
    return master.state == LINK_UP ? "connected" : "sync";
}

static void add_transfer_info(buf *out) {
    const download *d = &master.download;
    bool begun = master.state > LINK_SNAPSHOT_HEADER;
    int64_t total = begun ? (int64_t)d->size : -1, read = begun ? (int64_t)d->draft.size : 0;
    buf_printf(out, "master_sync_total_bytes:%" PRId64 "\r\nmaster_sync_read_bytes:%" PRId64 "\r\n", total, read);
    buf_printf(out, "master_sync_left_bytes:%" PRId64 "\r\n", total - read);
    buf_printf(out, "master_sync_perc:%.2f\r\n", total > 0 ? 100.0 * (double)read / (double)total : 0);
    buf_printf(out, "master_sync_last_io_seconds_ago:%" PRId64 "\r\n", (timing_now() - master.heard_at) / 1000);
}

void link_info(buf *out) {
    const client *c = upstream_client();
    bool syncing = !c && master.state > LINK_PSYNC;
    uint64_t offset = upstream_position() ? upstream_position()->offset : 1;
    int64_t now = clock_now() / 1000;
    buf_printf(out, "master_link_status:%s\r\n", c ? "up" : "down");
    buf_printf(out, "master_last_io_seconds_ago:%" PRId64 "\r\n", c ? idle_seconds(c) : -1);
    buf_printf(out, "master_sync_in_progress:%d\r\n", syncing);
    buf_printf(out, "slave_read_repl_offset:%" PRIu64 "\r\n", offset + upstream_unapplied_bytes());
    buf_printf(out, "slave_repl_offset:%" PRIu64 "\r\n", fitness_whole_offset(offset));
    buf_printf(out, "master_current_sync_attempts:%" PRIu64 "\r\n", master.attempts);
    buf_printf(out, "master_total_sync_attempts:%" PRIu64 "\r\n", master.attempts_in_all);
    if (syncing) add_transfer_info(out);
    /* If it was never up, this counts from 1970, which is what keeps Sentinel from promoting an empty replica. */
    if (!c) buf_printf(out, "master_link_down_since_seconds:%" PRId64 "\r\n", now - master.down_since);
    if (c) buf_printf(out, "master_link_up_since_seconds:%" PRId64 "\r\n", now - master.up_since);
    buf_printf(out, "total_disconnect_time_sec:%" PRId64 "\r\n",
               master.down_seconds + (c || !master.down_since ? 0 : now - master.down_since));
}

uint64_t link_input_bytes(void) { return master.input_bytes + upstream_input_bytes; }

void link_stats_info(buf *out) { buf_printf(out, "total_net_repl_input_bytes:%" PRIu64 "\r\n", link_input_bytes()); }

void link_reset_stats(void) { master.input_bytes = upstream_input_bytes = 0; }
