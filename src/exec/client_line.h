/* A connection as CLIENT LIST and the ACL log describe it. */
#pragma once

#include "client/client.h"

/* Without a line end. */
void client_line_add(buf *line, const client *peer);
