/* A checkpointing stream consumer on hiredis. It writes each entry to standard output as one line, at least once.
 *
 * An entry is acknowledged only at a checkpoint, after its line is on disk. Whatever stops the consumer or the server
 * in between, the entry is still pending and is read again, so a crash repeats at most --queue entries and loses none.
 *
 *     cc -o consumer consumer.c -lhiredis
 */
#include <errno.h>
#include <getopt.h>
#include <hiredis/hiredis.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "usage: consumer --stream KEY (--group GROUP | --offset-file PATH) [OPTION VALUE]...\n"
    "  --host 127.0.0.1 --port 6379  a host that starts with / is a Unix socket; the password is $REDISCLI_AUTH\n"
    "  --name consumer --index 0     the consumer is called NAME-INDEX\n"
    "  --checkpoint-ms 1000          the time between checkpoints\n"
    "  --queue 10000                 the most entries between checkpoints\n"
    "  --claim-idle-ms 60000         take over entries pending for this long; 0 sends only Redis 5.0 commands\n"
    "  --cooldown-ms 10000           the time between attempts while the circuit is open";

enum { BATCH = 100, ID_SIZE = 42, BLOCK_MS = 250, TIMEOUT_SECONDS = 10, FIRST_BACKOFF_MS = 50, FAILURES_TO_OPEN = 6 };

static struct {
    const char *host, *stream, *group, *name, *offset_file;
    long port, index, checkpoint_ms, queue, claim_idle_ms, cooldown_ms;
} options = {.host = "127.0.0.1",
             .name = "consumer",
             .port = 6379,
             .checkpoint_ms = 1000,
             .queue = 10000,
             .claim_idle_ms = 60000,
             .cooldown_ms = 10000};

typedef char entry_id[ID_SIZE];

static redisContext *server;
static char consumer[256];
static entry_id *queue; /* written out since the last checkpoint */
static long queued;
static entry_id offset = "0-0"; /* without a group: the last entry written out */
static long long next_checkpoint;
static int failures; /* in a row */
static volatile sig_atomic_t stopping;

#define report(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr))
#define die(...) (report(__VA_ARGS__), exit(1))

static long long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static bool is_error(const redisReply *reply, const char *start) {
    return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, start, strlen(start)) == 0;
}

/* Returns the reply, or NULL after a failure that starting over may cure: a lost connection, NOGROUP, LOADING,
 * READONLY and the like. An error that starts with `expected` is returned as a reply. */
static redisReply *checked(redisReply *reply, const char *expected) {
    if (!reply) {
        report("connection lost: %s", server->errstr);
        return NULL;
    }
    if (reply->type != REDIS_REPLY_ERROR || (expected && is_error(reply, expected))) return reply;
    bool lasting = is_error(reply, "ERR ") || is_error(reply, "WRONG") || is_error(reply, "NOAUTH");
    if (lasting && !is_error(reply, "ERR max number of clients")) die("%s", reply->str);
    report("%s", reply->str);
    freeReplyObject(reply);
    return NULL;
}

static bool succeeded(redisReply *reply, const char *expected) {
    if (!checked(reply, expected)) return false;
    freeReplyObject(reply);
    return true;
}

/* --- Processing. Put your own work in write_entry, and make it durable in make_durable. --- */

/* Space, backslash and what is not printable ASCII become \xHH. */
static void write_word(const redisReply *word) {
    putchar(' ');
    for (size_t i = 0; i < (size_t)word->len; i++) {
        unsigned char c = (unsigned char)word->str[i];
        printf(c > ' ' && c < 127 && c != '\\' ? "%c" : "\\x%02x", c);
    }
}

static void write_entry(const char *id, const redisReply *fields) {
    fputs(id, stdout);
    for (size_t i = 0; i < fields->elements; i++) write_word(fields->element[i]);
    putchar('\n');
}

/* A pipe or a terminal cannot be synced. */
static void make_durable(FILE *file) {
    if (fflush(file) != 0 || ferror(file) || (fsync(fileno(file)) != 0 && errno != EINVAL && errno != EROFS)) {
        die("cannot write: %s", strerror(errno));
    }
}

static void report_lost(const char *id) { report("lost %s: it was trimmed or deleted while pending", id); }

/* Processes an array of [id, fields], and leaves the last ID in `last`. */
static void process(const redisReply *entries, entry_id last) {
    for (size_t i = 0; i < entries->elements; i++) {
        const redisReply *entry = entries->element[i];
        if (entry->type != REDIS_REPLY_ARRAY) continue; /* XAUTOCLAIM of a deleted entry, in Redis 6.2 */
        const char *id = entry->element[0]->str;
        if (entry->element[1]->type == REDIS_REPLY_NIL) {
            report_lost(id); /* and acknowledged like the rest, or it would come back for ever */
        } else {
            write_entry(id, entry->element[1]);
        }
        snprintf(queue[queued++], ID_SIZE, "%s", id);
        snprintf(last, ID_SIZE, "%s", id);
    }
}

