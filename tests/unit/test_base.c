/* The parts that a request can't reach all corners of. */
#include <ftw.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "kernels/base/base64.h"
#include "kernels/base/heap.h"
#include "kernels/base/machine.h"
#include "kernels/codecs/png/filter.h"
#include "kernels/ops/registry.h"
#include "server/base/thread_pool.h"
#include "server/http/clients.h"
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
        assert_true(sm_write_base64(&text, (sm_bytes){(const uint8_t *)"foobar", size}, NULL));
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

static void uncached_appends_copy_any_size_to_any_place(void **state) {
    (void)state;
    static uint8_t bytes[400000];
    sm_buffer buffer = {0};
    rig_noise(bytes, sizeof bytes);
    while (buffer.size + 9000 <= sizeof bytes)
        assert_true(sm_buffer_append_uncached(&buffer, bytes + buffer.size, rig_between(0, 9000)));
    assert_memory_equal(buffer.data, bytes, buffer.size);
    sm_buffer_free(&buffer);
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

static void write_file(const char *folder, const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void the_tightest_cgroup_sets_the_limits(void **state) {
    (void)state;
    static const struct {
        sm_cgroup_limits expected;
        const char *groups, *files[6][2];
    } trees[] = {
        {{INFINITY, INFINITY},
         "0::/a\n",
         {{"a/cpu.max", "max 100000\n"}, {"a/memory.max", "max\n"}}},
        {{1.5, 4096}, "0::/\n", {{"cpu.max", "75000 50000\n"}, {"memory.max", "4096\n"}}},
        {{2, 8192},
         "0::/a.slice/b:c/d\n",
         {{"a.slice/b:c/d/cpu.max", "400000 100000\n"},
          {"a.slice/b:c/d/memory.max", "max\n"},
          {"a.slice/b:c/cpu.max", "200000 100000\n"},
          {"a.slice/memory.max", "8192\n"},
          {"other/memory.max", "4096\n"}}},
        {{INFINITY, 4096}, "0::/a\n", {{"a/memory.max", "8192\n"}, {"a/memory.high", "4096\n"}}},
        {{3, 8192},
         "5:cpuset:/other\n4:memory:/m/n\n3:cpu,cpuacct:/a/b\n0::/\n",
         {{"memory/m/n/memory.limit_in_bytes", "9223372036854771712\n"},
          {"memory/m/memory.limit_in_bytes", "8192\n"},
          {"cpu/a/b/cpu.cfs_quota_us", "-1\n"},
          {"cpu/a/b/cpu.cfs_period_us", "100000\n"},
          {"cpu/a/cpu.cfs_quota_us", "30000\n"},
          {"cpu/a/cpu.cfs_period_us", "10000\n"}}},
        {{0.5, 4096},
         "4:memory:/docker/1f\n3:cpuacct,cpu:/docker/1f\n",
         {{"memory/memory.limit_in_bytes", "8192\n"},
          {"memory/memory.stat", "cache 1\nhierarchical_memory_limit 4096\n"},
          {"cpu/cpu.cfs_quota_us", "50000\n"},
          {"cpu/cpu.cfs_period_us", "100000\n"}}},
    };
    for (int i = 0; i < SM_COUNT(trees); i++) {
        char root[] = "/tmp/smalti-XXXXXX", top[64];
        assert_non_null(mkdtemp(root));
        snprintf(top, sizeof top, "%s/sys/fs/cgroup", root);
        write_file(root, "proc/self/cgroup", trees[i].groups);
        for (int j = 0; j < SM_COUNT(trees[i].files) && trees[i].files[j][0]; j++)
            write_file(top, trees[i].files[j][0], trees[i].files[j][1]);
        const sm_cgroup_limits found = sm_read_cgroups(root);
        nftw(root, remove_file, 8, FTW_DEPTH | FTW_PHYS);
        if (found.cores != trees[i].expected.cores || found.memory != trees[i].expected.memory)
            fail_msg("tree %d gives %g cores and %g bytes", i, found.cores, found.memory);
    }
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

static void low_priority_tasks_leave_a_thread_free(void **state) {
    (void)state;
    sm_error error;
    sm_thread_pool *pool = sm_thread_pool_open("test", 3, (sm_thread_pool_hooks){0}, &error);
    int held_at_once = 0;
    sm_task low_priority[5], brief = {.run = release, .context = &held_at_once};
    for (int i = 0; i < SM_COUNT(low_priority); i++) {
        low_priority[i] = (sm_task){.run = hold, .turn.low_priority = true};
        sm_thread_pool_post(pool, &low_priority[i]);
    }
    sm_thread_pool_post(pool, &brief);
    sm_thread_pool_close(pool);
    assert_int_equal(held_at_once, 2);
    assert_int_equal(held, SM_COUNT(low_priority));
}

static void a_declaration_that_cannot_work_is_refused(void **state) {
    (void)state;
    sm_param params[SM_MAX_PARAMS + 2] = {0};
    sm_op op = **sm_ops;
    sm_error error;
    op.params = params;
    for (int i = 0; i < SM_MAX_PARAMS; i++)
        params[i].name = "size";
    assert_true(sm_op_check(&op, &error));
    params[SM_MAX_PARAMS].name = "one_too_many";
    assert_false(sm_op_check(&op, &error));
    params[0].name = "mask";
    params[1].name = NULL;
    assert_false(sm_op_check(&op, &error));
}

static void age(sm_client *client, double milliseconds) {
    client->since = client->since - milliseconds;
    client->heard = client->heard - milliseconds;
    client->paused_at -= milliseconds;
}

static void only_the_time_that_an_upload_is_read_counts_against_it(void **state) {
    (void)state;
    enum { MINUTE = 60000 };
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    sm_clients all = {3 * MINUTE, .lock = PTHREAD_MUTEX_INITIALIZER};
    sm_client *client = sm_clients_add(&all, ends[0], &(struct sockaddr){.sa_family = AF_UNIX});
    sm_client_enter(client, SM_RECEIVING, 0);
    age(client, 2 * MINUTE);
    sm_client_pause(client);
    age(client, 10 * MINUTE);
    sm_clients_patrol(&all);
    sm_client_resume(client);
    sm_clients_patrol(&all);
    assert_int_equal(client->phase, SM_RECEIVING);
    age(client, 2 * MINUTE);
    sm_clients_patrol(&all);
    assert_int_equal(client->phase, SM_CUT_OFF);
    sm_clients_remove(&all, client);
    close(ends[0]);
    close(ends[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heap_blocks_never_overlap_and_gaps_merge),
        cmocka_unit_test(base64_matches_rfc_4648),
        cmocka_unit_test(uncached_appends_copy_any_size_to_any_place),
        cmocka_unit_test(paeth_in_8_bits_is_the_specification_s),
        cmocka_unit_test(the_tightest_cgroup_sets_the_limits),
        cmocka_unit_test(a_declaration_that_cannot_work_is_refused),
        cmocka_unit_test(low_priority_tasks_leave_a_thread_free),
        cmocka_unit_test(only_the_time_that_an_upload_is_read_counts_against_it),
    };
    alarm(120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
