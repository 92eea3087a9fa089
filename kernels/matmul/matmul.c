// POST /v1/matmul
#include "kernels/job.h"
#include "kernels/matmul/shapes.h"

static const char *const precisions[] = {"full", "strict", "tf32", NULL};
static const char *const operand_names[] = {"a", "b", "c"};

static const Field fields[] = {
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

// The types from float16 on are the floats, the wider after the narrower.
static Dtype choose_dtype(Fields *given) {
    const FieldValue *asked = fields_use(given, "dtype");
    if (asked->given)
        return DTYPE_FLOAT16 + asked->choice;
    Dtype widest = DTYPE_COUNT;
    for (size_t i = 0; i < LENGTH(operand_names); i++) {
        const FieldValue *operand = fields_use(given, operand_names[i]);
        Dtype own = dtype_kind(operand->array.dtype) == 'f' ? operand->array.dtype : DTYPE_FLOAT64;
        if (operand->given && !operand->array.untyped)
            widest =
                widest == DTYPE_COUNT || widest == own ? own : MAX(MAX(widest, own), DTYPE_FLOAT32);
    }
    return widest == DTYPE_COUNT ? DTYPE_FLOAT64 : widest;
}

static bool check_scale(const Product *product, const char *name, double scale, Error *error) {
    return product->dtype == DTYPE_FLOAT64 || dtype_store(DTYPE_FLOAT32, scale, &(float){0}) ||
           fail_invalid(error, name, "`%s` is %g, which does not fit float32. Add dtype=float64.",
                        name, scale);
}

static bool plan_product(Plan *plan, Fields *given, Error *error) {
    FieldValue *a = fields_use(given, "a"), *b = fields_use(given, "b"),
               *c = fields_use(given, "c");
    Product *product = plan_share(plan, sizeof *product, error);
    if (!product)
        return false;
    *product = (Product){.dtype = choose_dtype(given),
                         .precision = (Precision)fields_use(given, "precision")->choice,
                         .transpose_a = fields_use(given, "transpose_a")->flag,
                         .transpose_b = fields_use(given, "transpose_b")->flag,
                         .alpha = fields_use(given, "alpha")->number,
                         .beta = c->given ? fields_use(given, "beta")->number : 0};
    Shape shape;
    product->precision = product->dtype == DTYPE_FLOAT32 ? product->precision : PRECISION_STRICT;
    if (c->format == &csv_format && shape_count(&c->array.shape) == 1)
        c->array.shape.rank = 0; // as curl's -F c=5 means it

    if (!check_scale(product, "alpha", product->alpha, error) ||
        !check_scale(product, "beta", product->beta, error) ||
        !fit_operands(a->array.shape, b->array.shape, product, &shape, error) ||
        !spread_over(&c->array.shape, &shape, &product->c, error) ||
        !plan_output(plan, "result", product->dtype, shape, error))
        return false;
    for (Backend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        plan->slices[backend] = product_slices(product, backend);
    return plan_input(plan, 0, a, product->dtype, error) &&
           plan_input(plan, 1, b, product->dtype, error) &&
           (product->beta == 0 || plan_input(plan, 2, c, product->dtype, error));
}

const JobKind matmul_job = {
    .name = "matmul",
    .help = "Multiply matrices, vectors or stacks of them",
    .example = "{\"a\": [[1, 2], [3, 4]], \"b\": [[5, 6], [7, 8]]}",
    .fields = (const Field *const[]){fields, NULL},
    .answers_with_arrays = true,
    .plan = plan_product,
    .driver = &sliced_driver,
};
