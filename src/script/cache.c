#include "script/cache.h"

#include <sha1.h>

#include "base/mem.h"
#include "config/compat.h"
#include "ds/table.h"
#include "script/errors.h"
#include "script/sandbox.h"
#include "script/script.h"

enum {
    MOST_EVICTABLE_BYTES = 32 << 20,
    LEAST_BUDGET = 1 << 20,
    EVICTABLE_SHARE = 10, /* of maxmemory, one part in so many */
    KEPT_SHARE = 2,
    MOST_EVICTABLE_SCRIPTS = 500 /* as from Redis 7.4, where redis-compat asks for that */
};

static slice sha_of(const void *item) { return (slice){((const cached_script *)item)->sha, SHA_DIGITS}; }

static slice source_of(const void *item) { return cache_source(item); }

static table by_sha = {.key_of = sha_of};
static table by_source = {.key_of = source_of}; /* spares EVAL the SHA-1, which is several times slower */
static cached_script *last_found;
static size_t script_bytes;
uint64_t cache_evictions;

static struct {
    chain scripts; /* least recently used first */
    size_t count, cost;
} claims[CLAIM_KEPT + 1];

void cache_digest(slice bytes, char sha[SHA_DIGITS + 1]) { SHA1Data((const uint8_t *)bytes.ptr, bytes.len, sha); }

cached_script *cache_find(slice sha) {
    if (sha.len != SHA_DIGITS) return NULL;
    if (last_found && memcmp(last_found->sha, sha.ptr, SHA_DIGITS) == 0) return last_found;
    char lower[SHA_DIGITS];
    for (size_t i = 0; i < SHA_DIGITS; i++) lower[i] = ascii_lower(sha.ptr[i]);
    last_found = table_find(&by_sha, (slice){lower, SHA_DIGITS});
    return last_found;
}

static void join_claim(cached_script *script, cache_claim claim) {
    script->claim = claim;
    chain_append(&claims[claim].scripts, &script->in_claim);
    claims[claim].count++;
    claims[claim].cost += script->cost;
}

static void leave_claim(cached_script *script) {
    chain_remove(&script->in_claim);
    claims[script->claim].count--;
    claims[script->claim].cost -= script->cost;
}

static void renew_claim(cached_script *script, cache_claim claim) {
    if (script->claim == CLAIM_KEPT) return;
    leave_claim(script);
    join_claim(script, claim > script->claim ? claim : script->claim);
}

void cache_touch(cached_script *script) { renew_claim(script, CLAIM_NAMED); }

static void forget(cached_script *script) {
    leave_claim(script);
    if (table_find(&by_sha, sha_of(script)) == script) table_remove(&by_sha, sha_of(script));
    table_remove(&by_source, source_of(script));
    vm_release(script->routine.dialect, script->routine.function);
    script_bytes -= mem_size_of(script);
    last_found = NULL;
    mem_free(script);
}

static size_t share_of_memory(size_t parts) {
    return settings.maxmemory ? max_size((size_t)settings.maxmemory / parts, LEAST_BUDGET) : SIZE_MAX;
}

static void make_room(size_t cost) {
    size_t budget = min_size(share_of_memory(EVICTABLE_SHARE), MOST_EVICTABLE_BYTES);
    size_t most = compat_at_least(COMPAT_7_4) ? MOST_EVICTABLE_SCRIPTS : SIZE_MAX;
    for (cache_claim claim = CLAIM_PASSING; claim < CLAIM_KEPT; claim++) {
        while (claims[claim].count && (claims[CLAIM_PASSING].cost + claims[CLAIM_NAMED].cost + cost > budget ||
                                       claims[CLAIM_PASSING].count + claims[CLAIM_NAMED].count >= most)) {
            forget(container_of(chain_first(&claims[claim].scripts), cached_script, in_claim));
            cache_evictions++;
        }
    }
}

static bool may_keep(const cache_terms *terms, size_t cost, buf *problem) {
    if (terms->claim != CLAIM_KEPT || terms->replayed) return true;
    if (claims[CLAIM_KEPT].cost + cost <= share_of_memory(KEPT_SHARE)) return true;
    buf_add_text(problem, "OOM loaded scripts would take more than half of 'maxmemory'. SCRIPT FLUSH removes them.");
    return false;
}