/* --- Checkpoints. --- */

static void load_offset(void) {
    FILE *file = fopen(options.offset_file, "r");
    if (!file && errno == ENOENT) return;
    if (!file || fscanf(file, "%41[0-9-]", offset) != 1) die("cannot read an ID from %s", options.offset_file);
    fclose(file);
}

static void save_offset(void) {
    char draft[4096];
    snprintf(draft, sizeof draft, "%s.new", options.offset_file);
    FILE *file = fopen(draft, "w");
    if (!file) die("cannot create %s: %s", draft, strerror(errno));
    fprintf(file, "%s\n", offset);
    make_durable(file);
    if (fclose(file) != 0 || rename(draft, options.offset_file) != 0)
        die("cannot save the offset: %s", strerror(errno));
    queued = 0;
}

/* What could not be acknowledged stays queued for the next connection. */
static bool acknowledge(void) {
    while (queued > 0) {
        const char *words[3 + BATCH] = {"XACK", options.stream, options.group};
        int count = queued < BATCH ? (int)queued : BATCH;
        for (int i = 0; i < count; i++) words[3 + i] = queue[queued - count + i];
        if (!succeeded(redisCommandArgv(server, 3 + count, words, NULL), NULL)) return false;
        queued -= count;
    }
    return true;
}

static bool checkpoint(void) {
    next_checkpoint = now_ms() + options.checkpoint_ms;
    if (queued == 0) return true;
    make_durable(stdout);
    if (!options.group) save_offset();
    return acknowledge();
}

/* Call before each read. Afterwards the queue has room for batch_size entries. */
static bool checkpoint_if_due(void) { return (queued < options.queue && now_ms() < next_checkpoint) || checkpoint(); }
static long batch_size(void) { return options.queue - queued < BATCH ? options.queue - queued : BATCH; }

/* --- Reading. Each of these returns false if the session must start over. --- */

/* Takes the reply to a read of one stream, which is null after a timeout. `last` moves if there were entries. */
static bool take_read(redisReply *reply, entry_id last) {
    if (!checked(reply, NULL)) return false;
    if (reply->type == REDIS_REPLY_ARRAY && reply->elements > 0) process(reply->element[0]->element[1], last);
    freeReplyObject(reply);
    if (failures >= FAILURES_TO_OPEN) report("circuit closed");
    failures = 0;
    return true;
}

/* `from` is ">" for new entries, or an ID for this consumer's pending ones after it. */
static bool read_group(const char *from, entry_id last) {
    return checkpoint_if_due() &&
           take_read(redisCommand(server, "XREADGROUP GROUP %s %s COUNT %ld BLOCK %d STREAMS %s %s", options.group,
                                  consumer, batch_size(), BLOCK_MS, options.stream, from),
                     last);
}

/* Also after a reconnection: the reply to the last read may never have arrived. */
static bool recover_pending(void) {
    entry_id from = "", last = "0";
    while (!stopping && strcmp(from, last) != 0) {
        memcpy(from, last, ID_SIZE);
        if (!read_group(from, last)) return false;
    }
    return true;
}

/* Takes over what consumers that are gone have left pending. */
static bool claim_abandoned(void) {
    if (!checkpoint()) return false; /* or it could claim its own */
    entry_id cursor = "0-0", last;
    do {
        if (!checkpoint_if_due()) return false;
        redisReply *reply = redisCommand(server, "XAUTOCLAIM %s %s %s %ld %s COUNT %ld", options.stream, options.group,
                                         consumer, options.claim_idle_ms, cursor, batch_size());
        if (!checked(reply, "ERR unknown command")) return false;
        if (reply->type == REDIS_REPLY_ERROR) die("this server has no XAUTOCLAIM: use --claim-idle-ms 0");
        snprintf(cursor, ID_SIZE, "%s", reply->element[0]->str);
        process(reply->element[1], last);
        for (size_t i = 0; reply->elements > 2 && i < reply->element[2]->elements; i++)
            report_lost(reply->element[2]->element[i]->str);
        freeReplyObject(reply);
    } while (!stopping && strcmp(cursor, "0-0") != 0);
    return true;
}

/* From 0, so that a group that was lost with the server's data skips nothing. A server that is out of memory refuses
 * this even if the group exists, and consuming may be the very thing that frees its memory. */
static bool create_group(void) {
    redisReply *reply = redisCommand(server, "XGROUP CREATE %s %s 0 MKSTREAM", options.stream, options.group);
    return succeeded(reply, reply && is_error(reply, "OOM") ? "OOM" : "BUSYGROUP");
}

