/* The master's rules reach replicas as notes of the server: version 1 is the text of each setting, as a varint string.
 * They are kept with the keyspace, so that a snapshot without them takes them away, and a failed load does not. */
#include "broker/rule_settings.h"

#include "base/log.h"
#include "base/mem.h"
#include "broker/rule_grammar.h"
#include "config/config.h"
#include "config/setting.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "exec/pause.h"
#include "rdb/notes.h"

typedef struct {
    uint64_t serial;
    size_t size;
    char body[];
} shared_rules;

static size_t part;  /* of a keyspace: its shared_rules, or NULL for no rules */
static bool are_own; /* the settings were given rules */

/* How things stood when they were last shared. */
static struct {
    uint64_t serial;
    uint32_t generation;
    bool was_replica;
} settled;

static bool has_rules(void) { return stream_rules.for_streams.count || stream_rules.for_groups.count; }

static void settings_changed(void) {
    are_own = has_rules();
    stream_rules_changed();
}

/* No rule is a single word, so such a line is a quoted list, as CONFIG SET takes it. */
static bool add_line(const rule_kind *kind, const slice *words, size_t count, buf *problem) {
    if (count == 0) {
        buf_add_text(problem, "a rule needs a pattern and an option");
        return false;
    }
    bool ok = count == 1 ? rules_append_text(kind, kind->rules, words[0], problem)
                         : rules_append(kind, kind->rules, words, count, problem);
    if (ok) settings_changed();
    return ok;
}

static bool replace_rules(const rule_kind *kind, slice text, buf *problem) {
    rule_list fresh = {0};
    if (!rules_append_text(kind, &fresh, text, problem)) return false;
    rules_truncate(kind->rules, 0);
    *kind->rules = fresh;
    return true;
}

static bool set_rules(const rule_kind *kind, slice text, buf *problem) {
    if (!replace_rules(kind, text, problem)) return false;
    settings_changed();
    return true;
}

static void format_lines(const rule_kind *kind, buf *out) {
    for (size_t i = 0; i < kind->rules->count; i++) {
        buf_printf(out, "%s ", kind->setting);
        rule_format(&kind->rules->items[i], out);
        buf_add_char(out, '\n');
    }
}

#define DEFINE_SETTING(name, kind)                                                                                     \
    static bool name##_add(const slice *words, size_t count, buf *problem) {                                           \
        return add_line(&rule_kinds[kind], words, count, problem);                                                     \
    }                                                                                                                  \
    static bool name##_set(slice value, buf *problem) { return set_rules(&rule_kinds[kind], value, problem); }         \
    static void name##_get(buf *value) { rules_format(rule_kinds[kind].rules, value); }                                \
    static void name##_rewrite(buf *lines) { format_lines(&rule_kinds[kind], lines); }                                 \
    static custom_setting name = {name##_add, name##_set, name##_get, name##_rewrite};

DEFINE_SETTING(stream_policy, RULES_FOR_STREAMS)
DEFINE_SETTING(group_policy, RULES_FOR_GROUPS)

static slice shared_body(void) {
    const shared_rules *shared = live_keyspace.parts[part];
    return shared ? (slice){shared->body, shared->size} : SLICE("\0\0");
}

static uint64_t shared_serial(void) {
    const shared_rules *shared = live_keyspace.parts[part];
    return shared ? shared->serial : 0;
}

static void keep(keyspace *into, slice body) {
    static uint64_t serial;
    mem_free(into->parts[part]);
    into->parts[part] = NULL;
    if (body.len == RULE_KINDS) return; /* empty texts */
    shared_rules *shared = into->parts[part] = mem_alloc(sizeof *shared + body.len);
    *shared = (shared_rules){++serial, body.len};
    copy_bytes(shared->body, body.ptr, body.len);
}

static void take_masters_rules(void) {
    reader r = reader_over(shared_body());
    for (const rule_kind *kind = rule_kinds; kind < rule_kinds + RULE_KINDS; kind++) {
        buf problem = {0};
        if (!replace_rules(kind, varint_read_string(&r), &problem))
            log_warning("Cannot take the master's %s: %s", kind->setting, buf_text(&problem));
        buf_free(&problem);
    }
    stream_rules_changed();
}

static void add_own_rules(buf *body) {
    for (size_t i = 0; i < RULE_KINDS; i++) {
        buf text = {0};
        rules_format(rule_kinds[i].rules, &text);
        varint_add_string(body, buf_slice(&text));
        buf_free(&text);
    }
}

static void write_notes(note_writer *w) {
    if (!role_is_replica()) {
        if (has_rules()) add_own_rules(&w->bytes);
    } else if (shared_serial()) {
        buf_add_slice(&w->bytes, shared_body());
    }
}

static const char *apply_notes(keyspace *into, slice notes) {
    slice body = slice_from(notes, 1);
    reader r = reader_over(body);
    for (size_t i = 0; i < RULE_KINDS; i++) varint_read_string(&r);
    if (r.failed || reader_left(&r)) return "the stream policies' notes are damaged";
    if (!into) return NULL;
    keep(into, body);
    /* At once, since a promotion may be the next command. */
    if (into == &live_keyspace && role_is_replica()) rule_settings_share();
    return NULL;
}

static const server_notes rule_notes = {{"stream-rules", 1}, write_notes, .apply = apply_notes};

static void tell_replicas(bool was_promoted) {
    buf body = {0};
    add_own_rules(&body);
    bool is_news = !slice_equal(buf_slice(&body), shared_body()) || (was_promoted && has_rules());
    keep(&live_keyspace, buf_slice(&body));
    if (is_news && journal_wants_effects()) {
        buf echo = {0};
        note_begin_echo(&echo, &rule_notes.kind, NULL);
        buf_add_slice(&echo, buf_slice(&body));
        resp_add_command(journal_begin_effect(live_db(0), TO_REPLICAS), WORDS(SLICE("ECHO"), buf_slice(&echo)));
        buf_free(&echo);
        commit_all();
    }
    buf_free(&body);
}

void rule_settings_share(void) {
    bool is_replica = role_is_replica();
    if (likely(settled.serial == shared_serial() && settled.generation == stream_rules.generation &&
               settled.was_replica == is_replica)) {
        return;
    }
    if (!is_replica) {
        if (pause_is_on()) return;
        tell_replicas(settled.was_replica);
    } else if (!are_own) {
        take_masters_rules();
    }
    settled.serial = shared_serial();
    settled.generation = stream_rules.generation;
    settled.was_replica = is_replica;
}

void rule_settings_setup(void) {
    static setting rows[] = {{NULL, SETTING_CUSTOM(&stream_policy)}, {NULL, SETTING_CUSTOM(&group_policy)}, {0}};
    for (size_t i = 0; i < RULE_KINDS; i++) rows[i].name = rule_kinds[i].setting;
    config_add_settings(rows);
    part = keyspace_define_part(mem_free);
    notes_define(&rule_notes);
}
