/* The sections of INFO that span several features: every field of 5.0 in its order. Our own come last. */
#pragma once

#include "base/buf.h"

void info_add_server(buf *out);
void info_add_clients(buf *out);
void info_add_memory(buf *out);
void info_add_stats(buf *out);
void info_add_cpu(buf *out);
void info_add_keyspace(buf *out);
