/* Sequences of commands, one a line, from several clients; a line may start with a client's digit.
 * Every reply must be well-formed, an error must change nothing, and replaying the effects must give the same data. */
#include "base/mem.h"
#include "base/panic.h"
#include "base/words.h"
#include "data_driver.h"
#include "db/keyspace.h"
#include "exec/blocking.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "persist/aof_replay.h"

enum { CLIENTS = 3, REPLY_LIMIT = 1 << 20, MOST_LINES = 60, MOST_DIGITS = 5 };

static buf effects;

static void keep_effect(slice bytes) { buf_add_slice(&effects, bytes); }
static void ignore_client(client *c) { (void)c; }

static client_link_state no_link(const client *c) {
    (void)c;
    return (client_link_state){0};
}

static socket_address no_address(const client *c) {
    (void)c;
    return (socket_address){0};
}

static bool is_one_of(const command *cmd, const char *const *names) {
    for (; *names; names++) {
        if (strcmp(cmd->top->spec.name, *names) == 0) return true;
    }
    return false;
}

/* Leaves out what reaches beyond the data, and what may rightly take unbounded time or half a gigabyte. */
static bool is_in_scope(const command *cmd, const word_list *words) {
    static const char *const outside[] = {"eval", "evalsha", "script", "migrate", "wait", "lolwut", "memory", NULL};
    static const char *const sized[] = {"setrange", "setbit", "bitfield", NULL};
    if (!cmd) return true;
    if ((cmd->spec.flags & CMD_ADMIN) || is_one_of(cmd, outside)) return false;
    for (size_t i = 2; i < words->count && is_one_of(cmd, sized); i++) {
        if (words->items[i].len > MOST_DIGITS && words->items[i].len < 12) return false;
    }
    return true;
}

static void require_whole_replies(slice rest) {
    for (int64_t owed = 0; rest.len || owed;) {
        const char *end = memmem(rest.ptr, rest.len, "\r\n", 2);
        require(end && end > rest.ptr && !memchr(rest.ptr, '\n', (size_t)(end - rest.ptr)));
        char mark = rest.ptr[0];
        int64_t number = 0;
        if (strchr("$=*~>%:", mark))
            require(num_parse_i64((slice){rest.ptr + 1, (size_t)(end - rest.ptr - 1)}, &number));
        require(strchr("$=*~>%:+-_#,", mark));
        rest = slice_from(rest, (size_t)(end - rest.ptr) + 2);
        if (owed) owed--;
        if (strchr("*~>%", mark) && number > 0) owed += mark == '%' ? 2 * number : number;
        if (strchr("$=", mark) && number >= 0) {
            require((size_t)number + 2 <= rest.len &&
                    slice_starts_with(slice_from(rest, (size_t)number), SLICE("\r\n")));
            rest = slice_from(rest, (size_t)number + 2);
        }
    }
}

static void run_line(client clients[CLIENTS], slice line, word_list *words) {
    bool addressed = line.len && line.ptr[0] >= '0' && line.ptr[0] < '0' + CLIENTS;
    client *c = &clients[addressed ? line.ptr[0] - '0' : 0];
    if (!words_split(words, slice_from(line, addressed)) || words->count == 0) return;
    request r = {
        .argv = words->items, .argc = words->count, .command = exec_find_command(c, words->items, words->count)};
    if (!is_in_scope(r.command, words)) return;
    blocking_finish(c);
    c->reply.out.len = 0;
    c->reply.overflowed = false;
    size_t effects_before = effects.len;
    exec_begin_batch();
    exec_request(c, &r);
    if (c->reply.overflowed) return;
    require(c->reply.out.len || (c->flags & (CLIENT_BLOCKED | CLIENT_CLOSING)));
    require_whole_replies(buf_slice(&c->reply.out));
    if (slice_starts_with(buf_slice(&c->reply.out), SLICE("-"))) require(effects.len == effects_before);
}

static buf whole_state(void) {
    buf state = {0};
    buf_add_slice(&state, data_run(WORDS(SLICE("DEBUG"), SLICE("DIGEST"))));
    uint64_t streams = 0;
    key_iterator it = {0};
    for (const object *o; (o = db_next(live_db(0), &it));) {
        if (o->type == TYPE_STREAM)
            streams += hash_bytes(data_run(WORDS(SLICE("DEBUG"), SLICE("STREAM-STATE"), object_key(o))));
    }
    buf_add(&state, &streams, sizeof streams);
    return state;
}

static void require_replay_is_equal(void) {
    buf live = whole_state();
    bool newer;
    require(aof_replay_file(data_as_file(buf_slice(&effects)), &newer) && !newer);
    buf replayed = whole_state();
    require(slice_equal(buf_slice(&live), buf_slice(&replayed)));
    buf_free(&live);
    buf_free(&replayed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const client_transport transport = {
        .attend = ignore_client, .describe = no_link, .local_address = no_address};
    data_reset();
    data_run(WORDS(
        SLICE("CONFIG"), SLICE("SET"), SLICE("stream-policy"), SLICE("q due-field at"), SLICE("stream-group-policy"),
        SLICE(
            "q g order-by k max-deliveries 2 redeliver-after 1s retry-after 1s redeliver-on-close 1s max-pending 3")));
    effect_sink sink = {keep_effect, -1};
    commit_set_sink(TO_AOF, &sink);
    client clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        client_init(&clients[i], &transport, 0);
        clients[i].reply.limit = REPLY_LIMIT;
    }
    word_list words = {0};
    slice rest = {(const char *)data, size};
    for (size_t lines = 0; rest.len && lines < MOST_LINES; lines++) {
        const char *newline = memchr(rest.ptr, '\n', rest.len);
        slice line = {rest.ptr, newline ? (size_t)(newline - rest.ptr) : rest.len};
        run_line(clients, line, &words);
        rest = slice_from(rest, min_size(line.len + 1, rest.len));
    }
    words_free(&words);
    for (size_t i = 0; i < CLIENTS; i++) client_destroy(&clients[i]);
    commit_set_sink(TO_AOF, NULL);
    require_replay_is_equal();
    buf_free(&effects);
    return 0;
}
