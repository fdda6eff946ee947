/* check_libsmalti DAEMON-URL MOCK-URL PICTURE: the shared library's functions. test_libsmalti.py
 * starts both servers, and writes the mock's answers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "client/include/smalti.h"

static const char PIXELS[] = "P5 2 1 255\n\x01\x09";
static const char *daemon_url, *mock_url, *picture;

/* What a test holds. A reply lasts until the next is kept. */
static smalti_client *real, *mock;
static smalti_reply *reply;

static int open_clients(void **state) {
    (void)state;
    real = smalti_client_new(daemon_url);
    mock = smalti_client_new(mock_url);
    return !real || !mock;
}

static void keep(smalti_reply *next) {
    smalti_reply_free(reply);
    reply = next;
}

static int close_clients(void **state) {
    (void)state;
    keep(NULL);
    smalti_client_free(real);
    smalti_client_free(mock);
    return 0;
}

/* Frees the request, and checks the reply's code. */
static void expect(smalti_client *client, smalti_request *request, const char *code) {
    keep(smalti_send(client, request));
    smalti_request_free(request);
    assert_string_equal(smalti_reply_code(reply), code);
    assert_int_equal(smalti_reply_error(reply) != NULL, *code != '\0');
}

static void check_value(const char *path, const char *text) {
    const char *value = smalti_reply_value(reply, path);
    assert_string_equal(value ? value : "(none)", text ? text : "(none)");
}

static smalti_request *get(const char *path) {
    return smalti_request_route("GET", path, NULL, NULL);
}

static smalti_request *with_pixels(smalti_request *request, const char *input) {
    smalti_request_bytes(request, input, PIXELS, sizeof PIXELS - 1, NULL);
    return request;
}

static void runs_from_memory_and_again(void **state) {
    (void)state;
    size_t size;
    smalti_request *request = with_pixels(smalti_request_op("absdiff"), "image");
    smalti_request_param(request, "value", "4");
    smalti_request_param(request, "format", "pnm");
    keep(smalti_send(real, request));
    const char *body = smalti_reply_body(reply, &size);
    assert_int_equal(smalti_reply_status(reply), 200);
    assert_memory_equal(body + size - 2, "\x03\x05", 3);
    assert_string_equal(smalti_reply_header(reply, "smalti-DEVICE"), "cpu");
    check_value("result.max", "5");

    smalti_request_param(request, "value", NULL);
    smalti_request_param(request, "format", "json");
    expect(real, with_pixels(request, "other"), "");
    check_value("result.changed", "0");
    check_value("result.psnr", NULL);
}

static void check_output(size_t index, const char *name, const char *file, const char *last_two) {
    size_t size;
    const char *body = smalti_reply_output_body(reply, index, &size);
    assert_string_equal(smalti_reply_output_name(reply, index), name);
    assert_string_equal(smalti_reply_output_file(reply, index), file);
    assert_string_equal(smalti_reply_output_type(reply, index), "image/x-portable-anymap");
    assert_string_equal(smalti_reply_output_value(reply, index, "width"), "2");
    assert_memory_equal(body, "P5", 2);
    assert_memory_equal(body + size - 2, last_two, 2);
}

static void check_two_outputs(void) {
    size_t size = 1;
    assert_int_equal(smalti_reply_output_count(reply), 2);
    check_output(0, "%22 \"é\"", "%22 \"é\".pnm", "\xfe\xf6");
    check_output(1, "d.pgm", "d.pgm", "\xfd\xed");
    assert_null(smalti_reply_output_name(reply, 2));
    assert_null(smalti_reply_output_value(reply, 2, "width"));
    assert_null(smalti_reply_output_body(reply, 2, &size));
    assert_int_equal(size, 0);
    check_value("result.box.width", "2");
    assert_memory_equal(smalti_reply_json(reply), "{\"steps\":", 9);
    assert_string_equal(smalti_reply_unused(reply, 0), "spare, \"é\"");
    assert_string_equal(smalti_reply_unused(reply, 1), "mask2");
    assert_null(smalti_reply_unused(reply, 2));
}

