#include "server/arguments.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/num.h"
#include "base/version.h"
#include "server/identity.h"

enum { MEGABYTE = 1 << 20, MEMORY_TEST_PASSES = 8 };

static const char usage[] = "Usage: ./redis-server [/path/to/redis.conf] [options]\n"
                            "       ./redis-server - [options]    (the configuration comes from stdin)\n"
                            "       ./redis-server /path/to/sentinel.conf --sentinel\n"
                            "       ./redis-server --preflight [/path/to/redis.conf] [options]    (would it start?)\n"
                            "       ./redis-server --preflight --for-rollback [/path/to/redis.conf]    (would 5.0?)\n"
                            "       ./redis-server -v or --version\n"
                            "       ./redis-server -h or --help\n"
                            "       ./redis-server --test-memory <megabytes>\n\n"
                            "An option is a line of the configuration with -- before it, and overrides the file:\n"
                            "       ./redis-server /etc/redis/redis.conf --port 7777 --save 900 1\n"
                            "       ./redis-server --port 7778 --replicaof 127.0.0.1 7777\n\n"
                            "This is Freshet " FRESHET_VERSION ", a stand-in for Redis " REDIS_VERSION ".\n";

static _Noreturn void fail(const char *message) {
    fputs(message, stderr);
    exit(EXIT_FAILURE);
}

/* Each word depends on its address, which exposes crossed address lines; odd passes invert the one before. */
static uint64_t test_pattern(size_t index, int pass) {
    uint64_t word = (index + 1) * (UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)(pass / 2) * 2);
    return pass % 2 ? ~word : word;
}

static _Noreturn void test_memory(const char *amount) {
    uint64_t megabytes;
    if (!amount || !num_parse_u64(slice_of(amount), &megabytes) || megabytes == 0 || megabytes > SSIZE_MAX / MEGABYTE) {
        fail("Please specify the amount of memory to test in megabytes.\nExample: ./redis-server --test-memory 4096\n");
    }
    volatile uint64_t *words = mem_try_realloc(NULL, megabytes * MEGABYTE);
    if (!words) fail("Unable to allocate that much memory.\n");
    size_t count = megabytes * MEGABYTE / sizeof *words;
    for (int pass = 0; pass < MEMORY_TEST_PASSES; pass++) {
        printf("Pass %d of %d\n", pass + 1, MEMORY_TEST_PASSES);
        fflush(stdout);
        for (size_t i = 0; i < count; i++) words[i] = test_pattern(i, pass);
        for (size_t i = 0; i < count; i++) {
            if (words[i] != test_pattern(i, pass)) fail("*** MEMORY ERROR DETECTED ***\n");
        }
    }
    mem_free((void *)words);
    puts("Your memory passed this test.");
    exit(EXIT_SUCCESS);
}

bool arguments_ask_for_sentinel(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--sentinel") == 0) return true;
    }
    return strstr(basename(argv[0]), "redis-sentinel") != NULL;
}

void arguments_run_other_modes(int argc, char **argv) {
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "-v") == 0 || strcmp(first, "--version") == 0) {
        printf("Redis server v=" REDIS_VERSION " sha=00000000:0 malloc=%s bits=%zu build=%s\n", mem_allocator_name(),
               sizeof(void *) * CHAR_BIT, identity_build_id());
        exit(EXIT_SUCCESS);
    }
    if (strcmp(first, "-h") == 0 || strcmp(first, "--help") == 0) fail(usage);
    if (strcmp(first, "--test-memory") == 0) test_memory(argv[2]);
}
