// Lowers the random draws, and over(), which integrates. Each draw takes a fixed count of numbers
// from the sample's random stream, whatever its arguments (but see draw_integer), so the k-th draw
// gets the same bits when a constant changes.
#include <math.h>

#include "base/size.h"
#include "formula/lower/vectors.h"

enum {
    MAX_PARAMETERS = MAX_ITEM_OPERANDS,
    UNIFORM_COST = 25,
    NORMAL_COST = 75,
    SAMPLER_COST = 400
};
enum { QUANTILE_COST = 3000 };
enum { MAX_CHOICES_OF_A_FLOAT = 4096 };

// A uniform number has 52 bits, too few to make more integers than this equally likely. A second
// draw then picks within a block of integers.
#define MAX_CHOICES_OF_A_DOUBLE 0x1p32
#define BLOCK_OF_CHOICES 0x1p26

#define REQUIRED NAN // marks a distribution's parameter that has no default value

typedef struct {
    const char *name;
    ConstantOrRuntimeScalar (*lower)(FormulaCompiler *compiler,
                                     const ConstantOrRuntimeScalar *arguments);
    struct {
        const char *name;
        double fallback;
    } parameters[MAX_PARAMETERS];
} RandomDrawBuiltin;

static ConstantOrRuntimeScalar draw(FormulaCompiler *compiler, RandomDistributionKind distribution,
                                    ConstantOrRuntimeScalar a, ConstantOrRuntimeScalar b) {
    int cost = distribution == DRAW_UNIFORM  ? UNIFORM_COST
               : distribution == DRAW_NORMAL ? NORMAL_COST
                                             : SAMPLER_COST;
    compiler->draws += compiler->context.max_iterations;
    compiler->cost += cost * compiler->context.typical_iterations;
    if (cost == SAMPLER_COST && distribution != DRAW_BELOW)
        compiler->quantile_cost += QUANTILE_COST * compiler->context.typical_iterations;
    int instruction = emit(compiler, OP_DRAW, (int)distribution, distribution > DRAW_NORMAL ? 2 : 0,
                           (ConstantOrRuntimeScalar[]){a, b});
    return temporary_of(compiler, instruction, draws_a_count((int)distribution), DEPENDS_ON_DRAW);
}

ConstantOrRuntimeScalar draw_score(FormulaCompiler *compiler) {
    return draw(compiler, DRAW_NORMAL, known(0), known(0));
}

ConstantOrRuntimeScalar draw_unit(FormulaCompiler *compiler) {
    return draw(compiler, DRAW_UNIFORM, known(0), known(0));
}

static void require(FormulaCompiler *compiler, MathFunction test, ConstantOrRuntimeScalar a,
                    ConstantOrRuntimeScalar b) {
    check(compiler, APPLY(compiler, test, a, b), FAILED_DRAW);
}

// Requires a distribution's parameter to be between 0 and 2^53. Above 2^53 a double cannot hold
// consecutive integers, and the samplers' acceptance tests stop working.
static void require_moderate(FormulaCompiler *compiler, MathFunction above,
                             ConstantOrRuntimeScalar number) {
    require(compiler, above, number, known(0));
    require(compiler, FN_AT_MOST, number, known(0x1p53));
}

static ConstantOrRuntimeScalar scale_and_shift(FormulaCompiler *compiler,
                                               ConstantOrRuntimeScalar number,
                                               ConstantOrRuntimeScalar scale,
                                               ConstantOrRuntimeScalar shift) {
    return APPLY(compiler, FN_ADD, shift, APPLY(compiler, FN_MULTIPLY, scale, number));
}

static ConstantOrRuntimeScalar lower_uniform(FormulaCompiler *compiler,
                                             const ConstantOrRuntimeScalar *bounds) {
    ConstantOrRuntimeScalar width = APPLY(compiler, FN_SUBTRACT, bounds[1], bounds[0]);
    require(compiler, FN_AT_LEAST, width, known(0));
    require(compiler, FN_IS_FINITE, width, width);
    return scale_and_shift(compiler, draw_unit(compiler), width, bounds[0]);
}

