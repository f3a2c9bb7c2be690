/* The text of a configuration, as editors save it. */
#pragma once

#include "base/buf.h"

/* Appends all that `fd` or `path` holds. False, with errno set, if that fails or is more than a configuration can be.
 */
bool source_read_fd(int fd, buf *text);
bool source_read_file(const char *path, buf *text);

typedef struct {
    slice rest;
    char line_end;
} line_reader;

/* Lines end with LF, or with CR in a text that has no LF. */
line_reader source_lines(slice text);
/* The next line, with no blanks at either end and no byte order mark, which joined files have in the middle too. */
bool source_next_line(line_reader *lines, slice *line);
/* False for an empty line and a comment. */
static inline bool source_is_directive(slice line) { return line.len > 0 && line.ptr[0] != '#'; }

/* Whether `line` has, outside plain quotes, a character that only looks like a quote or a space, as word processors and
 * web pages give them. If so, the cause is in `problem`. */
bool source_has_stray_mark(slice line, buf *problem);
