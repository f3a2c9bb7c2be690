#include "exec/role.h"

#include "base/log.h"
#include "exec/gates.h"

server_role role_now;

void role_set(server_role role) {
    role_now = role;
    gate_set(GATE_REPLICA, role_is_replica());
    log_set_role(role_is_replica() ? 'S' : 'M');
}
