#include "exec/command.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/panic.h"
#include "config/compat.h"
#include "exec/call.h"

enum { LEAST_INDEX_BITS = 10 };

/* A name's first and last eight bytes in lower case: with its length, that is all of nearly any name. */
typedef struct {
    uint64_t head, tail;
    size_t len;
    command *command;
} index_slot;

/* The rows in use, and after them the withdrawn ones, which queued commands and clients may still point to. */
static command **commands;
static size_t count, withdrawn, id_limit;
static struct {
    index_slot *slots;
    size_t mask;
    unsigned shift;
} by_public_name;
static bool any_renamed;

/* Lowers the ASCII capitals among eight bytes. */
ALWAYS_INLINE uint64_t lower_eight(uint64_t bytes) {
    const uint64_t each = UINT64_C(0x0101010101010101);
    uint64_t low = bytes & each * 0x7f;
    uint64_t capitals = (low + each * (0x80 - 'A')) & ~(low + each * (0x7f - 'Z')) & ~bytes & each * 0x80;
    return bytes | capitals >> 2;
}

ALWAYS_INLINE index_slot summarize(slice name) {
    if (name.len <= 8) return (index_slot){.head = lower_eight(load_le_partial(name.ptr, name.len)), .len = name.len};
    return (index_slot){lower_eight(load_le64(name.ptr)), lower_eight(load_le64(name.ptr + name.len - 8)), name.len,
                        NULL};
}

ALWAYS_INLINE size_t home_of(const index_slot *name) {
    return (size_t)((name->head ^ name->tail >> 7) * UINT64_C(0x9e3779b97f4a7c15) >> by_public_name.shift);
}

static NOINLINE bool same_name(slice a, slice b) {
    if (a.len != b.len) return false;
    for (size_t i = 0; i < a.len; i++) {
        if (ascii_lower(a.ptr[i]) != ascii_lower(b.ptr[i])) return false;
    }
    return true;
}

command *command_find(slice name) {
    index_slot wanted = summarize(name);
    for (size_t at = home_of(&wanted);; at = (at + 1) & by_public_name.mask) {
        const index_slot *slot = &by_public_name.slots[at];
        if (likely(slot->head == wanted.head && slot->tail == wanted.tail && slot->len == wanted.len) &&
            (name.len <= 16 || same_name(name, slot->command->public_name))) {
            return slot->command;
        }
        if (!slot->command) return NULL;
    }
}

static void index_command(command *cmd) {
    if (cmd->public_name.len == 0) return;
    index_slot slot = summarize(cmd->public_name);
    slot.command = cmd;
    size_t at = home_of(&slot);
    while (by_public_name.slots[at].command) at = (at + 1) & by_public_name.mask;
    by_public_name.slots[at] = slot;
}

/* At most a third of the slots are used, so that a search is nearly always one probe. */
static void rebuild_index(void) {
    unsigned bits = LEAST_INDEX_BITS;
    while ((size_t)1 << bits <= 3 * count + 1) bits++;
    mem_free(by_public_name.slots);
    by_public_name.slots = mem_zalloc(sizeof(index_slot) << bits);
    by_public_name.mask = ((size_t)1 << bits) - 1;
    by_public_name.shift = 64 - bits;
    for (size_t i = 0; i < count; i++) index_command(commands[i]);
}

static category_set parse_categories(const char *text) {
    category_set all = 0;
    while ((text = strchr(text, '@'))) {
        text++;
        category_set one = category_find((slice){text, strcspn(text, " ")});
        require(one);
        all |= one;
    }
    return all;
}

static const char *join_names(const command *top, const command_spec *sub) {
    buf name = {0};
    buf_printf(&name, "%s|%s", top->spec.name, sub->name);
    return buf_text(&name);
}

static void init_row(command *cmd, const command_spec *spec, command *top) {
    const key_spec *first = &spec->keys[0];
    size_t least = (size_t)abs(spec->arity), most = spec->arity > 0 ? least : spec->most_words;
    bool reaches_data = (spec->flags & (CMD_WRITE | CMD_READONLY)) && !(spec->flags & CMD_ADMIN);
    require(spec->find_keys || !first->access || (first->start && !first->after));
    *cmd = (command){.spec = *spec,
                     .top = top,
                     .least_words = least,
                     .spare_words = (most ? most : SIZE_MAX / 2) - least,
                     .id = id_limit++,
                     .full_name = top == cmd ? spec->name : join_names(top, spec),
                     .public_name = slice_of(spec->name),
                     .categories = parse_categories(spec->categories),
                     .after_5_0 = strverscmp(spec->since, "5.1") > 0,
                     .leads_with_key =
                         first->start == 1 && !first->counted && !first->after && first->access != KEY_NOT_KEY,
                     .touches_data = reaches_data || (first->access && !(first->access & KEY_NOT_KEY))};
    bool is_script = (spec->flags & (CMD_NOSCRIPT | CMD_SCRIPT_MAY_CALL)) == CMD_NOSCRIPT;
    bool follows_patterns = spec->keys[1].access && !spec->keys[1].start;
    cmd->reads_only_its_keys = (spec->flags & CMD_READONLY) && first->access && !is_script && !follows_patterns;
    cmd->has_one_key = cmd->leads_with_key && first->last == 1 && !spec->keys[1].access && !spec->find_keys;
    /* A module may reach any key, whatever it declares. */
    cmd->touches_data |= spec->extension != NULL;
    cmd->reads_only_its_keys &= !spec->extension;
    if (!spec->handler) cmd->spec.handler = call_fail_subcommand;
}

