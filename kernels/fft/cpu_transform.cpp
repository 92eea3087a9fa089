// OpenMP supplies the threads, as for every other op. pocketfft is included first, since the `fail`
// macro of base/error.h would break the standard streams that it includes.
#define POCKETFFT_NO_MULTITHREADING
#include <pocketfft_hdronly.h>

#include "kernels/fft/cpu_transform.h"

// A chunk is the lines that one call of pocketfft transforms. Each call computes its own table of
// sines, which MIN_CHUNK_LINES makes a small part of the work. A slice takes whole chunks, so a
// chunk has fewer lines, down to one, where it would pass MAX_CHUNK_VALUES.
constexpr size_t CHUNK_VALUES = 1 << 16, MIN_CHUNK_LINES = 16, MAX_CHUNK_VALUES = 1 << 21;

// The transform along one axis, which sees the spectrum as (outer, length, inner). The chunks
// follow from the shape alone, so the number of threads changes no bit.
template <typename Real>
class AxisTransform {
    bool is_real, is_forward;
    size_t outer, length, inner = 1, chunk_outer, chunk_inner;

  public:
    AxisTransform(const FftConvolutionStep &step, int axis)
        : is_real(axis == LAST_FFT_AXIS), is_forward(step.kind == FFT_FORWARD), outer(step.batch),
          length(step.axes[axis].padded) {
        for (int i = 0; i < axis; i++)
            outer *= step.axes[i].padded;
        for (int i = axis + 1; i < MAX_FFT_AXES; i++)
            inner *= i == LAST_FFT_AXIS ? step.axes[i].padded / 2 + 1 : step.axes[i].padded;
        size_t lines = round_up(divide_up(CHUNK_VALUES, length), MIN_CHUNK_LINES);
        lines = std::min(lines, divide_up(MAX_CHUNK_VALUES, length));
        chunk_inner = std::min(inner, lines);
        chunk_outer = lines / chunk_inner;
    }

    size_t chunks() const {
        return divide_up(outer, chunk_outer) * divide_up(inner, chunk_inner);
    }

    void run(size_t chunk, Real *reals, std::complex<Real> *spectrum) const {
        size_t across = divide_up(inner, chunk_inner);
        size_t first = chunk / across * chunk_outer, column = chunk % across * chunk_inner;
        size_t pitch = (is_real ? length / 2 + 1 : length) * inner;
        pocketfft::shape_t shape = {std::min(chunk_outer, outer - first), length,
                                    std::min(chunk_inner, inner - column)};
        ptrdiff_t size = sizeof(Real);
        pocketfft::stride_t strides = {(ptrdiff_t)pitch * 2 * size, (ptrdiff_t)inner * 2 * size,
                                       2 * size};
        pocketfft::stride_t real_strides = {(ptrdiff_t)length * size, size, size};
        std::complex<Real> *lines = spectrum + first * pitch + column;
        if (!is_real)
            pocketfft::c2c(shape, strides, strides, {1}, is_forward, lines, lines, Real(1));
        else if (is_forward)
            pocketfft::r2c(shape, real_strides, strides, 1, true, reals + first * length, lines,
                           Real(1));
        else
            pocketfft::c2r(shape, strides, real_strides, 1, false, lines, reals + first * length,
                           Real(1));
    }
};

template <typename Real>
static bool transform_axis(const FftConvolutionStep &step, int axis, void *padded, void *spectrum,
                           size_t part, size_t parts) {
    AxisTransform<Real> transform(step, axis);
    IndexRange share = range_fixed_part(transform.chunks(), part, parts);
    bool has_memory = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : has_memory) if (share.end - share.first > 1)
    for (size_t chunk = share.first; chunk < share.end; chunk++) {
        try {
            transform.run(chunk, (Real *)padded, (std::complex<Real> *)spectrum);
        } catch (const std::bad_alloc &) {
            has_memory = false;
        }
    }
    return has_memory;
}

bool transform_on_cpu(const FftConvolutionStep &step, void *padded, void *spectrum, size_t slice,
                      size_t slices) {
    auto run = step.dtype == DTYPE_FLOAT64 ? transform_axis<double> : transform_axis<float>;
    // One slice takes every axis. Several are divided equally among the axes.
    int axes = MAX_FFT_AXES - step.first_axis;
    size_t parts = slices == 1 ? 1 : slices / axes;
    for (int i = 0; i < axes; i++) {
        int axis = step.kind == FFT_FORWARD ? LAST_FFT_AXIS - i : step.first_axis + i;
        if ((slices == 1 || slice / parts == (size_t)i) &&
            !run(step, axis, padded, spectrum, slice % parts, parts))
            return false;
    }
    return true;
}
