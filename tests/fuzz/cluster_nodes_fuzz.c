/* Any nodes.conf is refused with a cause, or gives a sound view that can be saved and loaded again. */
#include "../unit/cluster_checks.h"
#include "base/panic.h"
#include "cluster/core/nodes_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cluster *c = quiet_view_new();
    buf problem = {0};
    bool loaded = cluster_parse_file(c, (slice){(const char *)data, size}, &problem);
    require(loaded == (problem.len == 0));
    if (loaded && c->myself) {
        view_check(c);
        view_check_file(c);
    }
    buf_free(&problem);
    view_delete(c);
    return 0;
}
