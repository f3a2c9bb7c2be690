#include "exec/command.h"

#include "base/mem.h"
#include "base/panic.h"

enum { MAX_COMMANDS = 384, INDEX_BITS = 10, INDEX_SIZE = 1 << INDEX_BITS };

/* A name's first and last eight bytes in lower case: with its length, that is all of nearly any name. */
typedef struct {
    uint64_t head, tail;
    size_t len;
    command *command;
} index_slot;

static command commands[MAX_COMMANDS];
static size_t count;
static index_slot by_public_name[INDEX_SIZE];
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
    return (size_t)((name->head ^ name->tail >> 7) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - INDEX_BITS));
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
    for (size_t at = home_of(&wanted);; at = (at + 1) % INDEX_SIZE) {
        const index_slot *slot = &by_public_name[at];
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
    while (by_public_name[at].command) at = (at + 1) % INDEX_SIZE;
    by_public_name[at] = slot;
}

void commands_register(const command_spec *specs) {
    for (; specs->name; specs++) {
        require(count < MAX_COMMANDS && !command_find(slice_of(specs->name)));
        commands[count] = (command){.spec = *specs, .public_name = slice_of(specs->name)};
        index_command(&commands[count++]);
    }
}

const char *command_rename(slice from, slice to) {
    command *cmd = command_find(from), *holder = command_find(to);
    if (!cmd) return "No such command in rename-command";
    if (holder && holder != cmd) return "Target command name already exists";
    if (cmd->public_name.ptr != cmd->spec.name) mem_free((char *)cmd->public_name.ptr);
    cmd->public_name = (slice){slice_dup(to), to.len};
    any_renamed = true;
    memset(by_public_name, 0, sizeof by_public_name);
    for (size_t i = 0; i < count; i++) index_command(&commands[i]);
    return NULL;
}

command *command_find_for_replay(slice name) {
    command *found = command_find(name);
    if (likely(!any_renamed) || (found && same_name(name, slice_of(found->spec.name)))) return found;
    for (size_t i = 0; i < count; i++) {
        if (same_name(name, slice_of(commands[i].spec.name))) return &commands[i];
    }
    return found;
}

size_t command_count(void) { return count; }
command *command_at(size_t index) { return &commands[index]; }

const subcommand *command_find_subcommand(const command *cmd, const slice *argv, size_t argc) {
    if (!cmd->spec.subcommands || argc < 2) return NULL;
    for (const subcommand *sub = cmd->spec.subcommands; sub->name; sub++) {
        if (slice_is(argv[1], sub->name) && argc >= sub->min_words && (!sub->max_words || argc <= sub->max_words)) {
            return sub;
        }
    }
    return NULL;
}

size_t command_key_positions(const command *cmd, const slice *argv, size_t argc, size_t *positions) {
    const command_spec *spec = &cmd->spec;
    if (spec->find_keys) return spec->find_keys(argv, argc, positions);
    if (spec->keys.first == 0) return 0;
    int64_t last = min_i64(spec->keys.last < 0 ? (int64_t)argc + spec->keys.last : spec->keys.last, (int64_t)argc - 1);
    size_t found = 0;
    for (int64_t at = spec->keys.first; at <= last; at += spec->keys.step) positions[found++] = (size_t)at;
    return found;
}
