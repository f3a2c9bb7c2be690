#include "persist/aof_reader.h"

enum { LONGEST_ANNOTATION = 1024 };

static aof_step damaged(rdb_in *in, size_t ahead, const char *cause) {
    if (!in->failed) {
        rdb_in_fail(in, "%s", cause);
        in->failed_at += ahead;
    }
    return AOF_DAMAGED;
}

/* What is in hand from `ahead` bytes on. */
static slice in_hand(const rdb_in *in, size_t ahead) {
    return (slice){in->at + ahead, (size_t)(in->end - in->at) - ahead};
}

static aof_step peek_annotation(aof_reader *r, size_t ahead, size_t *size) {
    size_t longest = min_size(rdb_in_left(r->in) - ahead, LONGEST_ANNOTATION);
    if (!rdb_in_fill(r->in, ahead + longest)) return AOF_DAMAGED;
    const char *start = r->in->at + ahead, *end = memchr(start, '\n', longest);
    if (!end) return longest < LONGEST_ANNOTATION ? AOF_CUT : damaged(r->in, ahead, "an annotation has no end");
    r->saw_annotation = true;
    *size = (size_t)(end - start) + 1;
    return AOF_COMMAND;
}

/* Parses what stands `ahead` bytes on, and consumes nothing. An annotation is a command of no words. */
static aof_step peek(aof_reader *r, size_t ahead, size_t *size) {
    rdb_in *in = r->in;
    request_progress progress = {0};
    r->cut_at = r->offset + ahead;
    for (size_t needed = 1;; needed = max_size(progress.needed, in_hand(in, ahead).len + 1)) {
        r->args.count = 0;
        if (needed > in_hand(in, ahead).len) {
            if (needed > rdb_in_left(in) - ahead) return AOF_CUT;
            if (!rdb_in_fill(in, ahead + needed)) return AOF_DAMAGED;
        }
        if (in->at[ahead] == '#') return peek_annotation(r, ahead, size);
        if (in->at[ahead] != '*') return damaged(in, ahead, "a command does not start with '*'");
        request_status status = request_parse(in_hand(in, ahead), &REQUEST_UNLIMITED, &progress, &r->args, size);
        if (status == REQUEST_ARRAY) return r->args.count ? AOF_COMMAND : damaged(in, ahead, "a command has no words");
        if (status == REQUEST_MALFORMED) return damaged(in, ahead, r->args.error);
        if (status != REQUEST_INCOMPLETE) return damaged(in, ahead, "a word is not as long as it claims");
    }
}

static bool is_only(const aof_reader *r, const char *word) {
    return r->args.count == 1 && slice_is(r->args.items[0], word);
}

static aof_step find_exec(aof_reader *r, size_t ahead) {
    for (size_t size = 0;; ahead += size) {
        aof_step step = peek(r, ahead, &size);
        if (step != AOF_COMMAND) return step;
        if (is_only(r, "exec")) {
            r->transaction_end = r->offset + ahead + size;
            return AOF_COMMAND;
        }
    }
}

aof_step aof_reader_next(aof_reader *r) {
    for (;;) {
        if (r->in->failed) return AOF_DAMAGED;
        r->offset = rdb_in_offset(r->in);
        if (!rdb_in_left(r->in)) return AOF_END;
        size_t size = 0;
        aof_step step = peek(r, 0, &size);
        bool inside = r->offset < r->transaction_end, opens = step == AOF_COMMAND && is_only(r, "multi");
        if (opens && !inside) step = find_exec(r, size);
        if (step != AOF_COMMAND) return step;
        r->in->at += size;
        if (r->args.count && !opens && !(inside && is_only(r, "exec"))) return AOF_COMMAND;
    }
}

void aof_reader_free(aof_reader *r) { request_args_free(&r->args); }
