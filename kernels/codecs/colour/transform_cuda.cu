#include "kernels/codecs/colour/transform.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

template <int Colours, bool Deep>
__global__ void colour_convert(const __grid_constant__ sm_colour_conversion k) {
    if (const Pixel p = own_pixel(k.to.shape))
        sm_convert_pixel(&k, Colours, Deep, p.x, p.y);
}

} // namespace

void sm_convert_colours_cuda(sm_lane *lane, const sm_colour_conversion *conversion) {
    sm_colour_conversion k = *conversion;
    k.transform.tables =
        static_cast<float *>(sm_lane_upload(lane, k.transform.tables, k.transform.size));
    with_constant<1, 3, 4>(sm_colours(k.from.shape), [&](auto colours) {
        constexpr int Colours = decltype(colours)::value;
        launch(lane,
               k.from.shape.dtype == SM_U16 ? colour_convert<Colours, true>
                                            : colour_convert<Colours, false>,
               pixel_grid(k.to.shape), k);
    });
    sm_lane_free(lane, k.transform.tables);
}
