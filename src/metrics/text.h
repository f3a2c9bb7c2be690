/* Prometheus's text format. */
#pragma once

#include "base/buf.h"

#define METRIC_PREFIX "freshet_"

/* The HELP and TYPE lines. A name that ends in _total is a counter. */
void metric_add_heading(buf *out, const char *name, const char *help);

/* What goes between a label's quotes. Different bytes give different text, which is always UTF-8: a byte that is not
 * printable UTF-8 reads \xNN, as does a backslash before an x. A long name is cut, and ends in \x..HASH. */
void metric_add_label_value(buf *out, slice bytes);
