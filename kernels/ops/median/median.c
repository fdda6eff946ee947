/* The median filter, as OpenCV's medianBlur. */
#include "kernels/ops/median/median.h"

#include "kernels/primitives/pass.h"
#include "kernels/primitives/remap.h"
#include "kernels/runtime/op.h"

enum { CPU_SPAN = 1024 };

/* A GPU keeps the threads' histograms in its main memory, where noise scatters a warp's accesses.
 * That makes sliding so many times slower than other work of its size. */
enum { SCATTERED = 16 };

static const sm_param params[] = {
    {"size", SM_PARAM_INTEGER, "3",
     "The side of the square around each pixel: an odd number. Above 5, the image must be u8.",
     .min = 1, .max = 31},
    {0},
};

static const char *const examples[] = {"", "size=5", "size=9", NULL};

SM_PASS(select_of_9, sm_median_of_9, sm_median)
SM_PASS(select_of_25, sm_median_of_25, sm_median)
SM_PASS(slide_medians, sm_slide_median, sm_median)

static double sample_work(sm_shape shape, int size) {
    return size > SM_LARGEST_NETWORK ? 6 * size : size * size * (shape.dtype == SM_U8 ? 0.5 : 8);
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->output.shape = call->inputs[SM_IMAGE].shape;
    const int size = call->args.values[0].integer;
    call->work = sample_work(shape, size) * shape.channels * shape.width * shape.height;
    if (size % 2 == 0)
        return sm_fail(error, SM_BAD_PARAMETER, "`size` cannot be %d; it takes an odd number",
                       size);
    return size <= SM_LARGEST_NETWORK || shape.dtype == SM_U8 ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`image` holds %s, for which `size` is at most %d; convert it to u8 first",
                   sm_dtype_name(shape.dtype), SM_LARGEST_NETWORK);
}

static void run(sm_call *call, sm_lane *lane) {
    static __typeof__(sm_select_bytes_cuda) *const for_bytes[] = {NULL,
                                                                  SM_IF_CUDA(sm_select_bytes_cuda)};
    const sm_shape shape = call->output.shape;
    const sm_median m = {call->output, call->inputs[SM_IMAGE], call->args.values[0].integer,
                         lane->backend->id == SM_CPU ? CPU_SPAN : 1};
    const int samples = shape.width * shape.channels;
    const double work = sample_work(shape, m.size),
                 run_work = work * SM_MEDIAN_RUN * (lane->backend->id == SM_CPU ? 1 : SCATTERED);
    if (m.size == 1)
        sm_copy_image(lane, &m.to, &m.from);
    else if (m.size > SM_LARGEST_NETWORK)
        slide_medians(lane, &m,
                      (sm_cells){samples, SM_CEIL_DIV(shape.height, SM_MEDIAN_RUN), run_work});
    else if (shape.dtype == SM_U8 && for_bytes[lane->backend->id])
        for_bytes[lane->backend->id](lane, &m, work);
    else
        (m.size == 3 ? select_of_9 : select_of_25)(
            lane, &m, (sm_cells){SM_CEIL_DIV(samples, m.span), shape.height, work * m.span});
}

const sm_op sm_op_median = {
    .name = "median",
    .summary = "Removes specks and keeps edges: each sample becomes the median of those around it.",
    .inputs = {[SM_IMAGE] = {"image", "Any image. Each channel is taken alone.", true}},
    .params = params,
    .examples = examples,
    .plan = plan,
    .run = {run, run},
};
