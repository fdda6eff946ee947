/* The parts that a request can't reach all corners of. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "kernels/base/base64.h"
#include "kernels/base/heap.h"
#include "kernels/png/filter.h"
#include "server/jobs/pool.h"
#include "tests/support/rig.h"

static void heap_blocks_never_overlap_and_gaps_merge(void **state) {
    (void)state;
    static _Alignas(SM_HEAP_ALIGN) uint8_t range[1 << 16];
    sm_heap heap = {.base = range, .size = sizeof range};
    uint8_t *blocks[40] = {0};
    size_t sizes[40];
    for (int step = 0; step < 20000; step++) {
        const int i = rig_between(0, SM_COUNT(blocks) - 1);
        if (!blocks[i]) {
            sizes[i] = rig_between(1, 6000);
            blocks[i] = sm_heap_take(&heap, sizes[i]);
            if (blocks[i])
                memset(blocks[i], i, sizes[i]);
            continue;
        }
        assert_true(blocks[i][0] == i && memcmp(blocks[i], blocks[i] + 1, sizes[i] - 1) == 0);
        if (step % 3) {
            sm_heap_give(&heap, blocks[i]);
            blocks[i] = NULL;
        } else {
            sizes[i] = SM_CEIL_DIV(sizes[i], 2);
            sm_heap_shrink(&heap, blocks[i], sizes[i]);
        }
    }
    for (int i = 0; i < SM_COUNT(blocks); i++)
        if (blocks[i])
            sm_heap_give(&heap, blocks[i]);
    assert_null(sm_heap_take(&heap, sizeof range + 1));
    assert_ptr_equal(sm_heap_take(&heap, sizeof range), range);
    sm_heap_clear(&heap);
}

static void base64_matches_rfc_4648(void **state) {
    (void)state;
    static const char *const texts[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE="};
    uint8_t bytes[16];
    for (int size = 0; size < SM_COUNT(texts); size++) {
        sm_buffer text = {0};
        assert_true(sm_write_base64(&text, (sm_bytes){(const uint8_t *)"foobar", size}));
        assert_int_equal(text.size, strlen(texts[size]));
        assert_memory_equal(text.data, texts[size], text.size);
        assert_int_equal(sm_base64_decode(bytes, sm_buffer_bytes(&text)), size);
        sm_buffer_free(&text);
        assert_memory_equal(bytes, "foobar", size);
    }
    static const char *const wrong[] = {"Z", "Zm9vY", "Zg==Zg==", "Zm9*"};
    for (int i = 0; i < SM_COUNT(wrong); i++)
        assert_true(
            sm_base64_decode(bytes, (sm_bytes){(const uint8_t *)wrong[i], strlen(wrong[i])}) < 0);
}

static void paeth_in_8_bits_is_the_specification_s(void **state) {
    (void)state;
    int wrong = 0;
    for (int i = 0; i < 1 << 24; i++) {
        const int a = i & 255, b = i >> 8 & 255, c = i >> 16, p = a + b - c;
        const int pa = SM_MAX(p - a, a - p), pb = SM_MAX(p - b, b - p), pc = SM_MAX(p - c, c - p);
        wrong += sm_paeth(a, b, c) != (pa <= pb && pa <= pc ? a : pb <= pc ? b : c);
    }
    assert_int_equal(wrong, 0);
}

static atomic_int held;
static atomic_bool released;

static void hold(void *context, int worker) {
    (void)context;
    (void)worker;
    held++;
    while (!released)
        usleep(100);
}

static void release(void *context, int worker) {
    (void)worker;
    while (held < 2)
        usleep(100);
    *(int *)context = held;
    released = true;
}

static void lengthy_tasks_leave_a_thread_free(void **state) {
    (void)state;
    sm_error error;
    sm_pool *pool = sm_pool_open("test", 3, (sm_pool_hooks){0}, &error);
    int held_at_once = 0;
    sm_task lengthy[5], brief = {.run = release, .context = &held_at_once};
    for (int i = 0; i < SM_COUNT(lengthy); i++) {
        lengthy[i] = (sm_task){.run = hold, .lengthy = true};
        sm_pool_post(pool, &lengthy[i]);
    }
    sm_pool_post(pool, &brief);
    sm_pool_close(pool);
    assert_int_equal(held_at_once, 2);
    assert_int_equal(held, SM_COUNT(lengthy));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heap_blocks_never_overlap_and_gaps_merge),
        cmocka_unit_test(base64_matches_rfc_4648),
        cmocka_unit_test(paeth_in_8_bits_is_the_specification_s),
        cmocka_unit_test(lengthy_tasks_leave_a_thread_free),
    };
    alarm(120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