static smalti_request *graph(void) {
    smalti_request *request =
        smalti_request_pipeline("[{\"op\":\"invert\",\"image\":\"a "
                                "b\",\"as\":\"x\"},{\"op\":\"absdiff\",\"other\":\"a b\"}]");
    smalti_request_outputs(request,
                           "[{\"from\":\"x\",\"name\":\"%22 \\\"é\\\"\"},{\"name\":\"d.pgm\"}]");
    smalti_request_param(request, "format", "pnm");
    return with_pixels(with_pixels(with_pixels(request, "a b"), "spare, \"é\""), "mask2");
}

static void reads_several_outputs_at_once_and_from_a_job(void **state) {
    (void)state;
    smalti_request *request = graph();
    smalti_reply *job = smalti_job_submit(real, request);
    expect(real, request, "");
    check_two_outputs();
    keep(smalti_job_wait(real, smalti_reply_value(job, "id")));
    keep(smalti_job_result(real, smalti_reply_value(job, "id")));
    smalti_reply_free(job);
    check_two_outputs();
}

/* test_libsmalti.py looks at the files. */
static void saves_several_outputs(void **state) {
    (void)state;
    expect(real, graph(), "");
    assert_int_equal(smalti_reply_save_outputs(reply, "outputs", NULL), 0);
    assert_int_equal(smalti_reply_save_outputs(reply, "outputs/", "p-"), 0);
    assert_int_equal(smalti_reply_output_save(reply, 1, "outputs/one.pgm"), 0);
    assert_int_equal(smalti_reply_output_save(reply, 2, "outputs/none.pgm"), -1);
    assert_string_equal(smalti_reply_code(reply), "bad_argument");
    expect(real, graph(), "");
    assert_int_equal(smalti_reply_save_outputs(reply, "outputs", "../"), -1);

    smalti_request *request = graph();
    smalti_request_param(request, "format", "zip");
    expect(real, request, "");
    assert_null(smalti_reply_json(reply));
    assert_int_equal(smalti_reply_save_outputs(reply, "outputs", NULL), -1);
    assert_int_equal(smalti_reply_save_outputs(NULL, "outputs", NULL), -1);
    assert_int_equal(smalti_reply_output_save(NULL, 0, "outputs/none.pgm"), -1);
    assert_true(!smalti_reply_output_count(NULL) && !smalti_reply_output_file(NULL, 0) &&
                !smalti_reply_json(NULL) && !smalti_reply_unused(NULL, 0));
}

/* The mock gives ever more of a multipart reply, and then a 404. */
static void gives_no_output_of_parts_that_are_cut(void **state) {
    (void)state;
    int whole = 0;
    for (int cut = 0; smalti_reply_status(reply) != 404; cut++) {
        char path[32];
        snprintf(path, sizeof path, "/parts/%d", cut);
        smalti_request *request = get(path);
        keep(smalti_send(mock, request));
        smalti_request_free(request);
        assert_int_equal(smalti_reply_output_count(reply), !smalti_reply_error(reply));
        whole += !smalti_reply_error(reply);
    }
    assert_int_equal(whole, 3); /* the last line break may be missing */
}

static void runs_a_pipeline_on_a_file(void **state) {
    (void)state;
    smalti_request *request = smalti_request_pipeline("[{\"op\":\"gray\"},{\"op\":\"info\"}]");
    smalti_request_file(request, "image", picture, NULL);
    expect(real, request, "");
    check_value("steps.1.op", "info");
    check_value("image.channels", "1");
}

static void keeps_a_library(void **state) {
    (void)state;
    smalti_request *request = smalti_request_tiles("from C");
    smalti_request_file(request, "tiles", picture, "a/b.jpg");
    expect(real, with_pixels(request, "tiles"), "");
    check_value("added", "2");
    expect(real, smalti_request_route("GET", "/v1/libraries/{}/tiles", "from C", NULL), "");
    check_value("tiles.0.name", "a/b.jpg");
    expect(real, smalti_request_route("DELETE", "/v1/libraries/{}/tiles/{}", "from C", "2"), "");
    assert_int_equal(smalti_reply_status(reply), 204);
    assert_string_equal(smalti_reply_body(reply, NULL), "");
    expect(real, smalti_request_route("HEAD", "/v1/libraries/{name}", "from C", NULL), "");
}

