/* The scheduler, on one thread and a clock that the test moves. Devices, pools and jobs are
 * simulated (simulation.h), so hours of traffic take milliseconds and repeat. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/support/rig.h"
#include "tests/unit/simulation.h"

static const sim_machine two_gpus = {.devices = 2, .streams = 2, .host = 1000, .device = 800};
static const sim_machine one_gpu = {.devices = 1, .streams = 2, .host = 1000, .device = 800};

static const sm_caller ann = {.account = 1}, bob = {.account = 2},
                       cat = {.account = 3, .weight = 3};

static int clean_up(void **state) {
    (void)state;
    sim_close();
    return 0;
}

/* Keeps `clients` jobs like `kind` in the system for `milliseconds`, or until `awaited` ends. */
static int crowd(sim_job kind, int clients, int milliseconds, const sim_job *awaited) {
    sim_job *jobs[64] = {0};
    int served = 0;
    for (int now = 0; now < milliseconds && !(awaited && awaited->ended); now++) {
        for (int i = 0; i < SM_MIN(clients, now); i++) {
            served += jobs[i] && jobs[i]->ended && jobs[i]->job.error.code == SM_OK;
            kind.milliseconds += rig_between(0, 1) ? 1 : kind.milliseconds > 20 ? -1 : 0;
            if (!jobs[i] || jobs[i]->ended)
                jobs[i] = sim_submit(kind);
        }
        sim_pass(1);
    }
    return served;
}

static void jobs_start_in_the_order_of_arrival(void **state) {
    (void)state;
    sim_open(one_gpu);
    sim_job *jobs[4];
    for (int i = 0; i < SM_COUNT(jobs); i++)
        jobs[i] = sim_submit((sim_job){.host = 600, .milliseconds = 100});
    sim_pass(1000);
    for (int i = 1; i < SM_COUNT(jobs); i++)
        assert_in_range(jobs[i]->began, jobs[i - 1]->ended, jobs[i - 1]->ended + 1);
}

static void devices_share_the_jobs(void **state) {
    (void)state;
    sim_open(two_gpus);
    int on_first = 0;
    for (int i = 0; i < 10; i++)
        on_first += sim_submit((sim_job){.host = 1, .milliseconds = 10})->entry.device[0] == '0';
    assert_int_equal(on_first, 5);
}

static void a_large_job_is_not_starved(void **state) {
    (void)state;
    static const sim_job crowds[] = {{.host = 200, .milliseconds = 40},
                                     {.host = 300, .milliseconds = 40},
                                     {.host = 1, .device = 200, .milliseconds = 40},
                                     {.host = 100, .device = 300, .milliseconds = 40}};
    for (int i = 0; i < 3 * SM_COUNT(crowds); i++) {
        rig_seed(i);
        sim_open((sim_machine){.devices = 1 + i % 3, .streams = 2, .host = 1000, .device = 800});
        crowd(crowds[i / 3], 8, 200, NULL);
        const sim_job *large = sim_submit((sim_job){.host = 950, .device = 700, .milliseconds = 9});
        crowd(crowds[i / 3], 8, 20000, large);
        assert_int_equal(large->job.error.code, SM_OK);
        assert_in_range(large->ended, 1, 1500); /* the 8 that came before it, at their slowest */
        sim_close();
    }
}

static void brief_jobs_pass_one_that_waits_for_a_low_priority_job(void **state) {
    (void)state;
    sim_open(two_gpus);
    const sim_job *first = sim_submit((sim_job){.host = 600, .milliseconds = 5000});
    const sim_job *second = sim_submit((sim_job){.host = 990, .milliseconds = 10});
    assert_true(crowd((sim_job){.host = 50, .milliseconds = 20}, 2, 9000, second) > 100);
    assert_in_range(second->began, first->ended, first->ended + 200);
}

static void a_full_device_does_not_hold_up_another(void **state) {
    (void)state;
    sim_open(two_gpus);
    const sim_job *jobs[4];
    for (int i = 0; i < SM_COUNT(jobs); i++)
        jobs[i] = sim_submit((sim_job){.device = 700, .milliseconds = i == 0 ? 1000 : 10});
    sim_pass(100);
    assert_true(!jobs[2]->began && jobs[3]->ended);
}