static ConstantOrRuntimeScalar lower_normal(FormulaCompiler *compiler,
                                            const ConstantOrRuntimeScalar *arguments) {
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    return scale_and_shift(compiler, draw_score(compiler), arguments[1], arguments[0]);
}

static ConstantOrRuntimeScalar lower_lognormal(FormulaCompiler *compiler,
                                               const ConstantOrRuntimeScalar *arguments) {
    return APPLY(compiler, FN_EXP, lower_normal(compiler, arguments));
}

static ConstantOrRuntimeScalar lower_exponential(FormulaCompiler *compiler,
                                                 const ConstantOrRuntimeScalar *scale) {
    require(compiler, FN_AT_LEAST, *scale, known(0));
    ConstantOrRuntimeScalar log = APPLY(compiler, FN_LOG, draw_unit(compiler));
    return APPLY(compiler, FN_MULTIPLY, APPLY(compiler, FN_NEGATE, *scale), log);
}

static ConstantOrRuntimeScalar lower_gamma(FormulaCompiler *compiler,
                                           const ConstantOrRuntimeScalar *arguments) {
    require_moderate(compiler, FN_AT_LEAST, arguments[0]);
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    return draw(compiler, DRAW_GAMMA, arguments[0], arguments[1]);
}

static ConstantOrRuntimeScalar lower_beta(FormulaCompiler *compiler,
                                          const ConstantOrRuntimeScalar *shapes) {
    require_moderate(compiler, FN_GREATER, shapes[0]);
    require_moderate(compiler, FN_GREATER, shapes[1]);
    return draw(compiler, DRAW_BETA, shapes[0], shapes[1]);
}

static ConstantOrRuntimeScalar lower_student(FormulaCompiler *compiler,
                                             const ConstantOrRuntimeScalar *df) {
    require_moderate(compiler, FN_GREATER, *df);
    return draw(compiler, DRAW_STUDENT, *df, known(0));
}

static ConstantOrRuntimeScalar lower_poisson(FormulaCompiler *compiler,
                                             const ConstantOrRuntimeScalar *mean) {
    require_moderate(compiler, FN_AT_LEAST, *mean);
    return track_count(compiler, draw(compiler, DRAW_POISSON, *mean, known(0)));
}

static ConstantOrRuntimeScalar lower_binomial(FormulaCompiler *compiler,
                                              const ConstantOrRuntimeScalar *arguments) {
    require_moderate(compiler, FN_AT_LEAST, arguments[0]);
    require(compiler, FN_IS_WHOLE, arguments[0], arguments[0]);
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    require(compiler, FN_AT_MOST, arguments[1], known(1));
    ConstantOrRuntimeScalar trials = arguments[0], chance = arguments[1];
    ConstantOrRuntimeScalar count =
        track_count(compiler, draw(compiler, DRAW_BINOMIAL, trials, chance));
    // A single trial fails exactly when the count is 0, which is already tracked.
    bool is_single = is_static(compiler, trials) && trials.value == 1;
    bool often_fails = is_static(compiler, chance) && chance.value <= 0.5;
    return is_single || often_fails ? count : track_failed_trials(compiler, count, trials);
}

static ConstantOrRuntimeScalar lower_triangular(FormulaCompiler *compiler,
                                                const ConstantOrRuntimeScalar *corners) {
    ConstantOrRuntimeScalar left = corners[0], mode = corners[1], right = corners[2];
    require(compiler, FN_AT_MOST, left, mode);
    require(compiler, FN_AT_MOST, mode, right);
    require(compiler, FN_LESS, left, right);
    ConstantOrRuntimeScalar width = APPLY(compiler, FN_SUBTRACT, right, left);
    ConstantOrRuntimeScalar rise = APPLY(compiler, FN_SUBTRACT, mode, left),
                            fall = APPLY(compiler, FN_SUBTRACT, right, mode);
    ConstantOrRuntimeScalar below = APPLY(compiler, FN_MULTIPLY, draw_unit(compiler), width);
    ConstantOrRuntimeScalar above = APPLY(compiler, FN_SUBTRACT, width, below),
                            rising = APPLY(compiler, FN_LESS, below, rise);
    ConstantOrRuntimeScalar from_left = APPLY(compiler, FN_MULTIPLY, below, rise),
                            from_right = APPLY(compiler, FN_MULTIPLY, above, fall);
    ConstantOrRuntimeScalar distance =
        APPLY(compiler, FN_SQRT, APPLY(compiler, FN_SELECT, rising, from_left, from_right));
    ConstantOrRuntimeScalar on_left = APPLY(compiler, FN_ADD, left, distance),
                            on_right = APPLY(compiler, FN_SUBTRACT, right, distance);
    return APPLY(compiler, FN_SELECT, rising, on_left, on_right);
}

