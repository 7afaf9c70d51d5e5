// NVTX's labels are for NVIDIA's profilers. With none attached, these do nothing there either.
#pragma once

typedef unsigned long long nvtxRangeId_t;

static inline void nvtxMarkA(const char* label) {}
static inline int nvtxRangePushA(const char* label) { return -2; }  // "no tool is attached"
static inline int nvtxRangePop(void) { return -2; }
static inline nvtxRangeId_t nvtxRangeStartA(const char* label) { return 0; }
static inline void nvtxRangeEnd(nvtxRangeId_t range) {}

#define nvtxMark nvtxMarkA
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
