#include "clients/cli/arguments.h"

#include <assert.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "clients/cli/complain.h"
#include "clients/cli/figures.h"
#include "protocol/api/defaults.h"

// A server that is silent for so long after a job's timeout has hung.
enum { GRACE_SECONDS = 30 };
enum { MAX_OPTIONS = 48, FIRST_LONG_CODE = 256 };

const Option common_options[] = {
    {"server", "URL", "a URL or unix:PATH, in place of $KILN_SERVER", VALUE_TEXT},
    {"retries", "COUNT", "how often to try again when the server is busy (10)", VALUE_TEXT},
    {"json", "", "print JSON for a script, errors included"},
    {"help", "", "show this text", .letter = 'h'},
    {0},
};

typedef struct {
    const Option *options[MAX_OPTIONS];
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 2];
    size_t count;
} Known;

static void add_known(Known *known, const Option *table) {
    for (const Option *option = table; option && option->name; option++) {
        int takes = option->kind == VALUE_NONE   ? no_argument
                    : option->kind == VALUE_FLAG ? optional_argument
                                                 : required_argument;
        assert(known->count < MAX_OPTIONS);
        known->longs[known->count] =
            (struct option){option->name, takes, NULL,
                            option->letter ? option->letter : FIRST_LONG_CODE + (int)known->count};
        known->options[known->count++] = option;
        if (option->letter)
            sprintf(strchr(known->letters, '\0'), takes ? "%c:" : "%c", option->letter);
    }
}

static bool refuse_unknown(Cli *cli, const Known *known, const char *word) {
    Text rest = text_of(word + strspn(word, "-"));
    Nearest nearest = {.word = text_split(&rest, text_of("="))};
    for (size_t i = 0; i < known->count; i++)
        nearest_offer(&nearest, text_of(known->options[i]->name));
    if (nearest_is_close(&nearest))
        return refuse(cli, "%s is not an option. Did you mean --%.*s?", word, SHOWN(nearest.best));
    return refuse(cli, "%s is not an option. See `kiln %s --help`.", word, cli->command->name);
}

static bool take_option(Cli *cli, const Known *known, int code, const char *word) {
    if (code == ':')
        return refuse(cli, "%s needs a value.", word);
    for (size_t i = 0; i < known->count; i++) {
        const Option *option = known->options[i];
        if (known->longs[i].val != code)
            continue;
        if (!option->repeats && argument(cli, option->name))
            return refuse(cli, "--%s is given twice.", option->name);
        cli->given[cli->given_count++] = (Given){option, optarg ? optarg : "true"};
        return true;
    }
    bool is_letter = optopt > 0 && optopt < FIRST_LONG_CODE;
    return refuse_unknown(cli, known, is_letter ? (char[]){'-', (char)optopt, '\0'} : word);
}

bool arguments_read(Cli *cli, int argc, char **argv) {
    const Command *command = cli->command;
    Known known = {.letters = ":"};
    add_known(&known, command->options);
    add_known(&known, command->fields);
    add_known(&known, common_options);
    if (!(cli->given = calloc((size_t)argc + known.count, sizeof *cli->given)))
        return refuse_for_memory(cli);
    for (int code; (code = getopt_long(argc, argv, known.letters, known.longs, NULL)) >= 0;)
        if (!take_option(cli, &known, code, argv[optind - 1]))
            return false;
    cli->operands = argv + optind;
    cli->operand_count = argc - optind;
    uint64_t retries;
    return argument(cli, "help") ||
           ((cli->operand_count >= command->least_operands &&
             cli->operand_count <= command->most_operands)
                ? count_argument(cli, "retries", 0, UINT16_MAX, &retries)
                : refuse(cli, "Usage: kiln %s [OPTION]... %s", command->name, command->operands));
}

const char *argument(const Cli *cli, const char *name) {
    for (size_t i = 0; i < cli->given_count; i++)
        if (!strcmp(cli->given[i].option->name, name))
            return cli->given[i].value;
    return NULL;
}

bool number_argument(const Cli *cli, const char *name, double *number) {
    const char *text = argument(cli, name);
    return text && read_figure(text_of(text), number);
}

bool count_argument(Cli *cli, const char *name, uint64_t least, uint64_t most, uint64_t *count) {
    double number;
    if (!argument(cli, name))
        return true;
    if (!number_argument(cli, name, &number) || number != floor(number) || number < (double)least ||
        number > (double)most)
        return refuse(cli, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not `%s`.",
                      name, least, most, argument(cli, name));
    *count = (uint64_t)number;
    return true;
}

kiln_client *open_client(const Cli *cli) {
    kiln_client *client = kiln_open(argument(cli, "server"), NULL);
    double retries, timeout;
    if (number_argument(cli, "retries", &retries))
        kiln_set_retries(client, (unsigned)retries);
    if (!number_argument(cli, "timeout", &timeout))
        timeout = DEFAULT_TIMEOUT;
    kiln_set_timeout(client, timeout + GRACE_SECONDS);
    return client;
}
