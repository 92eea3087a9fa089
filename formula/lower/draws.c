// Lowers the random draws, and over(), which integrates. Each call takes exactly one number from
// the sample's random stream, whatever its arguments, so the k-th draw gets the same bits when a
// constant changes.
#include <math.h>

#include "base/size.h"
#include "formula/lower/compiler.h"

enum { MAX_PARAMETERS = 3, UNIFORM_COST = 25, NORMAL_COST = 75, SAMPLER_COST = 400 };
enum { QUANTILE_COST = 3000 };
enum { MAX_CHOICES_OF_A_FLOAT = 4096 };

#define REQUIRED NAN // marks a distribution's parameter that has no default value

typedef struct {
    const char *name;
    CompilerScalar (*lower)(Compiler *compiler, const CompilerScalar *arguments);
    struct {
        const char *name;
        double fallback;
    } parameters[MAX_PARAMETERS];
} DrawFunction;

static CompilerScalar draw(Compiler *compiler, Distribution distribution, CompilerScalar a,
                           CompilerScalar b) {
    int cost = distribution == DRAW_UNIFORM  ? UNIFORM_COST
               : distribution == DRAW_NORMAL ? NORMAL_COST
                                             : SAMPLER_COST;
    compiler->draws += compiler->context.max_iterations;
    compiler->cost += cost * compiler->context.typical_iterations;
    if (cost == SAMPLER_COST && distribution != DRAW_BELOW)
        compiler->quantile_cost += QUANTILE_COST * compiler->context.typical_iterations;
    int instruction = emit(compiler, OP_DRAW, (int)distribution, distribution > DRAW_NORMAL ? 2 : 0,
                           (CompilerScalar[]){a, b});
    bool is_a_count =
        distribution == DRAW_POISSON || distribution == DRAW_BINOMIAL || distribution == DRAW_BELOW;
    return temporary_of(compiler, instruction, is_a_count, DEPENDS_ON_DRAW);
}

static CompilerScalar draw_unit(Compiler *compiler) {
    return draw(compiler, DRAW_UNIFORM, known(0), known(0));
}

static void require(Compiler *compiler, MathFunction test, CompilerScalar a, CompilerScalar b) {
    check(compiler, APPLY(compiler, test, a, b), FAILED_DRAW);
}

// Requires a distribution's parameter to be between 0 and 2^53. Above 2^53 a double cannot hold
// consecutive integers, and the samplers' acceptance tests stop working.
static void require_moderate(Compiler *compiler, MathFunction above, CompilerScalar number) {
    require(compiler, above, number, known(0));
    require(compiler, FN_AT_MOST, number, known(0x1p53));
}

static CompilerScalar scale_and_shift(Compiler *compiler, CompilerScalar number,
                                      CompilerScalar scale, CompilerScalar shift) {
    return APPLY(compiler, FN_ADD, shift, APPLY(compiler, FN_MULTIPLY, scale, number));
}

static CompilerScalar lower_uniform(Compiler *compiler, const CompilerScalar *bounds) {
    CompilerScalar width = APPLY(compiler, FN_SUBTRACT, bounds[1], bounds[0]);
    require(compiler, FN_AT_LEAST, width, known(0));
    require(compiler, FN_IS_FINITE, width, width);
    return scale_and_shift(compiler, draw_unit(compiler), width, bounds[0]);
}

static CompilerScalar lower_normal(Compiler *compiler, const CompilerScalar *arguments) {
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    return scale_and_shift(compiler, draw(compiler, DRAW_NORMAL, known(0), known(0)), arguments[1],
                           arguments[0]);
}

static CompilerScalar lower_lognormal(Compiler *compiler, const CompilerScalar *arguments) {
    return APPLY(compiler, FN_EXP, lower_normal(compiler, arguments));
}

static CompilerScalar lower_exponential(Compiler *compiler, const CompilerScalar *scale) {
    require(compiler, FN_AT_LEAST, *scale, known(0));
    CompilerScalar log = APPLY(compiler, FN_LOG, draw_unit(compiler));
    return APPLY(compiler, FN_MULTIPLY, APPLY(compiler, FN_NEGATE, *scale), log);
}