static void low_priority_jobs_leave_the_last_stream_free(void **state) {
    (void)state;
    sim_open(one_gpu);
    for (int i = 0; i < 20; i++)
        sim_submit((sim_job){.work = 1e12, .milliseconds = 5000});
    const sim_job *brief = sim_submit((sim_job){.host = 1, .milliseconds = 5});
    sim_pass(10);
    assert_true(brief->ended);
}

static void a_waiting_job_ends_at_its_deadline(void **state) {
    (void)state;
    sim_open(one_gpu);
    sim_submit((sim_job){.host = 900, .milliseconds = 5000});
    const sim_job *late = sim_submit((sim_job){.host = 900, .milliseconds = 1, .timeout = 700});
    sim_pass(1000);
    assert_int_equal(late->job.error.code, SM_DEADLINE);
    assert_in_range(late->ended, 700, 700 + SIM_PATROL + 1);
    assert_false(late->began);
}

static void what_can_never_fit_is_refused_at_once(void **state) {
    (void)state;
    sim_open(one_gpu);
    assert_int_equal(sim_submit((sim_job){.host = 1001})->job.error.code, SM_IMAGE_TOO_LARGE);
    assert_int_equal(sim_submit((sim_job){.device = 801})->job.error.code, SM_IMAGE_TOO_LARGE);
    assert_int_equal(sim_submit((sim_job){.host = 1000, .device = 800})->job.error.code, SM_OK);
}

static void an_integrated_gpu_draws_on_the_hosts_memory(void **state) {
    (void)state;
    sim_open((sim_machine){1, 4, .host = 1000, .device = 800, .integrated = true});
    const sim_job kind = {.host = 200, .device = 350, .milliseconds = 50};
    const sim_job *first = sim_submit(kind), *second = sim_submit(kind);
    sim_pass(200);
    assert_true(second->began >= first->ended);
    assert_int_equal(sim_submit((sim_job){.host = 500, .device = 501})->job.error.code,
                     SM_IMAGE_TOO_LARGE);
}

static void a_longer_reply_than_planned_needs_room(void **state) {
    (void)state;
    sim_open(one_gpu);
    sim_submit((sim_job){.host = 500, .milliseconds = 1000});
    const sim_job *fits = sim_submit((sim_job){.host = 10, .host_after = 400, .milliseconds = 1});
    sim_pass(10);
    const sim_job *later = sim_submit((sim_job){.host = 10, .host_after = 600, .milliseconds = 1});
    const sim_job *never = sim_submit((sim_job){.host = 10, .host_after = 1001, .milliseconds = 1});
    sim_pass(10);
    assert_true(fits->ended && fits->job.error.code == SM_OK);
    assert_int_equal(later->job.error.code, SM_OUT_OF_MEMORY);
    assert_int_equal(never->job.error.code, SM_IMAGE_TOO_LARGE);
}

/* The simulation itself checks at each step that the running jobs fit. */
static void random_traffic_stays_within_memory_and_all_of_it_ends(void **state) {
    (void)state;
    for (int seed = 0; seed < 20; seed++) {
        rig_seed(seed);
        sim_open((sim_machine){rig_between(1, 3), rig_between(1, 4), 1000, 800, false});
        const sm_caller *const callers[] = {NULL, &ann, &bob, &cat};
        const sim_job *jobs[200];
        for (int i = 0; i < SM_COUNT(jobs); i++) {
            jobs[i] = sim_submit((sim_job){.caller = callers[rig_between(0, 3)],
                                           .host = 1000 >> rig_between(0, 6),
                                           .device = 800 >> rig_between(0, 6),
                                           .milliseconds = rig_between(1, 30)});
            sim_pass(rig_between(0, 10));
        }
        sim_pass(31 * SM_COUNT(jobs));
        for (int i = 0; i < SM_COUNT(jobs); i++)
            assert_true(jobs[i]->ended && jobs[i]->job.error.code == SM_OK);
        assert_int_equal(sm_scheduler_usage(sim_scheduler).reserved, 0);
        sim_close();
    }
}

