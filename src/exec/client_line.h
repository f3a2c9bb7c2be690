/* A connection as CLIENT INFO and CLIENT LIST describe it. */
#pragma once

#include "client/client.h"

/* With every field of Redis 8.8, and no line break. */
void client_line_add(buf *line, const client *peer);
/* The same with 5.0's fields alone, unless redis-compat asks for more. */
void client_line_add_listed(buf *line, const client *peer);
