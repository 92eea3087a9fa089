#include "kernels/matmul/shapes.h"

#include <limits.h>

// Counted from the last, which is 1. An array has any number of further axes of length 1.
static size_t axis_from_end(const Shape *shape, int place) {
    return place <= shape->rank ? shape->axes[shape->rank - place] : 1;
}

static bool refuse(const Shape *a, const Shape *b, const Product *product, Error *error) {
    return fail(error, ERROR_SHAPE_MISMATCH, "`a` has shape %s%s and `b` %s%s.", shape_text(a).text,
                product->transpose_a ? " before it is transposed" : "", shape_text(b).text,
                product->transpose_b ? " before it is transposed" : "");
}

// An axis joins the one within it where one stride can serve both.
static void add_to_stack(Product *product, StackAxis axis) {
    StackAxis *inner = &product->stack[product->stack_rank - 1];
    if (axis.length == 1)
        return;
    if (inner->length == 1)
        *inner = axis;
    else if (axis.a == inner->a * inner->length && axis.b == inner->b * inner->length)
        inner->length *= axis.length;
    else
        product->stack[product->stack_rank++] = axis;
}

static bool fit_stacks(const Shape *a, const Shape *b, Product *product, Shape *stack) {
    StackAxis next = {1, product->m * product->k, product->k * product->n, product->m * product->n};
    product->stack[product->stack_rank++] = (StackAxis){1};
    stack->rank = MAX(MAX(a->rank, b->rank) - 2, 0);
    for (int place = 1; place <= stack->rank; place++) {
        size_t of_a = axis_from_end(a, place + 2), of_b = axis_from_end(b, place + 2);
        size_t length = stack->axes[stack->rank - place] = of_a == 1 ? of_b : of_a;
        if (of_b != length && of_b != 1)
            return false;
        add_to_stack(product, (StackAxis){length, of_a == 1 ? 0 : next.a, of_b == 1 ? 0 : next.b,
                                          next.result});
        next = (StackAxis){1, next.a * of_a, next.b * of_b, next.result * length};
    }
    return true;
}

// Matrices that meet the same `b` are one tall matrix. BLAS takes one axis of the rest in each
// call.
static void arrange_stack(Product *product) {
    StackAxis *first = &product->stack[0];
    if (!first->b && !product->transpose_a && size_multiply(product->m, first->length) <= INT_MAX) {
        product->m *= first->length;
        first->length = 1;
    }
    for (StackAxis *axis = first + 1; axis < first + product->stack_rank; axis++) {
        StackAxis shorter = axis->length > first->length ? *first : *axis;
        *first = axis->length > first->length ? *axis : *first;
        *axis = shorter;
    }
}

// A vector on the left is a row and one on the right a column, and the result drops that axis.
bool fit_operands(Shape a, Shape b, Product *product, Shape *result, Error *error) {
    product->transpose_a &= a.rank > 1;
    product->transpose_b &= b.rank > 1;
    product->m = axis_from_end(&a, product->transpose_a ? 1 : 2);
    product->k = axis_from_end(&a, product->transpose_a ? 2 : 1);
    product->n = b.rank > 1 ? axis_from_end(&b, product->transpose_b ? 2 : 1) : 1;
    size_t rows_of_b = axis_from_end(&b, product->transpose_b || b.rank == 1 ? 1 : 2);
    if (a.rank && b.rank && rows_of_b == product->k && fit_stacks(&a, &b, product, result)) {
        if (a.rank > 1)
            result->axes[result->rank++] = product->m;
        if (b.rank > 1)
            result->axes[result->rank++] = product->n;
        arrange_stack(product);
        return MAX(MAX(product->m, product->n), product->k) <= INT_MAX ||
               fail_too_large(error, INT_MAX, "An axis of a product may have %d values.", INT_MAX);
    }
    refuse(&a, &b, product, error);
    if (!a.rank || !b.rank)
        error_append(error, " Each needs at least one axis. To scale a product, use `alpha`.");
    else if (rows_of_b != product->k)
        error_append(error, " The columns of `a` (%zu) must be as many as the rows of `b` (%zu).",
                     product->k, rows_of_b);
    else
        error_append(error, " Their axes before the last two must be equal, or 1.");
    return false;
}

bool spread_over(const Shape *c, const Shape *result, Spread *spread, Error *error) {
    *spread = (Spread){*result};
    bool fits = c->rank <= result->rank;
    size_t stride = 1;
    for (int place = 1; place <= result->rank; place++) {
        size_t length = axis_from_end(c, place);
        fits &= length == 1 || length == axis_from_end(result, place);
        spread->strides[result->rank - place] = length == 1 ? 0 : stride;
        stride *= length;
    }
    if (fits)
        return true;
    error_set(error, ERROR_SHAPE_MISMATCH,
              "`c` has shape %s, which does not broadcast to the result's %s.", shape_text(c).text,
              shape_text(result).text);
    return error_blame(error, "c");
}
