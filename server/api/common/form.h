/* What a request says, as a list of named values, whichever way it was sent. */
#pragma once

#include "server/http/exchange.h"
#include "server/http/multipart.h"

struct json_t;

/* The items whose text is itself JSON. */
#define SM_STEPS "steps"
#define SM_OUTPUTS "outputs"

enum { SM_FORM_ITEMS = 4096, SM_FORM_TEXT = 1 << 17 };

typedef struct {
    char *name;
    char *filename; /* NULL unless a multipart part gave one */
    sm_bytes value; /* in the body, or in `owned` */
    void *owned;
    enum { SM_FROM_QUERY, SM_FROM_BODY, SM_FROM_PART, SM_FROM_JSON } origin;
    bool decoded; /* it was base64 in JSON, and is a file */
} sm_item;

/* All zero is an empty form. */
typedef struct {
    sm_item *items;
    int count, capacity;
    bool takes_any_file;           /* under a name that is no input's too, as a pipeline does */
    const sm_cancel_token *cancel; /* that ends the reading of a body, or NULL */
} sm_form;

/* Adds an item with a copy of `name` and a borrowed value. The pointer holds until the next. */
sm_item *sm_form_add(sm_form *form, const char *name, sm_bytes value, sm_error *error);

bool sm_form_add_part(void *form, const sm_part *part, sm_error *error);

/* Whether an item was sent in a body, and is named as an input or as tiles, or was decoded. */
bool sm_item_is_file(const sm_item *item);
bool sm_item_is_tiles(const sm_item *item);
bool sm_names_tiles(const char *name);

/* Whether an item is what a browser sends for a field that was left alone. */
bool sm_item_is_blank(const sm_item *item);

/* Gives an item a copy of its value with a zero after it. */
bool sm_item_own(sm_item *item, sm_error *error);

/* Gives an item a JSON value, as the text that a query would have for it. */
bool sm_item_from_json(sm_item *item, const struct json_t *value, sm_error *error);

void sm_form_clear(sm_form *form);

typedef enum { SM_RAW_BODY, SM_MULTIPART_BODY, SM_JSON_BODY } sm_body_kind;

/* `content_type` may be empty. An image is raw whatever it is called. */
sm_body_kind sm_body_kind_of(const char *content_type, sm_bytes body);

/* These add a body's items, which may borrow from it. */
bool sm_form_read_json(sm_form *form, sm_bytes body, sm_error *error);
bool sm_form_read(sm_form *form, const char *content_type, sm_bytes body, sm_error *error);

/* Adds the query's items, and gives the form the exchange's cancel token. */
bool sm_form_read_query(sm_form *form, const sm_exchange *exchange, sm_error *error);

/* Adds advice to an error that came of a body that curl -d has altered. */
void sm_explain_mangling(const sm_exchange *exchange, sm_error *error);

/* Parses the text of an item that is an array of 1 to `most` elements; or is NULL. An error gives
 * `what` those are, and the `example`. */
struct json_t *sm_parse_list(const char *name, const char *text, size_t most, const char *what,
                             const char *example, sm_error *error);