// Draws a standard exponential number by way of a normal score, so that steering reaches as far
// towards 0 as towards infinity.
static ConstantOrRuntimeScalar draw_two_tailed_exponential(FormulaCompiler *compiler) {
    return APPLY(compiler, FN_NEGATE, APPLY(compiler, FN_LOG_TAIL, draw_score(compiler)));
}

static ConstantOrRuntimeScalar lower_weibull(FormulaCompiler *compiler,
                                             const ConstantOrRuntimeScalar *shape) {
    require(compiler, FN_GREATER, *shape, known(0));
    ConstantOrRuntimeScalar exponent = APPLY(compiler, FN_DIVIDE, known(1), *shape);
    return raise_to(compiler, draw_two_tailed_exponential(compiler), exponent);
}

static ConstantOrRuntimeScalar lower_gumbel(FormulaCompiler *compiler,
                                            const ConstantOrRuntimeScalar *arguments) {
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    ConstantOrRuntimeScalar log = APPLY(compiler, FN_LOG, draw_two_tailed_exponential(compiler));
    return scale_and_shift(compiler, log, APPLY(compiler, FN_NEGATE, arguments[1]), arguments[0]);
}

static ConstantOrRuntimeScalar lower_laplace(FormulaCompiler *compiler,
                                             const ConstantOrRuntimeScalar *arguments) {
    require(compiler, FN_AT_LEAST, arguments[1], known(0));
    ConstantOrRuntimeScalar z = draw_score(compiler);
    ConstantOrRuntimeScalar below = APPLY(
        compiler, FN_ADD, APPLY(compiler, FN_LOG_TAIL, APPLY(compiler, FN_ABS, z)), known(M_LN2));
    ConstantOrRuntimeScalar above = APPLY(compiler, FN_NEGATE, below);
    ConstantOrRuntimeScalar standard =
        APPLY(compiler, FN_SELECT, APPLY(compiler, FN_LESS, z, known(0)), below, above);
    return scale_and_shift(compiler, standard, arguments[1], arguments[0]);
}

// NumPy's pareto is the Lomax distribution, which starts at 0.
static ConstantOrRuntimeScalar lower_pareto(FormulaCompiler *compiler,
                                            const ConstantOrRuntimeScalar *shape) {
    require(compiler, FN_GREATER, *shape, known(0));
    ConstantOrRuntimeScalar scale = APPLY(compiler, FN_DIVIDE, known(1), *shape);
    return APPLY(compiler, FN_EXPM1, lower_exponential(compiler, &scale));
}

static ConstantOrRuntimeScalar lower_chisquare(FormulaCompiler *compiler,
                                               const ConstantOrRuntimeScalar *df) {
    require_moderate(compiler, FN_GREATER, *df);
    return draw(compiler, DRAW_GAMMA, APPLY(compiler, FN_MULTIPLY, *df, known(0.5)), known(2));
}

// Returns the odds against a success of probability p, which must lie in (0, 1].
static ConstantOrRuntimeScalar odds_against(FormulaCompiler *compiler, ConstantOrRuntimeScalar p) {
    require(compiler, FN_GREATER, p, known(0));
    require(compiler, FN_AT_MOST, p, known(1));
    return WIDE(compiler, FN_DIVIDE, WIDE(compiler, FN_SUBTRACT, known(1), p), p);
}

