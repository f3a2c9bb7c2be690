#include "data_driver.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/panic.h"
#include "base/reclaim.h"
#include "base/words.h"
#include "config/config.h"
#include "exec/exec.h"
#include "os/file.h"
#include "persist/aof_replay.h"
#include "rdb/rewrite_commands.h"
#include "rdb/snapshot.h"
#include "server/features.h"

enum { MOST_KEYS = 16 };

static client user;

void data_reset(void) {
    if (!live_keyspace.dbs) {
        config_setup();
        features_setup(data_server_features);
        keyspace_setup();
        log_set_file("/dev/null");
        client_init(&user, NULL, CLIENT_AUTHENTICATED);
    }
    for (int i = 0; i < live_keyspace.count; i++) keyspace_flush(live_db(i));
    reclaim_finish();
    user.db = live_db(0);
    db_expiry_mode = EXPIRY_IGNORE; /* or a key could expire between two digests */
}

slice data_run(const slice *argv, size_t argc) {
    user.reply.out.len = 0;
    exec_begin_batch();
    exec_request(&user, &(request){.argv = argv, .argc = argc, .command = exec_find_command(&user, argv, argc)});
    return buf_slice(&user.reply.out);
}

const char *data_as_file(slice bytes) {
    static int fd = -1;
    static char path[32];
    if (fd >= 0) close(fd);
    fd = memfd_create("data", MFD_CLOEXEC);
    require(fd >= 0 && file_write_all(fd, bytes) == 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

static void require_round_trip(bool as_commands) {
    char *digest = slice_dup(data_run(WORDS(SLICE("DEBUG"), SLICE("DIGEST"))));
    rdb_out out = rdb_out_to(NULL, NULL);
    if (as_commands) {
        rewrite_keyspace(&out);
    } else {
        rdb_save(&out, &(rdb_save_options){0});
    }
    bool newer;
    require(aof_replay_file(data_as_file(buf_slice(&out.pending)), &newer) && !newer);
    require(slice_equal(slice_of(digest), data_run(WORDS(SLICE("DEBUG"), SLICE("DIGEST")))));
    rdb_out_finish(&out);
    mem_free(digest);
}

/* In each, @ stands for the key. The seed inputs have a group `g` with a consumer `c`. */
static const char *const uses[TYPE_LIMIT][24] = {
    [TYPE_STRING] = {"GET @", "INCR @", "PFCOUNT @", "PFADD @ x", "APPEND @ x", "BITCOUNT @"},
    [TYPE_LIST] = {"LRANGE @ 0 -1", "LINSERT @ BEFORE a b", "LSET @ -1 x", "LREM @ -1 7", "LPUSH @ 1", "RPOP @"},
    [TYPE_SET] = {"SMEMBERS @", "SSCAN @ 0", "SADD @ 5", "SADD @ x", "SINTER @ @", "SPOP @"},
    [TYPE_HASH] = {"HGETALL @", "HINCRBY @ n 1", "HSET @ x y", "HDEL @ f", "HSCAN @ 0", "HTTL @ FIELDS 1 a",
                   "HRANDFIELD @ 3", "HEXPIRE @ 100 FIELDS 1 x", "HPERSIST @ FIELDS 2 a b"},
    [TYPE_ZSET] = {"ZREVRANGE @ 0 -1 WITHSCORES", "ZINCRBY @ 1 a", "ZRANGEBYSCORE @ 0 inf", "ZRANK @ b", "ZPOPMIN @"},
    [TYPE_STREAM] = {"DEBUG STREAM-STATE @", "XRANGE @ - +", "XREVRANGE @ + -", "XINFO STREAM @ FULL", "XINFO GROUPS @",
                     "XINFO CONSUMERS @ g", "XPENDING @ g", "XPENDING @ g IDLE 5 - + 99",
                     "XREADGROUP GROUP g c STREAMS @ 0", "XADD @ * f v", "XREADGROUP GROUP g d STREAMS @ >",
                     "XCLAIM @ g d 0 1-1 2-0 FORCE", "XAUTOCLAIM @ g e 0 0 COUNT 2", "XACK @ g 1-1", "XDEL @ 2-0",
                     "XGROUP DELCONSUMER @ g c", "XTRIM @ MAXLEN 1", "XINFO HEALTH @", "DEBUG STREAM-STATE @"},
};

static void use_key(slice key, value_type type) {
    word_list words = {0};
    for (const char *const *line = uses[type]; *line; line++) {
        require(words_split(&words, slice_of(*line)));
        for (size_t i = 0; i < words.count; i++) {
            if (slice_is(words.items[i], "@")) words.items[i] = key;
        }
        require(data_run(words.items, words.count).len > 0);
    }
    words_free(&words);
}

static void use_database(database *db) {
    slice keys[MOST_KEYS];
    value_type types[MOST_KEYS];
    size_t count = 0;
    key_iterator it = {0};
    for (const object *o; count < MOST_KEYS && (o = db_next(db, &it)); count++) {
        keys[count] = object_key(o);
        types[count] = o->type;
    }
    slice *kept = slices_dup(keys, count);
    user.db = db;
    for (size_t i = 0; i < count; i++) use_key(kept[i], types[i]);
    mem_free(kept);
}

void data_exercise(void) {
    require_round_trip(false);
    require_round_trip(true);
    for (int i = 0; i < live_keyspace.count; i++) use_database(live_db(i));
    require_round_trip(false);
    require_round_trip(true);
}
