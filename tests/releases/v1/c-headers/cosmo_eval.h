/* Runs C++ at compile time for the Cosmo language.
 *
 * Text is UTF-8 and ends in NUL. Text that a function returns belongs to the
 * caller, who frees it with cosmo_eval_free. Every function may be called from
 * many threads at once, except that nothing may be closed or freed while a
 * call still uses it. */

#ifndef COSMO_EVAL_H
#define COSMO_EVAL_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cosmo_eval_evaluator cosmo_eval_evaluator;
typedef struct cosmo_eval_token cosmo_eval_token;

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

/* The package's providers as a JSON list. Fails as cosmo_eval_open does. */
char *cosmo_eval_providers(cosmo_eval_evaluator *evaluator, char **error);

/* A token cancels every call that it is passed to, now or later. */
cosmo_eval_token *cosmo_eval_token_new(void);
void cosmo_eval_token_cancel(cosmo_eval_token *token);

/* These do nothing for NULL. Closing ends the evaluator's child processes. */
void cosmo_eval_token_free(cosmo_eval_token *token);
void cosmo_eval_free(char *text);
void cosmo_eval_close(cosmo_eval_evaluator *evaluator);

#ifdef __cplusplus
}
#endif

#endif
