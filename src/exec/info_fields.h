/* One line of INFO. */
#pragma once

#include "base/buf.h"

void info_number(buf *out, const char *name, uint64_t value);
void info_fraction(buf *out, const char *name, double value);
/* A path may hold a line break, which must not start a field of its own. */
void info_text(buf *out, const char *name, slice text);
/* Also in the form for people, as NAME_human. */
void info_size(buf *out, const char *name, uint64_t bytes);
/* The two lines of a RUSAGE_* party. */
void info_cpu_times(buf *out, int whose, const char *suffix);
