/* The load generator: loadgen PORT MODE [name=value ...]
 *
 * It connects, prints "ready" and waits for a line on stdin; runs the load, prints
 * "done OPS WALL_SECONDS OWN_CPU_SECONDS WORST_ROUND_TRIP_SECONDS" and waits for another line; then reads back what it
 * wrote and prints "ok". The driver takes the server's CPU time at the two pauses. A wrong reply ends the run with
 * status 1. */
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

char pool[POOL + 64];
i64 n, size, depth, nconns, count, gone;

static int argn;
static char **args;

_Noreturn void die(const char *fmt, ...) {
    va_list ap;
    va_start(ap, fmt);
    vfprintf(stderr, fmt, ap);
    va_end(ap);
    if (rp) {
        fprintf(stderr, "; reply near: ");
        for (const char *p = rp - reply_start > 30 ? rp - 30 : reply_start; p < reply_end && p < rp + 70; p++)
            fputc(*p >= ' ' && *p < 127 ? *p : '.', stderr);
    }
    fputc('\n', stderr);
    exit(1);
}
void *must(void *p) {
    if (!p) die("out of memory");
    return p;
}
static double clock_s(clockid_t which) {
    struct timespec t;
    clock_gettime(which, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}
const char *opt_str(const char *name, const char *fallback) {
    size_t len = strlen(name);
    for (int i = 3; i < argn; i++)
        if (strncmp(args[i], name, len) == 0 && args[i][len] == '=') return args[i] + len + 1;
    return fallback;
}
i64 opt(const char *name, i64 fallback) {
    const char *s = opt_str(name, NULL);
    return s ? strtoll(s, NULL, 10) : fallback;
}

double wall_seconds(void) { return clock_s(CLOCK_MONOTONIC); }

static void pause_for_driver(void) {
    char line[16];
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin)) exit(2);
}

static const Mode *mode_named(const char *name) {
    const Mode *families[] = {stream_modes, job_modes, type_modes, worker_modes, template_modes};
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        for (const Mode *mode = families[i]; mode->name; mode++) {
            if (strcmp(mode->name, name) == 0) return mode;
        }
    }
    die("no mode is named %s", name);
}

int main(int argc, char **argv) {
    if (argc < 3) die("usage: loadgen PORT MODE [name=value ...]");
    const Mode *mode = mode_named(argv[2]);
    args = argv, argn = argc;
    alarm(600);
    n = opt("n", 1), size = opt("size", n), depth = opt("depth", 1), nconns = opt("conns", 1);
    count = opt("count", 1), gone = opt("gone", 0);
    for (size_t i = 0; i < sizeof pool; i++)
        pool[i] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."[mix(i) % 64];
    make_vocabulary();
    connect_all((int)strtol(argv[1], NULL, 10));
    if (mode->prepare) mode->prepare();
    puts("ready");
    pause_for_driver();

    double wall = wall_seconds(), cpu = clock_s(CLOCK_PROCESS_CPUTIME_ID);
    if (opt("limit_ms", 0)) stop_at = wall + opt("limit_ms", 0) / 1e3;
    run(mode->load, nconns);
    printf("done %lld %.6f %.6f %.6f\n", (long long)ops, wall_seconds() - wall, clock_s(CLOCK_PROCESS_CPUTIME_ID) - cpu,
           worst_round_trip);
    pause_for_driver();

    stop_at = late = 0;
    if (mode->verify) mode->verify();
    puts("ok");
    return 0;
}
