/* COMMAND DOCS: the entries of the manual, as trees of arguments. */
#include <ctype.h>

#include "base/panic.h"
#include "cmd/admin/command_manual.h"
#include "cmd/admin/command_views.h"

/* A map whose size is known only at its end. */
typedef struct {
    reply *reply;
    reply_opening opening;
    size_t pairs;
} open_map;

static open_map map_open(reply *r) { return (open_map){r, reply_open(r, SHAPE_MAP, 1), 0}; }
static void map_close(const open_map *m) { reply_close(m->reply, m->opening, m->pairs); }

/* Returns where the value goes. */
static reply *map_add(open_map *m, const char *name) {
    m->pairs++;
    reply_text(m->reply, name);
    return m->reply;
}

typedef struct {
    reply *reply;
    const char *at;
    size_t keys_seen, key_specs;
} syntax_reader;

static bool take(syntax_reader *s, char mark) {
    bool found = *s->at == mark;
    s->at += found;
    return found;
}

static slice take_word(syntax_reader *s) {
    bool quoted = take(s, '\'');
    slice word = {s->at, strcspn(s->at, quoted ? "'" : " :=<>()[]|+*")};
    s->at += word.len + quoted;
    return word;
}

static const char *take_type(syntax_reader *s) {
    static const char letters[] = "kidpt", *const names[] = {"key", "integer", "double", "pattern", "unix-time"};
    if (take(s, '<')) return "oneof";
    if (take(s, '(')) return "block";
    return take(s, ':') ? names[strchr(letters, *s->at++) - letters] : "string";
}

static void describe_bare_word(open_map *m, slice word) {
    buf name = {0};
    for (size_t i = 0; i < word.len; i++) buf_add_char(&name, ascii_lower(word.ptr[i]));
    reply_bulk(map_add(m, "name"), buf_slice(&name));
    reply_text(map_add(m, "type"), "pure-token");
    reply_bulk(map_add(m, "display_text"), buf_slice(&name));
    buf_free(&name);
}

static void reply_arguments(syntax_reader *s);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the manual's brackets */
static void describe_operand(syntax_reader *s, open_map *m) {
    slice name = take_word(s);
    const char *type = take_type(s);
    reply_bulk(map_add(m, "name"), name);
    reply_text(map_add(m, "type"), type);
    if (strcmp(type, "oneof") == 0 || strcmp(type, "block") == 0) {
        map_add(m, "arguments");
        reply_arguments(s);
        require(take(s, '>') || take(s, ')'));
        return;
    }
    reply_bulk(map_add(m, "display_text"), name);
    if (strcmp(type, "key") == 0 && s->key_specs)
        reply_int(map_add(m, "key_spec_index"), (int64_t)min_size(s->keys_seen++, s->key_specs - 1));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void reply_argument(syntax_reader *s) {
    open_map m = map_open(s->reply);
    bool optional = take(s, '[');
    slice word = islower((unsigned char)*s->at) ? (slice){0} : take_word(s);
    if (!word.ptr || take(s, '=')) {
        describe_operand(s, &m);
    } else {
        describe_bare_word(&m, word);
    }
    if (word.ptr) reply_bulk(map_add(&m, "token"), word);
    bool word_repeats = take(s, '*'), repeats = word_repeats || take(s, '+');
    require(!optional || take(s, ']'));
    if (optional || repeats) reply_set(map_add(&m, "flags"), (size_t)optional + repeats + word_repeats);
    if (optional) reply_status(s->reply, SLICE("optional"));
    if (repeats) reply_status(s->reply, SLICE("multiple"));
    if (word_repeats) reply_status(s->reply, SLICE("multiple_token"));
    map_close(&m);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void reply_arguments(syntax_reader *s) {
    reply_opening list = reply_open(s->reply, SHAPE_ARRAY, 1);
    size_t count = 0;
    do {
        reply_argument(s);
        count++;
    } while (take(s, ' ') || take(s, '|'));
    reply_close(s->reply, list, count);
}

/* NULL if there is none. What the manual lacks altogether is a module's. */
static const manual_entry *find_entry(const command *cmd, const char **group) {
    const char *current = NULL;
    *group = "module";
    for (const manual_entry *e = command_manual; e->name || e->summary; e++) {
        if (!e->name) current = e->summary;
        if (e->name && strcmp(e->name, cmd->top->full_name) == 0) *group = current;
        if (e->name && strcmp(e->name, cmd->full_name) == 0) return e;
    }
    return NULL;
}

static const char *summary_of(const command *cmd, const manual_entry *entry) {
    if (entry && entry->summary) return entry->summary;
    const char *after_arguments = cmd->spec.help ? strstr(cmd->spec.help, "-- ") : NULL;
    if (after_arguments) return after_arguments + strlen("-- ");
    return strcmp(cmd->spec.name, "help") == 0 ? "List the subcommands." : "";
}

static void describe(open_map *m, const command *cmd) {
    const char *group;
    const manual_entry *entry = find_entry(cmd, &group);
    reply_text(map_add(m, "summary"), summary_of(cmd, entry));
    /* Clients compare it with a version. */
    reply_text(map_add(m, "since"), isdigit((unsigned char)*cmd->spec.since) ? cmd->spec.since : "5.0.0");
    reply_text(map_add(m, "group"), group);
    if (!entry || !*entry->arguments) return;
    syntax_reader s = {map_add(m, "arguments"), entry->arguments, 0, command_key_spec_count(cmd)};
    reply_arguments(&s);
    require(*s.at == '\0');
}

void reply_command_docs(reply *r, const command *cmd) {
    open_map m = map_open(r);
    describe(&m, cmd);
    if (cmd->subcommand_count) reply_map(map_add(&m, "subcommands"), cmd->subcommand_count);
    for (size_t i = 0; i < cmd->subcommand_count; i++) {
        reply_text(r, cmd->subcommands[i].full_name);
        open_map sub = map_open(r);
        describe(&sub, &cmd->subcommands[i]);
        map_close(&sub);
    }
    map_close(&m);
}
