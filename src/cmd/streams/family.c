#include "cmd/streams/family.h"

#include "cmd/streams/stream_slices.h"
#include "rdb/codec.h"
#include "stream/digest.h"
#include "stream/relocate.h"
#include "stream/stream.h"

static const char *stream_encoding(const void *value) {
    (void)value;
    return "stream";
}

static void prefetch_ends(const void *value) {
    const tree *blocks = &((const stream *)value)->blocks;
    prefetch(blocks->root);
    prefetch(blocks->first);
    prefetch(blocks->last);
}

static void setup(void) {
    static const value_ops ops = {"stream",
                                  stream_free,
                                  stream_copy,
                                  stream_encoding,
                                  stream_memory,
                                  stream_digest,
                                  &stream_codec,
                                  .relocate = stream_relocate,
                                  .prefetch = prefetch_ends};
    object_define_type(TYPE_STREAM, &ops);
}

const feature streams_feature = {
    COMMAND_TABLES(stream_read_commands, stream_add_commands, stream_delete_commands, stream_claim_commands,
                   stream_nack_commands, stream_group_commands, stream_info_commands, stream_requeue_commands),
    .setup = setup,
    .end_turn = stream_slices_go_on,
};
