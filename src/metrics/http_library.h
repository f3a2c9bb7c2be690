/* libmicrohttpd, loaded when it is first needed. Linked in, it and the GnuTLS that it brings would take a quarter of
 * every start. */
#pragma once

#include <microhttpd.h>

#include "base/compiler.h"

/* clang-format off */
#define HTTP_FUNCTIONS(each)                                                                                           \
    each(start_daemon) each(stop_daemon) each(get_daemon_info) each(run) each(get_timeout) each(add_connection)        \
    each(get_connection_info) each(basic_auth_get_username_password) each(free) each(create_response_from_buffer)      \
    each(create_response_from_callback) each(add_response_header) each(queue_response) each(destroy_response)
/* clang-format on */
#define HTTP_POINTER(name) __typeof__(MHD_##name) *(name);

typedef struct {
    HTTP_FUNCTIONS(HTTP_POINTER)
} http_library;

extern http_library mhd;

/* Fills in `mhd`. False, with the cause logged, if it cannot. */
bool http_library_load(void);
