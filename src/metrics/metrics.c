/* The port and HTTP. libmicrohttpd has no thread here: it is handed connections, and run from the loop. */
#include "metrics/metrics.h"

#include <netinet/in.h>

#include "acl/users.h"
#include "base/clock.h"
#include "base/log.h"
#include "metrics/http_library.h"
#include "metrics/scrape.h"
#include "net/net.h"
#include "wire/listener.h"

enum { MOST_CONNECTIONS = 16, IDLE_SECONDS = 15, SLICE_US = 300, BLOCK_BYTES = 16 << 10, MOST_GROUPS = 10000 };

static int64_t port, max_groups;

static struct {
    struct MHD_Daemon *daemon;
    loop_watch watch;
    bool has_work;
    int64_t slice_ends_us; /* shared by all scrapes */
    int64_t open_port;
} http;

static ssize_t read_body(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    size_t size = scrape_read(context, out, room, http.slice_ends_us);
    return size || !scrape_is_over(context) ? (ssize_t)size : (ssize_t)MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_body(void *context) { scrape_free(context); }

static enum MHD_Result respond(struct MHD_Connection *c, unsigned status, struct MHD_Response *response) {
    if (!response) return MHD_NO;
    mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (status == MHD_HTTP_UNAUTHORIZED)
        mhd.add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"Freshet\"");
    enum MHD_Result queued = mhd.queue_response(c, status, response);
    mhd.destroy_response(response);
    return queued;
}

static enum MHD_Result refuse(struct MHD_Connection *c, unsigned status, const char *why) {
    return respond(c, status, mhd.create_response_from_buffer(strlen(why), (void *)why, MHD_RESPMEM_PERSISTENT));
}

/* NULL if the request has not proved to be anyone. An empty name is the default user's. */
static acl_user *authenticate(struct MHD_Connection *c) {
    char *password = NULL, *name = mhd.basic_auth_get_username_password(c, &password);
    if (!name) return acl_default_is_open() ? &acl_default_user : NULL;
    acl_user *user = *name ? users_find(&acl_users, slice_of(name)) : &acl_default_user;
    bool fits = user_has_password(user ? user : &acl_nobody, slice_of(password ? password : ""));
    mhd.free(name);
    mhd.free(password);
    return user && user->enabled && (fits || user->needs_no_password) ? user : NULL;
}

static enum MHD_Result answer(void *unused, struct MHD_Connection *c, const char *url, const char *method,
                              const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter): the library's type
                              void **request) {
    (void)unused, (void)version, (void)upload, (void)upload_size, (void)request;
    if (net_protected_mode_refuses(mhd.get_connection_info(c, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd))
        return refuse(c, MHD_HTTP_FORBIDDEN, "Protected mode: set a password, or `protected-mode no`.\n");
    if (strcmp(url, "/metrics") != 0) return refuse(c, MHD_HTTP_NOT_FOUND, "There is only /metrics.\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(c, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    acl_user *user = authenticate(c);
    if (!user) return refuse(c, MHD_HTTP_UNAUTHORIZED, "Give a user and its password, by basic authentication.\n");
    scrape *s = scrape_new(user, (size_t)max_groups);
    if (!s) return refuse(c, MHD_HTTP_FORBIDDEN, "This user may not run INFO.\n");
    struct MHD_Response *body =
        mhd.create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_body, s, free_body);
    if (!body) scrape_free(s);
    return respond(c, MHD_HTTP_OK, body);
}

static void take_connection(listener *l, wire *w) {
    (void)l;
    int fd = wire_give_up_socket(w);
    struct sockaddr_in6 peer = {0};
    socklen_t size = sizeof peer;
    getpeername(fd, (struct sockaddr *)&peer, &size);
    mhd.add_connection(http.daemon, fd, (struct sockaddr *)&peer, size); /* it closes one that it cannot take */
    http.has_work = true;
}

static listener door = {.accepted = take_connection};

static void note_work(loop_watch *watch, unsigned events) {
    (void)watch, (void)events;
    http.has_work = true;
}

static void stop(void) {
    listener_close(&door);
    http.open_port = 0;
    if (!http.daemon) return;
    loop_set_interest(&http.watch, 0);
    mhd.stop_daemon(http.daemon);
    http.daemon = NULL;
    http.has_work = false;
}

static bool start_daemon(void) {
    if (!http_library_load()) return false;
    http.daemon = mhd.start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, answer, NULL,
                                   MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                                   MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!http.daemon) return false;
    int fd = mhd.get_daemon_info(http.daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    http.watch = (loop_watch){.fd = fd, .ready = note_work};
    return loop_try_interest(&http.watch, LOOP_READ);
}

static bool listen_afresh(void) {
    listener_close(&door);
    return !http.open_port || (listener_open_tcp(&door, (int)http.open_port) && listener_is_open(&door));
}

static bool serve_on(int64_t wanted) {
    stop();
    http.open_port = wanted;
    if (!wanted || (start_daemon() && listen_afresh())) return true;
    log_warning("Can't serve metrics on port %d.", (int)wanted);
    stop();
    return false;
}

static bool start(void) {
    net_on_rebind(listen_afresh);
    return serve_on(port);
}

static bool apply_port(buf *problem) {
    int64_t old = http.open_port;
    if (port == old || serve_on(port)) return true;
    serve_on(old);
    buf_add_text(problem, "ERR Unable to listen on this port. Check server logs.");
    return false;
}

/* Lets idle connections time out. */
static void tick(void) { http.has_work = http.daemon != NULL; }

static bool flush(void) {
    if (likely(!http.has_work)) return false;
    http.slice_ends_us = clock_monotonic_us() + SLICE_US;
    mhd.run(http.daemon);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    return http.has_work = mhd.get_timeout(http.daemon, &wait_ms) == MHD_YES && wait_ms == 0;
}

static setting rows[] = {
    {"metrics-port", SETTING_NUMBER(integer, &port, "0", 0, UINT16_MAX), .traits = PROTECTED, .apply = apply_port},
    {"metrics-max-groups", SETTING_NUMBER(integer, &max_groups, "1000", 0, MOST_GROUPS)},
    {0},
};

const feature metrics_feature = {.settings = rows, .start = start, .tick = tick, .flush = flush, .stop = stop};