typedef struct {
    slice code;
    bool must_be_portable, portable;
    size_t compiled_size;
    int function;
} compilation;

static int compile(lua_State *lua) {
    compilation *job = lua_touserdata(lua, 1);
    if (vm.dialect == DIALECT_CLASSIC) {
        job->portable = vm_compile_as_body(lua, job->code);
        if (!job->portable && job->must_be_portable) return lua_error(lua);
        /* The trial is not charged to the script. */
        vm_renew_budget();
    }
    if (!vm_compile(lua, job->code, VM_SCRIPT_NAME)) return lua_error(lua);
    job->compiled_size = vm.compiled_size;
    job->function = vm_keep(lua);
    return 0;
}

static cached_script *make_script(slice source, const cache_terms *terms, buf *problem) {
    routine made = {.dialect = header_is_present(source) ? DIALECT_STRICT : DIALECT_CLASSIC};
    compilation job = {source, .must_be_portable = !terms->replayed && !compat_at_least(COMPAT_7_0)};
    if (made.dialect == DIALECT_STRICT) {
        if (!header_read_script(source, &made.flags, problem)) return NULL;
        job.code = header_skip(source);
    }
    sandbox_enter(made.dialect);
    vm_begin_run(terms->budget, NULL);
    bool compiled = vm_protect(compile, &job);
    if (!compiled) {
        buf_printf(problem, "ERR Error compiling script (new function): %s%s", lua_tostring(vm.lua, -1),
                   errors_are_later() ? "" : " ");
        lua_pop(vm.lua, 1);
    }
    vm_end_run();
    if (!compiled) return NULL;

    size_t cost = sizeof(cached_script) + source.len + job.compiled_size;
    if (!may_keep(terms, cost, problem)) {
        vm_release(made.dialect, job.function);
        return NULL;
    }
    cached_script *script = mem_alloc(sizeof *script + source.len);
    made.name = script->sha;
    made.function = job.function;
    *script = (cached_script){made, .portable = job.portable, .cost = cost, .source_len = source.len};
    copy_bytes(script->source, source.ptr, source.len);
    cache_digest(source, script->sha);
    return script;
}

cached_script *cache_load(slice source, const cache_terms *terms, buf *problem) {
    cached_script *script = table_find(&by_source, source);
    if (script) {
        if (script->claim != CLAIM_KEPT && !may_keep(terms, script->cost, problem)) return NULL;
        renew_claim(script, terms->claim);
        return script;
    }
    script = make_script(source, terms, problem);
    if (!script) return NULL;
    if (terms->claim != CLAIM_KEPT && !terms->replayed) make_room(script->cost);
    join_claim(script, terms->claim);
    /* SHA-1 collisions can be made. The name stays with the script that had it first. */
    if (!table_find(&by_sha, sha_of(script))) table_add(&by_sha, script);
    table_add(&by_source, script);
    script_bytes += mem_size_of(script);
    return script;
}

void cache_clear(void) {
    for (cache_claim claim = CLAIM_PASSING; claim <= CLAIM_KEPT; claim++) {
        chain_each (link, &claims[claim].scripts) forget(container_of(link, cached_script, in_claim));
    }
    vm_close(DIALECT_CLASSIC);
    vm_collect(DIALECT_STRICT);
}

/* A master may go on to name the script. Elsewhere, keeping them all would let each restart add another budget's worth.
 */
bool script_cache_add(slice source) {
    buf problem = {0};
    cache_terms terms = {*settings.master_host ? CLAIM_KEPT : CLAIM_NAMED, .replayed = true};
    bool added = cache_load(source, &terms, &problem) != NULL;
    buf_free(&problem);
    return added;
}

void script_cache_each(void (*visit)(void *context, slice source), void *context) {
    for (cache_claim claim = CLAIM_PASSING; claim <= CLAIM_KEPT; claim++) {
        chain_each (link, &claims[claim].scripts) {
            const cached_script *script = container_of(link, cached_script, in_claim);
            if (script->portable) visit(context, cache_source(script));
        }
    }
}

size_t script_cache_count(void) { return table_count(&by_source); }
size_t script_cache_bytes(void) { return script_bytes + table_memory(&by_sha) + table_memory(&by_source); }
