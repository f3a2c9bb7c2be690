#include "script/debugger.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "os/child.h"
#include "resp/request.h"
#include "script/debug_commands.h"
#include "script/errors.h"
#include "script/run.h"
#include "script/sandbox.h"
#include "wire/wire.h"

enum {
    MOST_CHILDREN = 16,
    USUAL_MAXLEN = 256,
    USUAL_TIME_LIMIT_MS = 5000,
    WAIT_MS = 60000,
    WORDS_SHOWN = 10,
    MOST_WORDS = 1024,
    LONGEST_WORD = 1024,
    MOST_INPUT = 1 << 20,
    READ_SIZE = 16 << 10
};

bool debugger_is_on;

static struct session {
    debug_state state;
    wire *wire; /* NULL once the client has gone */
    bool forked;
    bool break_wanted, timed_out;
    int64_t resumed_at_us;
    buf input;
    request_args request;
} session;

static int children[MOST_CHILDREN]; /* 0 for a free place */

/* The connection. The session waits on it, and so does everything else in this process. */

static void send_all(slice bytes) {
    while (session.wire && bytes.len > 0) {
        ssize_t sent = wire_write(session.wire, bytes);
        if (sent > 0) bytes = slice_from(bytes, (size_t)sent);
        if (sent == WIRE_LATER) wire_await(session.wire, LOOP_WRITE, WAIT_MS);
        if (sent < 0) session.wire = NULL;
    }
}

static void send_batch(void) {
    buf batch = {0};
    debug_output_take(&session.state.out, &batch);
    send_all(buf_slice(&batch));
    buf_free(&batch);
}

static bool receive_more(void) {
    while (session.wire) {
        ssize_t got = wire_read(session.wire, buf_room(&session.input, READ_SIZE), READ_SIZE);
        if (got > 0) {
            session.input.len += (size_t)got;
            return true;
        }
        if (got == WIRE_LATER) wire_await(session.wire, LOOP_READ, WAIT_MS);
        if (got < 0) session.wire = NULL;
    }
    return false;
}

static bool words_are_sound(const request_args *words) {
    for (size_t i = 0; i < words->count; i++) {
        if (words->items[i].len == 0) return false;
    }
    return words->count > 0;
}

/* Fills session.request, and drops what came with it. Returns false if the client has gone. */
static bool receive_request(lua_State *lua) {
    static const request_limits limits = {.max_args = MOST_WORDS, .max_bulk = LONGEST_WORD};
    request_progress progress = {0};
    for (session.input.len = 0; receive_more();) {
        size_t size;
        session.request.count = 0;
        request_status status = session.input.data[0] == '*' ? request_parse(buf_slice(&session.input), &limits,
                                                                             &progress, &session.request, &size)
                                                             : REQUEST_MALFORMED;
        if (status == REQUEST_ARRAY && words_are_sound(&session.request)) return true;
        if (status != REQUEST_INCOMPLETE) vm_kill(lua, "protocol error");
        if (session.input.len > MOST_INPUT) vm_kill(lua, "max client buffer reached");
    }
    return false;
}

/* Stops */

static void take_commands(lua_State *lua) {
    for (send_batch(); receive_request(lua); send_batch()) {
        session.resumed_at_us = clock_monotonic_us();
        debug_outcome outcome = debug_run_command(&session.state, lua, session.request.items, session.request.count);
        if (outcome == DEBUG_ABORT) vm_kill(lua, "script aborted for user request");
        if (vm.killed) vm_kill(lua, vm.killed);
        if (outcome == DEBUG_RESUME) return;
    }
    session.state.breakpoint_count = 0;
    if (session.timed_out) vm_kill(lua, "timeout during Lua debugging with client closing connection");
}

static const char *reason_to_stop(int line) {
    if (session.break_wanted) return "redis.breakpoint() called";
    if (debug_has_breakpoint(&session.state, line)) return "break point";
    if (session.timed_out) return "timeout reached, infinite loop?";
    return session.state.stepping ? "step over" : NULL;
}

static void on_line(lua_State *lua, lua_Debug *frame) {
    debug_state *state = &session.state;
    if (state->evaluating || !lua_getinfo(lua, "S", frame)) return;
    if (strcmp(frame->source, VM_SCRIPT_NAME) != 0) return;
    state->line = frame->currentline;
    const char *reason = reason_to_stop(state->line);
    if (!reason) return;
    state->stepping = session.break_wanted = false;
    debug_output_say(&state->out, "* Stopped at %d, stop reason = %s", state->line, reason);
    debug_show_line(state, state->line);
    take_commands(lua);
    session.timed_out = false;
    if (session.wire) session.resumed_at_us = clock_monotonic_us();
}

/* The stop comes with the script's next line. Code that reaches none in as long again is ended. */
const char *debugger_watchdog(void) {
    int64_t limit_ms = settings.lua_time_limit ? settings.lua_time_limit : USUAL_TIME_LIMIT_MS;
    int64_t elapsed_ms = (clock_monotonic_us() - session.resumed_at_us) / 1000;
    if (elapsed_ms < limit_ms) return NULL;
    if (session.timed_out && elapsed_ms / 2 >= limit_ms)
        return "timeout during Lua debugging, outside the script's own lines";
    /* All the time may have gone into one command, after which the script has not yet had a turn. */
    if (!session.timed_out) session.resumed_at_us = clock_monotonic_us() - limit_ms * 1000;
    session.timed_out = true;
    return NULL;
}

/* What the script does */

