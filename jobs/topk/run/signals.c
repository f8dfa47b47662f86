#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool is_asked;

static void note(int number) {
  (void)number;
  is_asked = true;
}

void signals_hold(void) {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGUSR1);
  sigaddset(&held, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &held, NULL);
}

void signals_catch(void) {
  struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
  sigemptyset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  /* A second Ctrl-C ends the rank at once. */
  action.sa_flags |= (int)SA_RESETHAND;
  sigaction(SIGINT, &action, NULL);
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGPIPE, SIG_IGN);
  /* All of them, since a parent's blocked signals are inherited too. */
  pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
}

bool signals_ask_to_stop(void) { return is_asked; }
