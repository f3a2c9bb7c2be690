/* Ordered maps from bytes to pointers. They need no lock. */
#include "base/mem.h"
#include "ds/ranktree.h"
#include "module/api.h"

typedef struct {
    void *value;
    size_t len;
    char key[];
} entry;

struct RedisModuleDict {
    owned head;
    ranktree tree; /* all scores are 0 */
    size_t count;
    uint64_t changes; /* keys added and removed */
};

/* Its place is a rank, so a change to the map cannot make it unsafe. */
struct RedisModuleDictIter {
    RedisModuleDict *dict;
    size_t rank; /* past the end if there is no current key */
    bool just_placed;
    uint64_t changes; /* the map's, when `key` had that rank */
    buf key;
};

static slice key_of(const void *item) {
    const entry *e = item;
    return (slice){e->key, e->len};
}

static slice given(const void *key, size_t len) { return (slice){key ? key : "", len}; }

static entry *entry_at(const RedisModuleDict *d, size_t rank) {
    if (rank >= d->count) return NULL;
    ranktree_cursor cursor = ranktree_seek(&d->tree, rank);
    return cursor.leaf->items[cursor.slot];
}

static entry *find(const RedisModuleDict *d, slice key) {
    entry *e = entry_at(d, ranktree_count_before(&d->tree, key, false));
    return e && slice_equal(key_of(e), key) ? e : NULL;
}

static void free_entry(void *unused, void *e) {
    (void)unused;
    mem_free(e);
}

static void release_dict(owned *head) {
    RedisModuleDict *d = container_of(head, RedisModuleDict, head);
    if (d->count) ranktree_remove_ranks(&d->tree, 0, d->count, free_entry, NULL);
    api_Free(d);
}

RedisModuleDict *api_CreateDict(context *ctx) {
    RedisModuleDict *d = api_Calloc(1, sizeof *d);
    context_own(ctx, &d->head, release_dict);
    d->tree = RANKTREE_OF(key_of);
    return d;
}

void api_FreeDict(context *ctx, RedisModuleDict *d) {
    (void)ctx;
    owned_detach(&d->head);
    release_dict(&d->head);
}

uint64_t api_DictSize(RedisModuleDict *d) { return d->count; }

static int put(RedisModuleDict *d, slice key, void *value, bool replaces) {
    entry *e = find(d, key);
    if (e) {
        if (replaces) e->value = value;
        return REDISMODULE_ERR;
    }
    e = api_Alloc(sizeof *e + key.len);
    *e = (entry){value, key.len};
    copy_bytes(e->key, key.ptr, key.len);
    ranktree_add(&d->tree, 0, e);
    d->count++;
    d->changes++;
    return REDISMODULE_OK;
}

int api_DictSetC(RedisModuleDict *d, void *key, size_t keylen, void *ptr) {
    return put(d, given(key, keylen), ptr, false);
}
int api_DictReplaceC(RedisModuleDict *d, void *key, size_t keylen, void *ptr) {
    return put(d, given(key, keylen), ptr, true);
}

void *api_DictGetC(RedisModuleDict *d, void *key, size_t keylen, int *nokey) {
    const entry *e = find(d, given(key, keylen));
    if (nokey) *nokey = !e;
    return e ? e->value : NULL;
}

int api_DictDelC(RedisModuleDict *d, void *key, size_t keylen, void *oldval) {
    entry *e = find(d, given(key, keylen));
    if (!e) return REDISMODULE_ERR;
    if (oldval) *(void **)oldval = e->value;
    ranktree_remove(&d->tree, 0, e);
    d->count--;
    d->changes++;
    api_Free(e);
    return REDISMODULE_OK;
}

/* Iterators */

int api_DictIteratorReseekC(RedisModuleDictIter *di, const char *op, void *key, size_t keylen) {
    const RedisModuleDict *d = di->dict;
    slice wanted = given(key, keylen);
    bool or_equal = op[0] && op[1] == '=';
    di->just_placed = true;
    switch (op[0]) {
    case '^': di->rank = 0; return 1;
    case '$': di->rank = d->count - 1; return 1;
    case '>': di->rank = ranktree_count_before(&d->tree, wanted, !or_equal); return 1;
    case '<': di->rank = ranktree_count_before(&d->tree, wanted, or_equal) - 1; return 1;
    case '=': di->rank = find(d, wanted) ? ranktree_count_before(&d->tree, wanted, false) : SIZE_MAX; return 1;
    default: di->rank = SIZE_MAX; return 0;
    }
}

