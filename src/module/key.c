/* Opening keys, and a module's access to strings, lists, hashes and its own values. None of it raises an event or is
 * replicated: the module sees to that. */
#include "module/key.h"

#include "base/checked.h"
#include "base/mem.h"
#include "stream/stream.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/zset.h"

enum { LONGEST_STRING = 512 << 20 };

static void touch(const module_key *key) {
    journal_record(key->db, string_bytes(key->name), SIGNAL_WATCH | SIGNAL_WAKE, 0, NULL, 0);
    context_note_work();
}

static void release_key(owned *head) {
    module_key *key = container_of(head, module_key, head);
    if (key->may_write) touch(key);
    api_ZsetRangeStop(key);
    api_FreeString(NULL, key->name);
    mem_free(key);
}

void *api_OpenKey(context *ctx, module_string *keyname, int mode) {
    bool may_write = mode & REDISMODULE_WRITE;
    if (!(may_write ? db_write : db_read)(ctx->db, string_bytes(keyname)) && !may_write) return NULL;
    module_key *key = mem_alloc(sizeof *key);
    *key = (module_key){.ctx = ctx, .db = ctx->db, .name = keyname, .may_write = may_write};
    api_RetainString(NULL, keyname);
    context_own(ctx, &key->head, release_key);
    return key;
}

void api_CloseKey(module_key *kp) {
    if (!kp) return;
    owned_detach(&kp->head);
    release_key(&kp->head);
}

void key_keep(module_key *key, object *o, value_type type, void *value, size_t count) {
    if (!o)
        o = db_store(key->db, object_new(string_bytes(key->name), type, value));
    else if (count && type != TYPE_LIST)
        o = db_set_value(key->db, o, value);
    else
        object_set_value(o, value);
    if (count == 0)
        db_delete(key->db, o);
    else if (type == TYPE_HASH)
        db_noted(key->db, o); /* the last field with an expiry may have gone */
    touch(key);
}

int api_KeyType(module_key *kp) {
    static const int types[TYPE_LIMIT] = {
        [TYPE_STRING] = REDISMODULE_KEYTYPE_STRING, [TYPE_LIST] = REDISMODULE_KEYTYPE_LIST,
        [TYPE_HASH] = REDISMODULE_KEYTYPE_HASH,     [TYPE_SET] = REDISMODULE_KEYTYPE_SET,
        [TYPE_ZSET] = REDISMODULE_KEYTYPE_ZSET,     [TYPE_MODULE] = REDISMODULE_KEYTYPE_MODULE};
    const object *o = key_object(kp);
    return o ? types[o->type] : REDISMODULE_KEYTYPE_EMPTY;
}

size_t api_ValueLength(module_key *kp) {
    const object *o = key_object(kp);
    switch (o ? o->type : TYPE_MODULE) {
    case TYPE_STRING: return object_string(o).len;
    case TYPE_LIST: return list_count(object_value(o));
    case TYPE_HASH: return hash_count(object_value(o));
    case TYPE_SET: return set_count(object_value(o));
    case TYPE_ZSET: return zset_count(object_value(o));
    case TYPE_STREAM: return ((const stream *)object_value(o))->length;
    default: return 0;
    }
}

int api_DeleteKey(module_key *key) {
    object *o = key_object(key);
    if (o && key->may_write) db_delete(key->db, o);
    return api_result(key && key->may_write);
}

int api_UnlinkKey(module_key *key) { return api_DeleteKey(key); }

mstime_t api_GetExpire(module_key *key) {
    const object *o = key_object(key);
    int64_t expiry = o ? db_expiry(key->db, o) : NO_EXPIRY;
    return expiry == NO_EXPIRY ? REDISMODULE_NO_EXPIRE : max_i64(saturating_sub(expiry, clock_now()), 0);
}

int api_SetExpire(module_key *key, mstime_t expire) {
    object *o = key_object(key);
    if (!o || !key->may_write) return REDISMODULE_ERR;
    db_set_expiry(key->db, o,
                  expire == REDISMODULE_NO_EXPIRE ? NO_EXPIRY
                                                  : saturating_add(clock_now(), max_i64(expire, -clock_now())));
    return REDISMODULE_OK;
}

/* Strings */

int api_StringSet(module_key *key, module_string *str) {
    if (!key || !key->may_write) return REDISMODULE_ERR;
    db_store(key->db, object_new_string(string_bytes(key->name), string_bytes(str), STRING_TEXT));
    return REDISMODULE_OK;
}

