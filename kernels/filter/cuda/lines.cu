// Windows in one direction and large medians, for which a thread reads through the cache alone.
//
// Only columns can be slid along with coalesced loads. So a pass in one direction writes its images
// turned, with their columns as rows, and the pass ALONG that follows slides down those and turns
// them back. An image of one row lies in memory just as it would turned.
#include <utility>

#include "kernels/filter/cuda/bisect.cuh"
#include "kernels/filter/cuda/grid.cuh"
#include "kernels/filter/cuda/kernels.cuh"
#include "kernels/filter/cuda/sweep.cuh"
#include "kernels/filter/cuda/weights.cuh"

constexpr int WARP = 32;

// A block has `strips` strips, one below the other, in each column of `width` pixels.
struct Lines {
    Grid grid;
    Divisor columns;
    int width, strips;
};

// Where a thread's strip lies. Its `kept` rows are none if it has no part.
template <typename Real>
struct Place {
    Block block;
    int pixel, channel; // in the block
    int64_t x, strip, top;
    Kept kept;

    DEVICE Place(const Pass &pass, const Lines &lines) : block(this_block(lines.grid)) {
        unsigned row = lines.columns.into(threadIdx.x);
        unsigned column = threadIdx.x - row * lines.columns.value;
        pixel = pixel_of(column, pass.channels);
        channel = column - pixel * pass.channels;
        x = block.column * (int64_t)lines.width + pixel;
        strip = block.row * (int64_t)lines.strips + row;
        top = strip * ROWS<Real> - pass.y.before;
        kept = kept_from<Real>(pass.y, strip * ROWS<Real>);
        kept.rows = row < lines.strips && x < pass.x.outputs ? kept.rows : 0;
    }

    DEVICE Column column(const Pass &pass) const {
        return (block.image * pass.y.inputs * pass.x.inputs + x) * pass.channels + channel;
    }
};

// Each column of pixels in the block becomes a run of one row of the target.
template <typename Real>
DEVICE void store_turned(const Stencil &stencil, const Lines &lines, const Place<Real> &place,
                         const Strip<Real> &strip) {
    __shared__ Real runs[THREADS * (ROWS<Real> + 1)];
    const Pass &pass = stencil.pass;
    int rows = lines.strips * ROWS<Real>, pitch = rows * pass.channels | 1;
    int64_t first = kept_from<Real>(pass.y, place.block.row * (int64_t)rows).first;
    int64_t end =
        min(kept_from<Real>(pass.y, (place.block.row + 1) * (int64_t)rows).first, pass.y.outputs);
    Real *run = runs + place.pixel * pitch + (int)(place.kept.first - first) * pass.channels +
                place.channel;
    for_each_kept<Real>(place.kept, [&](int i) {
        *run = strip[i];
        run += pass.channels;
    });
    __syncthreads();
    int64_t left = place.block.column * (int64_t)lines.width,
            target_pitch = pass.y.outputs * pass.channels;
    int width = (int)min((int64_t)lines.width, pass.x.outputs - left),
        length = (int)(end - first) * pass.channels;
    int team = lines.width >= THREADS / WARP ? WARP : THREADS; // that writes one run
    int64_t corner =
        (place.block.image * pass.x.outputs + left) * target_pitch + first * pass.channels;
    with_type<Real>(pass.to, [&](auto typed) {
        for (int pixel = team == WARP ? threadIdx.x / WARP : 0; pixel < width;
             pixel += team == WARP ? THREADS / WARP : 1) {
            auto *row = (typename decltype(typed)::Type *)stencil.targets[0] + corner +
                        pixel * target_pitch;
#pragma unroll 4
            for (int i = threadIdx.x & (team - 1); i < length; i += team)
                store_value(typed.id, row, i, runs[pixel * pitch + i]);
        }
    });
}

template <PassKind KIND, typename Real>
DEVICE void sweep_strip(const Stencil &stencil, const Source &source, const Summary<Real> &summary,
                        const Place<Real> &place, Column column, Strip<Real> &strip) {
    const Pass &pass = stencil.pass;
    int size = pass.y.size;
    int64_t core = (place.block.image * summary.height + place.strip) * source.pitch +
                   place.x * pass.channels + place.channel;
    sweep<KIND>(source, column, place.top, size, strip, summary.core_strips * ROWS<Real>,
                summary.height ? __ldg(summary.cores + core) : (Real)neutral_of(KIND));
    if (KIND == PASS_MEAN && needs_renormalizing<Real>(pass, place.top)) {
        divide(stencil, place.top, strip);
    } else if (KIND == PASS_MEAN) {
        UNROLLED
        for (Real &sum : strip)
            sum /= size;
    }
}

