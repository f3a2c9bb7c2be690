/* A pattern, a newline and a text. Any pattern must end, and agree with libc where the two grammars do. */
#include <fnmatch.h>

#include "base/buf.h"
#include "base/glob.h"
#include "base/mem.h"
#include "base/panic.h"

static bool holds_any(slice s, slice bytes) {
    for (size_t i = 0; i < bytes.len; i++) {
        if (memchr(s.ptr, bytes.ptr[i], s.len)) return true;
    }
    return false;
}

static void require_quoted_text_matches(slice text) {
    buf quoted = {0};
    for (size_t i = 0; i < text.len; i++) {
        buf_add_char(&quoted, '\\');
        buf_add_char(&quoted, text.ptr[i]);
    }
    require(glob_match(buf_slice(&quoted), text));
    buf_free(&quoted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *newline = size ? memchr(data, '\n', size) : NULL;
    if (!newline) return 0;
    slice pattern = {(const char *)data, (size_t)(newline - data)};
    slice text = {(const char *)newline + 1, size - pattern.len - 1};
    bool matches = glob_match(pattern, text);
    if (matches && !holds_any(pattern, SLICE("["))) require(glob_match_any_case(pattern, text));
    if (text.len && !holds_any(pattern, SLICE("[\\\0")) && !holds_any(text, SLICE("\0"))) {
        char *c_pattern = slice_dup(pattern), *c_text = slice_dup(text);
        require(matches == (fnmatch(c_pattern, c_text, 0) == 0));
        mem_free(c_pattern);
        mem_free(c_text);
    }
    require_quoted_text_matches(text);
    return 0;
}
