// `rng`, which has some of the methods of NumPy's Generator.
#include <float.h>

#include "jobs/compute/numpy/numpy.h"
#include "kernels/random/node.h"

#define MAX_POISSON_MEAN 1e15
// rng.integers scales a uniform float64, whose bits favour no integer noticeably up to this many.
#define MAX_INTEGER_CHOICES 0x1p32

static void add_random(ArrayIrBuilder *ir, const ArrayExpr *expr, const Tensor *operands,
                       Tensor target) {
    RandomNodeSpec spec = *(const RandomNodeSpec *)expr->attributes;
    spec.means = expr->operand_count ? operands[0] : spec.means;
    spec.target = target;
    random_add_node(ir->graph, &spec);
}

static ArrayExpr *draw(ArrayIrBuilder *ir, RandomArrayKind kind, Dtype dtype, Shape shape,
                       ArrayExpr *means) {
    static const ArrayOpLoweringCallbacks random_op = {add_random, .is_random = true};
    RandomNodeSpec spec = {kind, ir->seed, ir->random_calls++};
    ArrayIrOpCallArguments op = {&random_op,    dtype, shape,      &means,
                                 means != NULL, &spec, sizeof spec};
    return ir_op(ir, op);
}

// The argument `size`, or else the shape of the distribution's parameters.
static Shape shape_to_draw(const PyBuiltinCall *call, Shape of_parameters) {
    PyValue size = py_argument(call, "size");
    return py_is_given(size) ? py_to_shape(call->ir, size) : of_parameters;
}

// Without `size`, NumPy gives a single draw as a Python number.
static PyValue finish(const PyBuiltinCall *call, ArrayExpr *draws) {
    bool is_number = !draws->shape.rank && !py_has_argument(call, "size");
    return (is_number ? py_number : py_ndarray)(call->ir, draws);
}

static ArrayExpr *parameter(const PyBuiltinCall *call, int index, double fallback) {
    PyValue given = call->arguments[index];
    return py_to_array_of(call->ir, given.kind == PY_UNBOUND ? py_float(fallback) : given,
                          DTYPE_FLOAT64);
}

static PyValue standard(const PyBuiltinCall *call) {
    Dtype dtype = py_dtype_argument(call, DTYPE_FLOAT64);
    if (dtype != DTYPE_FLOAT32 && dtype != DTYPE_FLOAT64)
        ir_refuse(call->ir, "`%s` draws only float32 or float64. Convert its result with .astype.",
                  call->builtin->name);
    return finish(call, draw(call->ir, (RandomArrayKind)call->builtin->variant, dtype,
                             shape_to_draw(call, (Shape){0}), NULL));
}

// The first two arguments are a normal's location and scale, or a uniform's bounds.
static ArrayExpr *shifted_and_scaled(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    RandomArrayKind kind = (RandomArrayKind)call->builtin->variant;
    ArrayExpr *shift = parameter(call, 0, 0), *scale = parameter(call, 1, 1);
    if (kind == RANDOM_UNIFORM) {
        scale = ir_binary(ir, FN_SUBTRACT, scale, shift);
        py_require(ir, ir_is_within(ir, scale, 0, DBL_MAX),
                   "`low` and `high` must be finite, and `high` cannot be below `low`.");
    } else {
        py_require(ir, ir_unary(ir, FN_NOT, ir_with_number(ir, FN_LESS, scale, 0)),
                   "A standard deviation cannot be negative.");
    }
    Shape shape = shape_to_draw(call, ir_common_shape(ir, shift->shape, scale->shape));
    ArrayExpr *draws = draw(ir, kind, DTYPE_FLOAT64, shape, NULL);
    return ir_binary(ir, FN_ADD, ir_broadcast(ir, shift, shape),
                     ir_binary(ir, FN_MULTIPLY, ir_broadcast(ir, scale, shape), draws));
}

static PyValue location_scale(const PyBuiltinCall *call) {
    return finish(call, shifted_and_scaled(call));
}

static PyValue lognormal(const PyBuiltinCall *call) {
    return finish(call, ir_unary(call->ir, FN_EXP, shifted_and_scaled(call)));
}