static void a_slow_device_is_not_a_hung_one(void **state) {
    (void)state;
    sim_open(one_gpu);
    const sim_job *slow =
        sim_submit((sim_job){.milliseconds = 50000, .launch = SIM_DEVICE_TIMEOUT - 100});
    sim_pass(51000);
    assert_true(slow->ended && slow->job.error.code == SM_OK);
    assert_false(sm_scheduler_has_failed(sim_scheduler));
}

static void a_hung_launch_fails_its_device_while_other_jobs_succeed(void **state) {
    (void)state;
    sim_open(one_gpu);
    const sim_job *hung = sim_submit((sim_job){.milliseconds = 1 << 30});
    assert_true(crowd((sim_job){.milliseconds = 20}, 3, 2 * SIM_DEVICE_TIMEOUT, hung) > 10);
    assert_int_equal(hung->job.error.code, SM_DEVICE_FAULT);
    assert_in_range(hung->ended, SIM_DEVICE_TIMEOUT, SIM_DEVICE_TIMEOUT + 3 * SIM_PATROL);
    assert_true(sm_scheduler_has_failed(sim_scheduler));
    assert_int_equal(sim_submit((sim_job){0})->job.error.code, SM_NOT_READY);
}

static void a_hung_job_past_its_deadline_says_so(void **state) {
    (void)state;
    sim_open(one_gpu);
    const sim_job *hung = sim_submit((sim_job){.milliseconds = 1 << 30, .timeout = 1000});
    sim_pass(SIM_DEVICE_TIMEOUT + 3 * SIM_PATROL);
    assert_int_equal(hung->job.error.code, SM_DEADLINE);
}

static void a_launch_that_others_starve_gets_the_device(void **state) {
    (void)state;
    sim_open(one_gpu);
    const sim_job *humble = sim_submit((sim_job){.work = 1e12, .milliseconds = 99, .yields = true});
    crowd((sim_job){.milliseconds = 20}, 3, 2 * SIM_DEVICE_TIMEOUT, humble);
    assert_true(humble->ended > SIM_DEVICE_TIMEOUT / 2 && humble->job.error.code == SM_OK);
    assert_true(crowd((sim_job){.milliseconds = 20}, 3, 1000, NULL) > 10);
}

static void a_process_that_was_stopped_blames_no_device(void **state) {
    (void)state;
    sim_open(one_gpu);
    const sim_job *job = sim_submit((sim_job){.milliseconds = 500});
    sim_pass(200);
    sim_freeze(10 * SIM_DEVICE_TIMEOUT);
    sim_pass(400);
    assert_true(job->ended && !sm_scheduler_has_failed(sim_scheduler));
}

/* Turns */

/* Clients that each send a job like `kind` as soon as their last has ended. */
typedef struct {
    sim_job kind;
    int clients;
    int busy, longest; /* milliseconds that their jobs have had; that one has waited */
    int sent[64];
    const sim_job *jobs[64];
} party;

static party party_of(const sm_caller *caller, int clients, int milliseconds) {
    return (party){{.caller = caller, .work = 1e7 * milliseconds, .milliseconds = milliseconds},
                   .clients = clients};
}

static void send_jobs(party *p, int now) {
    for (int i = 0; i < p->clients; i++) {
        const sim_job *last = p->jobs[i];
        if (last && !last->ended)
            continue;
        p->busy += last ? last->ran : 0;
        p->longest = SM_MAX(p->longest, last ? now - p->sent[i] - last->ran : 0);
        p->jobs[i] = sim_submit(p->kind);
        p->sent[i] = now;
    }
}

static void compete(party *parties, int count, int milliseconds) {
    for (int now = 0; now < milliseconds; now++) {
        for (int i = 0; i < count; i++)
            send_jobs(&parties[i], now);
        sim_pass(1);
    }
}

static void assert_ratio(int a, int b, double ratio) {
    assert_in_range(a, 0.85 * ratio * b, 1.15 * ratio * b);
}

