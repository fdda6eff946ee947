/* libsmalti: a client of the Smalti image-processing daemon. libsmalti(3) is the manual.
 *
 * Build a request, send it through a client, and read the reply. Errors gather in the reply: a
 * handle that could not be allocated is NULL, every function accepts that, and a mistake in
 * building a request is reported when it is sent. So one check, of smalti_reply_error, covers a
 * whole call.
 *
 * Strings are copied. A handle is for one thread at a time, and handles share nothing. */
#ifndef SMALTI_H
#define SMALTI_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define SMALTI_API __attribute__((visibility("default")))
#else
#define SMALTI_API
#endif

typedef struct smalti_client smalti_client;
typedef struct smalti_request smalti_request;
typedef struct smalti_reply smalti_reply;

/* The library's version, as MAJOR.MINOR.PATCH. */
SMALTI_API const char *smalti_version(void);

/* Clients. Each connects when it is first used, and keeps its connection. If a kept connection
 * closes before any reply, the request is sent again, so the server may get it twice. A job's
 * submission and a DELETE are not safe to repeat, and take a new connection instead. */

/* `url` is http://HOST:PORT, https://HOST:PORT, HOST:PORT or unix:PATH. NULL is the daemon's
 * default, http://127.0.0.1:8770. */
SMALTI_API smalti_client *smalti_client_new(const char *url);
SMALTI_API void smalti_client_free(smalti_client *client);

/* The API key, or NULL for none. */
SMALTI_API void smalti_client_set_key(smalti_client *client, const char *key);

/* A PEM file of the certificates to trust for https, or NULL for the system's. */
SMALTI_API void smalti_client_set_ca_file(smalti_client *client, const char *path);

/* The longest that one call may take, retries and polling included. 0, the default, is for ever. */
SMALTI_API void smalti_client_set_timeout(smalti_client *client, double seconds);

/* How long the pauses after one request's 503s may last in all, and how long an outage may last in
 * smalti_job_wait. 60 at first; 0 retries neither. */
SMALTI_API void smalti_client_set_patience(smalti_client *client, double seconds);

/* What a call is doing, and the unit of its progress. Later versions may add stages. */
enum {
    SMALTI_SENDING = 1,   /* bytes */
    SMALTI_WAITING = 2,   /* for the reply; no measure */
    SMALTI_RECEIVING = 3, /* bytes */
    SMALTI_RETRYING = 4,  /* seconds of the pause before a retry */
    SMALTI_RUNNING = 5    /* a job, from 0 to 1 */
};

/* Called on the calling thread, about once a second or more often. `total` is 0 where it is not
 * known. A result other than 0 ends the call with the code "interrupted". It must not use the
 * client. */
typedef int smalti_progress(void *context, int stage, double done, double total);
SMALTI_API void smalti_client_set_progress(smalti_client *client, smalti_progress *callback,
                                           void *context);

/* Requests. They belong to no client, and may be sent any number of times. */

/* Runs one operation, such as "erode". */
SMALTI_API smalti_request *smalti_request_op(const char *name);

/* Runs `steps`, a JSON array such as [{"op":"gray"},{"op":"erode","size":5}]. */
SMALTI_API smalti_request *smalti_request_pipeline(const char *steps);

/* Adds the request's inputs, which are images or archives, to a library, making it if need be. */
SMALTI_API smalti_request *smalti_request_tiles(const char *library);

/* Any route of the API, such as "DELETE" and "/v1/libraries/{name}/tiles/{id}". `first` and
 * `second` are escaped and take the places of the braces; they are NULL where there are none.
 * Only {+key} takes slashes. */
SMALTI_API smalti_request *smalti_request_route(const char *method, const char *path,
                                                const char *first, const char *second);

SMALTI_API void smalti_request_free(smalti_request *request);

/* Sets a parameter, in place of any earlier value. A NULL value unsets it. */
SMALTI_API void smalti_request_param(smalti_request *request, const char *name, const char *value);

/* Asks an operation or a pipeline for several pictures. `outputs` is a JSON array such as
 * [{"from":"small","format":"webp"},{"from":"large"}], or NULL for one picture again. */
SMALTI_API void smalti_request_outputs(smalti_request *request, const char *outputs);

/* Adds a regular file as an `input`: one that the operation declares, such as "image", "other" or,
 * any number of times, "tiles". In a pipeline it is any name, by which steps take the file. The
 * file is read piece by piece whenever the request is sent. `name` is what a tile will be called;
 * NULL is the last part of the path. */
SMALTI_API void smalti_request_file(smalti_request *request, const char *input, const char *path,
                                    const char *name);

/* Adds an input from memory. `data` is NOT copied, and must last until the request is last sent. */
SMALTI_API void smalti_request_bytes(smalti_request *request, const char *input, const void *data,
                                     size_t size, const char *name);