static ConstantOrRuntimeScalar lower_geometric(FormulaCompiler *compiler,
                                               const ConstantOrRuntimeScalar *p) {
    ConstantOrRuntimeScalar rate =
        WIDE(compiler, FN_LOG1P, WIDE(compiler, FN_DIVIDE, known(1), odds_against(compiler, *p)));
    ConstantOrRuntimeScalar wait =
        WIDE(compiler, FN_DIVIDE, draw_two_tailed_exponential(compiler), rate);
    return WIDE(compiler, FN_ADD, track_count(compiler, WIDE(compiler, FN_FLOOR, wait)), known(1));
}

static ConstantOrRuntimeScalar lower_negative_binomial(FormulaCompiler *compiler,
                                                       const ConstantOrRuntimeScalar *arguments) {
    require_moderate(compiler, FN_GREATER, arguments[0]);
    ConstantOrRuntimeScalar mean =
        draw(compiler, DRAW_GAMMA, arguments[0], odds_against(compiler, arguments[1]));
    return lower_poisson(compiler, &mean);
}

static ConstantOrRuntimeScalar lower_truncated_normal(FormulaCompiler *compiler,
                                                      const ConstantOrRuntimeScalar *arguments) {
    ConstantOrRuntimeScalar loc = arguments[0], scale = arguments[1], low = arguments[2],
                            high = arguments[3], scores[2];
    require(compiler, FN_GREATER, scale, known(0));
    require(compiler, FN_LESS, low, high);
    for (int i = 0; i < 2; i++)
        scores[i] =
            WIDE(compiler, FN_DIVIDE, WIDE(compiler, FN_SUBTRACT, arguments[2 + i], loc), scale);
    ConstantOrRuntimeScalar score =
        WIDE(compiler, FN_TRUNCATED, draw_score(compiler), scores[0], scores[1]);
    ConstantOrRuntimeScalar value = scale_and_shift(compiler, score, scale, loc);
    // Rounding could take the value just past a bound.
    return APPLY(compiler, FN_MINIMUM, APPLY(compiler, FN_MAXIMUM, value, low), high);
}

// In float64, count times a number below 1 is always below count, so the result is in range.
ConstantOrRuntimeScalar draw_below(FormulaCompiler *compiler, ConstantOrRuntimeScalar count) {
    require_moderate(compiler, FN_GREATER, count);
    if (compiler->settings->single && !(count.known && count.value <= MAX_CHOICES_OF_A_FLOAT))
        return draw(compiler, DRAW_BELOW, count, known(0));
    return WIDE(compiler, FN_FLOOR, WIDE(compiler, FN_MULTIPLY, draw_unit(compiler), count));
}

ConstantOrRuntimeScalar draw_integer(FormulaCompiler *compiler, ConstantOrRuntimeScalar count) {
    ConstantOrRuntimeScalar rough = draw_below(compiler, count), block = known(BLOCK_OF_CHOICES);
    if (!count.known || count.value <= MAX_CHOICES_OF_A_DOUBLE)
        return rough;
    ConstantOrRuntimeScalar start =
        WIDE(compiler, FN_SUBTRACT, rough, WIDE(compiler, FN_MODULO, rough, block));
    ConstantOrRuntimeScalar length =
        WIDE(compiler, FN_MINIMUM, WIDE(compiler, FN_SUBTRACT, count, start), block);
    return WIDE(compiler, FN_ADD, start, draw_below(compiler, length));
}

static ConstantOrRuntimeScalar lower_integers(FormulaCompiler *compiler,
                                              const ConstantOrRuntimeScalar *bounds) {
    require(compiler, FN_IS_WHOLE, bounds[0], bounds[0]);
    require(compiler, FN_IS_WHOLE, bounds[1], bounds[1]);
    return WIDE(compiler, FN_ADD, bounds[0],
                draw_row(compiler, WIDE(compiler, FN_SUBTRACT, bounds[1], bounds[0])));
}