/* Few jobs wait only for a stream, many for a slot too, and large ones for memory. */
static void callers_share_by_cost_and_weight_however_many_jobs_they_send(void **state) {
    (void)state;
    static const struct {
        int clients, scale;
        size_t host;
    } cases[] = {{4, 1, 0}, {64, 1, 0}, {64, 1, 250}, {64, 60, 0}, {64, 60, 600}};
    for (int i = 0; i < SM_COUNT(cases); i++) {
        const int scale = cases[i].scale;
        party parties[] = {party_of(&ann, cases[i].clients, 20 * scale),
                           party_of(&bob, 16, 2 * scale), party_of(&cat, 24, 5 * scale)};
        for (int j = 0; j < SM_COUNT(parties); j++)
            parties[j].kind.host = cases[i].host;
        sim_open(one_gpu);
        compete(parties, SM_COUNT(parties), 5000 * scale);
        assert_ratio(parties[0].busy, parties[1].busy, 1);
        assert_ratio(parties[2].busy, parties[1].busy, 3);
        sim_close();
    }
}

static void a_quiet_caller_waits_for_one_job_of_a_flood(void **state) {
    (void)state;
    for (int devices = 1; devices <= 2; devices++) {
        sim_open((sim_machine){devices, 4, .host = 1000, .device = 800});
        party parties[] = {party_of(&ann, 64, 10), party_of(&bob, 1, 2)};
        compete(parties, 2, 2000);
        assert_in_range(parties[1].longest, 0, 12);
        assert_true(parties[0].longest > 60);
        sim_close();
    }
}

static void a_caller_alone_keeps_every_stream_busy(void **state) {
    (void)state;
    sim_open(two_gpus);
    party flood = party_of(&ann, 64, 5);
    compete(&flood, 1, 1000);
    assert_in_range(flood.busy, 4 * 990, 4 * 1000);
    assert_false(flood.jobs[0]->entry.yields);
}

static void neither_idleness_nor_work_on_an_idle_device_counts_later(void **state) {
    (void)state;
    sim_open(one_gpu);
    party parties[] = {party_of(&ann, 30, 5), party_of(&bob, 30, 5)};
    compete(parties, 1, 3000);
    parties[0].busy = 0;
    compete(parties, 2, 1000);
    assert_ratio(parties[0].busy, parties[1].busy, 1);
}

static void long_jobs_do_not_put_their_callers_quick_ones_in_debt(void **state) {
    (void)state;
    sim_open(one_gpu);
    party parties[] = {party_of(&ann, 30, 5), party_of(&bob, 8, 500), party_of(&bob, 1, 1)};
    compete(parties, 3, 3000);
    assert_true(parties[1].busy > 1000 && parties[2].busy > 100);
}

static void a_flood_gives_way_on_the_device_while_others_are_there(void **state) {
    (void)state;
    sim_open((sim_machine){1, 4, .host = 1000, .device = 800});
    party parties[] = {party_of(&ann, 20, 10), party_of(&bob, 1, 2)};
    compete(parties, 2, 200);
    assert_true(parties[0].jobs[0]->entry.yields && !parties[1].jobs[0]->entry.yields);
    compete(parties, 1, 3000);
    assert_false(parties[0].jobs[0]->entry.yields);
}

static void a_flood_leaves_half_the_streams_only_while_a_quiet_caller_is_there(void **state) {
    (void)state;
    sim_open((sim_machine){1, 8, .host = 1000, .device = 800});
    party flood = party_of(&ann, 64, 10);
    party beside_quiet[] = {flood, party_of(&bob, 1, 2)};
    compete(beside_quiet, 2, 2000);
    assert_ratio(beside_quiet[0].busy, 2000, 4);
    assert_in_range(beside_quiet[1].longest, 0, 10);

    party beside_busy[] = {beside_quiet[0], party_of(&cat, 64, 10)};
    compete(beside_busy, 2, 500);
    beside_busy[0].busy = beside_busy[1].busy = 0;
    compete(beside_busy, 2, 2000);
    assert_in_range(beside_busy[0].busy + beside_busy[1].busy, 8 * 1950, 8 * 2050);
}

