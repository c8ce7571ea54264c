#include "cli/core/lines.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/core/library.h"
#include "cli/core/terminal.h"

static bool interactive, editing;

static char *read_plainly(const char *invitation) {
    if (interactive) fputs(invitation, stderr);
    clearerr(stdin);
    char *line = NULL;
    size_t capacity;
    ssize_t size = getline(&line, &capacity, stdin);
    if (size < 0) return free(line), NULL;
    while (size && (line[size - 1] == '\n' || line[size - 1] == '\r')) line[--size] = '\0';
    return line;
}

#ifdef WITH_libedit
#include <editline/readline.h>

#define EDIT_FUNCTIONS(X) X(readline) X(add_history)
static struct { EDIT_FUNCTIONS(LIBRARY_POINTER) } edit;

static bool start_editing(void) {
    // In the C locale, libedit drops every character that is not ASCII.
    if (!setlocale(LC_CTYPE, "") || MB_CUR_MAX == 1) setlocale(LC_CTYPE, "C.UTF-8");
    static const int VERSIONS[] = {2, 0, 3};  // Debian's, upstream's and Apple's
    waste_error ignored;
    for (size_t i = 0; i < sizeof VERSIONS / sizeof *VERSIONS; i++)
        if (LIBRARY_LOAD("libedit", VERSIONS[i], EDIT_FUNCTIONS, &edit, &ignored)) return true;
    return false;
}

static char *read_editing(const char *invitation) {
    char *line = edit.readline(invitation);
    if (line && *line) edit.add_history(line);
    return line;
}
#else
#define start_editing() false
#define read_editing read_plainly
#endif

bool lines_start(void) {
    interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    editing = interactive && start_editing();
    if (interactive && !editing) note("Line editing needs libedit (libedit-dev when building).");
    return interactive;
}

char *lines_read(const char *invitation) {
    return editing ? read_editing(invitation) : read_plainly(invitation);
}
