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

/* A token cancels every call that it is passed to, now or later. */
cosmo_eval_token *cosmo_eval_token_new(void);
void cosmo_eval_token_cancel(cosmo_eval_token *token);

/* These do nothing for NULL. Closing ends the evaluator's child processes. */
void cosmo_eval_token_free(cosmo_eval_token *token);
void cosmo_eval_hooks_free(cosmo_eval_hooks *hooks);
void cosmo_eval_free(char *text);
void cosmo_eval_close(cosmo_eval_evaluator *evaluator);

#ifdef __cplusplus
}
#endif

#endif
