/* Append-only files, through the real loader. A file that is refused must leave no data, and one that is accepted
 * must be usable, and must load again once saved. */
#include "base/panic.h"
#include "config/settings.h"
#include "data_driver.h"
#include "persist/aof_reader.h"
#include "persist/aof_replay.h"
#include "rdb/snapshot.h"

/* With a few bytes, these can rightly ask for unbounded time or half a gigabyte. */
static bool is_costly(slice name) {
    static const char *const names[] = {"eval",        "evalsha",    "script",      "setrange",   "setbit", "bitfield",
                                        "srandmember", "hrandfield", "zrandmember", "pfselftest", "lolwut"};
    for (size_t i = 0; i < countof(names); i++) {
        if (slice_is(name, names[i])) return true;
    }
    return false;
}

static bool has_costly_command(slice input) {
    rdb_in in;
    rdb_summary summary;
    rdb_in_from_memory(&in, input);
    if (rdb_has_signature(&in)) rdb_load(&in, NULL, &(rdb_load_options){0}, &summary);
    aof_reader commands = {.in = &in};
    bool found = false;
    while (!found && aof_reader_next(&commands) == AOF_COMMAND) found = is_costly(commands.args.items[0]);
    aof_reader_free(&commands);
    rdb_in_close(&in);
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice input = {size ? (const char *)data : "", size};
    data_reset();
    settings.rdbchecksum = false;
    settings.aof_load_truncated = false; /* cutting can write a file */
    if (has_costly_command(input)) return 0;
    bool newer;
    if (aof_replay_file(data_as_file(input), &newer)) {
        data_exercise();
    } else {
        for (int i = 0; i < live_keyspace.count; i++) require(db_size(live_db(i)) == 0);
    }
    return 0;
}
