/* The device that a rank computes on. */
#ifndef TOPK_JOB_DEVICE_H
#define TOPK_JOB_DEVICE_H

#include "options.h"
#include "team.h"

enum { DEVICE_NAME_SIZE = 256 };

typedef struct job_device {
  const topk_backend *backend;
  int ordinal;
  char name[DEVICE_NAME_SIZE];
  int threads; /* that the rank may use */
} job_device;

job_device device_cpu(void);

/* Collective. Gives each rank the device that --device asks for, and starts it. */
bool device_choose(job_device *device, const job_options *options, const job_team *team,
                   job_fault *fault);

/* A context for the calling thread alone, with a stream of its own. Destroy it even on failure. */
bool device_open_context(const job_device *device, topk_context **context, job_fault *fault);

#endif
