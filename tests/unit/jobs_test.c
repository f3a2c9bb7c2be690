#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <semaphore.h>

#include "os/jobs.h"
#include "os/loop.h"

enum { PATIENCE_MS = 20000 };

typedef struct {
    job job;
    sem_t *gate; /* that the work waits for, if any */
    int ended_as;
} probe;

static int endings;

static void pass_gate(job *j) {
    sem_t *gate = container_of(j, probe, job)->gate;
    while (gate && sem_wait(gate) != 0) continue;
}

static void note_end(job *j) { container_of(j, probe, job)->ended_as = ++endings; }
static probe probe_at(sem_t *gate) { return (probe){{.work = pass_gate, .done = note_end}, gate, 0}; }

static void a_lane_keeps_its_order_and_holds_up_no_other(void **state) {
    (void)state;
    static job_lane slow, quick;
    sem_t gate;
    sem_init(&gate, 0, 0);
    probe first = probe_at(&gate), second = probe_at(NULL), beside = probe_at(NULL);
    endings = 0;
    job_start(&slow, &first.job);
    job_start(&slow, &second.job);
    job_start(&quick, &beside.job);
    assert_int_equal(beside.ended_as, 0);
    assert_int_equal(loop_wait(PATIENCE_MS), 1);
    assert_int_equal(beside.ended_as, 1);
    assert_true(job_is_running(&second.job));
    sem_post(&gate);
    while (job_is_running(&second.job)) assert_int_equal(loop_wait(PATIENCE_MS), 1);
    assert_int_equal(first.ended_as, 2);
    assert_int_equal(second.ended_as, 3);
}

static void a_job_that_was_waited_for_ends_once(void **state) {
    (void)state;
    static job_lane lane;
    probe p = probe_at(NULL);
    endings = 0;
    job_start(&lane, &p.job);
    job_wait(&p.job);
    assert_int_equal(p.ended_as, 1);
    job_wait(&p.job);
    loop_wait(0);
    assert_int_equal(endings, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lane_keeps_its_order_and_holds_up_no_other),
        cmocka_unit_test(a_job_that_was_waited_for_ends_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
