/* Snapshots, and anything else as the value in a RESTORE. Checksums are made right or not checked, so that damage
 * reaches the parsers. What is accepted must be usable, and must load again once saved. */
#include "base/panic.h"
#include "config/settings.h"
#include "data_driver.h"
#include "rdb/crc64.h"
#include "rdb/format.h"
#include "rdb/snapshot.h"
#include "resp/encode.h"

static bool load_snapshot(rdb_in *in) {
    keyspace side = keyspace_new();
    rdb_summary summary;
    settings.rdbchecksum = false;
    bool loaded = rdb_load(in, &side, &(rdb_load_options){.keep_expired = true}, &summary);
    require(loaded || (in->problem[0] && in->failed_at <= in->size));
    if (loaded) {
        keyspace_install(&side);
    } else {
        keyspace_discard(&side);
    }
    return loaded;
}

static bool restore_value(slice value) {
    buf payload = {0};
    char checksum[8];
    buf_add_slice(&payload, value);
    buf_add(&payload, (const char[]){RDB_VERSION, 0}, 2);
    store_le64(checksum, crc64_update(0, buf_slice(&payload)));
    buf_add(&payload, checksum, sizeof checksum);
    slice answer = data_run(WORDS(SLICE("RESTORE"), SLICE("k"), SLICE("0"), buf_slice(&payload)));
    bool restored = slice_equal(answer, SLICE("+OK\r\n"));
    require(restored || slice_equal(answer, SLICE("-ERR Bad data format\r\n")));
    require(db_size(live_db(0)) == (size_t)restored);
    buf_free(&payload);
    return restored;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice input = {size ? (const char *)data : "", size};
    rdb_in in;
    data_reset();
    rdb_in_from_memory(&in, input);
    if (rdb_has_signature(&in) ? load_snapshot(&in) : restore_value(input)) data_exercise();
    rdb_in_close(&in);
    return 0;
}