/* Calls. Each blocks, and returns a reply that the caller frees, whether it failed or not. */

SMALTI_API smalti_reply *smalti_send(smalti_client *client, const smalti_request *request);

/* Starts a POST as a job. The reply's value "id" names it. */
SMALTI_API smalti_reply *smalti_job_submit(smalti_client *client, const smalti_request *request);

/* The job's values "state" and "progress". This succeeds for a failed job too. */
SMALTI_API smalti_reply *smalti_job_status(smalti_client *client, const char *id);

/* The job's status once it has ended. Unless it is done, the reply has an error: the job's own.
 * Failed connections, 502s and 504s are retried within the patience. */
SMALTI_API smalti_reply *smalti_job_wait(smalti_client *client, const char *id);

/* The reply that smalti_send would have given. Its status is 409 until the job has ended. */
SMALTI_API smalti_reply *smalti_job_result(smalti_client *client, const char *id);

/* Cancels an unfinished job (status 200), or removes an ended one with its result (204). */
SMALTI_API smalti_reply *smalti_job_delete(smalti_client *client, const char *id);

/* Replies. What these return belongs to the reply, and lasts until that is freed. Text from the
 * server is as it came, so filter it before it goes to a terminal. */

SMALTI_API void smalti_reply_free(smalti_reply *reply);

/* NULL on success; else the cause, for a person. */
SMALTI_API const char *smalti_reply_error(const smalti_reply *reply);

/* "" on success; else a stable word for a program: the server's, or one that libsmalti(3) lists. */
SMALTI_API const char *smalti_reply_code(const smalti_reply *reply);

/* The HTTP status, or 0 if no whole reply came. */
SMALTI_API int smalti_reply_status(const smalti_reply *reply);

/* A header's value, or NULL. The case of `name` doesn't matter. */
SMALTI_API const char *smalti_reply_header(const smalti_reply *reply, const char *name);

/* The body, never NULL, with a zero byte after it that `size` doesn't count. `size` may be NULL. */
SMALTI_API const void *smalti_reply_body(const smalti_reply *reply, size_t *size);

/* The reply's JSON: its body, or the part that comes with several outputs. NULL for a picture or a
 * zip. */
SMALTI_API const char *smalti_reply_json(const smalti_reply *reply);

/* The name of a pipeline's input that nothing used, counting from 0; NULL after the last. */
SMALTI_API const char *smalti_reply_unused(smalti_reply *reply, size_t index);

/* A value in the reply's JSON, by a path such as "result.box.x" or "libraries.0.name": a string's
 * text, or anything else as JSON. NULL if it is null or absent. A picture's reply has the scalar
 * members of "result", and a pipeline's of "steps". Each call scans the body, so read long arrays
 * with a JSON library. */
SMALTI_API const char *smalti_reply_value(smalti_reply *reply, const char *path);

/* Writes the body of a successful reply to a file, whole or not at all. A pipe, a device or a
 * descriptor such as /dev/stdout is written directly. Returns 0, or -1 if the reply has an error,
 * which from then on may be that it could not be written. */
SMALTI_API int smalti_reply_save(smalti_reply *reply, const char *path);

/* Several outputs, in the order that they were asked for and counting from 0. Past the last, these
 * return NULL. With the format "zip" or "json" the reply is one file, and the count is 0. */

SMALTI_API size_t smalti_reply_output_count(const smalti_reply *reply);

/* An output's name, such as "small". */
SMALTI_API const char *smalti_reply_output_name(const smalti_reply *reply, size_t index);

/* An output's file name, such as "small.webp". It has no slash, backslash or control character, and
 * doesn't begin with a dot: a reply with such a name fails. */
SMALTI_API const char *smalti_reply_output_file(const smalti_reply *reply, size_t index);

/* An output's media type, such as "image/webp". */
SMALTI_API const char *smalti_reply_output_type(const smalti_reply *reply, size_t index);

/* An output's bytes, with no zero byte after them. `size` may be NULL. */
SMALTI_API const void *smalti_reply_output_body(const smalti_reply *reply, size_t index,
                                                size_t *size);

/* An output's "width", "height", "channels", "dtype" or "format", as text. */
SMALTI_API const char *smalti_reply_output_value(smalti_reply *reply, size_t index,
                                                 const char *path);

/* Writes one output as smalti_reply_save writes a body. */
SMALTI_API int smalti_reply_output_save(smalti_reply *reply, size_t index, const char *path);

/* Writes every output into `folder`, which is made if its parent exists. Each has its file name,
 * after `prefix` unless that is NULL, and replaces a regular file of that name. Nothing is written
 * if two have one name, or if a name is that of a link or a folder. Returns 0 or -1. */
SMALTI_API int smalti_reply_save_outputs(smalti_reply *reply, const char *folder,
                                         const char *prefix);

#ifdef __cplusplus
}
#endif

#endif
