/* Keyspace events for modules. They are delivered once the command that raised them has ended, before its commit. */
#include "base/mem.h"
#include "module/api.h"

typedef struct {
    chain link;
    module *module;
    int classes;
    RedisModuleNotificationFunc notify;
    bool is_running;
} subscriber;

typedef struct {
    chain link;
    database *db;
    event_class class;
    const char *name;
    module_string *key;
} event;

static chain subscribers, waiting;

static subscriber *subscriber_at(chain *link) { return container_of(link, subscriber, link); }

static void tell_journal(void) {
    int classes = 0;
    chain_each (link, &subscribers) classes |= subscriber_at(link)->classes;
    journal_keep_events(classes);
}

int api_SubscribeToKeyspaceEvents(context *ctx, int types, RedisModuleNotificationFunc cb) {
    subscriber *s = mem_dup(
        &(subscriber){.module = ctx->module, .classes = types & REDISMODULE_NOTIFY_ALL, .notify = cb}, sizeof *s);
    chain_append(&subscribers, &s->link);
    tell_journal();
    return REDISMODULE_OK;
}

/* It stays listed, since a delivery may be walking the list. */
void events_forget(const module *m) {
    chain_each (link, &subscribers) {
        if (subscriber_at(link)->module == m) subscriber_at(link)->classes = 0;
    }
    tell_journal();
}

void events_note(database *db, slice key, event_class class, const char *name) {
    event *e = mem_dup(&(event){.db = db, .class = class, .name = name, .key = string_new(NULL, key)}, sizeof *e);
    chain_append(&waiting, &e->link);
}

static void deliver(const event *e) {
    chain_each (link, &subscribers) {
        subscriber *s = subscriber_at(link);
        if (!(s->classes & (int)e->class) || s->is_running) continue;
        context ctx = context_new(s->module, e->db);
        s->is_running = true;
        s->notify(&ctx, (int)e->class, e->name, e->key);
        s->is_running = false;
        context_end(&ctx);
    }
}

/* A callback's own commands come here again, for the events that they raise and no others. */
void events_deliver(void) {
    chain own = {0};
    for (chain *link; (link = chain_pop(&waiting));) chain_append(&own, link);
    for (chain *link; (link = chain_pop(&own));) {
        event *e = container_of(link, event, link);
        deliver(e);
        api_FreeString(NULL, e->key);
        mem_free(e);
    }
}

static slice name_of(const void *item) { return slice_of(item); }

/* The journal wants names that last. A module has only a few. */
static const char *lasting(const char *name) {
    static table names = {.key_of = name_of};
    char *known = table_find(&names, slice_of(name));
    if (!known) table_add(&names, known = mem_strdup(name));
    return known;
}

int api_NotifyKeyspaceEvent(context *ctx, int type, const char *name, module_string *key) {
    context_note_work();
    journal_announce(ctx->db, string_bytes(key), (event_class)type, lasting(name));
    return REDISMODULE_OK;
}
