#include "clients/cli/complain.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "clients/cli/arguments.h"
#include "protocol/json/json.h"

enum { LONGEST_MESSAGE = 2048 };

void print_plain(FILE *out, Text text) {
    for (size_t i = 0; i < text.size; i++)
        fputc(iscntrl((unsigned char)text.data[i]) ? ' ' : text.data[i], out);
}

void remark(const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fputs("kiln: ", stderr);
    print_plain(stderr, text_of(message));
    fputc('\n', stderr);
}

bool refuse(Cli *cli, const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    json_auto_t *report = json_pack("{ss so sb}", "code", "invalid_argument", "detail",
                                    json_from_any_text(message), "retryable", false);
    AUTO_FREE char *json = json_dumps(report, 0);
    return report_error(cli,
                        &(kiln_error){"invalid_argument", message, .json = json ? json : "{}"});
}

bool refuse_for_memory(Cli *cli) {
    return report_error(cli, kiln_last_error(NULL));
}

// Lines end in LF, CR or both, as the server counts them.
static Text line_of(Text text, int number) {
    const char *start = text.data, *end = start, *last = text.data + text.size;
    for (; end < last; end++) {
        if (*end != '\n' && *end != '\r')
            continue;
        if (!--number)
            break;
        end += *end == '\r' && end + 1 < last && end[1] == '\n';
        start = end + 1;
    }
    return (Text){start, (size_t)(end - start)};
}

static void point_into(Text formula, const kiln_error *error) {
    int margin = fprintf(stderr, "%5d | ", error->line);
    print_plain(stderr, line_of(text_without_bom(formula), error->line));
    fputc('\n', stderr);
    if (error->column)
        fprintf(stderr, "%*s%*s\n", margin, "| ", error->column, "^");
}

static Status status_for(const kiln_error *error) {
    Text code = text_of(error->code);
    if (text_is(code, "invalid_argument"))
        return STATUS_USAGE;
    bool is_away = text_is(code, "unreachable") || text_is(code, "connection_lost") ||
                   (text_is(code, "timeout") && !error->status);
    return is_away || error->retryable ? STATUS_AWAY : STATUS_FAILED;
}

// The server does not say whose file it was reading.
static bool is_about_a_file(const kiln_error *error) {
    return error->field && *error->field && !strcmp(error->code, "malformed_body");
}

bool report_error(Cli *cli, const kiln_error *error) {
    const kiln_cuda_error *cuda = error->cuda;
    cli->status = status_for(error);
    if (argument(cli, "json"))
        puts(error->json);
    if (error->status == 401)
        remark("This server needs a valid token in KILN_TOKEN.");
    else if (is_about_a_file(error))
        remark("In `%s`: %s", error->field, error->detail);
    else
        remark("%s", stop_signal ? "Interrupted." : error->detail);
    if (error->line && cli->formula.size &&
        (!strcmp(error->code, "formula_error") || !strcmp(error->code, "sample_error")))
        point_into(cli->formula, error);
    if (cli->formula.size && error->line && strstr(error->detail, "`constants`"))
        remark("A constant is given by --set NAME=VALUE.");
    if (cuda)
        remark("GPU %d: %s (%d) from %s, in the %s phase%s%s", cuda->device, cuda->name, cuda->code,
               cuda->call, cuda->phase, *cuda->kernel ? " of " : "", cuda->kernel);
    return false;
}

bool succeeded(Cli *cli, bool result) {
    return result || report_error(cli, kiln_last_error(cli->client));
}
