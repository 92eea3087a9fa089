#include "base/log.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

// A log line is shorter than PIPE_BUF, so a pipe that is ready for writing takes the whole line.
enum { MAX_LINE_BYTES = 2048 };

static int level = LOG_DEBUG;
static bool is_journal;

// Detects whether standard error goes to the systemd journal, by the method that systemd.exec(5)
// gives under $JOURNAL_STREAM.
__attribute__((constructor)) static void detect_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char our_stream[48];
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return;
    snprintf(our_stream, sizeof our_stream, "%ju:%ju", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    is_journal = !strcmp(stream, our_stream);
}

void log_set_level(int priority) {
    level = priority;
}

bool log_wants(int priority) {
    return priority <= level;
}

static bool write_line(int priority, const char *message) {
    char line[MAX_LINE_BYTES + 64];
    struct pollfd out = {STDERR_FILENO, POLLOUT};
    if (is_journal)
        snprintf(line, sizeof line, "<%d>%s\n", priority, message);
    else
        snprintf(line, sizeof line, "%.40s: %s\n", program_invocation_short_name, message);
    return poll(&out, 1, 0) > 0 && out.revents & POLLOUT && write_all(STDERR_FILENO, text_of(line));
}

void log_line(int priority, const char *format, ...) {
    static atomic_size_t lost;
    char message[MAX_LINE_BYTES];
    if (!log_wants(priority))
        return;
    size_t unreported = lost ? atomic_exchange(&lost, 0) : 0;
    if (unreported) {
        snprintf(message, sizeof message, "%zu lines were lost: the log was not being read",
                 unreported);
        lost += write_line(LOG_WARNING, message) ? 0 : unreported;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *at = message; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    lost += !write_line(priority, message);
}