static ConstantOrRuntimeScalar lower_over(FormulaCompiler *compiler,
                                          const ConstantOrRuntimeScalar *bounds) {
    ConstantOrRuntimeScalar a = bounds[0], b = bounds[1], point, weight;
    require(compiler, FN_EQUAL, a, a);
    require(compiler, FN_EQUAL, b, b);
    ConstantOrRuntimeScalar u = draw_unit(compiler);
    if (a.known && b.known && isfinite(b.value - a.value)) {
        weight = WIDE(compiler, FN_SUBTRACT, b, a);
        point = scale_and_shift(compiler, u, weight, a);
    } else {
        weight = WIDE(compiler, FN_OVER_WEIGHT, a, b, u);
        point = APPLY(compiler, FN_OVER_POINT, a, b, u);
    }
    compiler->has_over = true;
    put(compiler, compiler->weight, known(0),
        WIDE(compiler, FN_MULTIPLY, get(compiler, compiler->weight, known(0)), weight));
    return point;
}

static const RandomDrawBuiltin draws[] = {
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
    {"weibull", lower_weibull, {{"a", REQUIRED}}},
    {"gumbel", lower_gumbel, {{"loc", 0}, {"scale", 1}}},
    {"laplace", lower_laplace, {{"loc", 0}, {"scale", 1}}},
    {"pareto", lower_pareto, {{"a", REQUIRED}}},
    {"chisquare", lower_chisquare, {{"df", REQUIRED}}},
    {"geometric", lower_geometric, {{"p", REQUIRED}}},
    {"negative_binomial", lower_negative_binomial, {{"n", REQUIRED}, {"p", REQUIRED}}},
    {"truncated_normal",
     lower_truncated_normal,
     {{"loc", REQUIRED}, {"scale", REQUIRED}, {"low", REQUIRED}, {"high", REQUIRED}}},
    {"over", lower_over, {{"a", REQUIRED}, {"b", REQUIRED}}},
};

static ConstantOrRuntimeScalar draw_item(FormulaCompiler *compiler,
                                         const ElementwiseOperation *operation,
                                         const ConstantOrRuntimeScalar *arguments) {
    return ((const RandomDrawBuiltin *)operation->data)->lower(compiler, arguments);
}

// As in NumPy, `size` follows the distribution's parameters, and each of those may be a vector.
static LoweredValue lower_described(FormulaCompiler *compiler, const AstNode *call,
                                    const RandomDrawBuiltin *row) {
    StringView names[MAX_PARAMETERS + 1];
    LoweredValue values[MAX_PARAMETERS + 1] = {0};
    int count = 0;
    for (; count < MAX_PARAMETERS && row->parameters[count].name; count++)
        names[count] = text_of(row->parameters[count].name);
    names[count] = text_of("size");
    lower_arguments(compiler, call, names, count + 1, values);
    ElementwiseOperation operation = {draw_item, call, .data = row, .is_random = true,
                                      .type = type_of_size(compiler, call, values[count])};
    bool gives_vector = operation.type != NULL;
    for (int i = 0; i < count; i++) {
        gives_vector |= values[i].type != NULL;
        if (values[i].kind != VALUE_NOTHING)
            continue;
        if (isnan(row->parameters[i].fallback))
            refuse(compiler, call, "The draw `%s` needs a value for `%s`.%s", row->name,
                   row->parameters[i].name,
                   row->lower == lower_gamma ? " For the gamma function write exp(lgamma(x))."
                                             : "");
        values[i] = number_value(known(row->parameters[i].fallback));
    }
    if (gives_vector && row->lower == lower_over) // a loop over the items carries the weight
        forget(compiler, compiler->weight, 0);
    return map_items(compiler, &operation, values, count);
}

bool lower_draw(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result) {
    if (text_is(call->name, "choice")) {
        *result = lower_choice(compiler, call);
        return true;
    }
    for (size_t i = 0; i < LENGTH(draws); i++) {
        if (text_is(call->name, draws[i].name)) {
            *result = lower_described(compiler, call, &draws[i]);
            return true;
        }
    }
    return false;
}

void offer_draws(DidYouMeanSearch *nearest) {
    nearest_offer(nearest, text_of("choice"));
    for (size_t i = 0; i < LENGTH(draws); i++)
        nearest_offer(nearest, text_of(draws[i].name));
}
