/* Loading and unloading modules, and what they offer each other. */
#include <dlfcn.h>
#include <strings.h>

#include "base/log.h"
#include "base/mem.h"
#include "db/keyspace.h"
#include "exec/extension.h"
#include "module/api.h"
#include "module/module.h"
#include "os/loop.h"

typedef struct {
    chain link;
    char *name;
    void *function;
    const module *owner;
} shared_api;

/* That one module has taken another's shared API. */
typedef struct {
    chain link;
    const module *user, *owner;
} dependency;

/* A `loadmodule` line. */
typedef struct {
    chain link;
    slice *words;
    size_t count;
} wanted_module;

static chain modules, shared_apis, dependencies, wanted;

static module *module_at(chain *link) { return container_of(link, module, link); }

int api_GetApi(const char *name, void *target) {
#define API_ROW(result, name, parameters) {"RedisModule_" #name, (void (*)(void))api_##name},
    static const struct {
        const char *name;
        void (*function)(void);
    } functions[] = {REDISMODULE_FUNCTIONS(API_ROW)};
    for (size_t i = 0; i < countof(functions); i++) {
        if (strcmp(name, functions[i].name) != 0) continue;
        memcpy(target, (const void *)&functions[i].function, sizeof functions[i].function);
        return REDISMODULE_OK;
    }
    return REDISMODULE_ERR;
}

void module_log(const module *m, const char *level, const char *format, va_list args) {
    log_level chosen = LEVEL_VERBOSE;
    if (strcasecmp(level, "debug") == 0) chosen = LEVEL_DEBUG;
    if (strcasecmp(level, "notice") == 0) chosen = LEVEL_NOTICE;
    if (strcasecmp(level, "warning") == 0) chosen = LEVEL_WARNING;
    buf text = {0};
    buf_vprintf(&text, format, args);
    log_line(chosen, "<%s> %s", m && m->name ? m->name : "module", buf_text(&text));
    buf_free(&text);
}

static module *find_module(slice name) {
    chain_each (link, &modules) {
        if (slice_equal(name, slice_of(module_at(link)->name))) return module_at(link);
    }
    return NULL;
}

int api_IsModuleNameBusy(const char *name) { return find_module(slice_of(name)) != NULL; }
void api_SetModuleOptions(context *ctx, int options) {
    ctx->module->handles_io_errors = options & REDISMODULE_OPTIONS_HANDLE_IO_ERRORS;
}

void api_SetModuleAttribs(context *ctx, const char *name, int ver, int apiver) {
    (void)apiver;
    if (!ctx->module || ctx->module->name) return;
    ctx->module->name = mem_strdup(name);
    ctx->module->version = ver;
}

/* Shared APIs */

static const shared_api *find_shared(const char *name) {
    chain_each (link, &shared_apis) {
        if (strcmp(container_of(link, shared_api, link)->name, name) == 0) return container_of(link, shared_api, link);
    }
    return NULL;
}

int api_ExportSharedAPI(context *ctx, const char *apiname, void *func) {
    if (find_shared(apiname)) return REDISMODULE_ERR;
    shared_api *api =
        mem_dup(&(shared_api){.name = mem_strdup(apiname), .function = func, .owner = ctx->module}, sizeof *api);
    chain_append(&shared_apis, &api->link);
    return REDISMODULE_OK;
}

/* With no `user`, whether any other module does. */
static bool depends(const module *user, const module *owner) {
    chain_each (link, &dependencies) {
        const dependency *d = container_of(link, dependency, link);
        if (d->owner == owner && (user ? d->user == user : d->user->library != NULL)) return true;
    }
    return false;
}

void *api_GetSharedAPI(context *ctx, const char *apiname) {
    const shared_api *api = find_shared(apiname);
    if (api && ctx->module && ctx->module != api->owner && !depends(ctx->module, api->owner)) {
        dependency *d = mem_dup(&(dependency){.user = ctx->module, .owner = api->owner}, sizeof *d);
        chain_append(&dependencies, &d->link);
    }
    return api ? api->function : NULL;
}

/* Loading */

static void remove_module(module *m) {
    static chain removed;
    commands_forget(m);
    events_forget(m);
    timers_forget(m);
    filters_forget(m);
    types_forget(m);
    messages_forget(m);
    chain_each (link, &shared_apis) {
        shared_api *api = container_of(link, shared_api, link);
        if (api->owner != m) continue;
        chain_remove(link);
        mem_free(api->name);
        mem_free(api);
    }
    chain_remove(&m->link);
    chain_append(&removed, &m->link);
    dlclose(m->library);
    m->library = NULL;
}

static void reply_modules(reply *r) {
    size_t count = 0;
    reply_opening list = reply_open(r, SHAPE_ARRAY, 1);
    chain_each (link, &modules) {
        reply_map(r, 2);
        reply_text(r, "name");
        reply_text(r, module_at(link)->name);
        reply_text(r, "ver");
        reply_int(r, module_at(link)->version);
        count++;
    }
    reply_close(r, list, count);
}

/* From the first module on, and never before, so that a server without any pays nothing. */
static void make_room_for_modules(void) {
    static const extension hooks = {filters_apply, events_note, events_deliver, reply_modules};
    if (exec_extension) return;
    exec_extension = &hooks;
    loop_share();
}

