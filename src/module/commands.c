/* The commands that modules add. */
#include "base/log.h"
#include "base/mem.h"
#include "db/keyspace.h"
#include "module/api.h"

typedef struct {
    command_extension head;
    module *module;
    RedisModuleCmdFunc run;
    bool finds_keys;
    int first, last, step;
    unsigned access;
    const command *displaced; /* ours of the same name */
} module_command;

static module_command *own_part(const command *cmd) { return container_of(cmd->spec.extension, module_command, head); }

static void run(const module_command *cmd, context *ctx, const slice *argv, size_t argc) {
    ctx->argv = strings_new(argv, argc);
    ctx->argc = (int)argc;
    cmd->run(ctx, ctx->argv, ctx->argc);
    context_end(ctx);
    strings_free(ctx->argv, argc);
}

/* A transaction may have queued it before its module was unloaded. EXEC and scripts need some reply. */
static void handle(call *c) {
    const module_command *cmd = own_part(c->command);
    if (!cmd->module->library) {
        call_fail(c, "ERR The module of this command has been unloaded");
        return;
    }
    size_t reply_start = c->reply->out.len;
    context ctx = context_new(cmd->module, c->db);
    ctx.call = c;
    ctx.sink = c->reply;
    ctx.client_id = c->client->id;
    run(cmd, &ctx, c->argv, c->argc);
    journal_take_no_request();
    if (c->nested && c->reply->out.len == reply_start) reply_null(c->reply);
}

/* What KeyAtPos reports goes on to the real visitor with the command's access. */
typedef struct {
    key_visitor visitor, *onward;
    unsigned access;
    size_t argc;
} key_relay;

static void relay_key(key_visitor *visitor, size_t at, unsigned access) {
    (void)access;
    key_relay *relay = container_of(visitor, key_relay, visitor);
    if (at < relay->argc) key_visit(relay->onward, at, relay->access);
}

static void find_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    const command *row = command_find_for_replay(argv[0]);
    if (!row || !row->spec.extension) return;
    const module_command *cmd = own_part(row);
    if (cmd->finds_keys) {
        context ctx = context_new(cmd->module, live_db(0));
        ctx.keys = &(key_relay){{relay_key}, visitor, cmd->access, argc}.visitor;
        run(cmd, &ctx, argv, argc);
        return;
    }
    int64_t last = cmd->last < 0 ? (int64_t)argc + cmd->last : cmd->last;
    for (int64_t at = cmd->first; at <= last && last < (int64_t)argc; at += cmd->step)
        key_visit(visitor, (size_t)at, cmd->access);
}

int api_IsKeysPositionRequest(context *ctx) { return ctx->keys != NULL; }

void api_KeyAtPos(context *ctx, int pos) {
    if (ctx->keys && pos > 0) key_visit(ctx->keys, (size_t)pos, 0);
}

static bool parse_flags(const char *text, unsigned *flags) {
    static const struct {
        const char *word;
        unsigned flag;
    } words[] = {{"write", CMD_WRITE},
                 {"readonly", CMD_READONLY},
                 {"admin", CMD_ADMIN},
                 {"deny-oom", CMD_DENYOOM},
                 {"deny-script", CMD_NOSCRIPT},
                 {"allow-loading", CMD_LOADING},
                 {"pubsub", CMD_PUBSUB},
                 {"random", CMD_RANDOM},
                 {"allow-stale", CMD_STALE},
                 {"no-monitor", CMD_SKIP_MONITOR},
                 {"fast", CMD_FAST},
                 {"getkeys-api", CMD_SHOWN_MOVABLE},
                 {"no-cluster", 0}};
    while (*text) {
        slice word = {text, strcspn(text, " ")};
        size_t i = 0;
        while (i < countof(words) && !slice_is(word, words[i].word)) i++;
        if (i == countof(words) || (!words[i].flag && settings.cluster_enabled)) return false;
        *flags |= words[i].flag;
        text += word.len + (text[word.len] == ' ');
    }
    return true;
}

/* So that a rule such as -@write covers a module's writes too. */
static const char *categories_of(unsigned flags) {
    buf text = {0};
    buf_printf(&text, "%s%s%s%s%s", flags & CMD_FAST ? "@fast" : "@slow", flags & CMD_WRITE ? " @write" : "",
               (flags & (CMD_READONLY | CMD_WRITE)) == CMD_READONLY ? " @read" : "",
               flags & CMD_ADMIN ? " @admin @dangerous" : "", flags & CMD_PUBSUB ? " @pubsub" : "");
    return buf_text(&text);
}

/* What came after 5.0 was a free name when the module was written. */
static bool may_be_displaced(const command *holder, const char *name) {
    return holder->after_5_0 && slice_is(slice_of(name), holder->spec.name);
}

int api_CreateCommand(context *ctx, const char *name, RedisModuleCmdFunc cmdfunc, const char *strflags, int firstkey,
                      int lastkey, int keystep) {
    unsigned flags = 0;
    if (!ctx->module || !*name || !parse_flags(strflags ? strflags : "", &flags)) return REDISMODULE_ERR;
    command *holder = command_find_for_replay(slice_of(name));
    if (holder) {
        const command *renamed = command_find(slice_of(name));
        if (!may_be_displaced(holder, name) || (renamed && renamed != holder)) return REDISMODULE_ERR;
        log_warning("A module's command takes the place of the server's own '%s'", holder->spec.name);
        command_withdraw(holder);
    }
    char *lowered = mem_strdup(name);
    for (char *letter = lowered; *letter; letter++) *letter = ascii_lower(*letter);
    module_command *cmd = mem_alloc(sizeof *cmd);
    bool only_reads = (flags & (CMD_READONLY | CMD_WRITE)) == CMD_READONLY;
    *cmd = (module_command){.head = {mem_strdup(name), ctx->module->name},
                            .module = ctx->module,
                            .run = cmdfunc,
                            .finds_keys = flags & CMD_SHOWN_MOVABLE,
                            .first = firstkey,
                            .last = lastkey,
                            .step = keystep > 0 ? keystep : 1,
                            .access = only_reads ? KEY_READ : KEY_EXCHANGED,
                            .displaced = holder};
    command_spec spec = {lowered,
                         handle,
                         -1,
                         flags | (only_reads ? 0 : CMD_MAY_REPLICATE),
                         "4.0.0",
                         categories_of(flags),
                         SHOWN_KEYS(firstkey, lastkey, keystep),
                         .extension = &cmd->head};
    if (firstkey > 0 || cmd->finds_keys) {
        spec.keys[0] = cmd->finds_keys ? (key_spec)KEY_ANYWHERE(cmd->access)
                                       : (key_spec)KEY_RANGE(firstkey, lastkey, cmd->step, cmd->access);
        spec.find_keys = find_keys;
    }
    commands_register((const command_spec[]){spec, {0}});
    return REDISMODULE_OK;
}

static void bring_back(const command *displaced) {
    commands_register((const command_spec[]){displaced->spec, {0}});
    slice name = slice_of(displaced->spec.name);
    if (!slice_equal(name, displaced->public_name)) command_rename(name, displaced->public_name);
}

void commands_forget(const module *m) {
    for (size_t i = command_count(); i-- > 0;) {
        command *row = command_at(i);
        if (!row->spec.extension || own_part(row)->module != m) continue;
        command_withdraw(row);
        if (own_part(row)->displaced) bring_back(own_part(row)->displaced);
    }
}
