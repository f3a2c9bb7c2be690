/* The load generator's connections. They go to 127.0.0.1 only. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>

#include "loadgen.h"

Conn *conns;
i64 issued, ops, awaited;
int late;
double stop_at, worst_round_trip;
const char *rp, *reply_start, *reply_end;

static int epfd;
static void (*refill)(Conn *);
static double woke_at;

/* Without read-ahead and with room for a whole record, OpenSSL holds back nothing that epoll would miss. */
enum { RECORD_SIZE = 16384 };

static void start_tls(Conn *c) {
    static SSL_CTX *context;
    if (!context) context = must(SSL_CTX_new(TLS_client_method()));
    c->tls = must(SSL_new(context));
    SSL_set_mode(c->tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (!SSL_set_fd(c->tls, c->fd) || SSL_connect(c->tls) != 1) die("the TLS handshake failed");
}
/* A result of SSL_read or SSL_write, as recv and send would give it. */
static ssize_t as_syscall(const Conn *c, int result) {
    if (result > 0) return result;
    int kind = SSL_get_error(c->tls, result);
    errno = kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE ? EAGAIN : EPROTO;
    return -1;
}
static ssize_t put(Conn *c, const char *bytes, size_t len) {
    return c->tls ? as_syscall(c, SSL_write(c->tls, bytes, (int)len)) : send(c->fd, bytes, len, MSG_NOSIGNAL);
}
static ssize_t get(Conn *c, char *into, size_t room) {
    return c->tls ? as_syscall(c, SSL_read(c->tls, into, (int)room)) : recv(c->fd, into, room, 0);
}

void connect_all(int port) {
    epfd = epoll_create1(0);
    conns = must(calloc(nconns, sizeof *conns));
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (int i = 0; i < nconns; i++) {
        Conn *c = &conns[i];
        c->index = i, c->missing = 1, c->fd = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(c->fd, (struct sockaddr *)&to, sizeof to)) die("connect: %s", strerror(errno));
        setsockopt(c->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (opt("tls", 0)) start_tls(c);
        fcntl(c->fd, F_SETFL, O_NONBLOCK);
        epoll_ctl(epfd, EPOLL_CTL_ADD, c->fd, &(struct epoll_event){EPOLLIN, {.ptr = c}});
    }
}

void flush(Conn *c) {
    if (c->out_sent < c->out_len) {
        ssize_t k = put(c, c->out + c->out_sent, c->out_len - c->out_sent);
        if (k < 0 && errno != EAGAIN) die("send: %s", strerror(errno));
        if (k > 0) c->out_sent += k;
    }
    int writing = c->out_sent < c->out_len;
    if (!writing) c->out_len = c->out_sent = 0;
    if (writing != c->writing)
        epoll_ctl(epfd, EPOLL_CTL_MOD, c->fd, &(struct epoll_event){EPOLLIN | (writing ? EPOLLOUT : 0), {.ptr = c}});
    c->writing = writing;
}
void kick(Conn *c) {
    if (c->head == c->tail) {
        if (c->sent_at && woke_at - c->sent_at > worst_round_trip) worst_round_trip = woke_at - c->sent_at;
        c->sent_at = woke_at;
        refill(c);
    }
    flush(c);
}
static void receive(Conn *c) {
    if (c->in_cap - c->in_len < (c->tls ? RECORD_SIZE : 4096))
        c->in = must(realloc(c->in, c->in_cap = 2 * c->in_cap + RECORD_SIZE));
    ssize_t k = get(c, c->in + c->in_len, c->in_cap - c->in_len);
    if (k < 0 && errno == EAGAIN) return;
    if (k <= 0) die("the server closed the connection");
    const char *end = c->in + (c->in_len += k), *p = c->in + c->scan_at;
    while (p < end) {
        const char *q = p + 1;
        i64 v = 0;
        for (; q < end && *q >= '0' && *q <= '9' && v < 1 << 28; q++) v = v * 10 + (*q - '0');
        int sized = q > p + 1;
        while (q < end && *q != '\n') q++;
        if (q >= end) break;
        q++;
        if (*p == '-') die("error reply: %.*s", (int)(q - p - 2), p);
        if (*p == '$' && sized) {
            if (end - q < v + 2) break;
            q += v + 2;
        }
        if (*p == '*') c->missing += v;
        p = q;
        if (--c->missing) continue;
        rp = reply_start = c->in + c->reply_at, reply_end = p;
        if (c->head == c->tail) die("reply that nobody asked for");
        unsigned slot = c->head++ % QUEUE;
        awaited--;
        c->want[slot].check(c, c->want[slot].a, c->want[slot].b);
        if (rp != reply_end) die("reply longer than expected");
        rp = NULL, c->missing = 1, c->reply_at = p - c->in;
    }
    c->scan_at = p - c->in - c->reply_at;
    memmove(c->in, c->in + c->reply_at, c->in_len -= c->reply_at);
    c->reply_at = 0;
}
void run(void (*mode)(Conn *), i64 active) {
    struct epoll_event ev[128];
    refill = mode;
    woke_at = wall_seconds();
    for (i64 i = 0; i < active; i++) kick(&conns[i]);
    while (awaited) {
        int k = epoll_wait(epfd, ev, 128, 60000);
        if (!k) die("no reply for 60 s");
        woke_at = wall_seconds();
        late = stop_at && woke_at > stop_at;
        for (int i = 0; i < k; i++) {
            if (ev[i].events & ~EPOLLOUT) receive(ev[i].data.ptr);
            kick(ev[i].data.ptr);
        }
    }
}
