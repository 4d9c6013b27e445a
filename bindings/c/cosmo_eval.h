/* Runs C++ at compile time for the Cosmo language.
 *
 * Text is UTF-8 and ends in NUL. Text that a function returns belongs to the
 * caller, who frees it with cosmo_eval_free. Every function may be called from
 * many threads at once, except that nothing may be closed or freed while a
 * call still uses it. */

#ifndef COSMO_EVAL_H
#define COSMO_EVAL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cosmo_eval_evaluator cosmo_eval_evaluator;
typedef struct cosmo_eval_token cosmo_eval_token;
typedef struct cosmo_eval_hooks cosmo_eval_hooks;
typedef struct cosmo_eval_value cosmo_eval_value;

/* Gets {"event", "subject"}. The text lasts until it returns. */
typedef void (*cosmo_eval_progress_callback)(void *data,
                                             const char *progress_json);

/* Gets the position of the request in the call's list, or 0, and a host query.
 * Returns the answer, which stays the caller's, and must last until the next
 * callback or the end of the call. It may use the evaluator itself. */
typedef const char *(*cosmo_eval_host_query_callback)(void *data,
                                                      size_t request,
                                                      const char *query_json);

/* `options_json` is NULL, or an object with any of "workingDirectory",
 * "configPath", "cacheDir", "jobs" and "helperPath". On failure it returns
 * NULL. Unless `error` is NULL, it gets the reason, or NULL on success. */
cosmo_eval_evaluator *cosmo_eval_open(const char *options_json, char **error);

/* Turns a request into a result, both as JSON. It never returns NULL: a null
 * argument or a malformed request gets a result that says so. */
char *cosmo_eval_evaluate(cosmo_eval_evaluator *evaluator,
                          const char *request_json);

/* The same, stopping promptly once `token`, which may be NULL, is cancelled. */
char *cosmo_eval_evaluate_cancellable(cosmo_eval_evaluator *evaluator,
                                      const char *request_json,
                                      cosmo_eval_token *token);

/* Builds the contexts in a JSON list of names, with their support libraries
 * and providers; for NULL or [], the whole package. Returns a report as JSON,
 * never NULL. `token` may be NULL. */
char *cosmo_eval_warm(cosmo_eval_evaluator *evaluator,
                      const char *contexts_json, cosmo_eval_token *token);

/* Hooks add a token and callbacks to a call. Callbacks run on the calling
 * thread, one at a time, and must return normally. NULL removes a hook. */
cosmo_eval_hooks *cosmo_eval_hooks_new(void);
void cosmo_eval_hooks_set_token(cosmo_eval_hooks *hooks,
                                cosmo_eval_token *token);
void cosmo_eval_hooks_on_progress(cosmo_eval_hooks *hooks,
                                  cosmo_eval_progress_callback callback,
                                  void *data);
void cosmo_eval_hooks_on_host_query(cosmo_eval_hooks *hooks,
                                    cosmo_eval_host_query_callback callback,
                                    void *data);

/* cosmo_eval_evaluate and cosmo_eval_warm, with hooks, which may be NULL. */
char *cosmo_eval_evaluate_with(cosmo_eval_evaluator *evaluator,
                               const char *request_json,
                               const cosmo_eval_hooks *hooks);
char *cosmo_eval_warm_with(cosmo_eval_evaluator *evaluator,
                           const char *contexts_json,
                           const cosmo_eval_hooks *hooks);

/* Evaluates a JSON list of requests in parallel, and returns the list of their
 * results. It fails, as cosmo_eval_open does, only if it is given no list. */
char *cosmo_eval_evaluate_many(cosmo_eval_evaluator *evaluator,
                               const char *requests_json,
                               const cosmo_eval_hooks *hooks, char **error);

/* The package's providers as a JSON list. Fails as cosmo_eval_open does. */
char *cosmo_eval_providers(cosmo_eval_evaluator *evaluator, char **error);

/* The functions from here to the token's are for a language that has texts as a
 * pointer and a size, and cannot read JSON. A value holds a result or an error.
 * One value serves one thread at a time, and any number of calls. */
cosmo_eval_value *cosmo_eval_value_new(void);

/* cosmo_eval_open. On failure, `error` gets the reason as a string. */
cosmo_eval_evaluator *cosmo_eval_open_sized(const char *options_json,
                                            size_t size,
                                            cosmo_eval_value *error);

/* cosmo_eval_evaluate, with the result put in `result`. */
void cosmo_eval_evaluate_sized(cosmo_eval_evaluator *evaluator,
                               const char *request_json, size_t size,
                               cosmo_eval_value *result);

/* Selects the part at a JSON Pointer, such as "/diagnostics/0/code", and
 * returns the size of its text: a string's own, and else its JSON. What is
 * absent or null has none. */
size_t cosmo_eval_value_select(cosmo_eval_value *value, const char *pointer,
                               size_t size);

/* The selected text, which does not end in NUL. It is the value's, and lasts
 * until the next call with that value. */
const char *cosmo_eval_value_text(const cosmo_eval_value *value);

/* The number of items in the list at a JSON Pointer, or 0. */
size_t cosmo_eval_value_count(const cosmo_eval_value *value,
                              const char *pointer, size_t size);

/* A token cancels every call that it is passed to, now or later. */
cosmo_eval_token *cosmo_eval_token_new(void);
void cosmo_eval_token_cancel(cosmo_eval_token *token);

/* These do nothing for NULL. Closing ends the evaluator's child processes. */
void cosmo_eval_token_free(cosmo_eval_token *token);
void cosmo_eval_hooks_free(cosmo_eval_hooks *hooks);
void cosmo_eval_value_free(cosmo_eval_value *value);
void cosmo_eval_free(char *text);
void cosmo_eval_close(cosmo_eval_evaluator *evaluator);

#ifdef __cplusplus
}
#endif

#endif
