#include "module/io.h"

#include <errno.h>

#include "base/mem.h"
#include "db/keyspace.h"

enum { ITEM_END, ITEM_SIGNED, ITEM_UNSIGNED, ITEM_FLOAT, ITEM_DOUBLE, ITEM_STRING };

module_io *io_new(module *m, slice key) {
    module_io *io = mem_zalloc(sizeof *io);
    io->ctx = context_new(m, live_db(0));
    io->key = key;
    return io;
}

void io_free(module_io *io) {
    context_end(&io->ctx);
    api_FreeString(NULL, io->key_string);
    mem_free(io);
}

context *api_GetContextFromIO(module_io *io) { return &io->ctx; }
int api_IsIOError(module_io *io) { return io->in ? io->in->failed : io->out->error != 0; }

const module_string *api_GetKeyNameFromIO(module_io *io) {
    if (io->key.ptr && !io->key_string) io->key_string = string_new(NULL, io->key);
    return io->key_string;
}

void api_LogIOError(module_io *io, const char *levelstr, const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    module_log(io->ctx.module, levelstr, fmt, args);
    va_end(args);
}

/* Saving */

void io_write_end(rdb_out *out) { rdb_write_len(out, ITEM_END); }

void api_SaveUnsigned(module_io *io, uint64_t value) {
    rdb_write_len(io->out, ITEM_UNSIGNED);
    rdb_write_len(io->out, value);
    rdb_out_spill(io->out);
}

void api_SaveSigned(module_io *io, int64_t value) { api_SaveUnsigned(io, (uint64_t)value); }
void api_SaveString(module_io *io, module_string *s) { api_SaveStringBuffer(io, s->bytes, s->len); }

void api_SaveStringBuffer(module_io *io, const char *str, size_t len) {
    rdb_write_len(io->out, ITEM_STRING);
    rdb_write_string(io->out, (slice){str ? str : "", len});
}

void api_SaveDouble(module_io *io, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    rdb_write_len(io->out, ITEM_DOUBLE);
    rdb_write_le64(io->out, bits);
}

void api_SaveFloat(module_io *io, float value) {
    uint32_t bits;
    char bytes[sizeof(uint64_t)];
    memcpy(&bits, &value, sizeof bits);
    store_le64(bytes, bits);
    rdb_write_len(io->out, ITEM_FLOAT);
    rdb_write_bytes(io->out, (slice){bytes, sizeof bits});
}

void api_EmitAOF(module_io *io, const char *cmdname, const char *fmt, ...) {
    formatted f;
    va_list args;
    va_start(args, fmt);
    bool valid = format_words(&f, cmdname, fmt, args) && command_find_for_replay(slice_of(cmdname));
    va_end(args);
    if (valid) {
        resp_add_command(&io->out->pending, f.words, f.count);
        rdb_out_spill(io->out);
    } else {
        api_Log(&io->ctx, "warning", "The rewrite fails, since '%s' is unknown or its format is wrong", cmdname);
        io->out->error = EINVAL;
    }
    mem_free(f.words);
}

/* Loading */

void io_skip(rdb_in *in) {
    for (uint64_t item; (item = rdb_read_len(in)) != ITEM_END && !in->failed;) {
        if (item == ITEM_SIGNED || item == ITEM_UNSIGNED)
            rdb_read_len(in);
        else if (item == ITEM_FLOAT || item == ITEM_DOUBLE)
            rdb_read_bytes(in, item == ITEM_FLOAT ? sizeof(float) : sizeof(double));
        else if (item == ITEM_STRING)
            rdb_read_string(in);
        else
            rdb_in_fail(in, "a module's data has an item of no known kind");
    }
}

/* What a module has allocated is lost with the jump, so where all the bytes are in hand, they are checked first. */
static bool looks_whole(const module_io *io) {
    rdb_in *in = io->in, ahead;
    if (io->is_bare || rdb_in_left(in) != (uint64_t)(in->end - in->at)) return true;
    rdb_in_from_memory(&ahead, (slice){in->at, (size_t)(in->end - in->at)});
    io_skip(&ahead);
    if (ahead.failed) rdb_in_fail(in, "%s", ahead.problem);
    rdb_in_close(&ahead);
    return !in->failed;
}

void io_load(module_io *io, void (*load)(module_io *io, void *argument), void *argument) {
    if (!looks_whole(io)) return;
    if (setjmp(io->escape)) return;
    load(io, argument);
    if (!io->is_bare && rdb_read_len(io->in) != ITEM_END)
        rdb_in_fail(io->in, "the module '%s' has left some of its data unread", io->ctx.module->name);
}

static void expect(module_io *io, uint64_t item) {
    if (io->is_bare || rdb_read_len(io->in) == item) return;
    rdb_in_fail(io->in, "the module '%s' asks for another kind of item than its data has", io->ctx.module->name);
}

static void leave_if_failed(module_io *io) {
    if (io->in->failed && !io->ctx.module->handles_io_errors) longjmp(io->escape, 1);
}

uint64_t api_LoadUnsigned(module_io *io) {
    expect(io, ITEM_UNSIGNED);
    uint64_t value = rdb_read_len(io->in);
    leave_if_failed(io);
    return value;
}

int64_t api_LoadSigned(module_io *io) { return (int64_t)api_LoadUnsigned(io); }

static slice load_bytes(module_io *io) {
    expect(io, ITEM_STRING);
    slice bytes = rdb_read_string(io->in);
    leave_if_failed(io);
    return bytes;
}

module_string *api_LoadString(module_io *io) {
    slice bytes = load_bytes(io);
    return io->in->failed ? NULL : string_new(NULL, bytes);
}

char *api_LoadStringBuffer(module_io *io, size_t *lenptr) {
    slice bytes = load_bytes(io);
    if (lenptr) *lenptr = bytes.len;
    return io->in->failed ? NULL : slice_dup(bytes);
}

double api_LoadDouble(module_io *io) {
    double value;
    expect(io, ITEM_DOUBLE);
    memcpy(&value, &(uint64_t){rdb_read_le(io->in, sizeof value)}, sizeof value);
    leave_if_failed(io);
    return value;
}

float api_LoadFloat(module_io *io) {
    float value;
    expect(io, ITEM_FLOAT);
    memcpy(&value, &(uint32_t){(uint32_t)rdb_read_le(io->in, sizeof value)}, sizeof value);
    leave_if_failed(io);
    return value;
}
