#include "clients/cli/arguments.h"

#include <assert.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "clients/cli/messages.h"
#include "clients/cli/numbers.h"
#include "protocol/api/defaults.h"

// A server that stays silent for this long after a job's timeout is taken to have hung.
enum { GRACE_SECONDS = 30 };
enum { MAX_OPTIONS = 48, FIRST_LONG_CODE = 256 };

const CliOption common_options[] = {
    {"server", "URL", "a URL or unix:PATH, in place of $KILN_SERVER", VALUE_TEXT},
    {"retries", "COUNT", "how often to try again when the server is busy (10)", VALUE_TEXT},
    {"json", "", "print JSON for a script, errors included"},
    {"help", "", "show this text", .letter = 'h'},
    {0},
};

// All the options that the current command accepts, in the forms that getopt_long needs.
typedef struct {
    const CliOption *options[MAX_OPTIONS];
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 2];
    size_t count;
} CliGetoptTables;

static void add_options_to_parser(CliGetoptTables *parser, const CliOption *table) {
    for (const CliOption *option = table; option && option->name; option++) {
        int takes = option->kind == VALUE_NONE   ? no_argument
                    : option->kind == VALUE_FLAG ? optional_argument
                                                 : required_argument;
        assert(parser->count < MAX_OPTIONS);
        parser->longs[parser->count] =
            (struct option){option->name, takes, NULL,
                            option->letter ? option->letter : FIRST_LONG_CODE + (int)parser->count};
        parser->options[parser->count++] = option;
        if (option->letter)
            sprintf(strchr(parser->letters, '\0'), takes ? "%c:" : "%c", option->letter);
    }
}

static bool report_unknown_option(CliState *cli, const CliGetoptTables *parser, const char *word) {
    StringView rest = text_of(word + strspn(word, "-"));
    DidYouMeanSearch nearest = {.word = text_split(&rest, text_of("="))};
    for (size_t i = 0; i < parser->count; i++)
        nearest_offer(&nearest, text_of(parser->options[i]->name));
    if (nearest_is_close(&nearest))
        return usage_error(cli, "%s is not an option. Did you mean --%.*s?", word,
                           SHOWN(nearest.best));
    return usage_error(cli, "%s is not an option. See `kiln %s --help`.", word, cli->command->name);
}

static bool take_option(CliState *cli, const CliGetoptTables *parser, int code, const char *word) {
    if (code == ':')
        return usage_error(cli, "%s needs a value.", word);
    for (size_t i = 0; i < parser->count; i++) {
        const CliOption *option = parser->options[i];
        if (parser->longs[i].val != code)
            continue;
        if (!option->repeats && argument(cli, option->name))
            return usage_error(cli, "--%s is given twice.", option->name);
        cli->given[cli->given_count++] = (ParsedCliOption){option, optarg ? optarg : "true"};
        return true;
    }
    bool is_letter = optopt > 0 && optopt < FIRST_LONG_CODE;
    return report_unknown_option(cli, parser, is_letter ? (char[]){'-', (char)optopt, '\0'} : word);
}

bool arguments_read(CliState *cli, int argc, char **argv) {
    const CliSubcommand *command = cli->command;
    CliGetoptTables parser = {.letters = ":"};
    add_options_to_parser(&parser, command->options);
    add_options_to_parser(&parser, command->fields);
    add_options_to_parser(&parser, common_options);
    if (!(cli->given = calloc((size_t)argc + parser.count, sizeof *cli->given)))
        return report_out_of_memory(cli);
    for (int code; (code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) >= 0;)
        if (!take_option(cli, &parser, code, argv[optind - 1]))
            return false;
    cli->operands = argv + optind;
    cli->operand_count = argc - optind;
    uint64_t retries;
    return argument(cli, "help") || ((cli->operand_count >= command->min_operands &&
                                      cli->operand_count <= command->max_operands)
                                         ? count_argument(cli, "retries", 0, UINT16_MAX, &retries)
                                         : usage_error(cli, "Usage: kiln %s [OPTION]... %s",
                                                       command->name, command->operands));
}

bool number_argument(const CliState *cli, const char *name, double *number) {
    const char *text = argument(cli, name);
    return text && parse_number(text_of(text), number);
}

bool count_argument(CliState *cli, const char *name, uint64_t min, uint64_t max, uint64_t *count) {
    double number;
    if (!argument(cli, name))
        return true;
    if (!number_argument(cli, name, &number) || number != floor(number) || number < (double)min ||
        number > (double)max)
        return usage_error(cli,
                           "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not `%s`.",
                           name, min, max, argument(cli, name));
    *count = (uint64_t)number;
    return true;
}

kiln_client *open_client(const CliState *cli) {
    kiln_client *client = kiln_open(argument(cli, "server"), NULL);
    double retries, timeout;
    if (number_argument(cli, "retries", &retries))
        kiln_set_retries(client, (unsigned)retries);
    if (!number_argument(cli, "timeout", &timeout))
        timeout = DEFAULT_TIMEOUT;
    kiln_set_timeout(client, timeout + GRACE_SECONDS);
    return client;
}
