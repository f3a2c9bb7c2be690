#include "persist/aof_reader.h"

#include "os/file.h"
#include "persist/aof_cut.h"
#include "persist/aof_seal.h"
#include "rdb/crc64.h"

enum { LONGEST_ANNOTATION = 1024, PIECE_BYTES = 16 << 10, MOST_ADDED_DIGITS = 8 };

static aof_step damaged(rdb_in *in, uint64_t offset, const char *cause) {
    if (!in->failed) {
        rdb_in_fail(in, "%s", cause);
        in->failed_at = offset;
    }
    return AOF_DAMAGED;
}

/* Any bytes of the input, wherever the reading stands. */
static bool read_at(rdb_in *in, char *out, size_t size, uint64_t offset) {
    if (in->fd < 0) {
        memcpy(out, in->end - in->size + offset, size);
        return true;
    }
    int error = file_read_at(in->fd, out, size, offset);
    if (error) in->fault = RDB_FAULT_IO;
    return !error || rdb_in_fail(in, "%s", strerror(error));
}

uint64_t aof_end_before_zeros(rdb_in *in, uint64_t from) {
    char piece[PIECE_BYTES];
    uint64_t end = in->size;
    for (size_t size = 0; size == 0 && end > from;) {
        size = min_size(end - from, sizeof piece);
        if (!read_at(in, piece, size, end - size)) break;
        for (; size > 0 && piece[size - 1] == 0; size--) end--;
    }
    return end;
}

static uint64_t left(const aof_reader *r, size_t ahead) { return r->end - r->offset - ahead; }

/* What is in hand from `ahead` bytes on. */
static slice in_hand(const aof_reader *r, size_t ahead) {
    return (slice){r->in->at + ahead, min_size((size_t)(r->in->end - r->in->at) - ahead, left(r, ahead))};
}

static aof_step peek_annotation(aof_reader *r, size_t ahead, size_t *size) {
    size_t longest = min_size(left(r, ahead), LONGEST_ANNOTATION);
    if (!rdb_in_fill(r->in, ahead + longest)) return AOF_DAMAGED;
    const char *start = r->in->at + ahead, *end = memchr(start, '\n', longest);
    if (!end) return longest < LONGEST_ANNOTATION ? AOF_CUT : damaged(r->in, r->cut_at, "an annotation has no end");
    r->irregular = true;
    *size = (size_t)(end - start) + 1;
    return AOF_COMMAND;
}

/* Parses what stands `ahead` bytes on, and consumes nothing. An annotation is a command of no words. */
static aof_step peek(aof_reader *r, size_t ahead, size_t *size) {
    rdb_in *in = r->in;
    request_progress progress = {0};
    uint64_t here = r->cut_at = r->offset + ahead;
    for (size_t needed = 1;; needed = max_size(progress.needed, in_hand(r, ahead).len + 1)) {
        r->args.count = 0;
        if (needed > in_hand(r, ahead).len) {
            if (needed > left(r, ahead)) return AOF_CUT;
            if (!rdb_in_fill(in, ahead + needed)) return AOF_DAMAGED;
        }
        if (in->at[ahead] == '#') return peek_annotation(r, ahead, size);
        if (in->at[ahead] != '*') return damaged(in, here, "a command does not start with '*'");
        request_status status = request_parse(in_hand(r, ahead), &REQUEST_UNLIMITED, &progress, &r->args, size);
        if (status == REQUEST_ARRAY) return r->args.count ? AOF_COMMAND : damaged(in, here, "a command has no words");
        if (status == REQUEST_MALFORMED) return damaged(in, here, r->args.error);
        if (status != REQUEST_INCOMPLETE) return damaged(in, here, "a word is not as long as it claims");
    }
}

static bool is(const aof_reader *r, const char *name, size_t words) {
    return r->args.count == words && slice_is(r->args.items[0], name);
}

static bool is_seal(const aof_reader *r) { return is(r, "echo", 2) && aof_seal_is_meant(r->args.items[1]); }

/* No other command of one word is ever logged, so that was the EXEC. */
static bool is_changed_exec(const aof_reader *r) {
    return r->args.count == 1 && !is(r, "flushall", 1) && !is(r, "flushdb", 1) && !is(r, "ping", 1);
}

/* 5.0 logs no EXEC for a transaction that calls SAVE, so the next MULTI or seal ends one too. Where nothing does, that
 * cannot be told from a cut. */
