// Fourier transforms on the CPU, by pocketfft.
#pragma once

#include "kernels/fft/step.h"

// Runs slice number `slice` of a FFT_FORWARD or FFT_INVERSE step, on all cores. The inverse
// overwrites the spectrum. Returns false if memory ran out.
bool transform_on_cpu(const FftConvolutionStep &step, void *padded, void *spectrum, size_t slice,
                      size_t slices);
