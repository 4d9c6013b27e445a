// A host that forks while it has an evaluator open.

#define _GNU_SOURCE
#include <cosmo_eval.h>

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

// Has a provider echo a text that no run has seen, and expects `refusal` or
// else the text.
static void echo(cosmo_eval_evaluator *evaluator, int round,
                 const char *refusal) {
  char request[512];
  char output[64];
  (void)snprintf(
      request, sizeof request,
      "{\"headers\": [\"<string>\"], \"serializedInput\": \"%d-%d\", "
      "\"generatedEntrySource\": \"auto cosmo_eval_entry(std::string_view "
      "text) { return std::string(text); }\"}",
      getpid(), round);
  (void)snprintf(output, sizeof output, "\"serializedOutput\":\"%d-%d\"",
                 getpid(), round);
  char *result = cosmo_eval_evaluate(evaluator, request);
  require(strstr(result, refusal ? refusal : output) != NULL, result);
  cosmo_eval_free(result);
}

int main(void) {
  alarm(300);
  cosmo_eval_evaluator *inherited = cosmo_eval_open(NULL, NULL);
  echo(inherited, 0, NULL);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    for (int round = 1; round < 100; round++)
      echo(inherited, round, "opened by another process");
    cosmo_eval_evaluator *own = cosmo_eval_open(NULL, NULL);
    echo(own, 0, NULL);
    cosmo_eval_close(inherited);
    cosmo_eval_close(own);
    return 0;
  }
  for (int round = 1; round < 100; round++)
    echo(inherited, round, NULL);
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0, "the child");
  echo(inherited, 100, NULL);
  cosmo_eval_close(inherited);
  return 0;
}
