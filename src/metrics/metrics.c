/* The port and HTTP. libmicrohttpd has no thread here: it is handed connections, and run from the loop. */
#include "metrics/metrics.h"

#include <microhttpd.h>
#include <netinet/in.h>

#include "acl/users.h"
#include "base/clock.h"
#include "base/log.h"
#include "metrics/scrape.h"
#include "wire/listener.h"

enum { MOST_CONNECTIONS = 16, IDLE_SECONDS = 15, SLICE_US = 300, BLOCK_BYTES = 16 << 10, MOST_GROUPS = 10000 };

static int64_t port, max_groups;

static struct {
    struct MHD_Daemon *daemon;
    loop_watch watch;
    bool has_work;
    int64_t slice_ends_us; /* shared by all scrapes */
    int64_t open_port;
    buf open_addresses;
} http;

static ssize_t read_body(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    size_t size = scrape_read(context, out, room, http.slice_ends_us);
    return size || !scrape_is_over(context) ? (ssize_t)size : (ssize_t)MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_body(void *context) { scrape_free(context); }

static enum MHD_Result respond(struct MHD_Connection *c, unsigned status, struct MHD_Response *response) {
    if (!response) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"Freshet\"");
    enum MHD_Result queued = MHD_queue_response(c, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result refuse(struct MHD_Connection *c, unsigned status, const char *why) {
    return respond(c, status, MHD_create_response_from_buffer(strlen(why), (void *)why, MHD_RESPMEM_PERSISTENT));
}

/* NULL if the request has not proved to be anyone. An empty name is the default user's. */
static acl_user *authenticate(struct MHD_Connection *c) {
    char *password = NULL, *name = MHD_basic_auth_get_username_password(c, &password);
    if (!name) return acl_default_is_open() ? &acl_default_user : NULL;
    acl_user *user = *name ? users_find(&acl_users, slice_of(name)) : &acl_default_user;
    bool fits = user_has_password(user ? user : &acl_nobody, slice_of(password ? password : ""));
    MHD_free(name);
    MHD_free(password);
    return user && user->enabled && (fits || user->needs_no_password) ? user : NULL;
}

static bool protected_mode_refuses(struct MHD_Connection *c) {
    if (!settings.protected_mode || settings.bind_count || !acl_default_is_open()) return false;
    socket_address peer = socket_peer(MHD_get_connection_info(c, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    return !socket_address_is_local(&peer);
}

static enum MHD_Result answer(void *unused, struct MHD_Connection *c, const char *url, const char *method,
                              const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter): the library's type
                              void **request) {
    (void)unused, (void)version, (void)upload, (void)upload_size, (void)request;
    if (protected_mode_refuses(c)) return refuse(c, MHD_HTTP_FORBIDDEN, "Protected mode: set `bind` or a password.\n");
    if (strcmp(url, "/metrics") != 0) return refuse(c, MHD_HTTP_NOT_FOUND, "There is only /metrics.\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(c, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    acl_user *user = authenticate(c);
    if (!user) return refuse(c, MHD_HTTP_UNAUTHORIZED, "Give a user and its password, by basic authentication.\n");
    scrape *s = scrape_new(user, (size_t)max_groups);
    if (!s) return refuse(c, MHD_HTTP_FORBIDDEN, "This user may not run INFO.\n");
    struct MHD_Response *body =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_body, s, free_body);
    if (!body) scrape_free(s);
    return respond(c, MHD_HTTP_OK, body);
}

static void take_connection(listener *l, wire *w) {
    (void)l;
    int fd = wire_give_up_socket(w);
    struct sockaddr_in6 peer = {0};
    socklen_t size = sizeof peer;
    getpeername(fd, (struct sockaddr *)&peer, &size);
    MHD_add_connection(http.daemon, fd, (struct sockaddr *)&peer, size); /* it closes one that it cannot take */
    http.has_work = true;
}

static listener door = {.accepted = take_connection};

static void note_work(loop_watch *watch, unsigned events) {
    (void)watch, (void)events;
    http.has_work = true;
}

static void stop(void) {
    if (!http.daemon) return;
    listener_close(&door);
    loop_set_interest(&http.watch, 0);
    MHD_stop_daemon(http.daemon);
    http.daemon = NULL;
    http.has_work = false;
    http.open_port = 0;
}

static void list_addresses(buf *out) {
    out->len = 0;
    for (size_t i = 0; i < settings.bind_count; i++) buf_printf(out, "%s ", settings.bind[i]);
}

static bool start(void) {
    if (!port) return true;
    http.daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, answer, NULL,
                                   MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                                   MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (http.daemon) {
        int fd = MHD_get_daemon_info(http.daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        http.watch = (loop_watch){.fd = fd, .ready = note_work};
        http.open_port = port;
        list_addresses(&http.open_addresses);
        if (loop_try_interest(&http.watch, LOOP_READ) && listener_open_tcp(&door, (int)port) && listener_is_open(&door))
            return true;
    }
    log_warning("Can't serve metrics on port %d.", (int)port);
    stop();
    return false;
}

static bool apply_port(buf *problem) {
    if (port == http.open_port) return true;
    int64_t old = http.open_port, wanted = port;
    stop();
    if (start()) return true;
    port = old;
    start();
    port = wanted;
    buf_add_text(problem, "ERR Unable to listen on this port. Check server logs.");
    return false;
}

/* Follows CONFIG SET bind, and lets idle connections time out. */
static void tick(void) {
    static buf addresses;
    if (!http.daemon) return;
    http.has_work = true;
    list_addresses(&addresses);
    if (slice_equal(buf_slice(&addresses), buf_slice(&http.open_addresses))) return;
    stop();
    if (!start()) config_override("metrics-port", "0");
}

static bool flush(void) {
    if (likely(!http.has_work)) return false;
    http.slice_ends_us = clock_monotonic_us() + SLICE_US;
    MHD_run(http.daemon);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    return http.has_work = MHD_get_timeout(http.daemon, &wait_ms) == MHD_YES && wait_ms == 0;
}

static setting rows[] = {
    {"metrics-port", SETTING_NUMBER(integer, &port, "0", 0, UINT16_MAX), .traits = PROTECTED, .apply = apply_port},
    {"metrics-max-groups", SETTING_NUMBER(integer, &max_groups, "1000", 0, MOST_GROUPS)},
    {0},
};

const feature metrics_feature = {.settings = rows, .start = start, .tick = tick, .flush = flush, .stop = stop};
