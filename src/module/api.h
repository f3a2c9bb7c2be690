/* Inside module/: the functions of redismodule.h, each as api_NAME, and the handles that they share.
 *
 * Callers hold the loop's lock, except where a function says that any thread may call it. */
#pragma once

#include <stdatomic.h>

#include "exec/call.h"

#define FRESHET_SERVER
#include "module/redismodule.h"

#define DECLARE_API(result, name, parameters) result api_##name parameters;
REDISMODULE_FUNCTIONS(DECLARE_API)

typedef RedisModuleCtx context;
typedef RedisModuleString module_string;

static inline int api_result(bool ok) { return ok ? REDISMODULE_OK : REDISMODULE_ERR; }

/* It is never freed, since commands and contexts may outlive an unloading. */
typedef struct module {
    chain link;
    char *name; /* NULL until SetModuleAttribs */
    int version;
    void *library; /* NULL once unloaded */
    char *path;
    bool handles_io_errors;
    unsigned calls_running, blocked_clients;
} module;

/* The head of whatever a context with AutoMemory releases at its end. */
typedef struct owned {
    chain link;
    context *owner;
    void (*release)(struct owned *self);
} owned;

typedef enum { CONTEXT_PLAIN, CONTEXT_THREAD_SAFE, CONTEXT_UNBLOCKED, CONTEXT_TIMED_OUT } context_kind;

struct RedisModuleCtx {
    int (*get_api)(const char *name, void *target); /* modules read it from here */
    module *module;                                 /* may be NULL */
    context_kind kind;
    call *call;  /* while it serves a command */
    reply *sink; /* NULL if replies go nowhere */
    database *db;
    uint64_t client_id;
    module_string **argv;
    int argc;
    RedisModuleBlockedClient *blocked;

    bool releases_all, has_blocked;
    chain owned;
    buf pool;          /* pointers from PoolAlloc */
    buf open_arrays;   /* a reply_opening for each */
    buf effects;       /* from Replicate, sent at its end */
    key_visitor *keys; /* while a command is asked for its keys */
};

struct RedisModuleString {
    owned head;
    atomic_uint references;
    size_t len;
    char *bytes; /* with a zero after them; `own_bytes` until it is appended to */
    char own_bytes[];
};

/* context.c */
/* While this thread is in a type's aof_rewrite, the value's database. Modules DUMP the key through a new context, so
 * such contexts start there, and their calls are not held to this node's slots. */
extern _Thread_local database *context_rewritten_db;
context context_new(module *m, database *db);
void context_end(context *ctx);
void context_own(context *ctx, owned *thing, void (*release)(owned *self));
/* Whether it was on an automatic list. */
bool owned_detach(owned *thing);
/* For a thread that holds the lock: the loop has to end a turn after it. */
void context_note_work(void);

/* strings.c. Any thread. */
module_string *string_new(context *ctx, slice bytes);
static inline slice string_bytes(const module_string *s) { return (slice){s->bytes, s->len}; }
module_string **strings_new(const slice *words, size_t count);
void strings_free(module_string **strings, size_t count);

/* calls.c */
/* The words of a format string such as "sc!", with the command's name first. Free `words` with mem_free. */
typedef struct {
    slice *words;
    size_t count;
    bool replicates;
    unsigned targets;
} formatted;
bool format_words(formatted *f, const char *name, const char *format, va_list args);
void calls_send_effects(context *ctx);

/* loader.c */
void module_log(const module *m, const char *level, const char *format, va_list args) PRINTF_LIKE(3, 0);

/* What each part keeps of a module goes when that is unloaded, or has failed to load. */
void commands_forget(const module *m);
void events_forget(const module *m);
void timers_forget(const module *m);
void filters_forget(const module *m);
void types_forget(const module *m);
void messages_forget(const module *m);

/* types.c */
void types_setup(void);
bool types_are_defined_by(const module *m);
/* A name of nine characters as 54 bits, followed by 10 zero bits. 0 if it is no such name. */
uint64_t type_id_of(const char *name);

typedef struct {
    RedisModuleType *type;
    void *value;
} module_value;
object *module_object_new(slice key, RedisModuleType *type, void *value);

/* For exec/extension.h and the feature. */
slice *filters_apply(const slice *argv, size_t *argc);
void events_note(database *db, slice key, event_class class, const char *event);
void events_deliver(void);
int64_t blocked_finish_released(void);
