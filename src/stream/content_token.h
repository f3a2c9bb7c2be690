/* IDMPAUTO's token: a hash of an entry's pairs, whatever their order. Tokens are stored, so these never change. */
#pragma once

#include "base/slice.h"

enum { STREAM_CONTENT_TOKEN_SIZE = 16 };

/* As Redis 8.6 and later compute it, so that a retry is recognised after a move from there. */
void stream_content_token(const slice *words, size_t pairs, char token[STREAM_CONTENT_TOKEN_SIZE]);
/* As our first release did, whose files and command streams may still hold live tokens. */
void stream_sha1_content_token(const slice *words, size_t pairs, char token[STREAM_CONTENT_TOKEN_SIZE]);