/* Modules read the bytes as a C string, so they are made editable whatever the mode. */
char *api_StringDMA(module_key *key, size_t *len, int mode) {
    (void)mode;
    static char nothing[1];
    object *o;
    if (!key_holds(key, TYPE_STRING, &o)) return NULL;
    *len = o ? object_string(o).len : 0;
    if (!o) return nothing;
    db_edit_string(key->db, &o, *len);
    return object_terminate_string(o);
}

int api_StringTruncate(module_key *key, size_t newlen) {
    object *o;
    if (!key_may_edit(key, TYPE_STRING, &o) || newlen > LONGEST_STRING) return REDISMODULE_ERR;
    slice name = string_bytes(key->name), old = o ? object_string(o) : SLICE("");
    if (newlen < old.len) {
        char *kept = mem_dup(old.ptr, newlen);
        db_store_string(key->db, name, o, (slice){kept, newlen}, STRING_RAW, true);
        mem_free(kept);
    }
    if (newlen <= old.len) return REDISMODULE_OK;
    if (!o) o = db_store(key->db, object_new_editable(name, old));
    return api_result(db_edit_string(key->db, &o, newlen) != NULL);
}

/* Lists */

static list_end end_of(int where) { return where == REDISMODULE_LIST_HEAD ? LIST_HEAD : LIST_TAIL; }

int api_ListPush(module_key *kp, int where, module_string *ele) {
    object *o;
    if (!key_may_edit(kp, TYPE_LIST, &o)) return REDISMODULE_ERR;
    list_value *list = o ? object_value(o) : list_new();
    list_push(&list, end_of(where), string_bytes(ele));
    key_keep(kp, o, TYPE_LIST, list, list_count(list));
    return REDISMODULE_OK;
}

module_string *api_ListPop(module_key *key, int where) {
    object *o;
    if (!key_may_edit(key, TYPE_LIST, &o) || !o) return NULL;
    list_value *list = object_value(o);
    element_scratch scratch;
    module_string *popped =
        string_new(key->ctx, list_get(list, end_of(where) == LIST_HEAD ? 0 : list_count(list) - 1, &scratch));
    list_drop(&list, end_of(where), 1);
    key_keep(key, o, TYPE_LIST, list, list_count(list));
    return popped;
}

/* Hashes */

static bool next_field(int flags, va_list *args, slice *field) {
    const void *given = va_arg(*args, const void *);
    if (given) *field = flags & REDISMODULE_HASH_CFIELDS ? slice_of(given) : string_bytes(given);
    return given != NULL;
}

int api_HashSet(module_key *key, int flags, ...) {
    object *o;
    if (!key_may_edit(key, TYPE_HASH, &o)) return 0;
    hash_value *hash = o ? object_value(o) : hash_new();
    int replaced = 0;
    va_list args;
    va_start(args, flags);
    for (slice field; next_field(flags, &args, &field);) {
        const module_string *value = va_arg(args, const module_string *);
        bool exists = hash_get(hash, field, db_now(), &(hash_field){0});
        if (flags & (exists ? REDISMODULE_HASH_NX : REDISMODULE_HASH_XX)) continue;
        if (value == REDISMODULE_HASH_DELETE) { /* NOLINT(performance-no-int-to-ptr) */
            hash_remove(&hash, field);
        } else {
            hash_put(&hash, field, string_bytes(value));
        }
        replaced += exists;
    }
    va_end(args);
    key_keep(key, o, TYPE_HASH, hash, hash_count(hash));
    return replaced;
}

int api_HashGet(module_key *key, int flags, ...) {
    object *o;
    if (!key_holds(key, TYPE_HASH, &o)) return REDISMODULE_ERR;
    va_list args;
    va_start(args, flags);
    for (slice field; next_field(flags, &args, &field);) {
        hash_field found;
        bool exists = o && hash_get(object_value(o), field, db_now(), &found);
        void *target = va_arg(args, void *);
        if (flags & REDISMODULE_HASH_EXISTS) {
            *(int *)target = exists;
        } else {
            *(module_string **)target = exists ? string_new(key->ctx, found.value) : NULL;
        }
    }
    va_end(args);
    return REDISMODULE_OK;
}

/* A module's own values */

int api_ModuleTypeSetValue(module_key *key, RedisModuleType *mt, void *value) {
    if (api_DeleteKey(key) != REDISMODULE_OK) return REDISMODULE_ERR;
    db_store(key->db, module_object_new(string_bytes(key->name), mt, value));
    return REDISMODULE_OK;
}

static module_value value_of(const module_key *key) {
    object *o;
    return key_holds(key, TYPE_MODULE, &o) && o ? *(module_value *)object_value(o) : (module_value){0};
}

RedisModuleType *api_ModuleTypeGetType(module_key *key) { return value_of(key).type; }
void *api_ModuleTypeGetValue(module_key *key) { return value_of(key).value; }
