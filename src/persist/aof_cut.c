#include "persist/aof_cut.h"

#include "base/num.h"
#include "persist/aof_seal.h"

typedef enum { WHOLE, UNFINISHED, BROKEN } shape;

typedef struct {
    slice bytes;
    size_t at;
    size_t word_at; /* where the latest word's content starts */
    bool hides_seal;
} walk;

static shape pass_crlf(walk *w) {
    for (const char *wanted = "\r\n"; *wanted; wanted++, w->at++) {
        if (w->at == w->bytes.len) return UNFINISHED;
        if (w->bytes.ptr[w->at] != *wanted) return BROKEN;
    }
    return WHOLE;
}

static shape pass_header(walk *w, char mark, uint64_t *number) {
    if (w->at == w->bytes.len) return UNFINISHED;
    if (w->bytes.ptr[w->at] != mark) return BROKEN;
    size_t first = ++w->at;
    while (w->at < w->bytes.len && w->bytes.ptr[w->at] >= '0' && w->bytes.ptr[w->at] <= '9') w->at++;
    if (w->at < w->bytes.len && !num_parse_u64((slice){w->bytes.ptr + first, w->at - first}, number)) return BROKEN;
    return pass_crlf(w);
}

/* A seal in a stored copy of some log covers bytes of that same word. A real one reaches back further. */
static bool has_real_seal(slice word_and_crlf) {
    aof_seal seal;
    for (size_t at = 0; aof_seal_find(word_and_crlf, &at, &seal); at++) {
        if (at < AOF_SEAL_HEAD || seal.length > at - AOF_SEAL_HEAD) return true;
    }
    return false;
}

static shape pass_word(walk *w) {
    uint64_t len = 0;
    shape header = pass_header(w, '$', &len);
    if (header != WHOLE) return header;
    w->word_at = w->at;
    w->at += min_size(len, w->bytes.len - w->at);
    shape end = pass_crlf(w);
    w->hides_seal |= has_real_seal((slice){w->bytes.ptr + w->word_at, w->at - w->word_at});
    return end;
}

static shape pass_command(walk *w) {
    uint64_t words = 0;
    shape found = pass_header(w, '*', &words);
    if (found == WHOLE && words == 0) return BROKEN;
    for (; found == WHOLE && words > 0; words--) found = pass_word(w);
    return found;
}

/* Whether, from the start of some line on, it is nothing but whole commands. */
static bool ends_in_commands(slice word) {
    walk w = {.bytes = word};
    for (const char *line_end; (line_end = memmem(word.ptr + w.at, word.len - w.at, "\r\n*", 3));) {
        w.at = (size_t)(line_end - word.ptr) + 2;
        shape found = WHOLE;
        while (found == WHOLE && w.at < word.len) found = pass_command(&w);
        if (found != BROKEN) return found == WHOLE;
    }
    return false;
}

aof_cut_verdict aof_judge_cut(slice rest, bool writer_seals) {
    if (rest.len == 0 || rest.ptr[0] == '#') return (aof_cut_verdict){0};
    walk w = {.bytes = rest};
    if (pass_command(&w) == BROKEN) {
        bool bare_newline = w.at < rest.len && rest.ptr[w.at] == '\n';
        return (aof_cut_verdict){.damage =
                                     bare_newline ? "a line ends in LF instead of CRLF" : "a command is malformed"};
    }
    slice word = slice_from(rest, w.word_at);
    if (w.hides_seal || (!writer_seals && ends_in_commands(word)))
        return (aof_cut_verdict){.damage = "a length runs over the commands that follow"};
    return (aof_cut_verdict){.doubtful = !writer_seals && w.word_at && memmem(word.ptr, word.len, "\r\n*", 3)};
}
