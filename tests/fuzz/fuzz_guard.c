/* The headers that decide who is let in, and the settings that they are held against. The input is
 * a line for each of `names`. */
#include <stdio.h>

#include "server/http/guard.h"
#include "tests/fuzz/fuzz.h"

#define KEY "0123456789abcdef"

static const char *const names[] = {"cors_origins",
                                    "allowed_hosts",
                                    "Host",
                                    "Origin",
                                    "Authorization",
                                    "Sec-Fetch-Site",
                                    "Sec-Fetch-Dest",
                                    "Referer",
                                    "Access-Control-Request-Method",
                                    "Access-Control-Request-Headers"};
static char *values[SM_COUNT(names)];

/* Stands in for libmicrohttpd's. */
const char *sm_exchange_header(const sm_exchange *exchange, const char *name) {
    (void)exchange;
    for (int i = 0; i < SM_COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return values[i];
    return "";
}

static bool is_let_in(const sm_settings *settings, sm_keys *keys, const char *method) {
    sm_service service = {.settings = settings, .keys = keys};
    sm_exchange exchange = {.service = &service, .method = method};
    const bool in = !sm_meet_origin(&exchange) && sm_let_in(&exchange, SM_WRITES);
    REQUIRE(in == (exchange.reply.status == 0) && exchange.reply.status < 500);
    sm_reply_clear(&exchange.reply);
    return in;
}

static void knock(const sm_settings *settings) {
    sm_keys *keys = sm_keys_open();
    sm_error error;
    REQUIRE(keys && sm_keys_set(keys, KEY, &error));
    REQUIRE(!is_let_in(settings, keys, "POST") ||
            strstr(sm_exchange_header(NULL, "Authorization"), KEY));
    is_let_in(settings, NULL, "OPTIONS");
    sm_keys_close(keys);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sm_bytes rest = {data, size};
    sm_settings settings = {.allow_anonymous = size % 2};
    sm_error error = {0};
    for (int i = 0; i < SM_COUNT(names); i++)
        values[i] = fuzz_take_line(&rest);
    snprintf(settings.cors_origins, sizeof settings.cors_origins, "%s", values[0]);
    snprintf(settings.allowed_hosts, sizeof settings.allowed_hosts, "%s", values[1]);
    if (sm_check_origins(&settings, &error))
        knock(&settings);
    else
        fuzz_check_refusal(&error);
    for (int i = 0; i < SM_COUNT(names); i++)
        free(values[i]);
    return 0;
}
