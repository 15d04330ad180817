/* A stand-in for NVIDIA's management library. STAND_IN_GPU names the state of its card. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, NOT_LOADED = 9, LOST = 15, MISMATCH = 18 };
#define SLICE ((void *)16)
typedef unsigned long long u64;
struct process { unsigned pid; u64 bytes; unsigned gpu_instance, compute_instance; };

static int is(const char *state) {
    const char *now = getenv("STAND_IN_GPU");
    return now && !strcmp(now, state);
}
static int on_chip(void) { return is("shared-memory") || is("other-bus"); }
static int held_down(void) { return is("hot") || is("capped") || is("low-clocks"); }
static int working(void) { return is("healthy") || held_down() || is("narrow") || is("old-slot") || on_chip(); }

#define FIELD(name, type, value) \
    int nvmlDeviceGet##name(void *device, type *out) { \
        if (is("unsupported")) return NOT_SUPPORTED; \
        *out = (value); \
        return OK; \
    }

int nvmlInitWithFlags(unsigned flags) {
    while (is("hang")) sleep(1);
    return is("not-loaded") ? NOT_LOADED : is("mismatch") ? MISMATCH : OK;
}
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = (void *)8;
    return is("lost") ? LOST : OK;
}
int nvmlSystemGetDriverVersion(char *out, unsigned size) { strcpy(out, "550.127.05"); return OK; }
int nvmlSystemGetCudaDriverVersion(int *out) { *out = 12040; return OK; }
int nvmlDeviceGetName(void *device, char *out, unsigned size) {
    strcpy(out, is("garbled") ? "\xf8\x95" : "NVIDIA A100");
    return OK;
}
int nvmlDeviceGetUUID(void *device, char *out, unsigned size) {
    strcpy(out, device == SLICE ? "MIG-77aa0c2a-1111" : "GPU-5e1f0c2a-1111-2222-3333-444455556666");
    return OK;
}
int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    *major = 8, *minor = 0;
    return OK;
}
int nvmlDeviceGetMemoryInfo(void *device, u64 *out) { /* total, free, used */
    out[0] = 40ULL << 30, out[2] = is("full") ? 39ULL << 30 : 1ULL << 29, out[1] = out[0] - out[2];
    return is("unsupported") || is("shared-memory") ? NOT_SUPPORTED : OK;
}
int nvmlDeviceGetUtilizationRates(void *device, unsigned *out) {
    out[0] = out[1] = working() ? 99 : 0;
    return is("unsupported") || is("mig") ? NOT_SUPPORTED : OK;
}
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *out) {
    *count = working() || is("full");
    if (*count && !out) return 7; /* NVML_ERROR_INSUFFICIENT_SIZE */
    if (*count) *out = (struct process){.pid = 4242424, .bytes = 1 << 29};
    return is("unsupported") ? NOT_SUPPORTED : OK;
}
int nvmlDeviceGetMigMode(void *device, unsigned *now, unsigned *pending) {
    *now = *pending = is("mig");
    return is("unsupported") ? NOT_SUPPORTED : OK;
}
int nvmlDeviceGetMaxMigDeviceCount(void *device, unsigned *count) { *count = 7; return OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(void *device, unsigned index, void **slice) {
    *slice = SLICE;
    return index == 1 ? OK : NOT_FOUND;
}
int nvmlDeviceGetClockInfo(void *device, int kind, unsigned *out) {
    *out = !working() ? 210 : held_down() ? 705 : 1380;
    return OK;
}
int nvmlDeviceGetMaxClockInfo(void *device, int kind, unsigned *out) { *out = 1410; return OK; }
int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *out) { *out = is("hot") ? 88 : 55; return OK; }
/* Only the older name, as on a driver from before the call was renamed. */
FIELD(CurrentClocksThrottleReasons, u64, !working() ? 0x1 : is("hot") ? 0x20 : is("low-clocks") ? 0x2 : 0x4)
FIELD(EnforcedPowerLimit, unsigned, is("capped") ? 150000 : 400000)
FIELD(PowerManagementDefaultLimit, unsigned, 400000)
FIELD(CurrPcieLinkGeneration, unsigned, !working() || on_chip() ? 1 : is("old-slot") ? 3 : 4)
FIELD(CurrPcieLinkWidth, unsigned, on_chip() ? 1 : is("narrow") ? 2 : 16)
FIELD(BusType, unsigned, is("other-bus") ? 3 : 2)
FIELD(MaxPcieLinkGeneration, unsigned, is("old-slot") ? 3 : 4)
FIELD(GpuMaxPcieLinkGeneration, unsigned, 4)
FIELD(MaxPcieLinkWidth, unsigned, 16)
