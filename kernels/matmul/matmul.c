// POST /v1/matmul
#include <limits.h>

#include "kernels/job.h"
#include "kernels/matmul/product.h"

static const char *const dtype_choices[] = {"float32", "float64", NULL};

static const Field fields[] = {
    {"a", "the left matrix or vector", FIELD_ARRAY, .required = true},
    {"b", "the right matrix or vector", FIELD_ARRAY, .required = true},
    {"dtype", "the type to compute in", FIELD_CHOICE, .choices = dtype_choices},
    {0},
};

static Dtype dtype_for(const Array *operand) {
    return dtype_kind(operand->dtype) == 'f' ? operand->dtype : DTYPE_FLOAT64;
}

static bool choose_dtype(Fields *given, const Array *a, const Array *b, Dtype *dtype,
                         Error *error) {
    const FieldValue *asked = fields_use(given, "dtype");
    if (asked->given)
        *dtype = DTYPE_FLOAT32 + asked->choice;
    else if (a->untyped && b->untyped)
        *dtype = DTYPE_FLOAT64;
    else if (!a->untyped && !b->untyped && a->dtype != b->dtype) // float16 with bfloat16 too
        *dtype = MAX(MAX(dtype_for(a), dtype_for(b)), DTYPE_FLOAT32);
    else
        *dtype = dtype_for(a->untyped ? b : a);
    return *dtype >= DTYPE_FLOAT32 ||
           fail_invalid(error, "dtype",
                        "Kiln does not multiply in 16-bit floats. Add dtype=float32.");
}

// A vector on the left is a row and one on the right a column, and the result drops that axis.
static bool fit_shapes(const Shape *a, const Shape *b, Product *product, Shape *result,
                       Error *error) {
    if (a->rank < 1 || a->rank > 2 || b->rank < 1 || b->rank > 2)
        return fail(error, ERROR_SHAPE_MISMATCH,
                    "`a` has shape %s and `b` %s. Each must be a matrix or a vector.",
                    shape_text(a).text, shape_text(b).text);
    product->m = a->rank == 2 ? a->axes[0] : 1;
    product->n = b->rank == 2 ? b->axes[1] : 1;
    product->k = a->axes[a->rank - 1];
    if (b->axes[0] != product->k)
        return fail(error, ERROR_SHAPE_MISMATCH,
                    "`a` has shape %s and `b` %s. The columns of `a` (%zu) must be as many as the "
                    "rows of `b` (%zu).",
                    shape_text(a).text, shape_text(b).text, product->k, b->axes[0]);
    if (MAX(MAX(product->m, product->n), product->k) > INT_MAX)
        return fail_too_large(error, INT_MAX, "An axis of a product may have %d values.", INT_MAX);
    *result = (Shape){0};
    if (a->rank == 2)
        result->axes[result->rank++] = product->m;
    if (b->rank == 2)
        result->axes[result->rank++] = product->n;
    return true;
}

static bool plan_product(Plan *plan, Fields *given, Error *error) {
    FieldValue *a = fields_use(given, "a"), *b = fields_use(given, "b");
    Product product = {0};
    Shape shape;
    if (!choose_dtype(given, &a->array, &b->array, &product.dtype, error) ||
        !fit_shapes(&a->array.shape, &b->array.shape, &product, &shape, error))
        return false;
    SET_ARGUMENTS(&plan->task, product);
    for (Backend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        plan->slices[backend] = tile_count(&product, backend);
    return plan_output(plan, "result", product.dtype, shape, error) &&
           plan_input(plan, 0, a, product.dtype, error) &&
           plan_input(plan, 1, b, product.dtype, error);
}

const JobKind matmul_job = {
    .name = "matmul",
    .fields = (const Field *const[]){fields, NULL},
    .answers_with_arrays = true,
    .plan = plan_product,
    .driver = &sliced_driver,
};
