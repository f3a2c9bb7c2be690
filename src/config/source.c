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
