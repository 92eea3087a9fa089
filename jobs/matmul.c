// POST /v1/matmul: checks the operands of a matrix product, and plans its graph.
#include <limits.h>

#include "jobs/kind.h"
#include "kernels/matmul/node.h"

static const char *const precisions[] = {"full", "strict", "tf32", NULL};
static const char *const operand_names[] = {"a", "b", "c"};

static const RequestFieldSpec fields[] = {
    {"a", "the left matrix, vector or stack", FIELD_ARRAY, .required = true, .typed_by = "dtype"},
    {"b", "the right matrix, vector or stack", FIELD_ARRAY, .required = true, .typed_by = "dtype"},
    {"c", "added to the product, and broadcast to it", FIELD_ARRAY, .typed_by = "dtype"},
    {"transpose_a", "swap the last two axes of a", FIELD_FLAG},
    {"transpose_b", "swap the last two axes of b", FIELD_FLAG},
    {"alpha", "scales the product", FIELD_NUMBER, .fallback = 1},
    {"beta", "scales c", FIELD_NUMBER, .applies = "with `c`", .fallback = 1},
    {"dtype", "the type to compute in", FIELD_CHOICE, .choices = dtype_names + DTYPE_FLOAT16,
     .has_no_default = true},
    {"precision", "what may be traded for speed", FIELD_CHOICE, .choices = precisions},
    {0},
};

// The type to compute in: the requested `dtype`, or else the widest type among the operands. This
// relies on Dtype listing the floats last, from the narrowest up.
static Dtype choose_dtype(RequestFieldValues *given) {
    const RequestFieldValue *asked = fields_use(given, "dtype");
    if (asked->given)
        return DTYPE_FLOAT16 + asked->choice;
    Dtype widest = DTYPE_COUNT;
    for (size_t i = 0; i < LENGTH(operand_names); i++) {
        const RequestFieldValue *operand = fields_use(given, operand_names[i]);
        Dtype own = dtype_kind(operand->array.dtype) == 'f' ? operand->array.dtype : DTYPE_FLOAT64;
        if (operand->given && !operand->array.untyped)
            widest =
                widest == DTYPE_COUNT || widest == own ? own : MAX(MAX(widest, own), DTYPE_FLOAT32);
    }
    return widest == DTYPE_COUNT ? DTYPE_FLOAT64 : widest;
}

static bool check_scale(Dtype dtype, const char *name, double scale, Error *error) {
    return dtype == DTYPE_FLOAT64 || dtype_store(DTYPE_FLOAT32, scale, &(float){0}) ||
           fail_invalid(error, name, "`%s` is %g, which does not fit float32. Add dtype=float64.",
                        name, scale);
}

// The operand `a` or `b` of a matmul request, and whether to transpose it.
typedef struct {
    RequestFieldValue *value;
    bool is_transposed;
} MatmulRequestOperand;

static MatmulRequestOperand read_matrix(RequestFieldValues *given, const char *name,
                                        const char *transpose_name) {
    RequestFieldValue *value = fields_use(given, name);
    return (MatmulRequestOperand){value, fields_use(given, transpose_name)->flag &&
                                             value->array.shape.rank > 1};
}

static Tensor oriented(Tensor tensor, MatmulRequestOperand field) {
    int rank = tensor.shape.rank;
    return field.is_transposed ? tensor_transpose(tensor, rank - 2, rank - 1) : tensor;
}

static Shape oriented_shape(MatmulRequestOperand field) {
    return oriented((Tensor){.shape = field.value->array.shape}, field).shape;
}

static bool check_shapes(MatmulRequestOperand a, MatmulRequestOperand b, Shape *result,
                         Error *error) {
    Shape left = oriented_shape(a), right = oriented_shape(b);
    MatmulShapeCompatibility fit = matmul_shape(&left, &right, result);
    if (fit == MATMUL_FITS)
        return true;
    if (fit == MATMUL_AXIS_TOO_LONG)
        return fail_too_large(error, INT_MAX, "An axis of a product may have %d values.", INT_MAX);
    error_set(
        error, ERROR_SHAPE_MISMATCH, "`a` has shape %s%s and `b` %s%s.",
        shape_text(&a.value->array.shape).text, a.is_transposed ? " before it is transposed" : "",
        shape_text(&b.value->array.shape).text, b.is_transposed ? " before it is transposed" : "");
    if (fit == MATMUL_HAS_NO_AXIS)
        error_append(error, " Each needs at least one axis. To scale a product, use `alpha`.");
    else if (fit == MATMUL_DEPTHS_DIFFER)
        error_append(error, " The columns of `a` (%zu) must be as many as the rows of `b` (%zu).",
                     left.axes[left.rank - 1], matmul_rows_of_b(&right));
    else
        error_append(error, " Their axes before the last two must be equal, or 1.");
    return false;
}

static bool check_addend(const Shape *c, const Shape *result, Error *error) {
    if (shape_broadcasts_to(c, result))
        return true;
    error_set(error, ERROR_SHAPE_MISMATCH,
              "`c` has shape %s, which does not broadcast to the result's %s.", shape_text(c).text,
              shape_text(result).text);
    return error_blame(error, "c");
}

static bool plan_product(JobPlan *plan, RequestFieldValues *given, Error *error) {
    MatmulRequestOperand a = read_matrix(given, "a", "transpose_a"),
                         b = read_matrix(given, "b", "transpose_b");
    RequestFieldValue *c = fields_use(given, "c");
    Dtype dtype = choose_dtype(given);
    MatmulOperands matmul = {.precision = (MatmulPrecision)fields_use(given, "precision")->choice,
                             .alpha = fields_use(given, "alpha")->number,
                             .beta = c->given ? fields_use(given, "beta")->number : 0};
    if (c->format == &csv_format && shape_count(&c->array.shape) == 1)
        c->array.shape.rank = 0; // curl's `-F c=5` arrives as CSV, and means a single number

    Shape shape;
    if (!check_scale(dtype, "alpha", matmul.alpha, error) ||
        !check_scale(dtype, "beta", matmul.beta, error) || !check_shapes(a, b, &shape, error) ||
        !check_addend(&c->array.shape, &shape, error) ||
        !plan_output(plan, "result", dtype, shape, &matmul.result, error) ||
        !plan_input(plan, a.value, dtype, &matmul.a, error) ||
        !plan_input(plan, b.value, dtype, &matmul.b, error) ||
        (matmul.beta != 0 && !plan_input(plan, c, dtype, &matmul.c, error)))
        return false;
    matmul.a = oriented(matmul.a, a);
    matmul.b = oriented(matmul.b, b);
    matmul_add_node(&plan->graph, &matmul);
    return true;
}

const JobKindDescriptor matmul_job = {
    .name = "matmul",
    .help = "Multiply matrices, vectors or stacks of them",
    .example = "{\"a\": [[1, 2], [3, 4]], \"b\": [[5, 6], [7, 8]]}",
    .fields = (const RequestFieldSpec *const[]){fields, NULL},
    .answers_with_arrays = true,
    .plan = plan_product,
    .driver = &sliced_driver,
};
