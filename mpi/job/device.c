#include "device.h"

#include <stdio.h>

#include "say.h"

job_device device_cpu(void) { return (job_device){topk_cpu_backend(), TOPK_DEVICE_CPU, "cpu", 1}; }

static topk_status open_context(const job_device *device, topk_context **context) {
  *context = NULL;
  TOPK_TRY(device->backend->make_current(device->ordinal));
  TOPK_TRY(topk_open(context, device->backend, device->ordinal));
  return device->backend->use_own_stream(*context);
}

bool device_open_context(const job_device *device, topk_context **context, job_fault *fault) {
  const topk_status status = open_context(device, context);
  return succeeded(status, *context, fault);
}

/* Count is how many GPUs there are, and -1 if they cannot be counted. */
static bool start_gpu(job_device *device, int asked, int host_rank, int *count, job_fault *fault) {
  *device = (job_device){.backend = topk_cuda_backend()};
  if (!succeeded(device->backend->count_devices(count), NULL, fault)) {
    *count = -1;
    return false;
  }
  if (*count == 0)
    return FAIL(fault, "no GPU is visible, or topk was built without CUDA");
  if (asked >= *count)
    return FAIL(fault, "there is no cuda:%d among the %d visible", asked, *count);
  /* A scheduler may show each rank only its own GPU, as number 0. */
  device->ordinal = asked >= 0 ? asked : host_rank % *count;
  topk_context *context;
  const topk_status status = open_context(device, &context);
  /* The job has no buffers yet, so a lower --memory would not help. */
  const bool ok = status == TOPK_ERROR_MEMORY
                      ? FAIL(fault, "%s; run fewer processes on this GPU", topk_last_error(context))
                      : succeeded(status, context, fault);
  if (ok)
    snprintf(device->name, sizeof device->name, "%s", context->device_name);
  topk_destroy(context);
  return ok;
}

bool device_choose(job_device *device, const job_options *options, const job_team *team,
                   job_fault *fault) {
  const int asked = options->device;
  job_fault cause = {0};
  int count = 0;
  const bool has_gpu =
      asked != TOPK_DEVICE_CPU && start_gpu(device, asked, team->host_rank, &count, &cause);
  if (!has_gpu)
    *device = device_cpu();
  device->threads = options->threads ? options->threads : team->core_share;
  if (team_is_first(team, asked == TOPK_DEVICE_AUTO && !has_gpu && count != 0))
    say_warning("rank %d on %s runs on the CPU, because its GPU is unusable: %s", team->rank,
                team->host, cause.message.text);
  const bool ok =
      has_gpu || asked == TOPK_DEVICE_AUTO || asked == TOPK_DEVICE_CPU ||
      (fault->is_local = true,
       REFUSE(fault, "--device cuda: %s; --device auto falls back on the CPU", cause.message.text));
  return team_agree(team, ok, fault);
}