static CompilerScalar lower_gamma(Compiler *compiler, const CompilerScalar *arguments) {
    require_moderate(compiler, FN_AT_LEAST, arguments[0]);
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    return draw(compiler, DRAW_GAMMA, arguments[0], arguments[1]);
}

static CompilerScalar lower_beta(Compiler *compiler, const CompilerScalar *shapes) {
    require_moderate(compiler, FN_GREATER, shapes[0]);
    require_moderate(compiler, FN_GREATER, shapes[1]);
    return draw(compiler, DRAW_BETA, shapes[0], shapes[1]);
}

static CompilerScalar lower_student(Compiler *compiler, const CompilerScalar *df) {
    require_moderate(compiler, FN_GREATER, *df);
    return draw(compiler, DRAW_STUDENT, *df, known(0));
}

static CompilerScalar lower_poisson(Compiler *compiler, const CompilerScalar *mean) {
    require_moderate(compiler, FN_AT_LEAST, *mean);
    return track_count(compiler, draw(compiler, DRAW_POISSON, *mean, known(0)));
}

static CompilerScalar lower_binomial(Compiler *compiler, const CompilerScalar *arguments) {
    require_moderate(compiler, FN_AT_LEAST, arguments[0]);
    require(compiler, FN_IS_WHOLE, arguments[0], arguments[0]);
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    require(compiler, FN_AT_MOST, arguments[1], known(1));
    return track_count(compiler, draw(compiler, DRAW_BINOMIAL, arguments[0], arguments[1]));
}

static CompilerScalar lower_triangular(Compiler *compiler, const CompilerScalar *corners) {
    CompilerScalar left = corners[0], mode = corners[1], right = corners[2];
    require(compiler, FN_AT_MOST, left, mode);
    require(compiler, FN_AT_MOST, mode, right);
    require(compiler, FN_LESS, left, right);
    CompilerScalar width = APPLY(compiler, FN_SUBTRACT, right, left);
    CompilerScalar rise = APPLY(compiler, FN_SUBTRACT, mode, left),
                   fall = APPLY(compiler, FN_SUBTRACT, right, mode);
    CompilerScalar below = APPLY(compiler, FN_MULTIPLY, draw_unit(compiler), width);
    CompilerScalar above = APPLY(compiler, FN_SUBTRACT, width, below),
                   rising = APPLY(compiler, FN_LESS, below, rise);
    CompilerScalar from_left = APPLY(compiler, FN_MULTIPLY, below, rise),
                   from_right = APPLY(compiler, FN_MULTIPLY, above, fall);
    CompilerScalar distance =
        APPLY(compiler, FN_SQRT, APPLY(compiler, FN_SELECT, rising, from_left, from_right));
    CompilerScalar on_left = APPLY(compiler, FN_ADD, left, distance),
                   on_right = APPLY(compiler, FN_SUBTRACT, right, distance);
    return APPLY(compiler, FN_SELECT, rising, on_left, on_right);
}

// Draws an integer from 0 to count - 1. In float64, count times a number below 1 is always below
// count, so the result is in range.
static CompilerScalar draw_below(Compiler *compiler, CompilerScalar count) {
    require_moderate(compiler, FN_GREATER, count);
    if (compiler->settings->single && !(count.known && count.value <= MAX_CHOICES_OF_A_FLOAT))
        return draw(compiler, DRAW_BELOW, count, known(0));
    return WIDE(compiler, FN_FLOOR, WIDE(compiler, FN_MULTIPLY, draw_unit(compiler), count));
}

static CompilerScalar lower_integers(Compiler *compiler, const CompilerScalar *bounds) {
    require(compiler, FN_IS_WHOLE, bounds[0], bounds[0]);
    require(compiler, FN_IS_WHOLE, bounds[1], bounds[1]);
    return WIDE(compiler, FN_ADD, bounds[0],
                draw_below(compiler, WIDE(compiler, FN_SUBTRACT, bounds[1], bounds[0])));
}