static void a_light_caller_with_few_jobs_gets_no_more_than_its_share(void **state) {
    (void)state;
    static const sm_caller heavy = {.account = 4, .weight = 9};
    for (int clients = 1; clients <= 4; clients++) {
        for (int count = 2; count <= 3; count++) {
            sim_open(one_gpu);
            party parties[] = {party_of(&heavy, 32, 10), party_of(&bob, clients, 10),
                               party_of(&ann, 1, 1)};
            compete(parties, count, 4000);
            assert_ratio(parties[0].busy, parties[1].busy, 9);
            sim_close();
        }
    }
}

/* Nothing waits at times, and the light caller's debt is then forgiven. So it gets a little more.
 */
static void weights_count_however_short_the_queue(void **state) {
    (void)state;
    static const sm_caller heavy = {.account = 4, .weight = 9};
    for (int clients = 4; clients <= 12; clients++) {
        for (int light = 1; light <= 4; light++) {
            sim_open(one_gpu);
            party parties[] = {party_of(&heavy, clients, 10), party_of(&bob, light, 10)};
            compete(parties, 2, 3000);
            assert_in_range(parties[0].busy, 6 * parties[1].busy, 10 * parties[1].busy);
            sim_close();
        }
    }
}

/* Places */

static int take_all(sm_places *places, const sm_caller *caller, sm_place place) {
    int taken = 0;
    for (sm_error error; taken < 1000 && sm_places_take(places, caller, place, &error);)
        taken++;
    return taken;
}

static void floods_leave_places_for_a_newcomer(void **state) {
    (void)state;
    sm_places places = {100, .lock = PTHREAD_MUTEX_INITIALIZER};
    assert_int_equal(take_all(&places, &ann, SM_USUAL_PLACE), 100);
    assert_int_equal(take_all(&places, &ann, SM_SPARE_PLACE), 64);
    assert_int_equal(take_all(&places, &ann, SM_ANY_PLACE), 1000);
    assert_int_equal(take_all(&places, &bob, SM_USUAL_PLACE), 50);
    assert_int_equal(take_all(&places, &cat, SM_USUAL_PLACE), 25);
    for (int i = 0; i < 1164; i++)
        sm_places_free(&places, &ann);
    assert_int_equal(take_all(&places, &bob, SM_USUAL_PLACE), 38);
}

#define TEST(name) cmocka_unit_test_teardown(name, clean_up)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(jobs_start_in_the_order_of_arrival),
        TEST(devices_share_the_jobs),
        TEST(a_large_job_is_not_starved),
        TEST(brief_jobs_pass_one_that_waits_for_a_low_priority_job),
        TEST(a_full_device_does_not_hold_up_another),
        TEST(low_priority_jobs_leave_the_last_stream_free),
        TEST(a_waiting_job_ends_at_its_deadline),
        TEST(what_can_never_fit_is_refused_at_once),
        TEST(an_integrated_gpu_draws_on_the_hosts_memory),
        TEST(a_longer_reply_than_planned_needs_room),
        TEST(random_traffic_stays_within_memory_and_all_of_it_ends),
        TEST(a_slow_device_is_not_a_hung_one),
        TEST(a_hung_launch_fails_its_device_while_other_jobs_succeed),
        TEST(a_hung_job_past_its_deadline_says_so),
        TEST(a_launch_that_others_starve_gets_the_device),
        TEST(a_process_that_was_stopped_blames_no_device),
        TEST(callers_share_by_cost_and_weight_however_many_jobs_they_send),
        TEST(a_quiet_caller_waits_for_one_job_of_a_flood),
        TEST(a_caller_alone_keeps_every_stream_busy),
        TEST(neither_idleness_nor_work_on_an_idle_device_counts_later),
        TEST(long_jobs_do_not_put_their_callers_quick_ones_in_debt),
        TEST(a_flood_gives_way_on_the_device_while_others_are_there),
        TEST(a_flood_leaves_half_the_streams_only_while_a_quiet_caller_is_there),
        TEST(a_light_caller_with_few_jobs_gets_no_more_than_its_share),
        TEST(weights_count_however_short_the_queue),
        TEST(floods_leave_places_for_a_newcomer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
