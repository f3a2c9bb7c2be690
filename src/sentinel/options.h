/* What can be set for each master, in the file and by SENTINEL SET. */
#pragma once

#include "base/buf.h"

typedef struct {
    char *from, *to;
} renamed_command;

/* Texts are NULL while unset. */
typedef struct {
    int64_t quorum, down_after, failover_timeout, parallel_syncs, reboot_down_after;
    char *auth_user, *auth_pass, *notification_script, *reconfig_script;
    renamed_command *renames;
    size_t rename_count;
} shard_options;

typedef enum { OPTION_NUMBER, OPTION_TEXT, OPTION_SECRET, OPTION_SCRIPT, OPTION_RENAME } shard_option_kind;

typedef struct {
    const char *name;
    shard_option_kind kind;
    size_t offset;
    int64_t least, initial;
    const char *refusal; /* of a number below `least`, or of a script that cannot be run */
} shard_option;

/* In any letter case. NULL if there is none. */
const shard_option *shard_option_find(slice name);
static inline size_t shard_option_words(const shard_option *option) { return option->kind == OPTION_RENAME ? 2 : 1; }
/* An empty text clears, as does renaming a command to itself. False, with nothing changed, for a bad value. */
bool shard_option_set(shard_options *options, const shard_option *option, const slice *words);

shard_options shard_options_default(int64_t quorum);
shard_options shard_options_copy(const shard_options *options);
void shard_options_free(shard_options *options);
/* The lines of those that are not at their defaults, less the quorum. */
void shard_options_write(const shard_options *options, const char *master_name, buf *lines);

/* What to send in place of `name`: `name` itself unless it was renamed. */
const char *shard_options_command(const shard_options *options, const char *name);

/* Appends a space and the word, in quotes if it needs them. */
void sentinel_write_word(buf *line, const char *word);
/* Replaces an owned text. An empty one becomes NULL. */
void sentinel_store_text(char **place, slice text);
static inline bool sentinel_is_text(slice word) { return !memchr(word.ptr, '\0', word.len); }
