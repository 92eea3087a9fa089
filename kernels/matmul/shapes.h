// The shape rules of numpy.matmul.
#pragma once

#include "kernels/matmul/product.h"

// Sets the product's sizes and its stack, from its transposes.
bool fit_operands(Shape a, Shape b, Product *product, Shape *result, Error *error);

bool spread_over(const Shape *c, const Shape *result, Spread *spread, Error *error);
