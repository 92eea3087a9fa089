// np.finfo and np.iinfo, which tell the limits of a type.
#include <float.h>

#include "jobs/compute/numpy/numpy.h"

// The limits of each float type, from DTYPE_FLOAT16 on.
static const struct {
    double eps, max, tiny;
} float_limits[] = {{0x1p-10, 65504, 0x1p-14},
                    {0x1p-7, 0x1.fep127, FLT_MIN},
                    {FLT_EPSILON, FLT_MAX, FLT_MIN},
                    {DBL_EPSILON, DBL_MAX, DBL_MIN}};

double np_max_float(Dtype dtype) {
    return float_limits[dtype - DTYPE_FLOAT16].max;
}

static PyValue float_limit(ArrayIrBuilder *ir, Dtype dtype, StringView name) {
    double limit;
    if (text_is(name, "eps"))
        limit = float_limits[dtype - DTYPE_FLOAT16].eps;
    else if (text_is(name, "tiny") || text_is(name, "smallest_normal"))
        limit = float_limits[dtype - DTYPE_FLOAT16].tiny;
    else if (text_is(name, "max") || text_is(name, "min"))
        limit = text_is(name, "max") ? np_max_float(dtype) : -np_max_float(dtype);
    else
        ir_refuse(ir, "np.finfo has only `eps`, `tiny`, `min`, `max` and `bits` here.");
    return py_array(ir, ir_real(ir, dtype, limit));
}

PyValue np_type_limit(ArrayIrBuilder *ir, Dtype dtype, StringView name) {
    if (text_is(name, "bits"))
        return py_int(8 * (Int128)dtype_size(dtype));
    if (is_float(dtype))
        return float_limit(ir, dtype, name);
    if (!text_is(name, "min") && !text_is(name, "max"))
        ir_refuse(ir, "np.iinfo has only `min`, `max` and `bits` here.");
    return py_int(text_is(name, "min") ? dtype_least(dtype) : dtype_greatest(dtype));
}

// The variant is true for np.finfo.
static PyValue limits_of_type(const PyBuiltinCall *call) {
    Dtype dtype = py_to_dtype(call->ir, call->arguments[0], DTYPE_BOOL);
    if (dtype == DTYPE_BOOL || is_float(dtype) != call->builtin->variant)
        ir_refuse(call->ir, "np.finfo takes a float type, and np.iinfo an integer type.");
    return (PyValue){.kind = PY_TYPE_LIMITS, .dtype = dtype};
}

const PyBuiltinFunctionEntry type_limits_functions[] = {
    {"finfo", "dtype", limits_of_type, true},
    {"iinfo", "int_type", limits_of_type, false},
    {0},
};
