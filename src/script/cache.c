#include "script/cache.h"

#include <sha1.h>

#include "base/mem.h"
#include "ds/table.h"
#include "script/script.h"
#include "script/vm.h"

static slice sha_of(const void *item) { return (slice){((const cached_script *)item)->sha, SHA_DIGITS}; }

static slice source_of(const void *item) {
    const cached_script *script = item;
    return (slice){script->source, script->source_len};
}

static table by_sha = {.key_of = sha_of};
static table by_source = {.key_of = source_of}; /* spares EVAL the SHA-1, which is several times slower */
static const cached_script *last_found;
static size_t script_bytes;

void cache_digest(slice bytes, char sha[SHA_DIGITS + 1]) { SHA1Data((const uint8_t *)bytes.ptr, bytes.len, sha); }

const cached_script *cache_find(slice sha) {
    if (sha.len != SHA_DIGITS) return NULL;
    if (last_found && memcmp(last_found->sha, sha.ptr, SHA_DIGITS) == 0) return last_found;
    char lower[SHA_DIGITS];
    for (size_t i = 0; i < SHA_DIGITS; i++) lower[i] = ascii_lower(sha.ptr[i]);
    last_found = table_find(&by_sha, (slice){lower, SHA_DIGITS});
    return last_found;
}

typedef struct {
    slice source;
    int function;
} compilation;

static int compile(lua_State *lua) {
    compilation *job = lua_touserdata(lua, 1);
    if (!vm_compile_script(lua, job->source)) return lua_error(lua);
    /* The registry grows with the cache, which is not this script's doing. */
    vm.ceiling = SIZE_MAX;
    job->function = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

const cached_script *cache_load(slice source, size_t budget, buf *problem) {
    cached_script *script = table_find(&by_source, source);
    if (script) return script;

    compilation job = {.source = source};
    vm_begin_run(budget);
    bool compiled = vm_protect(compile, &job);
    if (!compiled) {
        buf_add_text(problem, lua_tostring(vm.lua, -1));
        lua_pop(vm.lua, 1);
    }
    vm_end_run();
    if (!compiled) return NULL;

    script = mem_alloc(sizeof *script + source.len);
    script->function = job.function;
    script->source_len = source.len;
    copy_bytes(script->source, source.ptr, source.len);
    cache_digest(source, script->sha);
    /* SHA-1 collisions can be made. The name stays with the script that had it first. */
    if (!table_find(&by_sha, sha_of(script))) table_add(&by_sha, script);
    table_add(&by_source, script);
    script_bytes += mem_size_of(script);
    return script;
}

void cache_clear(void) {
    table_clear(&by_sha, NULL);
    table_clear(&by_source, mem_free);
    last_found = NULL;
    script_bytes = 0;
}

bool script_cache_add(slice source) {
    buf problem = {0};
    bool added = cache_load(source, 0, &problem) != NULL;
    buf_free(&problem);
    return added;
}

void script_cache_each(void (*visit)(void *context, slice source), void *context) {
    table_iterator place = {0};
    for (const void *script; (script = table_next(&by_source, &place));) visit(context, source_of(script));
}

size_t script_cache_count(void) { return table_count(&by_source); }
size_t script_cache_bytes(void) { return script_bytes + table_memory(&by_sha) + table_memory(&by_source); }
