#include "os/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/rehearsal.h"

enum { STREAM_SOCKET = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* Describes errno, and closes `fd` if there is one. */
static int fail(socket_problem *problem, const char *step, int fd) {
    problem->code = errno;
    snprintf(problem->text, sizeof problem->text, "%s: %s", step, strerror(problem->code));
    if (fd >= 0) close(fd);
    return -1;
}

static void set_option(int fd, int level, int name, int value) { setsockopt(fd, level, name, &value, sizeof value); }

static struct addrinfo *resolve(const char *host, int port, int family, socket_problem *problem) {
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int error = getaddrinfo(host, service, &hints, &found);
    if (error == 0) return found;
    problem->code = EHOSTUNREACH;
    snprintf(problem->text, sizeof problem->text, "%s", gai_strerror(error));
    return NULL;
}

/* A rehearsal listens nowhere, so the kernel cannot tell it that two of its own addresses overlap. */
static bool overlaps_rehearsed(const struct addrinfo *at) {
    typedef struct {
        int family;
        char host[NI_MAXHOST], port[NI_MAXSERV];
    } place;
    static buf rehearsed;
    place own = {.family = at->ai_family}, other;
    getnameinfo(at->ai_addr, at->ai_addrlen, own.host, sizeof own.host, own.port, sizeof own.port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    const char *any = own.family == AF_INET6 ? "::" : "0.0.0.0";
    for (size_t i = 0; i < rehearsed.len; i += sizeof other) {
        memcpy(&other, rehearsed.data + i, sizeof other);
        if (other.family != own.family || strcmp(other.port, own.port) != 0) continue;
        if (strcmp(other.host, own.host) == 0 || strcmp(other.host, any) == 0 || strcmp(own.host, any) == 0)
            return true;
    }
    buf_add(&rehearsed, &own, sizeof own);
    return false;
}

static int listen_at(const struct addrinfo *at, int backlog, socket_problem *problem) {
    int fd = socket(at->ai_family, STREAM_SOCKET, 0);
    if (fd < 0) return fail(problem, "socket", fd);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (at->ai_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    int error = bind(fd, at->ai_addr, at->ai_addrlen) == 0 ? 0 : errno;
    problem->is_own_doing = rehearsing && (!error || error == EADDRINUSE) && overlaps_rehearsed(at);
    errno = problem->is_own_doing ? EADDRINUSE : error;
    if (errno) return fail(problem, problem->is_own_doing ? "the settings name it twice" : "bind", fd);
    if (!rehearsing && listen(fd, backlog) != 0) return fail(problem, "listen", fd);
    return fd;
}

int socket_listen_tcp(const char *address, int port, int backlog, socket_problem *problem) {
    struct addrinfo *found = resolve(address, port, strchr(address, ':') ? AF_INET6 : AF_INET, problem);
    if (!found) return -1;
    int fd = listen_at(found, backlog, problem);
    freeaddrinfo(found);
    return fd;
}

int socket_listen_unix(const char *path, unsigned mode, int backlog, socket_problem *problem) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return fail(problem, "bind", -1);
    }
    memcpy(address.sun_path, path, strlen(path) + 1);
    int fd = socket(AF_UNIX, STREAM_SOCKET, 0);
    if (fd < 0) return fail(problem, "socket", fd);
    if (rehearsing) {
        errno = rehearse_naming(path);
        return errno ? fail(problem, "bind", fd) : fd;
    }
    mode_t usual = mode ? umask(~mode & 0777) : 0;
    int bound = bind(fd, (struct sockaddr *)&address, sizeof address);
    if (mode) umask(usual);
    if (bound != 0) return fail(problem, "bind", fd);
    /* A default ACL on the directory overrides the umask. Nobody can connect before listen. */
    if (mode && chmod(path, mode) != 0) return fail(problem, "chmod", fd);
    if (listen(fd, backlog) != 0) return fail(problem, "listen", fd);
    return fd;
}

static int connect_to(const struct addrinfo *to, const char *source, socket_problem *problem) {
    int fd = socket(to->ai_family, STREAM_SOCKET, 0);
    if (fd < 0) return fail(problem, "socket", fd);
    if (source) {
        struct addrinfo *from = resolve(source, 0, to->ai_family, problem);
        int bound = from ? bind(fd, from->ai_addr, from->ai_addrlen) : -1;
        if (from) freeaddrinfo(from);
        if (bound != 0) return fail(problem, "bind", fd);
    }
    if (connect(fd, to->ai_addr, to->ai_addrlen) != 0 && errno != EINPROGRESS) return fail(problem, "connect", fd);
    return fd;
}

int socket_connect(const char *ip, int port, const char *source) {
    socket_problem problem = {0};
    struct addrinfo *to = resolve(ip, port, AF_UNSPEC, &problem);
    int fd = to ? connect_to(to, source, &problem) : -1;
    if (to && fd < 0 && source) fd = connect_to(to, NULL, &problem);
    if (to) freeaddrinfo(to);
    if (fd < 0) errno = problem.code;
    return fd;
}

bool socket_is_ip(const char *text) {
    struct in6_addr room;
    return inet_pton(AF_INET, text, &room) == 1 || inet_pton(AF_INET6, text, &room) == 1;
}

static void add_addresses(const struct addrinfo *list, int family, host_addresses *found) {
    for (; list && found->count < MOST_HOST_ADDRESSES; list = list->ai_next) {
        char *ip = found->ip[found->count];
        found->count += list->ai_family == family &&
                        getnameinfo(list->ai_addr, list->ai_addrlen, ip, SOCKET_IP_SIZE, NULL, 0, NI_NUMERICHOST) == 0;
    }
}

void socket_look_up(const char *host, host_addresses *found) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *list;
    int error = getaddrinfo(host, NULL, &hints, &list);
    found->count = 0;
    found->problem = gai_strerror(error ? error : EAI_NONAME);
    if (error) return;
    add_addresses(list, AF_INET, found);
    add_addresses(list, AF_INET6, found);
    freeaddrinfo(list);
}

int socket_pending_error(int fd) {
    int error = 0;
    socklen_t size = sizeof error;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

void socket_set_nodelay(int fd, bool on) { set_option(fd, IPPROTO_TCP, TCP_NODELAY, on); }

void socket_set_keepalive(int fd, int seconds) {
    if (seconds <= 0) return;
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds >= 3 ? seconds / 3 : 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

void socket_limit_delivery(int fd, int ms) { set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, ms); }

static socket_address address_of(int fd, bool of_peer) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_storage room;
    } end = {.room = {0}};
    socklen_t size = sizeof end;
    socket_address address = {.ip = ""};
    if ((of_peer ? getpeername(fd, &end.any, &size) : getsockname(fd, &end.any, &size)) != 0)
        return (socket_address){.ip = "?"};
    if (end.any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &end.v4.sin_addr, address.ip, sizeof address.ip);
        address.port = ntohs(end.v4.sin_port);
    } else if (end.any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &end.v6.sin6_addr, address.ip, sizeof address.ip);
        address.port = ntohs(end.v6.sin6_port);
    }
    return address;
}

socket_address socket_peer(int fd) { return address_of(fd, true); }
socket_address socket_local(int fd) { return address_of(fd, false); }

bool socket_address_is_local(const socket_address *address) {
    return !address->ip[0] || strcmp(address->ip, "127.0.0.1") == 0 || strcmp(address->ip, "::1") == 0;
}
