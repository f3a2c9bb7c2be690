#include "cmd/clients/family.h"

#include "client/tracking.h"

const feature clients_feature = {
    COMMAND_TABLES(connection_commands, transaction_commands, pubsub_commands, client_commands),
    .flush = tracking_flush,
};
