// The request's `constants`, and the built-in ones.
#include <math.h>

#include "base/size.h"
#include "formula/lower/compiler.h"
#include "protocol/json/json.h"

enum { CONSTANT_BITS = 32 };

static const struct {
    const char *name;
    double value;
} builtin_numbers[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}};

static bool read_scalar(const json_t *json, double *value) {
    *value = json_is_true(json);
    return json_is_boolean(json) || json_to_double(json, value);
}

static bool holds_only_numbers(const json_t *json) {
    double value;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!holds_only_numbers(json_array_get(json, i)))
            return false;
    return json_is_array(json) || read_scalar(json, &value);
}

void check_constants(Setting *setting) {
    const char *name;
    json_t *value;
    json_object_foreach (setting->constants, name, value) {
        if (holds_only_numbers(value))
            continue;
        error_set_invalid(
            setting->workspace->error, "constants",
            "The constant `%.60s` must be a number or a list of numbers, without quotes.", name);
        escape(setting->workspace);
    }
}

typedef struct {
    double *values;
    int count;
} Flattened;

static const Type *flatten(Compiler *compiler, const json_t *json, Flattened *flat) {
    if (!json_is_array(json)) {
        read_scalar(json, APPEND(compiler->workspace, flat->values, flat->count));
        return NULL;
    }
    int length = (int)json_array_size(json);
    const Type **items = NEW(compiler->workspace, const Type *, length);
    for (int i = 0; i < length; i++)
        items[i] = flatten(compiler, json_array_get(json, (size_t)i), flat);
    return list_type(compiler, compiler->formula, items, length);
}

// A constant's bit comes from its place in the request, so it is the same at every new start.
static Sources source_of(json_t *constants, const json_t *wanted) {
    const char *name;
    json_t *value;
    int place = 0;
    json_object_foreach (constants, name, value) {
        if (value == wanted)
            break;
        place++;
    }
    return (Sources)1 << place % CONSTANT_BITS;
}

Variable *find_constant(Compiler *compiler, Text name) {
    json_t *constants = compiler->setting->constants;
    Variable *variable = find_in_scope(compiler, &compiler->constants, name);
    const json_t *json = json_object_getn(constants, name.data, name.size);
    if (variable || !json)
        return variable;
    spend(compiler->workspace, json_object_size(constants));
    Flattened flat = {0};
    const Type *type = flatten(compiler, json, &flat);
    Store *table = new_table(compiler, flat.values, flat.count, source_of(constants, json));
    variable = add_to_scope(compiler, &compiler->constants, name);
    variable->value = read_view(
        compiler, (Value){.kind = VALUE_LIST, .type = type, .store = table, .number = known(0)});
    return variable;
}

bool find_builtin_number(Text name, double *value) {
    for (size_t i = 0; i < LENGTH(builtin_numbers); i++) {
        if (text_is(name, builtin_numbers[i].name)) {
            *value = builtin_numbers[i].value;
            return true;
        }
    }
    return false;
}

void offer_constants(const Compiler *compiler, Nearest *nearest) {
    const char *name;
    json_t *value;
    json_object_foreach (compiler->setting->constants, name, value)
        nearest_offer(nearest, text_of(name));
    for (size_t i = 0; i < LENGTH(builtin_numbers); i++)
        nearest_offer(nearest, text_of(builtin_numbers[i].name));
}
