#include "cli/core/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/thread.h"

static const double REDRAW_SECONDS = 0.2;

static bool quiet, bar_is_shown;

label size_label(double bytes) {
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(UNITS); unit++) bytes /= 1024;
    label size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit > 0, bytes, UNITS[unit]);
    return size;
}

label time_label(double seconds) {
    label time;
    int whole = (int)fmin(round(seconds), INT32_MAX);
    if (whole < 60)
        snprintf(time.text, sizeof time.text, "%.*f s", seconds < 10, seconds);
    else if (whole < 3600)
        snprintf(time.text, sizeof time.text, "%d min %d s", whole / 60, whole % 60);
    else
        snprintf(time.text, sizeof time.text, "%d h %d min", whole / 3600, whole / 60 % 60);
    return time;
}

void terminal_write(FILE *stream, waste_bytes text) {
    if (!isatty(fileno(stream))) {
        fwrite(text.data, 1, text.size, stream);
        return;
    }
    flockfile(stream);
    for (const unsigned char *at = text.data, *end = at + text.size; at < end; at++) {
        if (*at == 0xC2 && at + 1 < end && at[1] < 0xA0)  // U+0080 to U+009F
            at++;
        else if ((*at >= ' ' && *at != 0x7F) || *at == '\n' || *at == '\t')
            putc(*at, stream);
    }
    funlockfile(stream);
}

bool terminal_has_style(FILE *stream) {
    const char *kind = getenv("TERM"), *plain = getenv("NO_COLOR");
    return isatty(fileno(stream)) && kind && strcmp(kind, "dumb") != 0 && !(plain && *plain);
}

void terminal_report(const waste_error *error) {
    progress_clear();
    fflush(stdout);
    fputs("waste: ", stderr);
    terminal_write(stderr, (waste_bytes){error->message, strlen(error->message)});
    putc('\n', stderr);
}

void terminal_be_quiet(void) {
    quiet = true;
}

bool terminal_is_quiet(void) {
    return quiet;
}

void note(const char *format, ...) {
    if (quiet) return;
    progress_clear();
    fflush(stdout);
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    size_t size = strlen(line);
    line[size] = '\n';
    terminal_write(stderr, (waste_bytes){line, size + 1});
}

bool progress_is_due(void) {
    static double due_at;
    double now = clock_seconds();
    if (quiet || now < due_at) return false;
    bool first = due_at == 0;  // short work shows no bar
    due_at = now + REDRAW_SECONDS;
    return !first && isatty(STDERR_FILENO);
}

// With room for the echo of Ctrl-C, so that the line never wraps.
static int usable_columns(void) {
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    return MAX((window.ws_col ? window.ws_col : 80) - 3, 0);
}

void progress_show(double share, const char *amount, double seconds_left) {
    static const char FULL[] = "########################", EMPTY[] = "........................";
    int width = sizeof FULL - 1, columns = usable_columns();
    share = fmin(fmax(share, 0), 1);
    int filled = (int)(share * width);
    char line[200];
    snprintf(line, sizeof line, "[%.*s%.*s] %3d%%  %s%s%s%s", filled, FULL, width - filled, EMPTY,
             (int)(100 * share), amount, seconds_left > 0 ? ", " : "",
             seconds_left > 0 ? time_label(seconds_left).text : "",
             seconds_left > 0 ? " left" : "");
    fprintf(stderr, "\r%-*.*s", columns, columns, line);
    bar_is_shown = true;
}

void progress_clear(void) {
    if (!bar_is_shown) return;
    fprintf(stderr, "\r%*s\r", usable_columns(), "");
    bar_is_shown = false;
}
