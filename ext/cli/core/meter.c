#include "cli/core/meter.h"

#include "cli/core/terminal.h"
#include "os/thread.h"

meter meter_since(invocation *in, meter start) {
    double now = clock_seconds(), figures[7] = {0};
    sqlite3_stmt *row = database_query(
        &in->db,
        "SELECT load_seconds, prompt_tokens, cached_tokens, output_tokens, expert_hits, "
        "expert_misses, bytes_read FROM waste_stats WHERE model = ?",
        VALUES(value_string(in->model)));
    if (database_step(&in->db, row))
        for (int i = 0; i < sqlite3_column_count(row); i++)
            figures[i] = sqlite3_column_double(row, i);
    sqlite3_finalize(row);
    return (meter){now - figures[0] - start.seconds, figures[0] - start.load_seconds,
                   figures[1] - start.prompt_tokens, figures[2] - start.cached_tokens,
                   figures[3] - start.output_tokens, figures[4] - start.expert_hits,
                   figures[5] - start.expert_misses, figures[6] - start.bytes_read};
}

meter meter_read(invocation *in) {
    return meter_since(in, (meter){0});
}

void meter_describe_experts(meter growth, const char *separator, buffer *line) {
    double uses = growth.expert_hits + growth.expert_misses;
    if (uses > 0)
        buffer_format(line, "%s%.0f%% expert hits, %s read", separator,
                      100 * growth.expert_hits / uses, size_label(growth.bytes_read).text);
}
