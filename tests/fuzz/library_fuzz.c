/* Any bytes, as a script's header, a library's source, notes or a payload, are taken or refused with a cause. A refusal
 * changes nothing, and what is taken comes back the same from its payload. */
#include "base/panic.h"
#include "base/reclaim.h"
#include "config/config.h"
#include "rdb/payload.h"
#include "script/library_notes.h"
#include "script/script.h"

static bool add(library_edit *edit, slice source, buf *problem) { return library_edit_add(edit, source, problem); }

static void check_round_trip(library_set *set) {
    buf before = library_payload_of(set), problem = {0};
    library_edit edit = {.set = set, .origin = LOAD_FOR_CLIENT};
    library_edit_remove_all(&edit);
    library_edit_finish(&edit, library_payload_each(buf_slice(&before), add, &edit, &problem));
    buf after = library_payload_of(set);
    require(slice_equal(buf_slice(&before), buf_slice(&after)));
    buf_free(&before);
    buf_free(&after);
    buf_free(&problem);
}

static void try_edit(library_set *set, slice input, bool as_payload) {
    buf problem = {0};
    size_t functions = set->function_count;
    library_edit edit = {.set = set, .origin = LOAD_FOR_CLIENT};
    bool taken = as_payload ? library_payload_each(input, add, &edit, &problem) : add(&edit, input, &problem);
    library_edit_finish(&edit, taken);
    require(taken ? problem.len == 0 : problem.len > 0 && set->function_count == functions);
    buf_free(&problem);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool ready;
    if (!ready) {
        config_setup();
        config_override("lua-memory-limit", "16mb");
        script_feature.setup();
        ready = true;
    }
    slice input = {size ? (const char *)data : "", size};
    buf problem = {0};
    unsigned flags;
    require(header_read_script(input, &flags, &problem) == (problem.len == 0));
    buf_free(&problem);
    /* Only checked: applied, they would run with no limit on time. */
    if (size) library_notes.apply(NULL, input);

    keyspace side = keyspace_new();
    try_edit(library_set_of(&side), input, false);
    rdb_out out = rdb_out_to(NULL, NULL);
    rdb_write_bytes(&out, input);
    buf payload = payload_seal(&out);
    try_edit(library_set_of(&side), buf_slice(&payload), true);
    buf_free(&payload);
    check_round_trip(library_set_of(&side));
    keyspace_discard(&side);
    reclaim_finish();
    return 0;
}
