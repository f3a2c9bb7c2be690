/* The queue of notification and reconfiguration scripts. They are run directly, with no shell. It is handed the time,
 * in ms. */
#pragma once

#include "ds/chain.h"
#include "resp/reply.h"

/* All zero but for `report`, which is given the events -script-error and -script-timeout. */
typedef struct {
    void (*report)(const char *event, const char *text);
    chain jobs;
    size_t length, running;
} script_queue;

/* `argv` ends with NULL, and is copied. */
void script_queue_add(script_queue *q, const char *const *argv);
/* Collects the scripts that have ended, kills those that overran, and starts those that are due. */
void script_queue_run(script_queue *q, int64_t now);
/* SENTINEL PENDING-SCRIPTS. */
void script_queue_reply(const script_queue *q, int64_t now, reply *r);
/* Leaves the running ones to finish by themselves. */
void script_queue_clear(script_queue *q);
