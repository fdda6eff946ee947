#include "server/codecs/orders.h"

#include "server/codecs/stated.h"

sm_summary sm_summarise(const sm_header *h) {
    const sm_shape s = h->shape;
    return (sm_summary){s.width,        s.height,   s.channels,    s.dtype,       s.alpha,
                        h->orientation, h->frames,  h->inks,       h->extra_band, h->density,
                        h->plain,       h->scratch, h->resolution, h->capture};
}

static bool is_printable(const char *text, size_t room) {
    size_t length = 0;
    while (length < room && text[length] >= ' ' && text[length] <= '~')
        length++;
    return length < room && !text[length];
}

static bool is_within(int32_t number, int32_t least, int32_t most) {
    return number >= least && number <= most;
}

/* The sides are left to sm_probe, which checks them for every codec. */
static bool is_sound(const sm_summary *s) {
    const bool whole = s->dtype == SM_U8 || s->dtype == SM_U16, even = s->channels % 2 == 0;
    return is_within(s->channels, 1, SM_MAX_CHANNELS) &&
           is_within(s->dtype, 0, SM_DTYPE_COUNT - 1) && is_within(s->alpha, 0, even) &&
           is_within(s->extra_band, 0, even && !s->alpha) &&
           is_within(s->inks, SM_NO_INKS, whole ? SM_INVERTED_INKS : SM_NO_INKS) &&
           is_within(s->orientation, 1, 8) && s->frames >= 1 && s->density >= 0 &&
           is_printable(s->capture.time, sizeof s->capture.time) &&
           is_printable(s->capture.camera, sizeof s->capture.camera);
}

bool sm_accept_summary(const sm_summary *s, sm_header *h) {
    if (!is_sound(s))
        return false;
    h->shape = (sm_shape){s->width, s->height, s->channels, s->dtype, s->alpha};
    h->orientation = s->orientation;
    h->frames = s->frames;
    h->inks = s->inks;
    h->extra_band = s->extra_band;
    h->density = s->density;
    h->plain = h->needs_preparing = s->plain; /* the daemon parses none of such a file itself */
    h->scratch = SM_MIN(s->scratch, UINT64_C(1) << 52);
    h->capture = s->capture;
    sm_state_resolution(h, s->resolution.x, s->resolution.y, SM_INCH);
    return true;
}

bool sm_accept_verdict(const sm_verdict *v, sm_error *error) {
    static const sm_code codes[] = {SM_OK,          SM_UNSUPPORTED_FORMAT, SM_DAMAGED_IMAGE,
                                    SM_UNENCODABLE, SM_IMAGE_TOO_LARGE,    SM_OUT_OF_MEMORY};
    for (int i = 0; i < SM_COUNT(codes); i++) {
        if (v->code == (int32_t)codes[i]) {
            sm_error_set(error, codes[i], "%.*s", (int)sizeof v->detail, v->detail);
            return true;
        }
    }
    return false;
}
