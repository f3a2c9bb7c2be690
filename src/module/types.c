/* Modules' data types: one row of the server's, under which each value names its own methods. */
#include <errno.h>

#include "base/mem.h"
#include "db/keyspace.h"
#include "module/io.h"
#include "rdb/codec.h"
#include "rdb/payload.h"

enum { NAME_LENGTH = 9, VERSION_BITS = 10, VERSION_MASK = (1 << VERSION_BITS) - 1, WHEN_FOLLOWS = 2 };

static const char name_letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

struct RedisModuleType {
    chain link;
    module *module;
    uint64_t id;
    char name[NAME_LENGTH + 1];
    RedisModuleTypeMethods methods;
};

typedef RedisModuleType module_type;

static chain types;

static module_type *type_at(chain *link) { return container_of(link, module_type, link); }

uint64_t type_id_of(const char *name) {
    if (strlen(name) != NAME_LENGTH || strspn(name, name_letters) != NAME_LENGTH) return 0;
    uint64_t id = 0;
    for (; *name; name++) id = id << 6 | (uint64_t)(strchr(name_letters, *name) - name_letters);
    return id << VERSION_BITS;
}

static module_type *find_type(uint64_t id) {
    chain_each (link, &types) {
        if (type_at(link)->id >> VERSION_BITS == id >> VERSION_BITS) return type_at(link);
    }
    return NULL;
}

module_type *api_CreateDataType(context *ctx, const char *name, int encver, RedisModuleTypeMethods *typemethods) {
    uint64_t id = type_id_of(name);
    if (!ctx->module || !id || find_type(id) || encver < 0 || encver > VERSION_MASK || !typemethods->version)
        return NULL;
    module_type *type = mem_zalloc(sizeof *type);
    type->module = ctx->module;
    type->id = id | (uint64_t)encver;
    memcpy(type->name, name, NAME_LENGTH);
    memcpy(&type->methods, typemethods,
           typemethods->version == 1 ? offsetof(RedisModuleTypeMethods, aux_load) : sizeof *typemethods);
    chain_append(&types, &type->link);
    return type;
}

bool types_are_defined_by(const module *m) {
    chain_each (link, &types) {
        if (type_at(link)->module == m) return true;
    }
    return false;
}

/* Only after a failed load, which may have stored values. Their methods go with its library. */
void types_forget(const module *m) {
    chain_each (link, &types) {
        if (type_at(link)->module != m) continue;
        type_at(link)->methods = (RedisModuleTypeMethods){0};
        chain_remove(link);
    }
}

/* Values */

static module_value *value_new(module_type *type, void *value) {
    object_foreign_count++;
    return mem_dup(&(module_value){type, value}, sizeof(module_value));
}

object *module_object_new(slice key, module_type *type, void *value) {
    return object_new(key, TYPE_MODULE, value_new(type, value));
}

static void release_value(void *value) {
    module_value v = *(module_value *)value;
    mem_free(value);
    object_foreign_count--;
    if (v.type->methods.free) v.type->methods.free(v.value);
}

static const char *value_name(const void *value) { return ((const module_value *)value)->type->name; }

static const char *value_encoding(const void *value) {
    (void)value;
    return "raw";
}

static size_t value_memory(const void *value, size_t samples) {
    (void)samples;
    const module_value *v = value;
    return sizeof *v + (v->type->methods.mem_usage ? v->type->methods.mem_usage(v->value) : 0);
}

struct RedisModuleDigest {
    data_digest sequence, all;
};

void api_DigestAddStringBuffer(RedisModuleDigest *md, unsigned char *ele, size_t len) {
    digest_chain(&md->sequence, (slice){(const char *)ele, len});
}

void api_DigestAddLongLong(RedisModuleDigest *md, long long ele) {
    char digits[NUM_INT_SIZE];
    digest_chain(&md->sequence, (slice){digits, (size_t)(num_format_i64(digits, ele) - digits)});
}

void api_DigestEndSequence(RedisModuleDigest *md) {
    digest_fold(&md->all, digest_bytes(&md->sequence));
    md->sequence = (data_digest){0};
}

static void digest_value(const void *value, data_digest *d) {
    const module_value *v = value;
    if (!v->type->methods.digest) return;
    RedisModuleDigest md = {0};
    v->type->methods.digest(&md, v->value);
    digest_fold(d, digest_bytes(&md.all));
}

/* Reading */

typedef struct {
    module_type *type;
    int version, when;
    void *value;
} loading;

static void load_value(module_io *io, void *argument) {
    loading *l = argument;
    l->value = l->type->methods.rdb_load(io, l->version);
    if (!l->value)
        rdb_in_fail(io->in, "the module '%s' cannot load this value of its type '%s'", l->type->module->name,
                    l->type->name);
}

static void load_aux(module_io *io, void *argument) {
    loading *l = argument;
    if (l->type->methods.aux_load(io, l->version, l->when) == REDISMODULE_OK) return;
    rdb_in_fail(io->in, "the module '%s' cannot load its own data", l->type->module->name);
}

static void fail_for_want_of(rdb_in *in, uint64_t id, const char *what) {
    char name[NAME_LENGTH + 1] = "";
    for (int i = 0; i < NAME_LENGTH; i++) name[i] = name_letters[id >> (64 - 6 * (i + 1)) & 63];
    rdb_in_fail(in, "The RDB file contains %smodule data I can't load: no matching module '%s'", what, name);
}