static CompilerScalar lower_over(Compiler *compiler, const CompilerScalar *bounds) {
    CompilerScalar a = bounds[0], b = bounds[1], point, weight;
    require(compiler, FN_EQUAL, a, a);
    require(compiler, FN_EQUAL, b, b);
    CompilerScalar u = draw_unit(compiler);
    if (a.known && b.known && isfinite(b.value - a.value)) {
        weight = WIDE(compiler, FN_SUBTRACT, b, a);
        point = scale_and_shift(compiler, u, weight, a);
    } else {
        weight = WIDE(compiler, FN_OVER_WEIGHT, a, b, u);
        point = APPLY(compiler, FN_OVER_POINT, a, b, u);
    }
    put(compiler, compiler->weight, known(0),
        WIDE(compiler, FN_MULTIPLY, get(compiler, compiler->weight, known(0)), weight));
    return point;
}

static const DrawFunction draws[] = {
    {"uniform", lower_uniform, {{"low", 0}, {"high", 1}}},
    {"normal", lower_normal, {{"loc", 0}, {"scale", 1}}},
    {"lognormal", lower_lognormal, {{"mean", 0}, {"sigma", 1}}},
    {"exponential", lower_exponential, {{"scale", 1}}},
    {"gamma", lower_gamma, {{"shape", REQUIRED}, {"scale", REQUIRED}}},
    {"beta", lower_beta, {{"a", REQUIRED}, {"b", REQUIRED}}},
    {"standard_t", lower_student, {{"df", REQUIRED}}},
    {"triangular", lower_triangular, {{"left", REQUIRED}, {"mode", REQUIRED}, {"right", REQUIRED}}},
    {"poisson", lower_poisson, {{"lam", REQUIRED}}},
    {"binomial", lower_binomial, {{"n", REQUIRED}, {"p", REQUIRED}}},
    {"integers", lower_integers, {{"low", REQUIRED}, {"high", REQUIRED}}},
    {"over", lower_over, {{"a", REQUIRED}, {"b", REQUIRED}}},
};

static CompilerScalar lower_described(Compiler *compiler, const AstNode *call,
                                      const DrawFunction *row) {
    StringView names[MAX_PARAMETERS];
    LoweredValue values[MAX_PARAMETERS] = {0};
    CompilerScalar arguments[MAX_PARAMETERS] = {0};
    int count = 0;
    for (; count < MAX_PARAMETERS && row->parameters[count].name; count++)
        names[count] = text_of(row->parameters[count].name);
    lower_arguments(compiler, call, names, count, values);
    for (int i = 0; i < count; i++) {
        bool is_given = values[i].kind != VALUE_NOTHING;
        if (!is_given && isnan(row->parameters[i].fallback))
            refuse(compiler, call, "The draw `%s` needs a value for `%s`.%s", row->name,
                   row->parameters[i].name,
                   row->lower == lower_gamma ? " For the gamma function write exp(lgamma(x))."
                                             : "");
        arguments[i] =
            is_given ? as_number(compiler, call, values[i]) : known(row->parameters[i].fallback);
    }
    return row->lower(compiler, arguments);
}

static LoweredValue lower_choice(Compiler *compiler, const AstNode *call) {
    expect_arguments(compiler, call, 1, 1);
    LoweredIterable items = lower_sequence(compiler, call->children[0]);
    compiler->workspace->location = call->location;
    return sequence_item(compiler, &items, draw_below(compiler, items.count));
}

bool lower_draw(Compiler *compiler, const AstNode *call, LoweredValue *result) {
    if (text_is(call->name, "choice")) {
        *result = lower_choice(compiler, call);
        return true;
    }
    for (size_t i = 0; i < LENGTH(draws); i++) {
        if (text_is(call->name, draws[i].name)) {
            *result = number_value(lower_described(compiler, call, &draws[i]));
            return true;
        }
    }
    return false;
}

void offer_draws(NameSuggestion *nearest) {
    nearest_offer(nearest, text_of("choice"));
    for (size_t i = 0; i < LENGTH(draws); i++)
        nearest_offer(nearest, text_of(draws[i].name));
}