static PyValue poisson(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *means = parameter(call, 0, 1);
    py_require(ir, ir_is_within(ir, means, 0, MAX_POISSON_MEAN),
               "The `lam` of rng.poisson must be from 0 to 1e15.");
    Shape shape = shape_to_draw(call, means->shape);
    return finish(call,
                  draw(ir, RANDOM_POISSON, DTYPE_INT64, shape, ir_broadcast(ir, means, shape)));
}

// Whether each int64 value is one that the type holds too.
static ArrayExpr *fits_type(ArrayIrBuilder *ir, ArrayExpr *values, Dtype dtype) {
    if (dtype == DTYPE_UINT64)
        return ir_with_number(ir, FN_AT_LEAST, values, 0);
    return ir_binary(ir, FN_EQUAL, values, ir_cast(ir, ir_cast(ir, values, dtype), DTYPE_INT64));
}

static PyValue integers(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    Dtype dtype = py_dtype_argument(call, DTYPE_INT64);
    if (is_float(dtype))
        ir_refuse(ir, "rng.integers draws no floats. Convert its result with .astype.");
    bool has_high = py_has_argument(call, "high");
    ArrayExpr *first = py_to_array_of(ir, has_high ? call->arguments[0] : py_int(0), DTYPE_INT64);
    ArrayExpr *last = py_to_array_of(ir, call->arguments[has_high], DTYPE_INT64);
    last = ir_with_number(ir, FN_SUBTRACT, last, !py_flag_argument(call, "endpoint", false));
    py_require(ir, ir_binary(ir, FN_AT_MOST, first, last), "`high` must be above `low`.");
    ArrayExpr *first_fits = fits_type(ir, first, dtype);
    py_require(ir, ir_binary(ir, FN_BIT_AND, first_fits, fits_type(ir, last, dtype)),
               "`dtype` must hold every integer from `low` to `high`.");
    ArrayExpr *span = ir_cast(ir, ir_binary(ir, FN_SUBTRACT, last, first), DTYPE_FLOAT64);
    py_require(ir, ir_is_within(ir, span, 0, MAX_INTEGER_CHOICES - 1),
               "rng.integers chooses among at most 2**32 integers here.");
    Shape shape = shape_to_draw(call, span->shape);
    ArrayExpr *choices = ir_broadcast(ir, ir_with_number(ir, FN_ADD, span, 1), shape);
    ArrayExpr *draws = draw(ir, RANDOM_UNIFORM, DTYPE_FLOAT64, shape, NULL);
    ArrayExpr *offsets = ir_cast(ir, ir_binary(ir, FN_MULTIPLY, draws, choices), DTYPE_INT64);
    ArrayExpr *chosen = ir_cast(ir, ir_binary(ir, FN_ADD, offsets, first), dtype);
    if (py_argument(call, "dtype").kind == PY_BUILTIN) // Python's int or bool
        return finish(call, chosen);
    return (py_has_argument(call, "size") ? py_ndarray : py_array)(ir, chosen);
}

// A formula has only one generator, so it can be seeded only before it draws.
static PyValue default_rng(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    if (py_is_given(call->arguments[0])) {
        if (ir->random_calls || ir->has_own_seed)
            ir_refuse(ir, "A formula has one generator, `rng`. Seed it once, before any draw, or "
                          "send the field `seed`.");
        ir->seed = py_to_length(ir, call->arguments[0], "A seed");
        ir->has_own_seed = true;
    }
    return (PyValue){.kind = PY_MODULE, .module = &rng_module};
}

static const PyBuiltinFunctionEntry rng_functions[] = {
    {"random", "size? dtype? -out", standard, RANDOM_UNIFORM},
    {"standard_normal", "size? dtype? -out", standard, RANDOM_NORMAL},
    {"uniform", "low? high? size?", location_scale, RANDOM_UNIFORM},
    {"normal", "loc? scale? size?", location_scale, RANDOM_NORMAL},
    {"lognormal", "mean? sigma? size?", lognormal, RANDOM_NORMAL},
    {"integers", "low high? size? dtype? endpoint?", integers},
    {"poisson", "lam? size?", poisson},
    {0},
};

const PyModuleFunctionTables rng_module = {
    "rng", (const PyBuiltinFunctionEntry *const[]){rng_functions, NULL}};

const PyBuiltinFunctionEntry np_random_functions[] = {{"default_rng", "seed?", default_rng}, {0}};
