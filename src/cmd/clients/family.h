/* The commands that concern connections: greetings, transactions, pub/sub and CLIENT. */
#pragma once

#include "exec/feature.h"

extern const feature clients_feature;

extern const command_spec connection_commands[], transaction_commands[], pubsub_commands[], client_commands[];