static bool consume_in_group(void) {
    if (!create_group() || !checkpoint() || !recover_pending()) return false;
    for (long long next_claim = 0; !stopping;) {
        /* At the start, and again later for entries that were not yet idle enough then. */
        if (options.claim_idle_ms && now_ms() >= next_claim) {
            if (!claim_abandoned()) return false;
            next_claim = now_ms() + options.claim_idle_ms;
        }
        entry_id last;
        if (!read_group(">", last)) return false;
    }
    return checkpoint();
}

/* If nothing at or before `from` is left, trimming has reached it, and perhaps gone further. */
static bool warn_if_trimmed_past(const char *from) {
    redisReply *reply = checked(redisCommand(server, "XRANGE %s - %s COUNT 1", options.stream, from), NULL);
    if (!reply) return false;
    if (reply->elements == 0) report("the stream was trimmed past offset %s: entries may be lost", from);
    freeReplyObject(reply);
    return true;
}

static bool consume_from_offset(void) {
    while (!stopping && checkpoint_if_due()) {
        entry_id from;
        memcpy(from, offset, ID_SIZE);
        redisReply *reply = redisCommand(server, "XREAD COUNT %ld BLOCK %d STREAMS %s %s", batch_size(), BLOCK_MS,
                                         options.stream, from);
        if (!take_read(reply, offset)) return false;
        if (strcmp(from, offset) != 0 && strcmp(from, "0-0") != 0 && !warn_if_trimmed_past(from)) return false;
    }
    return checkpoint();
}

/* --- Connecting. --- */

static bool run_session(void) {
    struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    server = options.host[0] == '/' ? redisConnectUnixWithTimeout(options.host, timeout)
                                    : redisConnectWithTimeout(options.host, (int)options.port, timeout);
    if (!server) die("out of memory");
    const char *password = getenv("REDISCLI_AUTH");
    bool finished = false;
    if (server->err || redisSetTimeout(server, timeout) != REDIS_OK) {
        report("cannot connect: %s", server->errstr);
    } else if (!password || succeeded(redisCommand(server, "AUTH %s", password), NULL)) {
        finished = options.group ? consume_in_group() : consume_from_offset();
    }
    redisFree(server);
    return finished;
}

/* Doubling pauses at first. Then the circuit opens: one attempt per cool-down, until a read succeeds. The jitter keeps
 * a fleet of consumers from coming back all at once. */
static void back_off(void) {
    if (++failures == FAILURES_TO_OPEN) report("circuit open after %d failures in a row", failures);
    long ms = failures < FAILURES_TO_OPEN ? (long)FIRST_BACKOFF_MS << (failures - 1) : options.cooldown_ms;
    ms -= lrand48() % (ms / 2 + 1);
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

static long parse_number(const char *text, long least) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > 1000000000) die("bad number '%s'\n%s", text, usage);
    return number;
}

static void parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"host", 1, NULL, 'h'},          {"port", 1, NULL, 'p'},        {"stream", 1, NULL, 's'},
        {"group", 1, NULL, 'g'},         {"name", 1, NULL, 'n'},        {"index", 1, NULL, 'i'},
        {"offset-file", 1, NULL, 'o'},   {"queue", 1, NULL, 'q'},       {"checkpoint-ms", 1, NULL, 'c'},
        {"claim-idle-ms", 1, NULL, 'a'}, {"cooldown-ms", 1, NULL, 'd'}, {0}};
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (letter) {
        case 'h': options.host = optarg; break;
        case 's': options.stream = optarg; break;
        case 'g': options.group = optarg; break;
        case 'n': options.name = optarg; break;
        case 'o': options.offset_file = optarg; break;
        case 'p': options.port = parse_number(optarg, 1); break;
        case 'i': options.index = parse_number(optarg, 0); break;
        case 'q': options.queue = parse_number(optarg, 1); break;
        case 'c': options.checkpoint_ms = parse_number(optarg, 1); break;
        case 'a': options.claim_idle_ms = parse_number(optarg, 0); break;
        case 'd': options.cooldown_ms = parse_number(optarg, 1); break;
        default: die("%s", usage);
        }
    }
    if (optind < argc || !options.stream || !options.group == !options.offset_file) die("%s", usage);
    if (snprintf(consumer, sizeof consumer, "%s-%ld", options.name, options.index) >= (int)sizeof consumer)
        die("the name is too long");
}

static void on_stop(int signal_number) { stopping = signal_number; }

int main(int argc, char **argv) {
    parse_options(argc, argv);
    queue = calloc((size_t)options.queue, sizeof *queue);
    if (!queue) die("out of memory");
    if (options.offset_file) load_offset();
    setvbuf(stdout, NULL, _IOLBF, 0);
    srand48(getpid());
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, on_stop);
    signal(SIGTERM, on_stop);
    while (!stopping && !run_session()) back_off();
    free(queue);
    return queued > 0; /* stopped without a last checkpoint: these will be repeated */
}
