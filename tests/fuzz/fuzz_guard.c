/* The headers that decide who is let in, and the settings that they are held against. The input is
 * a line for `cors_origins`, one for `allowed_hosts`, and one for each of `names`. */
#include <stdio.h>

#include "server/http/guard.h"
#include "tests/fuzz/fuzz.h"

#define KEY "0123456789abcdef"

static const sm_header_name names[] = {SM_HOST,         SM_ORIGIN,       SM_AUTHORIZATION,
                                       SM_FETCH_SITE,   SM_FETCH_DEST,   SM_REFERER,
                                       SM_ASKED_METHOD, SM_ASKED_HEADERS};
static sm_head head;

static bool is_let_in(const sm_settings *settings, sm_keys *keys, const char *method) {
    sm_service service = {.settings = settings,
                          .keys = keys,
                          .application = &(sm_application){.exposed_headers = ""}};
    sm_exchange exchange = {.service = &service, .method = method, .head = head};
    const bool in =
        !sm_meet_origin(&exchange) && sm_let_in(&exchange, &(sm_route){.access = SM_WRITES});
    REQUIRE(in == (exchange.reply.status == 0) && exchange.reply.status < 500);
    sm_reply_clear(&exchange.reply);
    return in;
}

static void knock(const sm_settings *settings) {
    sm_keys *keys = sm_keys_open();
    sm_error error;
    REQUIRE(keys && sm_keys_set(keys, KEY, &error));
    REQUIRE(!is_let_in(settings, keys, "POST") ||
            strstr(sm_head_value(&head, SM_AUTHORIZATION), KEY));
    is_let_in(settings, NULL, "OPTIONS");
    sm_keys_close(keys);
}

static void take_setting(char setting[SM_SETTING_TEXT], sm_bytes *rest) {
    char *line = fuzz_take_line(rest);
    snprintf(setting, SM_SETTING_TEXT, "%s", line);
    free(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sm_bytes rest = {data, size};
    sm_settings settings = {.allow_anonymous = size % 2};
    sm_error error = {0};
    take_setting(settings.cors_origins, &rest);
    take_setting(settings.allowed_hosts, &rest);
    for (int i = 0; i < SM_COUNT(names); i++)
        head.values[names[i]] = fuzz_take_line(&rest);
    if (sm_check_origins(&settings, &error))
        knock(&settings);
    else
        fuzz_check_refusal(&error);
    for (int i = 0; i < SM_COUNT(names); i++)
        free(head.values[names[i]]);
    return 0;
}
