#include "sentinel/scripts.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"

enum { MOST_RUNNING = 16, MOST_KEPT = 256, LONGEST_RUN = 60000, FIRST_RETRY = 30000, MOST_TRIES = 10 };
enum { STATUS_RETRY = 1, STATUS_NOT_RUN = 2, SIGNAL_NO_PROCESS = 99 };

typedef struct {
    chain link;
    pid_t pid; /* 0 while it waits */
    bool killed;
    int tries;
    int64_t start_at; /* when it was started, or is due */
    size_t argc;
    char *argv[];
} script_job;

#define job_at(member) container_of(member, script_job, link)

static void drop(script_queue *q, script_job *job) {
    chain_remove(&job->link);
    q->length--;
    for (size_t i = 0; i < job->argc; i++) mem_free(job->argv[i]);
    mem_free(job);
}

void script_queue_clear(script_queue *q) {
    chain_each (member, &q->jobs) drop(q, job_at(member));
    q->running = 0;
}

void script_queue_add(script_queue *q, const char *const *argv) {
    size_t argc = 0;
    while (argv[argc]) argc++;
    script_job *job = mem_zalloc(sizeof *job + (argc + 1) * sizeof(char *));
    for (; job->argc < argc; job->argc++) job->argv[job->argc] = mem_strdup(argv[job->argc]);
    chain_append(&q->jobs, &job->link);
    if (++q->length <= MOST_KEPT) return;
    chain *oldest = chain_first(&q->jobs);
    while (job_at(oldest)->pid) oldest = oldest->next;
    drop(q, job_at(oldest));
}

static void report(const script_queue *q, const char *event, const script_job *job, const int *numbers, size_t count) {
    buf text = {0};
    buf_add_text(&text, job->argv[0]);
    for (size_t i = 0; i < count; i++) buf_printf(&text, " %d", numbers[i]);
    q->report(event, buf_text(&text));
    buf_free(&text);
}

static void conclude(script_queue *q, script_job *job, int signal_number, int status, int64_t now) {
    job->pid = 0;
    if ((signal_number || status == STATUS_RETRY) && job->tries < MOST_TRIES) {
        job->start_at = now + ((int64_t)FIRST_RETRY << (job->tries - 1));
        return;
    }
    if (signal_number || status) report(q, "-script-error", job, (int[]){signal_number, status}, 2);
    drop(q, job);
}

/* The signals that the server ignores would stay ignored in the script. */
static int spawn(script_job *job) {
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn(&job->pid, job->argv[0], NULL, &attributes, job->argv, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static void start(script_queue *q, script_job *job, int64_t now) {
    job->tries++;
    job->start_at = now;
    job->killed = false;
    int error = spawn(job);
    if (!error) {
        q->running++;
    } else if (error == EAGAIN || error == ENOMEM) {
        conclude(q, job, SIGNAL_NO_PROCESS, 0, now);
    } else {
        conclude(q, job, 0, STATUS_NOT_RUN, now);
    }
}

static void check_on(script_queue *q, script_job *job, int64_t now) {
    int status = 0;
    if (waitpid(job->pid, &status, WNOHANG) != 0) {
        q->running--;
        conclude(q, job, WIFSIGNALED(status) ? WTERMSIG(status) : 0, WIFEXITED(status) ? WEXITSTATUS(status) : 0, now);
    } else if (!job->killed && now - job->start_at > LONGEST_RUN) {
        report(q, "-script-timeout", job, &job->pid, 1);
        kill(job->pid, SIGKILL);
        job->killed = true;
    }
}

void script_queue_run(script_queue *q, int64_t now) {
    chain_each (member, &q->jobs) {
        if (job_at(member)->pid) check_on(q, job_at(member), now);
    }
    chain_each (member, &q->jobs) {
        script_job *job = job_at(member);
        if (q->running < MOST_RUNNING && !job->pid && (!job->tries || job->start_at <= now)) start(q, job, now);
    }
}

void script_queue_reply(const script_queue *q, int64_t now, reply *r) {
    reply_array(r, q->length);
    chain_each (member, &q->jobs) {
        const script_job *job = job_at(member);
        reply_map(r, 5);
        reply_text(r, "argv");
        reply_array(r, job->argc);
        for (size_t i = 0; i < job->argc; i++) reply_text(r, job->argv[i]);
        reply_text(r, "flags");
        reply_text(r, job->pid ? "running" : "scheduled");
        reply_text(r, "pid");
        reply_bulk_int(r, job->pid);
        reply_text(r, job->pid ? "run-time" : "run-delay");
        reply_bulk_int(r, job->pid ? now - job->start_at : job->tries ? max_i64(job->start_at - now, 0) : 0);
        reply_text(r, "retry-num");
        reply_bulk_int(r, job->tries);
    }
}