static command *new_row(const command_spec *spec) {
    size_t subs = 0;
    while (spec->subcommands && spec->subcommands[subs].name) subs++;
    command *cmd = mem_realloc_array(NULL, 1 + subs, sizeof *cmd);
    init_row(cmd, spec, cmd);
    cmd->subcommands = cmd + 1;
    cmd->subcommand_count = subs;
    for (size_t i = 0; i < subs; i++) init_row(&cmd->subcommands[i], &spec->subcommands[i], cmd);
    return cmd;
}

void commands_register(const command_spec *specs) {
    for (; specs->name; specs++) {
        if (3 * count >= by_public_name.mask) rebuild_index();
        require(!command_find(slice_of(specs->name)));
        commands = (command **)mem_realloc_array((void *)commands, count + withdrawn + 1, sizeof(command *));
        if (withdrawn) commands[count + withdrawn] = commands[count];
        commands[count] = new_row(specs);
        index_command(commands[count++]);
    }
}

void command_withdraw(command *cmd) {
    size_t at = 0;
    while (commands[at] != cmd) at++;
    memmove((void *)&commands[at], (void *)&commands[at + 1], (--count - at) * sizeof(command *));
    commands[count] = cmd;
    withdrawn++;
    rebuild_index();
}

const char *command_rename(slice from, slice to) {
    command *cmd = command_find(from), *holder = command_find(to);
    if (!cmd) return "No such command in rename-command";
    if (holder && holder != cmd) return "Target command name already exists";
    if (cmd->public_name.ptr != cmd->spec.name) mem_free((char *)cmd->public_name.ptr);
    cmd->public_name = (slice){slice_dup(to), to.len};
    any_renamed = true;
    rebuild_index();
    return NULL;
}

command *command_find_for_replay(slice name) {
    command *found = command_find(name);
    if (likely(!any_renamed) || (found && same_name(name, slice_of(found->spec.name)))) return found;
    for (size_t i = 0; i < count; i++) {
        if (same_name(name, slice_of(commands[i]->spec.name))) return commands[i];
    }
    return found;
}

command *command_find_full(slice name) {
    const char *bar = memchr(name.ptr, '|', name.len);
    if (!bar) return command_find(name);
    size_t top_len = (size_t)(bar - name.ptr);
    command *top = command_find((slice){name.ptr, top_len});
    for (size_t i = 0; top && i < top->subcommand_count; i++) {
        if (slice_is(slice_from(name, top_len + 1), top->subcommands[i].spec.name)) return &top->subcommands[i];
    }
    return NULL;
}

size_t command_count(void) { return count; }
command *command_at(size_t index) { return commands[index]; }
size_t command_id_limit(void) { return id_limit; }

bool command_names_subcommand(const command *top, slice name) {
    for (size_t i = 0; i < top->subcommand_count; i++) {
        if (slice_is(name, top->subcommands[i].spec.name)) return true;
    }
    return false;
}

command *command_find_subcommand(command *top, const slice *argv, size_t argc) {
    for (size_t i = 0; argc >= 2 && i < top->subcommand_count; i++) {
        command *sub = &top->subcommands[i];
        if (argv[1].len != sub->public_name.len || !slice_is(argv[1], sub->spec.name)) continue;
        if (sub->after_5_0 || command_arity_fits(sub, argc)) return sub;
    }
    return top;
}

unsigned command_flags_in_force(unsigned flags) {
    if (!compat_at_least(COMPAT_6_2)) return flags;
    return flags | (flags & CMD_LATER_LOADING ? CMD_LOADING : 0) | (flags & CMD_LATER_STALE ? CMD_STALE : 0) |
           (flags & CMD_LATER_WHILE_BUSY ? CMD_WHILE_BUSY : 0);
}

void command_visit_keys(const command *cmd, const slice *argv, size_t argc, key_visitor *visitor) {
    const command_spec *spec = &cmd->spec;
    if (spec->find_keys) {
        spec->find_keys(argv, argc, visitor);
        return;
    }
    for (size_t i = 0; i < MAX_KEY_SPECS && spec->keys[i].access; i++)
        key_spec_visit(&spec->keys[i], argv, argc, visitor);
}

void command_hide_all(slice *argv, size_t argc) {
    for (size_t at = 1; at < argc; at++) argv[at] = SECRET_WORD;
}

void command_hide_after(slice *argv, size_t argc, size_t from, const char *option, size_t words) {
    for (size_t at = from; at < argc; at++) {
        if (!slice_is(argv[at], option)) continue;
        for (size_t end = min_size(at + words, argc - 1); at < end;) argv[++at] = SECRET_WORD;
    }
}

bool command_durations(const command *cmd, duration_counts *durations) {
    bool stands_alone = command_shows_subcommands(cmd->top), any = false;
    if ((cmd->spec.flags & CMD_UNLISTED) || !(stands_alone || cmd == cmd->top)) return false;
    for (const command *row = cmd; row <= cmd + (stands_alone ? 0 : cmd->subcommand_count); row++) {
        if (!row->stats.durations) continue;
        if (!any) *durations = (duration_counts){0};
        any = true;
        for (size_t i = 0; i < DURATION_BUCKETS; i++) durations->in_bucket[i] += row->stats.durations->in_bucket[i];
    }
    return any;
}

void commands_reset_stats(void) {
    for (size_t i = 0; i < count; i++) {
        for (command *row = commands[i]; row <= commands[i] + commands[i]->subcommand_count; row++)
            command_stats_reset(&row->stats);
    }
}
