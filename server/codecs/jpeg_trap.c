/* Turns libjpeg's errors into ours, and decides which of its warnings are errors. */
#include "server/codecs/jpeg.h"

#include <jerror.h>

_Noreturn void sm_jpeg_escape(j_common_ptr object) {
    longjmp(((sm_jpeg_trap *)object->err)->escape, 1);
}

void sm_jpeg_check_cancel(j_common_ptr object) {
    const sm_jpeg_trap *trap = (sm_jpeg_trap *)object->err;
    if (!sm_cancel_check(trap->cancel, trap->error))
        sm_jpeg_escape(object);
}

static void on_error(j_common_ptr object) {
    sm_error *error = ((sm_jpeg_trap *)object->err)->error;
    char message[JMSG_LENGTH_MAX];
    object->err->format_message(object, message);
    switch (object->err->msg_code) {
    case JERR_OUT_OF_MEMORY:
        (void)sm_fail_memory(error);
        break;
    case JERR_BAD_PRECISION:
    case JERR_SOF_UNSUPPORTED:
    case JERR_FRACT_SAMPLE_NOTIMPL:
    case JERR_CONVERSION_NOTIMPL:
        sm_error_set(error, SM_UNSUPPORTED_FORMAT,
                     "this kind of JPEG cannot be read (%s); send an ordinary 8-bit one", message);
        break;
    case JERR_IMAGE_TOO_BIG:
        sm_error_set(error, SM_IMAGE_TOO_LARGE, "the JPEG is too large (%s)", message);
        break;
    default:
        sm_error_set(error, object->is_decompressor ? SM_DAMAGED_IMAGE : SM_INTERNAL,
                     "the JPEG is damaged or ends early (%s); send the whole file", message);
    }
    sm_jpeg_escape(object);
}

/* After these libjpeg makes pixels up. Other flaws, such as a missing end marker, stray bytes or
 * nonsense in a scan header's unused fields, leave the picture whole. */
static bool loses_pixels(j_common_ptr object) {
    switch (object->err->msg_code) {
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_ARITH_BAD_CODE:
    case JWRN_MUST_RESYNC:
    case JWRN_BOGUS_PROGRESSION:
        return true;
    case JWRN_JPEG_EOF: /* the arithmetic decoder runs on over the end without another word */
        return ((j_decompress_ptr)object)->arith_code;
    default:
        return false;
    }
}

static void on_message(j_common_ptr object, int level) {
    if (level < 0 && loses_pixels(object))
        on_error(object);
    sm_jpeg_check_cancel(object); /* any number of segments may lie between two scans */
}

struct jpeg_error_mgr *sm_jpeg_set_trap(sm_jpeg_trap *trap, sm_error *error) {
    jpeg_std_error(&trap->manager);
    trap->manager.error_exit = on_error;
    trap->manager.emit_message = on_message;
    trap->error = error;
    trap->cancel = NULL;
    return &trap->manager;
}
