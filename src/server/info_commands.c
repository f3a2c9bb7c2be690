#include "server/info_commands.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/num.h"
#include "config/compat.h"
#include "exec/command.h"
#include "exec/info_fields.h"
#include "resp/error_tally.h"

static command_stats sum_of(const command *rows, size_t count) {
    command_stats sum = {0};
    for (const command *row = rows; row < rows + count; row++) command_stats_merge(&sum, &row->stats);
    return sum;
}

static void add_commandstat(buf *out, const command *cmd, command_stats s) {
    bool tells_of_errors = compat_at_least(COMPAT_6_2);
    if (!s.calls && !(tells_of_errors && s.refusals)) return;
    uint64_t us = clock_ticks_to_us(s.ticks);
    buf_printf(out, "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64 ",usec_per_call=%.2f", cmd->full_name, s.calls, us,
               s.calls ? (double)us / (double)s.calls : 0);
    if (tells_of_errors) buf_printf(out, ",rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64, s.refusals, s.failures);
    if (compat_at_least(COMPAT_8_8) && s.slow_count) {
        buf_printf(out, ",slowlog_count=%" PRIu64 ",slowlog_time_ms_sum=%.2f,slowlog_time_ms_max=%.2f", s.slow_count,
                   (double)s.slow_us / 1000, (double)s.slowest_us / 1000);
    }
    buf_add_text(out, "\r\n");
}

void info_add_commandstats(buf *out) {
    for (size_t i = 0; i < command_count(); i++) {
        const command *top = command_at(i);
        if (top->spec.flags & CMD_UNLISTED) continue;
        size_t rows = 1 + top->subcommand_count,
               lines = compat_at_least(COMPAT_7_0) && command_shows_subcommands(top) ? rows : 1;
        for (size_t line = 0; line < lines; line++) add_commandstat(out, top + line, sum_of(top + line, rows / lines));
    }
}

void info_add_errorstats(buf *out) {
    const error_count *error;
    for (size_t i = 0; (error = error_tally_at(i)); i++)
        buf_printf(out, "errorstat_%s:count=%" PRIu64 "\r\n", error->code, error->count);
}

static void add_percentiles(buf *out, const command *cmd, const duration_counts *durations) {
    buf_printf(out, "latency_percentiles_usec_%s:", cmd->full_name);
    for (const char *at = settings.latency_percentiles; *at;) {
        slice word = {at, strcspn(at, " ")};
        double percentile = 0;
        num_parse_double(word, &percentile);
        at += word.len + (at[word.len] != '\0');
        buf_printf(out, "p%.*s=%.3f%s", SLICE_ARGS(word), durations_percentile_us(durations, percentile),
                   *at ? "," : "");
    }
    buf_add_text(out, "\r\n");
}

void info_add_latencystats(buf *out) {
    for (size_t i = 0; settings.latency_tracking && i < command_count(); i++) {
        const command *top = command_at(i);
        for (const command *row = top; row <= top + top->subcommand_count; row++) {
            duration_counts durations;
            if (command_durations(row, &durations)) add_percentiles(out, row, &durations);
        }
    }
}

void info_add_command_totals(buf *out) {
    command_stats all = {0};
    for (size_t i = 0; i < command_count(); i++) {
        command_stats family = sum_of(command_at(i), 1 + command_at(i)->subcommand_count);
        command_stats_merge(&all, &family);
    }
    info_number(out, "total_error_replies", error_tally_total());
    info_number(out, "eventloop_duration_cmd_sum", clock_ticks_to_us(all.ticks));
    info_number(out, "slowlog_commands_count", all.slow_count);
    info_fraction(out, "slowlog_commands_time_ms_max", (double)all.slowest_us / 1000);
    info_fraction(out, "slowlog_commands_time_ms_sum", (double)all.slow_us / 1000);
}
