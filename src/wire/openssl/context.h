/* What the settings say, in OpenSSL's terms. */
#pragma once

#include <openssl/ssl.h>

#include "base/compiler.h"

/* A connection's state, under the settings of now. NULL if TLS is not configured, or there is no memory. */
SSL *context_new_connection(bool accepting);

/* The cause of OpenSSL's first pending error, as a constant text, or NULL. It forgets them all. */
const char *context_take_error(void);