static bool initialize(module *m, const slice *arguments, size_t count) {
    RedisModuleCmdFunc on_load;
    void *entry = dlsym(m->library, "RedisModule_OnLoad");
    if (!entry) {
        log_warning("Module %s does not export RedisModule_OnLoad() symbol. Module not loaded.", m->path);
        return false;
    }
    memcpy((void *)&on_load, (const void *)&entry, sizeof on_load);
    context ctx = context_new(m, live_db(0));
    module_string **argv = strings_new(arguments, count);
    bool loaded = on_load(&ctx, argv, (int)count) != REDISMODULE_ERR && m->name && !api_IsModuleNameBusy(m->name);
    context_end(&ctx);
    strings_free(argv, count);
    if (!loaded) log_warning("Module %s initialization failed. Module not loaded", m->path);
    return loaded;
}

static bool load(slice path, const slice *arguments, size_t count) {
    char *name = slice_dup(path);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        log_warning("Module %s failed to load: %s", name, dlerror());
        mem_free(name);
        return false;
    }
    make_room_for_modules();
    module *m = mem_dup(&(module){.library = library, .path = name}, sizeof *m);
    if (!initialize(m, arguments, count)) {
        remove_module(m);
        return false;
    }
    chain_append(&modules, &m->link);
    log_notice("Module '%s' loaded from %s", m->name, m->path);
    return true;
}

static void load_and_reply(call *c, size_t first_argument) {
    if (load(c->argv[2], c->argv + first_argument, c->argc - first_argument)) {
        reply_ok(c->reply);
    } else {
        call_fail(c, "ERR Error loading the extension. Please check the server logs.");
    }
}

static void load_command(call *c) { load_and_reply(c, 3); }

static void loadex_command(call *c) {
    if (arg_is(c, 3, "config")) {
        call_fail(c, "ERR Modules of the 5.0 interface have no settings: pass them ARGS");
    } else if (c->argc > 3 && !arg_is(c, 3, "args")) {
        call_fail(c, ERR_SYNTAX);
    } else {
        load_and_reply(c, min_size(c->argc, 4));
    }
}

static const char *obstacle_to_unloading(const module *m) {
    if (!m) return "no such module with that name";
    if (types_are_defined_by(m)) return "the module exports one or more module-side data types, can't unload";
    if (depends(NULL, m))
        return "the module exports APIs used by other modules. Please unload them first and try again";
    if (m->blocked_clients) return "the module has blocked clients. Please wait for them to be unblocked and try again";
    return m->calls_running ? "the module is running" : NULL;
}

static void unload_command(call *c) {
    module *m = find_module(c->argv[2]);
    const char *obstacle = obstacle_to_unloading(m);
    if (obstacle) {
        call_failf(c, "ERR Error unloading module: %s", obstacle);
        return;
    }
    remove_module(m);
    log_notice("Module %s unloaded", m->name);
    reply_ok(c->reply);
}

static void list_command(call *c) { reply_modules(c->reply); }

enum { MODULE_FLAGS = CMD_ADMIN | CMD_NOSCRIPT };

static const command_spec subcommands[] = {
    {"list", list_command, 2, MODULE_FLAGS, "4.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- List the loaded modules."},
    {"load", load_command, -3, MODULE_FLAGS | CMD_RESTRICTED, "4.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<path> [arg ...] -- Load a module, and hand it the arguments."},
    {"loadex", loadex_command, -3, MODULE_FLAGS | CMD_RESTRICTED, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<path> [ARGS arg ...] -- The same."},
    {"unload", unload_command, 3, MODULE_FLAGS | CMD_RESTRICTED, "4.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<name> -- Unload a module that has no data types."},
    {"help", call_reply_help, 2, MODULE_FLAGS, "5.0.0", "@slow", NO_KEYS},
    {0},
};

static const command_spec commands[] = {
    {"module", NULL, -2, MODULE_FLAGS, "4.0.0", "@slow", NO_KEYS, .subcommands = subcommands,
     .audience = &settings.enable_module_command},
    {0},
};

/* The start */

static bool read_line(const setting *row, directive *line) {
    (void)row;
    wanted_module *w =
        mem_dup(&(wanted_module){.words = slices_dup(line->words, line->count), .count = line->count}, sizeof *w);
    chain_append(&wanted, &w->link);
    return true;
}

static bool start(void) {
    chain_each (link, &wanted) {
        const wanted_module *w = container_of(link, wanted_module, link);
        if (load(w->words[0], w->words + 1, w->count - 1)) continue;
        log_warning("Can't load module from %.*s: server aborting", SLICE_ARGS(w->words[0]));
        return false;
    }
    return true;
}

static void add_info(buf *out) {
    chain_each (link, &modules) {
        const module *m = module_at(link);
        buf_printf(out, "module:name=%.*s,ver=%d,api=1\r\n", (int)strcspn(m->name, "\r\n"), m->name, m->version);
    }
}

static const setting_kind kind_module = {1, SIZE_MAX, .read = read_line};
static setting own_settings[] = {{"loadmodule", .kind = &kind_module, .traits = HIDDEN | FIXED}, {0}};

const feature module_feature = {
    COMMAND_TABLES(commands), .settings = own_settings, INFO_PARTS(LATER_INFO_PART("Modules", add_info)),
    .setup = types_setup,     .start = start,           .end_turn = blocked_finish_released,
};