template <typename Real, PassKind KIND>
__global__ void __launch_bounds__(THREADS, 3)
    filter_sweep(const __grid_constant__ Stencil stencil, const __grid_constant__ Source source,
                 const __grid_constant__ Lines lines, Summary<Real> summary) {
    Place<Real> place(stencil.pass, lines);
    Strip<Real> strip = {};
    if (place.kept.rows)
        sweep_strip<KIND>(stencil, source, summary, place, place.column(stencil.pass), strip);
    store_turned(stencil, lines, place, strip);
}

template <typename Real>
__global__ void __launch_bounds__(THREADS, 4)
    filter_line(const __grid_constant__ Stencil stencil, const __grid_constant__ Source source,
                const __grid_constant__ Lines lines,
                const __grid_constant__ Weights<Real> weights) {
    Place<Real> place(stencil.pass, lines);
    Strip<Real> strip = {};
    if (in_warp(place.kept.rows))
        correlate_down<ANY_TAPS>(stencil, source, weights,
                                 place.kept.rows ? place.column(stencil.pass) : 0,
                                 place.kept.rows ? place.top : 0, strip);
    store_turned(stencil, lines, place, strip);
}

template <typename Real>
__global__ void __launch_bounds__(THREADS, 2)
    filter_median(const __grid_constant__ Stencil stencil, const __grid_constant__ Source source,
                  const __grid_constant__ Lines lines) {
    const Pass &pass = stencil.pass;
    Place<Real> place(pass, lines);
    if (!place.kept.rows)
        return;
    Strip<Real> medians;
    bisect(pass, source, place.block.image, window_start(&pass.x, place.x), place.channel,
           place.top, medians);
    store(stencil, 0, place.block.image, place.kept, place.x * pass.channels + place.channel,
          medians);
}

// A block is a warp wide, unless the images are too narrow or too low to fill that.
template <typename Real>
static Lines lines_of(const Pass &pass) {
    size_t all_strips = divide_up(places_of(&pass.y, pass.y.outputs), ROWS<Real>);
    size_t pixels = THREADS / pass.channels;
    size_t width =
        MIN(MAX(WARP / (size_t)pass.channels, pixels / all_strips), (size_t)pass.x.outputs);
    size_t strips = pixels / width;
    return {{divide_up(pass.x.outputs, width), divide_up(all_strips, strips)},
            width * pass.channels,
            (int)width,
            (int)strips};
}

template <typename Real, PassKind KIND>
static bool launch_sweep(Launch *launch, const Stencil &stencil, int64_t summary_height,
                         Error *error) {
    const Pass &pass = stencil.pass;
    Real *totals = (Real *)stencil.summary;
    Summary<Real> summary = {};

    if (summary_height)
        summary = {totals, totals + pass.images * summary_height * pass.x.inputs * pass.channels,
                   summary_height, pass.y.size / ROWS<Real> - 1};
    if (summary_height && stencil.piece == 0 &&
        !launch_summary<KIND>(launch, stencil, summary, error))
        return false;
    launch_share(filter_sweep<Real, KIND>, launch->gpu->stream, stencil, lines_of<Real>(pass),
                 summary);
    return check_launch(launch, "filter_sweep", error);
}

template <typename Real>
static bool launch_in(Launch *launch, Stencil stencil, Error *error) {
    Pass &pass = stencil.pass;
    int64_t summary = summary_length(&pass);
    if (pass.direction == ALONG)
        std::swap(pass.x, pass.y);
    switch (pass.kind) {
    case PASS_CORRELATE:
        launch_share(filter_line<Real>, launch->gpu->stream, stencil, lines_of<Real>(pass),
                     Weights<Real>(launch, stencil));
        return check_launch(launch, "filter_line", error);
    case PASS_MEAN: return launch_sweep<Real, PASS_MEAN>(launch, stencil, summary, error);
    case PASS_MINIMUM: return launch_sweep<Real, PASS_MINIMUM>(launch, stencil, summary, error);
    case PASS_MAXIMUM: return launch_sweep<Real, PASS_MAXIMUM>(launch, stencil, summary, error);
    default: // a median
        launch_share(filter_median<Real>, launch->gpu->stream, stencil, lines_of<Real>(pass));
        return check_launch(launch, "filter_median", error);
    }
}

bool launch_lines(Launch *launch, const Stencil &stencil, Error *error) {
    return (stencil.pass.in_double ? launch_in<double> : launch_in<float>)(launch, stencil, error);
}
