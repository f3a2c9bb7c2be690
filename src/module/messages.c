/* A module's view of the cluster, and its messages on the bus. */
#include "base/mem.h"
#include "cluster/cluster.h"
#include "cluster/core/send.h"
#include "cluster/local.h"
#include "db/keyspace.h"
#include "exec/commit.h"
#include "module/api.h"

typedef struct {
    chain link;
    module *module;
    uint8_t kind;
    RedisModuleClusterMessageReceiver receive;
} receiver;

static chain receivers;

static receiver *receiver_at(chain *link) { return container_of(link, receiver, link); }
static uint64_t id_of(const module *m) { return m && m->name ? type_id_of(m->name) : 0; }
static bool is_listed(const cluster_node *n) { return n && !(n->flags & (NODE_HANDSHAKE | NODE_NO_ADDRESS)); }
static cluster_node *find_node(const char *id) {
    return cluster_local ? cluster_find(cluster_local, (slice){id, NODE_ID_LENGTH}) : NULL;
}

const char *api_GetMyClusterID(void) { return cluster_local ? (const char *)&cluster_local->myself->id : NULL; }
size_t api_GetClusterSize(void) { return cluster_local ? cluster_local->node_count : 0; }

char **api_GetClusterNodesList(context *ctx, size_t *numnodes) {
    (void)ctx;
    if (!cluster_local) return NULL;
    char **ids = (char **)api_Calloc(cluster_local->node_count + 1, sizeof(char *));
    *numnodes = 0;
    cluster_each_node (n, cluster_local) {
        if (is_listed(n)) ids[(*numnodes)++] = slice_dup((slice){(const char *)&n->id, NODE_ID_LENGTH});
    }
    return ids;
}

void api_FreeClusterNodesList(char **ids) {
    for (char **id = ids; id && *id; id++) mem_free(*id);
    api_Free((void *)ids);
}

int api_GetClusterNodeInfo(context *ctx, const char *id, char *ip, char *master_id, int *port, int *flags) {
    static const unsigned own_flags[] = {NODE_MYSELF,    NODE_MASTER, NODE_REPLICA,
                                         NODE_SUSPECTED, NODE_FAILED, NODE_NO_FAILOVER};
    (void)ctx;
    const cluster_node *n = find_node(id);
    if (!is_listed(n)) return REDISMODULE_ERR;
    if (ip) memcpy(ip, n->address.ip, NODE_IP_SIZE);
    if (master_id) memcpy(master_id, n->master ? &n->master->id : &(node_id){0}, NODE_ID_LENGTH);
    if (port) *port = n->address.port;
    if (flags) *flags = 0;
    for (size_t bit = 0; flags && bit < countof(own_flags); bit++) *flags |= n->flags & own_flags[bit] ? 1 << bit : 0;
    return REDISMODULE_OK;
}

static void take_message(const char *sender, uint64_t module_id, uint8_t kind, slice payload) {
    chain_each (link, &receivers) {
        const receiver *r = receiver_at(link);
        if (r->kind != kind || id_of(r->module) != module_id) continue;
        context ctx = context_new(r->module, live_db(0));
        r->receive(&ctx, sender, kind, (const unsigned char *)payload.ptr, (uint32_t)payload.len);
        context_end(&ctx);
        return;
    }
}

static void remove_receivers(const module *m, int kind) {
    chain_each (link, &receivers) {
        if (receiver_at(link)->module != m || (kind >= 0 && receiver_at(link)->kind != kind)) continue;
        chain_remove(link);
        mem_free(receiver_at(link));
    }
}

void messages_forget(const module *m) { remove_receivers(m, -1); }

void api_RegisterClusterMessageReceiver(context *ctx, uint8_t type, RedisModuleClusterMessageReceiver callback) {
    remove_receivers(ctx->module, type);
    if (!callback || !settings.cluster_enabled) return;
    receiver *r = mem_dup(&(receiver){.module = ctx->module, .kind = type, .receive = callback}, sizeof *r);
    chain_append(&receivers, &r->link);
    cluster_modules.take_message = take_message;
}

int api_SendClusterMessage(context *ctx, char *target_id, uint8_t type, unsigned char *msg, uint32_t len) {
    const cluster_node *target = target_id ? find_node(target_id) : NULL;
    if (!cluster_local || (target_id && !(target && target->link))) return REDISMODULE_ERR;
    cluster *c = cluster_enter();
    packet p = cluster_new_packet(c, PACKET_MODULE);
    p.module_id = id_of(ctx->module);
    p.module_kind = type;
    p.message = (slice){msg ? (const char *)msg : "", len};
    if (target) {
        cluster_send(c, target->link, &p);
    } else {
        cluster_send_to_all(c, &p);
    }
    context_note_work();
    return REDISMODULE_OK;
}

void api_SetClusterFlags(context *ctx, uint64_t flags) {
    (void)ctx;
    cluster_modules.forbid_failover |= (flags & REDISMODULE_CLUSTER_FLAG_NO_FAILOVER) != 0;
    cluster_modules.forbid_redirection |= (flags & REDISMODULE_CLUSTER_FLAG_NO_REDIRECTION) != 0;
    if (cluster_local) cluster_local->options.no_failover |= cluster_modules.forbid_failover;
}