static void runs_a_job(void **state) {
    (void)state;
    smalti_request *request = with_pixels(smalti_request_op("info"), "image");
    smalti_reply *entry = smalti_job_submit(real, request);
    const char *id = smalti_reply_value(entry, "id");
    smalti_request_free(request);
    assert_int_equal(smalti_reply_status(entry), 202);
    keep(smalti_job_wait(real, id));
    check_value("state", "done");
    keep(smalti_job_result(real, id));
    check_value("result.width", "2");
    keep(smalti_job_delete(real, id));
    assert_int_equal(smalti_reply_status(reply), 204);
    keep(smalti_job_status(real, id));
    assert_int_equal(smalti_reply_status(reply), 404);
    smalti_reply_free(entry);
}

static void hands_back_the_servers_error(void **state) {
    (void)state;
    smalti_request *request = with_pixels(smalti_request_op("erode"), "image");
    smalti_request_param(request, "size", "a&b=c +%");
    expect(real, request, "bad_parameter");
    assert_int_equal(smalti_reply_status(reply), 400);
    assert_non_null(strstr(smalti_reply_error(reply), "\"a&b=c +%\""));
    assert_int_equal(smalti_reply_save(reply, "never"), -1);
    assert_int_equal(access("never", F_OK), -1);
    expect(real, smalti_request_op("erode"), "missing_input");
}

static void reports_mistakes_when_sending(void **state) {
    (void)state;
    smalti_request *requests[] = {
        smalti_request_op(NULL),
        smalti_request_op(".."),
        smalti_request_tiles("a/b"),
        smalti_request_route("get", "/", NULL, NULL),
        smalti_request_route(NULL, "/", NULL, NULL),
        smalti_request_route("GET", "/", "spare", NULL),
        smalti_request_route("GET", "/{", "a", NULL),
        smalti_request_route("GET", "/{}/{}/{}", "a", "b"),
        get(NULL),
        get(".example/"),
        get("/a b"),
        get("/?a"),
        with_pixels(smalti_request_op("gray"), NULL),
    };
    for (size_t i = 0; i < sizeof requests / sizeof(smalti_request *); i++)
        expect(mock, requests[i], "bad_argument");
    assert_int_equal(smalti_reply_status(reply), 0);
    keep(smalti_job_wait(mock, NULL));
    assert_string_equal(smalti_reply_code(reply), "bad_argument");
}

static void takes_null_for_no_memory(void **state) {
    (void)state;
    smalti_client_set_key(NULL, "key");
    smalti_client_set_ca_file(NULL, "path");
    smalti_client_set_timeout(NULL, 1);
    smalti_client_set_patience(NULL, 1);
    smalti_client_set_progress(NULL, NULL, NULL);
    smalti_client_free(NULL);
    smalti_request_param(NULL, "a", "b");
    smalti_request_file(NULL, "image", "path", NULL);
    expect(NULL, get("/"), "no_memory");
    expect(mock, with_pixels(NULL, "image"), "no_memory");
    keep(NULL);
    assert_string_equal(smalti_reply_code(NULL), "no_memory");
    assert_null(smalti_reply_header(NULL, "a"));
    assert_int_equal(smalti_reply_save(NULL, "never"), -1);
    check_value("a", NULL);
}

static void finds_values(void **state) {
    (void)state;
    static const char *const absent[] = {"b",     "a.none", "a.b.3",  "a.b.1.0",
                                         "a.b.x", "a..b",   "last.0", "a.b.-1"};
    expect(mock, get("/document"), "");
    check_value("a.b.0", "10");
    check_value("a.b.1", "[]");
    check_value("a.b.2.c", "true");
    check_value("decoy.1.a", "\"]");
    check_value("last", "-1.5e3");
    check_value("text", "tab\t\"q\"\\/ é € 😀 \uFFFD \uFFFD u12");
    for (size_t i = 0; i < sizeof absent / sizeof *absent; i++)
        check_value(absent[i], NULL);
    assert_string_equal(smalti_reply_header(reply, "X-Empty"), "");
}