RedisModuleDictIter *api_DictIteratorStartC(RedisModuleDict *d, const char *op, void *key, size_t keylen) {
    RedisModuleDictIter *di = api_Calloc(1, sizeof *di);
    di->dict = d;
    api_DictIteratorReseekC(di, op, key, keylen);
    return di;
}

/* Modules start a new iterator from the key of one that they have just stopped, so each is freed by the next. */
void api_DictIteratorStop(RedisModuleDictIter *di) {
    static _Atomic(RedisModuleDictIter *) stopped;
    RedisModuleDictIter *earlier = atomic_exchange(&stopped, di);
    if (earlier) buf_free(&earlier->key);
    api_Free(earlier);
}

static size_t rank_beside(const RedisModuleDictIter *di, bool backward) {
    if (di->changes == di->dict->changes) return backward ? di->rank - 1 : di->rank + 1;
    return ranktree_count_before(&di->dict->tree, buf_slice(&di->key), !backward) - backward;
}

/* The key is a copy, since the caller may delete the entry and then seek from it. */
static void *step(RedisModuleDictIter *di, bool backward, size_t *keylen, void **dataptr) {
    if (!di->just_placed && di->rank != SIZE_MAX) di->rank = rank_beside(di, backward);
    di->just_placed = false;
    di->changes = di->dict->changes;
    const entry *e = entry_at(di->dict, di->rank);
    if (!e) {
        di->rank = SIZE_MAX;
        return NULL;
    }
    di->key.len = 0;
    buf_add_slice(&di->key, key_of(e));
    if (keylen) *keylen = e->len;
    if (dataptr) *dataptr = e->value;
    return (void *)buf_text(&di->key);
}

void *api_DictNextC(RedisModuleDictIter *di, size_t *keylen, void **dataptr) {
    return step(di, false, keylen, dataptr);
}
void *api_DictPrevC(RedisModuleDictIter *di, size_t *keylen, void **dataptr) { return step(di, true, keylen, dataptr); }

int api_DictCompareC(RedisModuleDictIter *di, const char *op, void *key, size_t keylen) {
    const entry *e = entry_at(di->dict, di->rank);
    if (!e || !op[0]) return REDISMODULE_ERR;
    int order = slice_compare(key_of(e), given(key, keylen));
    return api_result(order ? op[0] == (order < 0 ? '<' : '>') : op[0] == '=' || op[1] == '=');
}

/* The same with strings */

int api_DictSet(RedisModuleDict *d, module_string *key, void *ptr) { return put(d, string_bytes(key), ptr, false); }
int api_DictReplace(RedisModuleDict *d, module_string *key, void *ptr) { return put(d, string_bytes(key), ptr, true); }
void *api_DictGet(RedisModuleDict *d, module_string *key, int *nokey) {
    return api_DictGetC(d, key->bytes, key->len, nokey);
}
int api_DictDel(RedisModuleDict *d, module_string *key, void *oldval) {
    return api_DictDelC(d, key->bytes, key->len, oldval);
}
int api_DictCompare(RedisModuleDictIter *di, const char *op, module_string *key) {
    return api_DictCompareC(di, op, key->bytes, key->len);
}

RedisModuleDictIter *api_DictIteratorStart(RedisModuleDict *d, const char *op, module_string *key) {
    return api_DictIteratorStartC(d, op, key ? key->bytes : NULL, key ? key->len : 0);
}

int api_DictIteratorReseek(RedisModuleDictIter *di, const char *op, module_string *key) {
    return api_DictIteratorReseekC(di, op, key ? key->bytes : NULL, key ? key->len : 0);
}

module_string *api_DictNext(context *ctx, RedisModuleDictIter *di, void **dataptr) {
    return step(di, false, NULL, dataptr) ? string_new(ctx, buf_slice(&di->key)) : NULL;
}

module_string *api_DictPrev(context *ctx, RedisModuleDictIter *di, void **dataptr) {
    return step(di, true, NULL, dataptr) ? string_new(ctx, buf_slice(&di->key)) : NULL;
}
