#include "config/source.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { READ_SIZE = 16 * 1024, LARGEST_SOURCE = 64 * 1024 * 1024 };

bool source_read_fd(int fd, buf *text) {
    while (text->len <= LARGEST_SOURCE) {
        ssize_t got = read(fd, buf_room(text, READ_SIZE), READ_SIZE);
        if (got == 0) return true;
        if (got < 0 && errno != EINTR) return false;
        if (got > 0) text->len += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

bool source_read_file(const char *path, buf *text) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    bool whole = source_read_fd(fd, text);
    int cause = errno;
    close(fd);
    errno = cause;
    return whole;
}

line_reader source_lines(slice text) { return (line_reader){text, memchr(text.ptr, '\n', text.len) ? '\n' : '\r'}; }

bool source_next_line(line_reader *lines, slice *line) {
    const slice order_mark = SLICE("\xef\xbb\xbf");
    if (lines->rest.len == 0) return false;
    const char *end = memchr(lines->rest.ptr, lines->line_end, lines->rest.len);
    *line = (slice){lines->rest.ptr, end ? (size_t)(end - lines->rest.ptr) : lines->rest.len};
    lines->rest = slice_from(lines->rest, line->len + (end != NULL));
    while (slice_starts_with(*line, order_mark)) *line = slice_from(*line, order_mark.len);
    while (line->len > 0 && isspace((unsigned char)line->ptr[0])) *line = slice_from(*line, 1);
    while (line->len > 0 && isspace((unsigned char)line->ptr[line->len - 1])) line->len--;
    return true;
}

static size_t mark_length(slice text, const char *const *marks) {
    for (; *marks; marks++) {
        if (slice_starts_with(text, slice_of(*marks))) return strlen(*marks);
    }
    return 0;
}

static bool is_word_edge(slice line, size_t outside) {
    return outside >= line.len || isspace((unsigned char)line.ptr[outside]);
}

bool source_has_stray_mark(slice line, buf *problem) {
    static const char *const blanks[] = {"\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005",
                                         "\u2006", "\u2007", "\u2008", "\u2009", "\u200a", "\u200b", "\u200e", "\u200f",
                                         "\u2028", "\u2029", "\u202f", "\u205f", "\u2060", "\u3000", "\ufeff", NULL};
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201a", "\u201c", "\u201d", "\u201e",
                                         "\u00ab", "\u00bb", "\u201b", "\u201f", "\u2032", "\u2033",
                                         "\u2039", "\u203a", "\uff02", "\uff07", NULL};
    char open_quote = 0;
    for (size_t i = 0; i < line.len; i++) {
        char c = line.ptr[i];
        if (open_quote) {
            if (c == open_quote) open_quote = 0;
            i += c == '\\' && (open_quote == '"' || slice_starts_with(slice_from(line, i), SLICE("\\'")));
        } else if (c == '"' || c == '\'') {
            open_quote = c;
        } else {
            size_t quote = mark_length(slice_from(line, i), quotes);
            bool quotes_a_word = quote && (i == 0 || is_word_edge(line, i - 1) || is_word_edge(line, i + quote));
            if (!quotes_a_word && !mark_length(slice_from(line, i), blanks)) continue;
            buf_printf(problem, "the line holds %s: type a plain one, or put plain quotes around a value that has it",
                       quotes_a_word ? "a typographic quote" : "a no-break space, or another special space");
            return true;
        }
    }
    return false;
}
