/* A row of the settings table, and the kinds of value that rows have. */
#pragma once

#include "base/words.h"
#include "config/config.h"

typedef struct setting setting;

/* The words of a file's line after the setting's name, and what reading them led to. */
typedef struct {
    const slice *words;
    size_t count;
    buf refusal; /* why the line is fatal */
    buf doubt;   /* what the log should say of a line that is accepted */
} directive;

/* Functions that return false have changed nothing. A kind without `get` holds no value. */
typedef struct {
    size_t min_words, max_words;
    /* A file's line. NULL means: give its one word to `set`. */
    bool (*read)(const setting *, directive *);
    /* CONFIG SET. In `problem` it may put the cause, or a whole error reply that begins with "ERR ". */
    bool (*set)(const setting *, slice value, buf *problem);
    void (*get)(const setting *, buf *value);
    /* Whole lines for CONFIG REWRITE. NULL means: the name and what `get` gives. */
    void (*write)(const setting *, buf *lines);
} setting_kind;

typedef enum {
    HIDDEN = 1 << 0,        /* from CONFIG GET */
    FIXED = 1 << 1,         /* CONFIG SET does not know it */
    RUN_TIME_ONLY = 1 << 2, /* a file does not know it */
    NO_EFFECT = 1 << 3,     /* any value but the default is reported in the log */
    AFTER_5_0 = 1 << 4,     /* it comes from a later Redis */
    SHOWN_LATER = 1 << 5,   /* 5.0 has it, but not in CONFIG GET */
    BY_NAME_ONLY = 1 << 6,  /* CONFIG GET shows it to no wildcard */
    DEFAULT_ONLY = 1 << 7,  /* any other value would promise a protection that is not there, and is refused */
    CLAMPED = 1 << 8,       /* a file's number outside the range means the nearest in it */
    SEVERAL_WORDS = 1 << 9, /* a file may give them as one quoted word */
    PROTECTED = 1 << 10,    /* CONFIG SET needs enable-protected-configs */
    SECRET = 1 << 11        /* no log or monitor shows its value */
} setting_trait;

/* When one CONFIG SET changes several settings, what cannot be undone is applied after what may fail. */
typedef enum { APPLY_FIRST, APPLY_LATE, APPLY_LAST } apply_stage;

/* What a number counts, if it is a time. */
typedef enum { MICROSECOND = 1, MILLISECOND = 1000, SECOND = 1000 * MILLISECOND, MINUTE = 60 * SECOND } time_unit;

typedef struct {
    const char *word;
    int value;
} choice;

struct setting {
    const char *name;
    const char *old_name; /* the "slave" spelling, which CONFIG GET lists as well */
    const char *alias;    /* a later server's name for it */
    const setting_kind *kind;
    union {
        int64_t *number;
        bool *flag;
        int *chosen;
        char **text;
        const custom_setting *custom;
    };
    const char *initial; /* as `get` gives it; NULL if there is no default */
    int64_t min, max;
    const choice *choices;
    const char *refusal; /* 5.0's words for a file's bad value */
    const char *reason;  /* for NO_EFFECT or DEFAULT_ONLY */
    unsigned traits;
    time_unit unit;
    apply_stage stage;

    bool (*apply)(buf *problem);
    bool in_file, in_included_file;
};

/* For rows: {"name", SETTING_FLAG(&on, "yes"), .traits = AFTER_5_0}. `form` names one of the kinds below. */
#define SETTING_NUMBER(form, where, first, low, high)                                                                  \
    .kind = &kind_##form, .number = (where), .initial = (first), .min = (low), .max = (high)
#define SETTING_TEXT(form, where, first) .kind = &kind_##form, .text = (where), .initial = (first)
#define SETTING_FLAG(where, first) .kind = &kind_flag, .flag = (where), .initial = (first)
#define SETTING_CHOICE(where, first, among)                                                                            \
    .kind = &kind_choice, .chosen = (where), .initial = (first), .choices = (among)
#define SETTING_CUSTOM(functions) .kind = &kind_custom, .custom = (functions), .initial = ""

/* Adds a feature's own rows, which end with {0} and stay where they are, and gives them their defaults. */
void config_add_settings(setting *rows);

extern setting builtin_settings[];
extern const size_t builtin_setting_count;

/* numbers.c. A size and a count take a unit; CONFIG REWRITE writes one for a size. */
extern const setting_kind kind_integer, kind_size, kind_count, kind_permissions, kind_frequency, kind_backlog_size;
/* In ms, which is also the row's unit, but shown with a unit of its own. */
extern const setting_kind kind_duration;
extern const setting_kind kind_size_or_share, kind_percentiles;
/* plain.c */
extern const setting_kind kind_flag, kind_choice, kind_text, kind_file_name, kind_log_file, kind_directory, kind_events,
    kind_locale;
/* compound.c */
extern const setting_kind kind_bind, kind_master, kind_save, kind_output_limits, kind_word_list;
/* load.c: lines that act and hold no value. */
extern const setting_kind kind_include, kind_rename, kind_sentinel, kind_obsolete;
/* config.c */
extern const setting_kind kind_custom;

/* Built-in rows, then those of config_add_settings, then those of newer.c. */
size_t setting_count(void);
setting *setting_at(size_t index);
/* By any of its names, in any letter case. */
setting *setting_find(slice name);
/* Whether Redis 5.0 has it. Only rows of the built-in table are known to. */
bool setting_is_of_5(const setting *row);
bool setting_is_default(const setting *row);
void setting_log_if_idle(const setting *row);
/* Whether a DEFAULT_ONLY row has been given another value. If so, the cause is in `problem`. */
bool setting_promises_too_much(const setting *row, buf *problem);
/* Stores a value that must be valid. */
void setting_store(const setting *row, slice value);

/* These two add to the line's refusal, which returns false, and to its doubt. */
bool directive_refuse(directive *line, const char *format, ...) PRINTF_LIKE(2, 3);
void directive_doubt(directive *line, const char *format, ...) PRINTF_LIKE(2, 3);

/* Shows `watcher` each line that is accepted. `place` reads "In FILE, line N". */
typedef void line_watcher(const setting *row, slice name, const directive *line, const char *place);
void config_watch_lines(line_watcher *watcher);

/* For a line that is judged later: the start of its fatal error, and whether it is in the file that gets rewritten. */
void directive_add_heading(buf *report);
bool directive_is_in_own_file(void);

/* Read one word of a line, or refuse it. A time may have a unit of its own; `unit` is 0 for any other number. */
bool directive_integer(directive *line, slice word, time_unit unit, int64_t *value);
bool directive_size(directive *line, slice word, int64_t *bytes);

/* What CONFIG SET takes as a size, and how CONFIG REWRITE writes one. */
bool size_parse_whole(slice text, int64_t *bytes);
void size_format(buf *out, int64_t bytes);
bool size_is_unit(slice word);
