// Exercises the C API from C, in the example package.

#define _GNU_SOURCE
#include <cosmo_eval.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(int holds, const char *what) {
  if (!holds) {
    (void)fprintf(stderr, "failed: %s\n", what);
    exit(1);
  }
}

static void expect(char *text, const char *part) {
  require(text != NULL, part);
  require(strstr(text, part) != NULL, text);
  cosmo_eval_free(text);
}

static void *cancel_soon(void *token) {
  usleep(300000);
  cosmo_eval_token_cancel(token);
  return NULL;
}

static int handlers(void) {
  int count = 0;
  for (int number = 1; number < 32; number++) {
    struct sigaction action;
    count += sigaction(number, NULL, &action) == 0 && action.sa_handler;
  }
  return count;
}

int main(void) {
  const int handlers_before = handlers();
  char *const *const environment_before = environ;
  char *error = NULL;
  require(!cosmo_eval_open("{\"job\": 1}", &error), "refuses bad options");
  expect(error, "`jobs`");
  require(!cosmo_eval_open("\xff", NULL), "refuses bad text");
  expect(cosmo_eval_evaluate(NULL, "{}"), "the evaluator is null");
  expect(cosmo_eval_warm(NULL, NULL, NULL), "the evaluator is null");

  cosmo_eval_evaluator *evaluator = cosmo_eval_open(NULL, &error);
  require(evaluator && !error, "opens");
  expect(cosmo_eval_evaluate(evaluator, NULL), "request_json is null");
  expect(cosmo_eval_evaluate(evaluator, "\"\xff\""), "not UTF-8");
  expect(cosmo_eval_evaluate(evaluator, "{"), "cosmo.eval.invalid-request");
  expect(cosmo_eval_providers(evaluator, NULL), "example.answer");
  expect(cosmo_eval_warm(evaluator, "[\"nope\"]", NULL), "no context named");
  expect(cosmo_eval_warm(evaluator, "[\"zlib\"]", NULL), "example.crc_table");
  expect(cosmo_eval_evaluate(evaluator,
                             "{\"providerIdentity\": \"example.answer\", "
                             "\"purity\": \"rerun\"}"),
         "\"status\":\"succeeded\"");

  cosmo_eval_token *token = cosmo_eval_token_new();
  pthread_t thread;
  pthread_create(&thread, NULL, cancel_soon, token);
  expect(cosmo_eval_evaluate_cancellable(
             evaluator,
             "{\"generatedEntrySource\": \"void cosmo_eval_entry() { for "
             "(volatile int on = 1; on;) {} }\"}",
             token),
         "cosmo.eval.cancelled");
  pthread_join(thread, NULL);
  expect(cosmo_eval_warm(evaluator, NULL, token), "cosmo.eval.cancelled");
  cosmo_eval_token_free(token);
  cosmo_eval_close(evaluator);

  require(waitpid(-1, NULL, WNOHANG) < 0, "leaves no child");
  require(handlers() == handlers_before, "installs no signal handler");
  require(environ == environment_before, "leaves the environment");
  require(access("cosmo-eval.toml", F_OK) == 0, "stays in its folder");
  cosmo_eval_token_cancel(NULL);
  cosmo_eval_token_free(NULL);
  cosmo_eval_close(NULL);
  cosmo_eval_free(NULL);
  return 0;
}
