#include "sentinel/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/num.h"
#include "base/words.h"

#define AT(field) offsetof(shard_options, field)
#define NO_TIME "negative or zero time parameter."

static const shard_option table[] = {
    {"quorum", OPTION_NUMBER, AT(quorum), 1, 0, "Quorum must be 1 or greater."},
    {"down-after-milliseconds", OPTION_NUMBER, AT(down_after), 1, 30000, NO_TIME},
    {"failover-timeout", OPTION_NUMBER, AT(failover_timeout), 1, 180000, NO_TIME},
    {"parallel-syncs", OPTION_NUMBER, AT(parallel_syncs), 1, 1, "parallel-syncs must be 1 or greater."},
    {"master-reboot-down-after-period", OPTION_NUMBER, AT(reboot_down_after), 0, 0, "negative time parameter."},
    {"notification-script", OPTION_SCRIPT, AT(notification_script),
     .refusal = "Notification script seems non existing or non executable."},
    {"client-reconfig-script", OPTION_SCRIPT, AT(reconfig_script),
     .refusal = "Client reconfiguration script seems non existing or non executable."},
    {"auth-pass", OPTION_SECRET, .offset = AT(auth_pass)},
    {"auth-user", OPTION_TEXT, .offset = AT(auth_user)},
    {"rename-command", .kind = OPTION_RENAME},
};

static void *field_of(const shard_options *options, const shard_option *option) {
    return (char *)options + option->offset;
}
static bool holds_text(const shard_option *option) {
    return option->kind != OPTION_NUMBER && option->kind != OPTION_RENAME;
}

const shard_option *shard_option_find(slice name) {
    for (size_t i = 0; i < countof(table); i++) {
        if (slice_is(name, table[i].name)) return &table[i];
    }
    return NULL;
}

void sentinel_store_text(char **place, slice text) {
    char *copy = text.len ? slice_dup(text) : NULL;
    mem_free(*place);
    *place = copy;
}

static renamed_command *find_rename(const shard_options *options, const char *name) {
    for (size_t i = 0; i < options->rename_count; i++) {
        if (strcasecmp(options->renames[i].from, name) == 0) return &options->renames[i];
    }
    return NULL;
}

const char *shard_options_command(const shard_options *options, const char *name) {
    const renamed_command *rename = find_rename(options, name);
    return rename ? rename->to : name;
}

static void set_rename(shard_options *options, slice from, slice to) {
    renamed_command fresh = {slice_dup(from), slice_dup(to)};
    renamed_command *old = find_rename(options, fresh.from);
    if (old) {
        mem_free(old->from);
        mem_free(old->to);
        *old = options->renames[--options->rename_count];
    }
    if (strcasecmp(fresh.from, fresh.to) == 0) {
        mem_free(fresh.from);
        mem_free(fresh.to);
        return;
    }
    options->renames = mem_realloc_array(options->renames, options->rename_count + 1, sizeof fresh);
    options->renames[options->rename_count++] = fresh;
}

static bool can_be_run(slice path) {
    char *text = slice_dup(path);
    struct stat status;
    bool can = access(text, X_OK) == 0 && stat(text, &status) == 0 && S_ISREG(status.st_mode);
    mem_free(text);
    return can;
}

bool shard_option_set(shard_options *options, const shard_option *option, const slice *words) {
    if (!sentinel_is_text(words[0]) || !sentinel_is_text(words[shard_option_words(option) - 1])) return false;
    if (option->kind == OPTION_RENAME) {
        if (!words[0].len || !words[1].len) return false;
        set_rename(options, words[0], words[1]);
    } else if (option->kind == OPTION_NUMBER) {
        uint64_t number;
        if (!num_parse_u64(words[0], &number) || number > INT64_MAX || (int64_t)number < option->least) return false;
        *(int64_t *)field_of(options, option) = (int64_t)number;
    } else {
        if (option->kind == OPTION_SCRIPT && words[0].len && !can_be_run(words[0])) return false;
        sentinel_store_text(field_of(options, option), words[0]);
    }
    return true;
}

shard_options shard_options_default(int64_t quorum) {
    shard_options options = {0};
    for (const shard_option *option = table; option < table + countof(table); option++) {
        if (option->kind == OPTION_NUMBER) *(int64_t *)field_of(&options, option) = option->initial;
    }
    options.quorum = quorum;
    return options;
}

shard_options shard_options_copy(const shard_options *options) {
    shard_options copy = *options;
    for (const shard_option *option = table; option < table + countof(table); option++) {
        char **text = field_of(&copy, option);
        if (holds_text(option) && *text) *text = mem_strdup(*text);
    }
    copy.renames = NULL;
    copy.rename_count = 0;
    for (size_t i = 0; i < options->rename_count; i++) {
        set_rename(&copy, slice_of(options->renames[i].from), slice_of(options->renames[i].to));
    }
    return copy;
}

void shard_options_free(shard_options *options) {
    for (const shard_option *option = table; option < table + countof(table); option++) {
        if (holds_text(option)) mem_free(*(char **)field_of(options, option));
    }
    for (size_t i = 0; i < options->rename_count; i++) {
        mem_free(options->renames[i].from);
        mem_free(options->renames[i].to);
    }
    mem_free(options->renames);
}

void sentinel_write_word(buf *line, const char *word) {
    bool plain = *word != '\0';
    for (const char *at = word; *at; at++) plain &= isgraph((unsigned char)*at) && !strchr("\"'\\", *at);
    buf_add_char(line, ' ');
    if (plain) {
        buf_add_text(line, word);
    } else {
        words_quote(line, slice_of(word));
    }
}

static void write_line(buf *lines, const char *option, const char *master_name, const char *value, const char *more) {
    buf_printf(lines, "sentinel %s", option);
    sentinel_write_word(lines, master_name);
    sentinel_write_word(lines, value);
    if (more) sentinel_write_word(lines, more);
    buf_add_char(lines, '\n');
}

void shard_options_write(const shard_options *options, const char *master_name, buf *lines) {
    for (const shard_option *option = table; option < table + countof(table); option++) {
        const void *field = field_of(options, option);
        if (holds_text(option) && *(char *const *)field) {
            write_line(lines, option->name, master_name, *(char *const *)field, NULL);
        } else if (option->kind == OPTION_NUMBER && field != &options->quorum &&
                   *(const int64_t *)field != option->initial) {
            char digits[NUM_INT_SIZE];
            *num_format_i64(digits, *(const int64_t *)field) = '\0';
            write_line(lines, option->name, master_name, digits, NULL);
        }
    }
    for (size_t i = 0; i < options->rename_count; i++) {
        write_line(lines, "rename-command", master_name, options->renames[i].from, options->renames[i].to);
    }
}
