/* The settings table: one row per setting drives the file, the flags, and CONFIG GET, SET and REWRITE. */
#pragma once

#include "base/buf.h"
#include "config/settings.h"

/* Gives every setting its default. Call it first. */
void config_setup(void);

/* Reads the file and flags of a command line, after all calls to config_add_settings. A fatal error ends the process.
 */
void config_load(int argc, char **argv);

/* Before that: the defaults of a Sentinel. */
void config_enter_sentinel_mode(void);
/* As INFO, HELLO and the log name it. */
const char *config_mode_name(void);

/* Logs, once, what config_load had to say about doubtful lines and settings with no effect. */
void config_log_remarks(void);

/* The absolute path of the file that was loaded, or "". */
const char *config_file_path(void);

/* CONFIG GET: calls `found` once for each name that matches a pattern, in 5.0's order. */
typedef void config_visitor(void *context, const char *name, slice value);
void config_get_any(const slice *patterns, size_t count, config_visitor *found, void *context);
static inline void config_get(slice pattern, config_visitor *found, void *context) {
    config_get_any(&pattern, 1, found, context);
}

/* CONFIG SET of `count` names, each followed by its value, and CONFIG REWRITE. On failure nothing has changed, and
 * `problem` holds the whole error reply ("ERR ..."). */
bool config_set(const slice *pairs, size_t count, bool may_set_protected, buf *problem);
bool config_rewrite(buf *problem);
/* The same rewrite, with nothing logged. False with errno set. */
bool config_save(void);
bool config_is_secret(slice name);

/* Stores a value that the server itself chose, also where CONFIG SET may not. It must be valid. Runs no `apply`. */
void config_override(const char *name, const char *value);

/* `apply` runs once after CONFIG SET has stored all its values. If it returns false, with the whole error reply in
 * `problem`, the old values come back, and the hooks that have run are run again. A setting has at most one. */
void config_on_change(const char *name, bool (*apply)(buf *problem));

/* A setting with a grammar of its own, whose value lives in a higher layer. The functions return false with the cause
 * in `problem`, and nothing changed. */
typedef struct {
    /* One line of the file, without its first word. */
    bool (*add_line)(const slice *words, size_t count, buf *problem);
    bool (*set)(slice value, buf *problem);
    void (*get)(buf *value);
    /* Whole lines, each with the setting's name and a newline. None at the default. */
    void (*rewrite)(buf *lines);
} custom_setting;

/* A size with an optional unit, as for maxmemory. */
bool config_parse_bytes(slice text, int64_t *bytes);

/* Records what REPLICAOF chose, for CONFIG GET and REWRITE. "" for no master. */
void config_set_master(slice host, int64_t port);

/* Calls `rename` for each rename-command line, in order. If it returns a cause, that is a fatal error on the line. */
void config_apply_renames(const char *(*rename)(slice from, slice to));
