/* The signals that ask a job to save its progress and stop. */
#ifndef TOPK_RUN_SIGNALS_H
#define TOPK_RUN_SIGNALS_H

#include <stdbool.h>

/* Keeps SIGUSR1 and SIGTERM pending until signals_catch. */
void signals_hold(void);

/* Also turns a file-size limit and a closed pipe into plain write errors. */
void signals_catch(void);

bool signals_ask_to_stop(void);

#endif
