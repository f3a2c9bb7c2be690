#include "cmd/clients/family.h"

const feature clients_feature = {
    COMMAND_TABLES(connection_commands, transaction_commands, pubsub_commands, client_commands),
};