static void read_with(rdb_in *in, loading *l, slice key, bool is_bare, void (*load)(module_io *io, void *argument)) {
    module_io *io = io_new(l->type->module, key);
    io->in = in;
    io->is_bare = is_bare;
    io_load(io, load, l);
    io_free(io);
}

/* A check of a file calls no module, since loading a value may change the module's own state. */
static void *read_value(rdb_in *in, rdb_type form) {
    uint64_t id = rdb_read_len(in);
    loading l = {find_type(id), (int)(id & VERSION_MASK), 0, NULL};
    if (in->only_checks && form == RDB_MODULE) {
        io_skip(in);
    } else if (l.type && l.type->methods.rdb_load) {
        read_with(in, &l, in->key, form == RDB_MODULE_OLD, load_value);
    } else {
        fail_for_want_of(in, id, "");
    }
    return l.value ? value_new(l.type, l.value) : NULL;
}

static void read_aux(keyspace *into, rdb_in *in) {
    uint64_t id = rdb_read_len(in);
    if (rdb_read_len(in) != WHEN_FOLLOWS) rdb_in_fail(in, "a module's own data does not say where it belongs");
    loading l = {find_type(id), (int)(id & VERSION_MASK), (int)rdb_read_len(in), NULL};
    if (!into) {
        io_skip(in);
    } else if (l.type && l.type->methods.aux_load) {
        read_with(in, &l, (slice){0}, false, load_aux);
    } else {
        fail_for_want_of(in, id, "AUX ");
    }
}

/* Writing */

static module_io *io_to(rdb_out *out, const module_type *type, slice key) {
    module_io *io = io_new(type->module, key);
    io->out = out;
    return io;
}

static rdb_type type_of(const object *o) {
    (void)o;
    return RDB_MODULE;
}

static void write_value(rdb_out *out, const object *o) {
    const module_value *v = object_value(o);
    module_io *io = io_to(out, v->type, object_key(o));
    rdb_write_len(out, v->type->id);
    if (v->type->methods.rdb_save) {
        v->type->methods.rdb_save(io, v->value);
    } else {
        api_Log(&io->ctx, "warning", "The type '%s' has no way to be saved", v->type->name);
        out->error = EINVAL;
    }
    io_write_end(out);
    io_free(io);
}

/* A rewrite goes through one database after another. */
static database *database_of(const object *o) {
    static int latest;
    while (db_find_raw(live_db(latest), object_key(o)) != o) latest = (latest + 1) % live_keyspace.count;
    return live_db(latest);
}

/* Nothing expires meanwhile, or the module's own calls could free the value. */
static void rewrite_by_module(rdb_out *out, const object *o) {
    const module_value *v = object_value(o);
    expiry_mode outer_mode = db_expiry_mode;
    module_io *io = io_to(out, v->type, object_key(o));
    db_expiry_mode = EXPIRY_IGNORE;
    io->ctx.db = context_rewritten_db = database_of(o);
    v->type->methods.aof_rewrite(io, (module_string *)api_GetKeyNameFromIO(io), v->value);
    io_free(io);
    context_rewritten_db = NULL;
    db_expiry_mode = outer_mode;
}

static void rewrite_as_commands(rdb_out *out, const object *o) {
    const module_value *v = object_value(o);
    if (v->type->methods.aof_rewrite) {
        rewrite_by_module(out, o);
        return;
    }
    buf payload = payload_of(o);
    resp_add_command(&out->pending, WORDS(SLICE("RESTORE"), object_key(o), SLICE("0"), buf_slice(&payload)));
    buf_free(&payload);
}

static void write_aux(rdb_out *out, bool after_keys) {
    int when = after_keys ? REDISMODULE_AUX_AFTER_RDB : REDISMODULE_AUX_BEFORE_RDB;
    chain_each (link, &types) {
        const module_type *type = type_at(link);
        if (!type->methods.aux_save || !(type->methods.aux_save_triggers & when)) continue;
        rdb_write_byte(out, RDB_MODULE_DATA);
        rdb_write_len(out, type->id);
        rdb_write_len(out, WHEN_FOLLOWS);
        rdb_write_len(out, (uint64_t)when);
        module_io *io = io_to(out, type, (slice){0});
        type->methods.aux_save(io, when);
        io_free(io);
        io_write_end(out);
    }
}

void types_setup(void) {
    static const value_codec codec = {RDB_TYPE_BIT(RDB_MODULE) | RDB_TYPE_BIT(RDB_MODULE_OLD),
                                      read_value,
                                      type_of,
                                      write_value,
                                      rewrite_as_commands,
                                      NULL};
    static const value_ops ops = {.name = "module",
                                  .release = release_value,
                                  .encoding = value_encoding,
                                  .memory = value_memory,
                                  .digest = digest_value,
                                  .codec = &codec,
                                  .name_of = value_name};
    /* Version 0: there are no notes of this kind, only records. */
    static const server_notes aux = {
        .kind = {"module", 0}, .record = RDB_MODULE_DATA, .read_record = read_aux, .write_records = write_aux};
    object_define_type(TYPE_MODULE, &ops);
    notes_define(&aux);
}
