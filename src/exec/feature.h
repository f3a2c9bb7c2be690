/* A feature is all that the server needs to know of a subsystem. server/features.c lists them in order; any member may
 * be left out. */
#pragma once

#include "config/setting.h"
#include "exec/command.h"
#include "os/timer.h"

/* `apply` runs after CONFIG SET has stored a new value, as in config_on_change. */
typedef struct {
    const char *name;
    bool (*apply)(buf *problem);
} setting_hook;

/* Lines of INFO, each ending in CRLF. Parts with one heading form one section, in the order of their features. */
typedef struct {
    const char *heading;
    void (*add)(buf *out);
    bool on_request; /* plain INFO leaves it out */
    bool is_later; /* 5.0 lacks it: it shows under redis-compat, in INFO everything, or if its section is new and named
                    */
    bool is_slow;  /* it shows only when its section is named */
} info_part;

typedef enum { SHUTDOWN_AS_CONFIGURED, SHUTDOWN_SAVE, SHUTDOWN_NOSAVE } shutdown_saving;

typedef struct {
    const command_spec *const *commands; /* COMMAND_TABLES */
    setting *settings;                   /* rows of its own, ending with {0} */
    const setting_hook *setting_hooks;   /* SETTING_HOOKS, for rows of config/table.c */
    const info_part *info;               /* INFO_PARTS */

    /* Before the settings are read. */
    void (*setup)(void);
    /* After that, in the list's order. False, with the cause logged, stops the start. */
    bool (*start)(void);
    /* `hz` times a second. Other times take an os/timer. */
    void (*tick)(void);
    /* Work at the end of each turn of the loop, in the list's order. Returns the Unix ms at which it has more, or
     * NEVER. */
    int64_t (*end_turn)(void);
    /* After that, in reverse order, and also while a load or a busy script keeps the loop turning: moves output, and
     * runs no command. Returns whether there is more to do at once. */
    bool (*flush)(void);
    /* Between the steps of a load, and after the last. No command is half done. */
    void (*load_step)(void);
    /* At shutdown, in reverse order. False, with the cause logged, keeps the server running. */
    bool (*may_stop)(shutdown_saving saving);
    /* Once all have agreed, in reverse order. */
    void (*stop)(void);

    /* CONFIG RESETSTAT. */
    void (*reset_stats)(void);
    /* Bytes that maxmemory does not count, since evicting makes them grow. */
    size_t (*exempt_memory)(void);
} feature;

#define COMMAND_TABLES(...) .commands = ((const command_spec *const[]){__VA_ARGS__, NULL})
#define SETTING_HOOKS(...) .setting_hooks = ((const setting_hook[]){__VA_ARGS__, {0}})
#define INFO_PART(title, function)                                                                                     \
    { .heading = (title), .add = (function) }
#define LATER_INFO_PART(title, function)                                                                               \
    { .heading = (title), .add = (function), .is_later = true }
#define INFO_PARTS(...) .info = ((const info_part[]){__VA_ARGS__, {0}})

/* Registers and sets up the features of a list that ends with NULL, and keeps the list. Once, after config_setup. */
void features_setup(const feature *const *list);
size_t feature_count(void);
const feature *feature_at(size_t index);

/* Each calls that member of every feature. */
bool features_start(void);
void features_tick(void);
int64_t features_end_turn(void);
bool features_flush(void);
void features_load_step(void);
bool features_may_stop(shutdown_saving saving);
void features_stop(void);
void features_reset_stats(void);
size_t features_exempt_memory(void);