static aof_step find_exec(aof_reader *r, size_t ahead) {
    bool lost_exec = false;
    for (size_t size = 0, commands = 0;; ahead += size, commands++) {
        aof_step step = peek(r, ahead, &size);
        if (step == AOF_CUT && lost_exec) return damaged(r->in, r->offset, "a transaction does not end in EXEC");
        if (step == AOF_CUT) r->cut_is_doubtful = commands > 1 && r->cut_at == r->end && !r->writer_seals;
        if (step != AOF_COMMAND) return step;
        bool closes = is(r, "exec", 1);
        if (closes || is(r, "multi", 1) || is_seal(r)) {
            r->transaction_end = r->offset + ahead + (closes ? size : 0);
            r->irregular |= !closes;
            return AOF_COMMAND;
        }
        lost_exec |= is_changed_exec(r);
    }
}

static uint64_t checksum_again(rdb_in *in, uint64_t from, uint64_t to) {
    char piece[PIECE_BYTES];
    uint64_t crc = 0;
    for (size_t size; from < to && read_at(in, piece, size = min_size(to - from, sizeof piece), from); from += size)
        crc = crc64_update(crc, (slice){piece, size});
    return crc;
}

/* A length that has grown may end at the end of a later command. All parses then, and the seals that it took in seem
 * never to have been written. The first of them shows it, since it reaches back to the last one that was read. */
static bool hides_seal(aof_reader *r, uint64_t to) {
    char piece[PIECE_BYTES];
    for (uint64_t from = r->sealed_to; from < to; from += sizeof piece - AOF_SEAL_LONGEST_TEXT) {
        slice bytes = {piece, min_size(to - from, sizeof piece)};
        if (!read_at(r->in, piece, bytes.len, from)) return true;
        aof_seal seal;
        for (size_t at = 0; aof_seal_find(bytes, &at, &seal); at++) {
            if (from + at - AOF_SEAL_HEAD - seal.length - r->sealed_to > MOST_ADDED_DIGITS) continue;
            r->offset = r->sealed_to;
            damaged(r->in, r->offset, "a length runs over the commands that follow");
            return true;
        }
    }
    return false;
}

static aof_step pass_seal(aof_reader *r, size_t size) {
    aof_seal seal;
    slice text = r->args.items[1];
    uint64_t crc = rdb_in_end_checksum(r->in), unsealed = r->offset - r->sealed_to;
    if (!slice_equal(r->args.items[0], SLICE("ECHO")) || !aof_seal_parse((slice){text.ptr, text.len + 2}, &seal))
        return damaged(r->in, r->offset, "a checksum is unreadable, or from a later release");
    if (seal.length < unsealed) crc = checksum_again(r->in, r->offset - seal.length, r->offset);
    if (seal.length > unsealed || !aof_seal_fits(seal, crc)) {
        r->offset -= min_size(seal.length, unsealed);
        return damaged(r->in, r->offset, "the commands from there to the next checksum do not match it");
    }
    if (hides_seal(r, r->offset - seal.length)) return AOF_DAMAGED;
    r->in->at += size;
    r->sealed_to = r->offset + size;
    r->saw_seal = r->writer_seals = true;
    rdb_in_start_checksum(r->in);
    return AOF_COMMAND;
}

static aof_step end_as(aof_reader *r, aof_step step) {
    return r->saw_seal && hides_seal(r, r->offset) ? AOF_DAMAGED : step;
}

static aof_step judge_cut(aof_reader *r) {
    if (!rdb_in_fill(r->in, left(r, 0))) return AOF_DAMAGED;
    aof_cut_verdict verdict = aof_judge_cut(in_hand(r, r->cut_at - r->offset), r->writer_seals);
    r->cut_is_doubtful |= verdict.doubtful;
    return verdict.damage ? damaged(r->in, r->cut_at, verdict.damage) : end_as(r, AOF_CUT);
}

static void begin(aof_reader *r) {
    r->begun = true;
    r->sealed_to = rdb_in_offset(r->in);
    r->end = aof_end_before_zeros(r->in, r->sealed_to);
    rdb_in_start_checksum(r->in);
}

aof_step aof_reader_next(aof_reader *r) {
    if (unlikely(!r->begun)) begin(r);
    for (;;) {
        if (r->in->failed) return AOF_DAMAGED;
        r->offset = rdb_in_offset(r->in);
        if (r->offset == r->in->size) return end_as(r, AOF_END);
        size_t size = 0;
        aof_step step = peek(r, 0, &size);
        bool opens = step == AOF_COMMAND && is(r, "multi", 1);
        if (opens) step = find_exec(r, size);
        if (step != AOF_COMMAND) return step == AOF_CUT ? judge_cut(r) : step;
        if (!opens && is_seal(r)) {
            if (pass_seal(r, size) != AOF_COMMAND) return AOF_DAMAGED;
            continue;
        }
        r->in->at += size;
        if (opens || !r->args.count || (r->offset < r->transaction_end && is(r, "exec", 1))) continue;
        if (is(r, "select", 2)) r->writer_seals = false; /* every server starts with one */
        return AOF_COMMAND;
    }
}

void aof_reader_free(aof_reader *r) { request_args_free(&r->args); }
