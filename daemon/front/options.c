#include "daemon/front/options.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <string.h>
#include <uv.h>

#include "base/number.h"
#include "base/size.h"
#include "base/text.h"

typedef struct {
    const char *placeholder, *rule;
    bool (*read)(const char *text, void *value);
} OptionType;

static bool read_flag(const char *text, void *value) {
    (void)text;
    return *(bool *)value = true;
}

static bool read_address(const char *text, void *value) {
    Addresses *addresses = value;
    if (addresses->count == MAX_LISTENERS)
        return false;
    addresses->items[addresses->count++] = text;
    return true;
}

static bool read_backend(const char *text, void *value) {
    for (Backend backend = 0; backend < BACKEND_COUNT; backend++) {
        *(Backend *)value = backend;
        if (!strcasecmp(text, backend_names[backend]))
            return true;
    }
    return false;
}

// Reads a number that is not negative, and leaves what follows it.
static bool read_amount(Text *text, double *amount) {
    const char *end = number_read_double(text->data, text->data + text->size, amount);
    if (end)
        *text = text_after(*text, (size_t)(end - text->data));
    return end && *amount >= 0 && *amount < 0x1p44;
}

static bool read_devices(const char *text, void *value) {
    Devices *devices = value;
    devices->count = 0;
    for (Text rest = text_of(text); rest.data && strcmp(text, "all") != 0;) {
        Text item = text_trim(text_split(&rest, text_of(",")));
        double number;
        if (devices->count == MAX_GPUS || !read_amount(&item, &number) || item.size ||
            number > 1024 || number != floor(number))
            return false;
        devices->items[devices->count++] = (int)number;
    }
    return true;
}

static bool read_size(const char *text, void *value) {
    static const char units[] = "KMGT";
    Text rest = text_of(text);
    double size;
    if (!read_amount(&rest, &size) || rest.size > 1)
        return false;
    const char *unit = rest.size ? strchr(units, toupper((unsigned char)*rest.data)) : NULL;
    size = unit ? ldexp(size, 10 * (int)(unit - units + 1)) : size;
    *(size_t *)value = (size_t)fmin(size, 0x1p44);
    return size >= 1 && (unit || !rest.size);
}

static bool read_seconds(const char *text, void *value) {
    Text rest = text_of(text);
    return read_amount(&rest, value) && !rest.size;
}

static bool read_positive_seconds(const char *text, void *value) {
    return read_seconds(text, value) && *(double *)value > 0;
}

static const OptionType flag = {"", "", read_flag};
static const OptionType address = {"ADDRESS", "at most 16 addresses", read_address};
static const OptionType backend = {"NAME", "auto, cuda or cpu", read_backend};
static const OptionType devices = {"LIST", "`all`, or up to 32 numbers such as 0,1", read_devices};
static const OptionType size = {"SIZE", "a size such as 512M or 4G", read_size};
static const OptionType count = {"COUNT", "a number from 1 up", read_size};
static const OptionType seconds = {"SECONDS", "a number of seconds", read_seconds};
static const OptionType positive_seconds = {"SECONDS", "a number of seconds above 0",
                                            read_positive_seconds};

#define AT(member) offsetof(Options, member)

static const struct {
    const char *name;
    const OptionType *type;
    size_t offset;
    const char *fallback, *help;
} table[] = {
    {"listen", &address, AT(listen), "127.0.0.1:5456", "HOST:PORT or unix:PATH; may be repeated"},
    {"no-auth", &flag, AT(no_auth), NULL, "let anyone who can reach a non-loopback address use it"},
    {"backend", &backend, AT(backend), "auto", "where jobs run: auto, cuda or cpu"},
    {"devices", &devices, AT(devices), "all", "CUDA device numbers; each gets a worker"},
    {"max-body", &size, AT(max_body), "4G", "the largest request"},
    {"max-memory", &size, AT(max_memory), NULL,
     "for all requests together (half of the machine's)"},
    {"max-device-memory", &size, AT(max_device_memory), NULL,
     "of each GPU (90% of what is free at the start)"},
    {"max-queue", &count, AT(max_queue), "1024", "jobs accepted and not finished"},
    {"hang-timeout", &positive_seconds, AT(hang_timeout), "30",
     "until a silent worker is replaced"},
    {"drain-timeout", &seconds, AT(drain_timeout), "30", "that SIGTERM gives accepted jobs"},
    {"allow-faults", &flag, AT(allow_faults), NULL,
     "offer POST /v1/faults, which breaks workers on purpose"},
    {"help", &flag, AT(help), NULL, "show this text"},
    {"version", &flag, AT(version), NULL, "show the version"},
};

static bool set_option(Options *options, size_t row, const char *text, Error *error) {
    return table[row].type->read(text, (char *)options + table[row].offset) ||
           fail(error, ERROR_INVALID_FIELD, "--%s takes %s, not `%s`", table[row].name,
                table[row].type->rule, text);
}

static size_t half_of_memory(void) {
    uint64_t machine = uv_get_total_memory(), cgroup = uv_get_constrained_memory();
    return (cgroup ? MIN(machine, cgroup) : machine) / 2;
}

bool options_parse(Options *options, int argc, char **argv, Error *error) {
    struct option known[LENGTH(table) + 1] = {0};
    bool given[LENGTH(table)] = {0};
    for (size_t row = 0; row < LENGTH(table); row++)
        known[row] = (struct option){table[row].name, table[row].type != &flag, NULL, (int)row + 1};
    *options = (Options){.max_memory = half_of_memory()};
    for (int found; (found = getopt_long(argc, argv, ":h", known, NULL)) >= 0;
         given[found - 1] = true) {
        if (found == 'h')
            return options->help = true;
        if (found == '?' || found == ':')
            return fail(error, ERROR_UNKNOWN_FIELD, "%s %s; see --help", argv[optind - 1],
                        found == ':' ? "needs a value" : "is not an option");
        if (!set_option(options, (size_t)found - 1, optarg, error))
            return false;
    }
    for (size_t row = 0; row < LENGTH(table); row++)
        if (!given[row] && table[row].fallback &&
            !set_option(options, row, table[row].fallback, error))
            return false;
    return optind == argc ||
           fail(error, ERROR_UNKNOWN_FIELD, "%s is not an option; see --help", argv[optind]);
}

void options_print_help(void) {
    puts("Usage: kilnd [OPTION]...\nRuns matrix products, filters and Monte Carlo estimates on a "
         "GPU, over HTTP.\n");
    for (size_t row = 0; row < LENGTH(table); row++) {
        int width = printf("  --%s %s", table[row].name, table[row].type->placeholder);
        printf("%*s%s", 28 - width, "", table[row].help);
        if (table[row].fallback)
            printf(" (%s)", table[row].fallback);
        putchar('\n');
    }
}