const char *debugger_refusal(const command *cmd) {
    bool reaches_out = (cmd->spec.flags & CMD_ADMIN) || strcmp(cmd->spec.name, "migrate") == 0;
    return session.forked && reaches_out ? "This Redis command is not allowed in a forked debugging session" : NULL;
}

void debugger_show_request(const slice *words, size_t count) {
    debug_output *out = &session.state.out;
    if (!session.state.stepping) return;
    buf_add_text(&out->line, "<redis>");
    for (size_t i = 0; i < min_size(count, WORDS_SHOWN); i++) {
        buf_add_char(&out->line, ' ');
        buf_add_slice(&out->line, words[i]);
    }
    if (count > WORDS_SHOWN) buf_printf(&out->line, " ... (%zu more)", count - WORDS_SHOWN);
    debug_output_end_line(out);
}

void debugger_show_reply(slice encoded) {
    debug_output *out = &session.state.out;
    if (!session.state.stepping) return;
    buf_add_text(&out->line, "<reply> ");
    debug_output_add_reply(out, encoded);
    debug_output_end_trimmed(out);
}

void debugger_show_refusal(const char *problem) {
    if (session.state.stepping) debug_output_say(&session.state.out, "<error> %s", problem);
}

int debugger_break_at_next_line(lua_State *lua) {
    session.break_wanted = debugger_is_on;
    lua_pushboolean(lua, debugger_is_on);
    return 1;
}

int debugger_show_values(lua_State *lua) {
    debug_output *out = &session.state.out;
    if (!debugger_is_on) return 0;
    buf_printf(&out->line, "<debug> line %d: ", session.state.line);
    for (int i = 1; i <= lua_gettop(lua); i++) {
        if (i > 1) buf_add_text(&out->line, ", ");
        debug_output_add_value(out, lua, i);
    }
    size_t written = out->line.len;
    debug_output_end_line(out);
    vm_spend(lua, written);
    return 0;
}

/* Sessions */

/* As a function's body it stops on the lines on which 5.0 stops, the closing `end` included. */
static int compile_as_body(lua_State *lua) {
    routine *debugged = lua_touserdata(lua, 1);
    if (!vm_compile_as_body(lua, session.state.source)) return lua_error(lua);
    lua_call(lua, 0, 1);
    debugged->function = vm_keep(lua);
    return 0;
}

void debugger_run(call *c, const cached_script *script, size_t key_count) {
    routine debugged = script->routine;
    sandbox_enter(debugged.dialect);
    session.state.source = cache_source(script);
    if (script->portable && !errors_are_later() && !vm_protect(compile_as_body, &debugged)) lua_pop(vm.lua, 1);
    debug_set_source(&session.state, cache_source(script));
    session.resumed_at_us = clock_monotonic_us();
    vm_trace_lines(on_line);
    run_routine(c, &debugged, key_count);
    vm_trace_lines(NULL);
    if (debugged.function != script->routine.function) vm_release(debugged.dialect, debugged.function);
}

static void run_session(call *c, command_handler *evaluate, bool forked) {
    session = (struct session){.state = {.out = {.maxlen = USUAL_MAXLEN, .needs_hint = true}, .stepping = true},
                               .wire = c->client->transport->wire_of(c->client),
                               .forked = forked};
    debugger_is_on = true;
    evaluate(c);
    debugger_is_on = session.break_wanted = false;
    debug_output_end_session(&session.state.out);
    send_batch();
    debug_output_free(&session.state.out);
    buf_free(&session.input);
    request_args_free(&session.request);
}

typedef struct {
    call *call;
    command_handler *evaluate;
} forked_session;

/* It never returns to the loop, so no effect is committed and no other client hears of anything. */
static bool run_in_child(void *context) {
    const forked_session *job = context;
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    log_warning("Redis forked for debugging eval");
    journal_allow_targets(0);
    run_session(job->call, job->evaluate, true);
    send_all(buf_slice(&job->call->reply->out));
    log_warning("Lua debugging session child exiting");
    return true;
}

void debugger_reap(void) {
    for (size_t i = 0; i < MOST_CHILDREN; i++) {
        if (children[i] && waitpid(children[i], NULL, WNOHANG) != 0) children[i] = 0;
    }
}

static void hand_to_child(call *c, command_handler *evaluate) {
    debugger_reap();
    size_t place = 0;
    while (place < MOST_CHILDREN && children[place]) place++;
    if (place == MOST_CHILDREN) {
        call_failf(c, "ERR Fork() failed: %d debugging sessions are open already.", MOST_CHILDREN);
        return;
    }
    wire *connection = c->client->transport->wire_of(c->client);
    int descriptor = wire_descriptor(connection);
    int pid = child_start_aside(&(child_task){CHILD_DEBUGGER, run_in_child, .context = &(forked_session){c, evaluate},
                                              .keep = &descriptor, .keep_count = 1});
    if (pid < 0) {
        call_fail(c, "ERR Fork() failed: can't run EVAL in debugging mode.");
        return;
    }
    children[place] = pid;
    wire_disown(connection);
    client_close(c->client);
}

void debugger_hold_session(call *c, command_handler *evaluate) {
    /* The session writes past the replies that wait, and could show what they are waiting for. */
    if (c->nested || client_unsent_bytes(c->client) > 0) {
        call_fail(c, "ERR SCRIPT DEBUG must be called outside a pipeline or a transaction");
    } else if (c->client->script_debugging == DEBUGGING_FORKED) {
        hand_to_child(c, evaluate);
    } else {
        log_notice("Redis synchronous debugging eval session started");
        run_session(c, evaluate, false);
        log_warning("Redis synchronous debugging eval session ended");
        c->client->flags |= CLIENT_CLOSE_AFTER_REPLY;
    }
}
