/* Filters, which may change any request before its command is looked up. */
#include "base/mem.h"
#include "module/api.h"

struct RedisModuleCommandFilter {
    chain link;
    module *module;
    RedisModuleCommandFilterFunc apply; /* NULL once it is removed; it is freed when no filter is running */
    bool skips_own_calls;
};

struct RedisModuleCommandFilterCtx {
    module_string **words;
    int count;
};

typedef RedisModuleCommandFilter filter;
typedef RedisModuleCommandFilterCtx filtering;

static chain filters;
static unsigned depth;

static filter *filter_at(chain *link) { return container_of(link, filter, link); }

filter *api_RegisterCommandFilter(context *ctx, RedisModuleCommandFilterFunc cb, int flags) {
    filter *f =
        mem_dup(&(filter){.module = ctx->module, .apply = cb, .skips_own_calls = flags & REDISMODULE_CMDFILTER_NOSELF},
                sizeof *f);
    chain_append(&filters, &f->link);
    return f;
}

int api_UnregisterCommandFilter(context *ctx, filter *unwanted) {
    chain_each (link, &filters) {
        filter *f = filter_at(link);
        if (f != unwanted || f->module != ctx->module || !f->apply) continue;
        f->apply = NULL;
        return REDISMODULE_OK;
    }
    return REDISMODULE_ERR;
}

void filters_forget(const module *m) {
    chain_each (link, &filters) {
        if (filter_at(link)->module == m) filter_at(link)->apply = NULL;
    }
}

static void run_filters(filtering *request) {
    depth++;
    chain_each (link, &filters) {
        filter *f = filter_at(link);
        if (f->apply && !(f->skips_own_calls && f->module && f->module->calls_running)) f->apply(request);
        if (f->apply || depth > 1) continue;
        chain_remove(link);
        mem_free(f);
    }
    depth--;
}

slice *filters_apply(const slice *argv, size_t *argc) {
    if (likely(chain_is_empty(&filters))) return NULL;
    filtering request = {strings_new(argv, *argc), (int)*argc};
    run_filters(&request);
    *argc = max_size((size_t)request.count, 1);
    slice *borrowed = mem_realloc_array(NULL, *argc, sizeof *borrowed);
    borrowed[0] = SLICE("");
    for (int i = 0; i < request.count; i++) borrowed[i] = string_bytes(request.words[i]);
    slice *words = slices_dup(borrowed, *argc);
    mem_free(borrowed);
    strings_free(request.words, (size_t)request.count);
    return words;
}

static bool has_word(const filtering *fctx, int pos) { return pos >= 0 && pos < fctx->count; }

int api_CommandFilterArgsCount(filtering *fctx) { return fctx->count; }
const module_string *api_CommandFilterArgGet(filtering *fctx, int pos) {
    return has_word(fctx, pos) ? fctx->words[pos] : NULL;
}

int api_CommandFilterArgInsert(filtering *fctx, int pos, module_string *arg) {
    if (pos < 0 || pos > fctx->count) return REDISMODULE_ERR;
    fctx->words =
        (module_string **)mem_realloc_array((void *)fctx->words, (size_t)fctx->count + 1, sizeof(module_string *));
    memmove((void *)(fctx->words + pos + 1), (void *)(fctx->words + pos),
            (size_t)(fctx->count++ - pos) * sizeof(module_string *));
    fctx->words[pos] = arg;
    return REDISMODULE_OK;
}

int api_CommandFilterArgReplace(filtering *fctx, int pos, module_string *arg) {
    if (!has_word(fctx, pos)) return REDISMODULE_ERR;
    api_FreeString(NULL, fctx->words[pos]);
    fctx->words[pos] = arg;
    return REDISMODULE_OK;
}

int api_CommandFilterArgDelete(filtering *fctx, int pos) {
    if (!has_word(fctx, pos)) return REDISMODULE_ERR;
    api_FreeString(NULL, fctx->words[pos]);
    memmove((void *)(fctx->words + pos), (void *)(fctx->words + pos + 1),
            (size_t)(--fctx->count - pos) * sizeof(module_string *));
    return REDISMODULE_OK;
}
