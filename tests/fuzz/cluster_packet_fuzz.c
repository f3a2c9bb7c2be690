/* Any bytes on the bus leave a view sound. They go to a master and to a replica of the cluster that the 5.0.14 corpus
 * was captured in, so that their senders are known. */
#include "../unit/cluster_checks.h"
#include "base/log.h"
#include "base/panic.h"
#include "base/random.h"
#include "cluster/core/logic.h"
#include "cluster/core/nodes_text.h"

#define A "a8b6980479b6c207f36cc3c7f60bdd47f4d30bec"
#define B "2beb274bec312a39462cdc714d85c435e9d4c752"
#define C "a82a1a30025d4b7d0c0f10cff2b5a3cfc87b6295"
#define FILE_OF(a_flags, replica_flags)                                                                                \
    A " 127.0.0.1:21000@31050 " a_flags "master - 0 0 1 connected 0-5460 [100->-" B "]\n" B                            \
      " 127.0.0.1:21001@31051 master - 0 0 2 connected 5461-10921\n" C                                                 \
      " 127.0.0.1:21002@31052 master - 0 0 3 connected 10922-16383\n"                                                  \
      "5ef975771d25a9fdfef22fe69c20377e0df9a023 127.0.0.1:21003@31053 slave " A " 0 0 1 connected\n"                   \
      "51f85e2aa0f9aa66b2aea7f1fc11573dae71f124 127.0.0.1:21004@31054 " replica_flags "slave " B " 0 0 2 connected\n"

static void feed(const char *file, slice input) {
    random_seed(1);
    cluster *c = quiet_view_new();
    buf problem = {0};
    require(cluster_parse_file(c, slice_of(file), &problem));
    cluster_configure(c, &(cluster_options){.address = {"", 7000, 17000, 0}, .node_timeout = 2000});
    cluster_link inbound = {0};
    size_t size = 0;
    for (size_t turn = 0; packet_frame(input, 1000, &size) == FRAME_WHOLE; turn++, input = slice_from(input, size)) {
        cluster_tick(c);
        packet p;
        if (packet_decode((slice){input.ptr, size}, &p)) continue;
        /* The offset chooses the connection, so that the fuzzer can. */
        cluster_link *dialled = c->nodes[p.offset / 4 % c->node_count]->link;
        cluster_receive(c, p.offset % 2 && dialled ? dialled : &inbound, &p);
        c->now += 400;
        cluster_settle(c);
    }
    view_check(c);
    view_check_file(c);
    view_delete(c);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    log_set_file("/dev/null");
    log_set_level(LEVEL_WARNING);
    slice input = {(const char *)data, size};
    feed(FILE_OF("myself,", ""), input);
    feed(FILE_OF("", "myself,"), input);
    return 0;
}
