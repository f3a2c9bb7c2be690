#include "base/reclaim.h"

#include "base/clock.h"
#include "base/mem.h"

typedef struct job {
    struct job *next;
    void *garbage;
    reclaim_step *step;
} job;

uint64_t reclaim_finished;

static job *jobs;
static size_t job_count;

void reclaim(void *garbage, reclaim_step *step) {
    if (step(garbage)) return;
    job *added = mem_alloc(sizeof *added);
    *added = (job){jobs, garbage, step};
    jobs = added;
    job_count++;
}

/* The job leaves the stack while it runs, so that jobs which it queues come before it and the stack stays short. */
static void take_step(void) {
    job *current = jobs, *rest = current->next;
    jobs = rest;
    if (current->step(current->garbage)) {
        mem_free(current);
        job_count--;
        reclaim_finished++;
        return;
    }
    job **place = &jobs;
    while (*place != rest) place = &(*place)->next;
    *place = current;
}

void reclaim_run(int64_t budget_us) {
    uint64_t began = clock_ticks();
    while (jobs) {
        take_step();
        if ((int64_t)clock_ticks_to_us(clock_ticks() - began) >= budget_us) return;
    }
}

void reclaim_take_steps(size_t most) {
    for (; jobs && most > 0; most--) take_step();
}

void reclaim_finish(void) { reclaim_take_steps(SIZE_MAX); }

size_t reclaim_pending(void) { return job_count; }