static void stays_within_json_that_is_cut(void **state) {
    (void)state;
    size_t size;
    expect(mock, get("/document"), "");
    smalti_reply_body(reply, &size);
    for (size_t cut = 0; cut < size - strlen("-1.5e3 } "); cut++) {
        char path[32];
        snprintf(path, sizeof path, "/cut/%zu", cut);
        expect(mock, get(path), "");
        check_value("last", NULL);
        check_value("a.b.9", NULL);
        check_value("", NULL);
    }
}

static void gives_nothing_of_a_broken_reply(void **state) {
    (void)state;
    expect(mock, get("/broken"), "connection_lost");
    assert_int_equal(smalti_reply_status(reply), 0);
    assert_string_equal(smalti_reply_body(reply, NULL), "");
    expect(mock, get("/document"), "");
    assert_int_equal(smalti_reply_save(reply, "nowhere/file"), -1);
    assert_string_equal(smalti_reply_code(reply), "cannot_write");
}

typedef struct {
    int stop_at;
    double totals[SMALTI_RUNNING + 1];
} cancel;

static int on_progress(void *context, int stage, double done, double total) {
    cancel *w = context;
    assert_true(done >= 0 && (total == 0 || done <= total));
    w->totals[stage] = total;
    return stage == w->stop_at;
}

static void reports_progress_and_can_be_stopped(void **state) {
    (void)state;
    cancel w = {0};
    size_t size;
    smalti_client_set_progress(real, on_progress, &w);
    smalti_client_set_progress(mock, on_progress, &w);
    expect(real, with_pixels(smalti_request_op("gray"), "image"), "");
    smalti_reply_body(reply, &size);
    assert_int_equal(w.totals[SMALTI_RECEIVING], size);
    w.stop_at = SMALTI_SENDING;
    expect(real, with_pixels(smalti_request_op("gray"), "image"), "interrupted");
    w.stop_at = SMALTI_RETRYING;
    expect(mock, get("/busy"), "interrupted");
    assert_int_equal(w.totals[SMALTI_RETRYING], 30);
    w.stop_at = SMALTI_RUNNING;
    keep(smalti_job_wait(mock, "j1"));
    assert_string_equal(smalti_reply_code(reply), "interrupted");
}

static int shrink_file(void *path, int stage, double done, double total) {
    (void)stage, (void)done, (void)total;
    return truncate(path, 1);
}

static void notices_a_file_that_shrinks(void **state) {
    (void)state;
    char path[] = "shrinking";
    expect(mock, get("/document"), "");
    assert_int_equal(smalti_reply_save(reply, path), 0);
    assert_int_equal(truncate(path, 8 << 20), 0);
    smalti_client_set_progress(real, shrink_file, path);
    smalti_request *request = smalti_request_op("gray");
    smalti_request_file(request, "image", path, NULL);
    expect(real, request, "cannot_read");
}

static void does_not_wait_past_the_timeout(void **state) {
    (void)state;
    smalti_client_set_timeout(mock, 29);
    expect(mock, get("/busy"), "queue_full");
    assert_int_equal(smalti_reply_status(reply), 503);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_clients, close_clients)

int main(int argc, char **argv) {
    static const struct CMUnitTest tests[] = {
        TEST(runs_from_memory_and_again),
        TEST(runs_a_pipeline_on_a_file),
        TEST(reads_several_outputs_at_once_and_from_a_job),
        TEST(saves_several_outputs),
        TEST(gives_no_output_of_parts_that_are_cut),
        TEST(keeps_a_library),
        TEST(runs_a_job),
        TEST(hands_back_the_servers_error),
        TEST(reports_mistakes_when_sending),
        TEST(takes_null_for_no_memory),
        TEST(finds_values),
        TEST(stays_within_json_that_is_cut),
        TEST(gives_nothing_of_a_broken_reply),
        TEST(reports_progress_and_can_be_stopped),
        TEST(notices_a_file_that_shrinks),
        TEST(does_not_wait_past_the_timeout),
    };
    if (argc != 4)
        return 2;
    daemon_url = argv[1];
    mock_url = argv[2];
    picture = argv[3];
    return cmocka_run_group_tests(tests, NULL, NULL);
}
