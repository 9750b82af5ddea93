// A stand-in for libcuda.so.1. Device memory is host memory, zeroed; copies and fills happen at
// once; kernels are logged and not run. It is strict about contexts, bounds and graph capture,
// and proves nothing about a kernel. fake_driver.py sets it up and reads its log.
#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "fake_image.hpp"

using Operation = std::function<void()>;
// How many of each stream's operations come before a point in a capture.
using Clock = std::map<CUstream, int>;

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  std::vector<Operation> operations;
  std::set<CUstream> streams;
  bool invalidated = false;
};

struct CUctx_st {
  int ordinal;
};
struct CUfunc_st : KernelInfo {
  std::string name;
  CUcontext context;
  int max_dynamic_shared;
  int arch;
};
struct CUmod_st {
  std::map<std::string, CUfunc_st> functions;
};
struct CUstream_st {
  CUcontext context;
  std::shared_ptr<Capture> capture;
  Clock clock;
};
struct CUevent_st {
  CUstream stream;
  std::weak_ptr<Capture> capture;
  Clock clock;
  std::chrono::steady_clock::time_point time;
};
struct CUgraph_st {
  std::vector<Operation> operations;
};
struct CUgraphExec_st : CUgraph_st {};

namespace {

long setting(const char* name) {
  const char* value = std::getenv(("FAKE_CUDA_" + std::string(name)).c_str());
  return value ? std::atol(value) : 0;
}

int shared_limit() {
  const long card = setting("CAPABILITY");
  return 1024 * (card == 80 ? 163 : card == 90 || card == 100 ? 227 : 99);
}

std::mutex mutex;
CUctx_st contexts[] = {{0}, {1}, {2}, {3}};
std::map<CUdeviceptr, size_t> allocations;
std::map<CUdeviceptr, int> ordinals;  // of each allocation
std::set<CUdeviceptr> managed;
size_t allocated = 0;
std::set<std::shared_ptr<Capture>> captures;
long kernels_run = 0;
bool faulted = false;
std::atomic<int> graph_launches_under_way = 0;
thread_local std::vector<CUcontext> context_stack = {nullptr};

void log(const std::string& line) {
  static FILE* file = std::fopen(std::getenv("FAKE_CUDA_LOG"), "a");
  std::fprintf(file, "%s\n", line.c_str());
  std::fflush(file);
}

void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw otherwise;
}

CUcontext current() {
  require(context_stack.back(), CUDA_ERROR_INVALID_CONTEXT);
  if (faulted) throw CUresult(setting("FAULT"));
  return context_stack.back();
}

bool is_default(CUstream stream) {
  return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

std::string number(CUstream stream) { return std::to_string(reinterpret_cast<uintptr_t>(stream)); }

char* host_address(CUdeviceptr address, size_t bytes) {
  auto after = allocations.upper_bound(address);
  require(after != allocations.begin());
  const auto [start, size] = *--after;
  require(address + bytes <= start + size);
  return reinterpret_cast<char*>(address);
}

// Fails, and spoils the captures, if there are any that `conflicts`.
template <class Predicate>
void refuse_during(Predicate conflicts) {
  bool refused = false;
  for (const auto& capture : captures) {
    if (conflicts(*capture)) refused = capture->invalidated = true;
  }
  require(!refused, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

// A call that a graph cannot hold.
void immediate(CUstream stream = nullptr) {
  current();
  refuse_during([&](const Capture& capture) {
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
           capture.thread == std::this_thread::get_id() || capture.streams.contains(stream);
  });
}

void enqueue(CUstream stream, Operation operation) {
  if (is_default(stream)) return operation();
  require(stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
  if (!stream->capture) return operation();
  stream->capture->operations.push_back(std::move(operation));
  ++stream->clock[stream];
}

template <class Word>
void set_memory(CUdeviceptr address, Word word, size_t count, CUstream stream) {
  require(address % sizeof(Word) == 0);
  enqueue(stream, [=] {
    std::fill_n(reinterpret_cast<Word*>(host_address(address, count * sizeof(Word))), count, word);
  });
}

std::string hex(const void* bytes, size_t size) {
  std::string text;
  for (size_t i = 0; i < size; ++i) {
    const auto byte = static_cast<const unsigned char*>(bytes)[i];
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  return text;
}

// Turns a function that throws a CUresult into a locked, logged entry point.
template <class Body, class... Arguments>
void* entry_point(const char* name, void (*)(Arguments...)) {
  static const std::string call = name;
  return reinterpret_cast<void*>(+[](Arguments... arguments) {
    const bool graph = call == "cuGraphLaunch";
    graph_launches_under_way += graph;
    if (graph || call == "cuLaunchKernel") {
      std::this_thread::sleep_for(std::chrono::milliseconds(setting("LAUNCH_DELAY_MS")));
    }
    const std::lock_guard lock(mutex);
    if (graph && --graph_launches_under_way) log("overlap " + call);
    try {
      Body{}(arguments...);
      if (call != "cuCtxGetCurrent") log("call " + call);
      return CUDA_SUCCESS;
    } catch (CUresult error) {
      log("failure " + call + " " + std::to_string(error));
      return error;
    }
  });
}

std::map<std::string, void*> entry_points;

struct Define {
  const char* name;

  template <class Body>
  bool operator=(Body body) const {
    return entry_points[name] = entry_point<Body>(name, +body);
  }
};

// `DEFINE(cuName)(parameters) { body };`
#define DEFINE(name) const bool defined_##name = Define{#name} = []

// The driver and its devices.

DEFINE(cuDriverGetVersion)(int* version) { *version = setting("VERSION"); };
DEFINE(cuInit)(unsigned) {
  require(!setting("INIT_ERROR"), CUresult(setting("INIT_ERROR")));
  require(setting("DEVICES"), CUDA_ERROR_NO_DEVICE);
};
DEFINE(cuGetErrorName)(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY     ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                : nullptr;
};
DEFINE(cuGetErrorString)(CUresult, const char** text) { *text = "from the fake driver"; };
DEFINE(cuDeviceGetCount)(int* count) { *count = setting("DEVICES"); };
DEFINE(cuDeviceGet)(CUdevice* device, int ordinal) {
  require(0 <= ordinal && ordinal < setting("DEVICES"), CUDA_ERROR_INVALID_DEVICE);
  *device = ordinal;
};
DEFINE(cuDeviceGetName)(char* name, int size, CUdevice) { std::snprintf(name, size, "Fake GPU"); };
DEFINE(cuDeviceGetAttribute)(int* value, CUdevice_attribute attribute, CUdevice) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, setting("CAPABILITY") / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, setting("CAPABILITY") % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, shared_limit()}};
  require(values.contains(attribute));
  *value = values.at(attribute);
};

// Contexts.

DEFINE(cuDevicePrimaryCtxRetain)(CUcontext* context, CUdevice i) { *context = &contexts[i]; };
DEFINE(cuCtxGetCurrent)(CUcontext* context) { *context = context_stack.back(); };
DEFINE(cuCtxSetCurrent)(CUcontext context) { context_stack.back() = context; };
DEFINE(cuCtxPushCurrent)(CUcontext context) { context_stack.push_back(context); };
DEFINE(cuCtxPopCurrent)(CUcontext* context) {
  require(context_stack.size() > 1, CUDA_ERROR_INVALID_CONTEXT);
  *context = context_stack.back();
  context_stack.pop_back();
};
DEFINE(cuCtxSynchronize)() {
  refuse_during([](const Capture& c) { return (*c.streams.begin())->context == current(); });
  current();
};

// Memory.

DEFINE(cuMemGetInfo)(size_t* free, size_t* total) {
  current();
  *total = setting("MEMORY");
  *free = *total - allocated;
};
void allocate(CUdeviceptr* address, size_t size) {
  immediate();
  require(size);
  require(size <= setting("MEMORY") - allocated, CUDA_ERROR_OUT_OF_MEMORY);
  *address = reinterpret_cast<CUdeviceptr>(std::calloc(size, 1));
  require(*address, CUDA_ERROR_OUT_OF_MEMORY);
  allocated += allocations[*address] = size;
  ordinals[*address] = current()->ordinal;
}
DEFINE(cuMemAlloc)(CUdeviceptr* address, size_t size) { allocate(address, size); };
DEFINE(cuMemAllocManaged)(CUdeviceptr* address, size_t size, unsigned) {
  allocate(address, size);
  managed.insert(*address);
};
DEFINE(cuPointerGetAttributes)(unsigned count, CUpointer_attribute* attributes, void** answers,
                               CUdeviceptr address) {
  const auto after = allocations.upper_bound(address);
  const auto found = after == allocations.begin() ? allocations.end() : std::prev(after);
  const bool known = found != allocations.end() && address < found->first + found->second;
  const std::map<CUpointer_attribute, int> values = {
      {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, known ? CU_MEMORYTYPE_DEVICE : 0},
      {CU_POINTER_ATTRIBUTE_IS_MANAGED, known && managed.contains(found->first)},
      {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, known ? ordinals.at(found->first) : CU_DEVICE_INVALID}};
  for (unsigned i = 0; i < count; ++i) *static_cast<int*>(answers[i]) = values.at(attributes[i]);
};
DEFINE(cuMemFree)(CUdeviceptr address) {
  immediate();
  require(allocations.contains(address));
  allocated -= allocations.extract(address).mapped();
  ordinals.erase(address);
  managed.erase(address);
  std::free(reinterpret_cast<void*>(address));
};
DEFINE(cuMemcpyHtoDAsync)(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  immediate(stream);
  enqueue(stream, [=] { std::memcpy(host_address(to, size), from, size); });
};
DEFINE(cuMemcpyDtoHAsync)(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  immediate(stream);
  enqueue(stream, [=] { std::memcpy(to, host_address(from, size), size); });
};
DEFINE(cuMemcpyDtoDAsync)(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  require(to + size <= from || from + size <= to);
  enqueue(stream, [=] { std::memcpy(host_address(to, size), host_address(from, size), size); });
};
DEFINE(cuMemsetD8Async)(CUdeviceptr to, uint8_t word, size_t count, CUstream stream) {
  set_memory(to, word, count, stream);
};
DEFINE(cuMemsetD16Async)(CUdeviceptr to, uint16_t word, size_t count, CUstream stream) {
  set_memory(to, word, count, stream);
};
DEFINE(cuMemsetD32Async)(CUdeviceptr to, uint32_t word, size_t count, CUstream stream) {
  set_memory(to, word, count, stream);
};

// Kernels.

DEFINE(cuModuleLoadData)(CUmodule* module, const void* bytes) {
  immediate();
  const Image image = read_image(static_cast<const char*>(bytes));
  require(image.runs_on(setting("CAPABILITY")), CUDA_ERROR_NO_BINARY_FOR_GPU);
  log("image " + std::string(image.is_ptx ? "compute_" : "sm_") + std::to_string(image.arch));
  *module = new CUmod_st;
  for (const auto& [name, info] : image.kernels) {
    (*module)->functions[name] = {info, name, current(), 48 * 1024 - info.static_shared,
                                  image.arch};
  }
};
DEFINE(cuModuleUnload)(CUmodule module) {
  immediate();
  delete module;
};
DEFINE(cuModuleGetFunction)(CUfunction* function, CUmodule module, const char* name) {
  require(module->functions.contains(name), CUDA_ERROR_NOT_FOUND);
  *function = &module->functions.at(name);
};
DEFINE(cuFuncGetParamInfo)(CUfunction function, size_t index, size_t* offset, size_t* size) {
  require(index < function->parameters.size());
  *offset = function->parameters[index].offset;
  *size = function->parameters[index].size;
};
DEFINE(cuFuncGetAttribute)(int* value, CUfunction_attribute attribute, CUfunction function) {
  if (attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION) {
    *value = function->arch;
    return;
  }
  const bool threads = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  require(threads || attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  *value = threads ? function->max_threads : function->static_shared;
};
DEFINE(cuFuncSetAttribute)(CUfunction function, CUfunction_attribute attribute, int value) {
  require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  require(value + function->static_shared <= shared_limit());
  function->max_dynamic_shared = value;
};
void launch(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
            unsigned bz, unsigned shared, CUstream stream, void** arguments) {
  require(function->context == current(), CUDA_ERROR_INVALID_HANDLE);
  require(gx && gy && gz && bx && by && bz && int(bx * by * bz) <= function->max_threads);
  require(int(shared) <= function->max_dynamic_shared);
  std::string line = "launch " + function->name;
  for (const unsigned number : {gx, gy, gz, bx, by, bz, shared}) {
    line += " " + std::to_string(number);
  }
  for (const auto& parameter : function->parameters) {
    line += " " + hex(*arguments++, parameter.size);
  }
  enqueue(stream, [line] {
    if (faulted) return;
    log(line);
    faulted = ++kernels_run == setting("FAULTY_LAUNCH");
  });
}
DEFINE(cuLaunchKernel)(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                       unsigned by, unsigned bz, unsigned shared, CUstream stream, void** arguments,
                       void**) {
  launch(function, gx, gy, gz, bx, by, bz, shared, stream, arguments);
};
DEFINE(cuLaunchKernelEx)(const CUlaunchConfig* c, CUfunction function, void** arguments, void**) {
  require(setting("CAPABILITY") >= 90 && c->numAttrs == 1);
  require(c->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  launch(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ,
         c->sharedMemBytes, c->hStream, arguments);
};

// Streams and events.

DEFINE(cuStreamCreate)(CUstream* stream, unsigned flags) {
  require(flags == CU_STREAM_NON_BLOCKING);
  *stream = new CUstream_st{current(), nullptr, {}};
};
DEFINE(cuStreamDestroy)(CUstream stream) {
  immediate(stream);
  delete stream;
};
DEFINE(cuStreamSynchronize)(CUstream stream) {
  immediate(stream);
  log("finish " + number(stream));
};
DEFINE(cuStreamIsCapturing)(CUstream stream, CUstreamCaptureStatus* status) {
  current();
  *status = stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
};
DEFINE(cuStreamWaitEvent)(CUstream stream, CUevent event, unsigned) {
  current();
  log("wait " + number(stream) + " " + number(event->stream));
  const auto capture = event->capture.lock();
  if (!capture) return;
  require(!stream->capture || stream->capture == capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  stream->capture = capture;
  capture->streams.insert(stream);
  for (const auto& [other, count] : event->clock) {
    stream->clock[other] = std::max(stream->clock[other], count);
  }
};
DEFINE(cuEventCreate)(CUevent* event, unsigned flags) {
  current();
  log(flags & CU_EVENT_BLOCKING_SYNC ? "event sleeping" : "event spinning");
  *event = new CUevent_st{};
};
DEFINE(cuEventDestroy)(CUevent event) {
  current();
  delete event;
};
DEFINE(cuEventRecord)(CUevent event, CUstream stream) {
  const CUstream_st state = is_default(stream) ? CUstream_st{current(), nullptr, {}} : *stream;
  require(state.context == current(), CUDA_ERROR_INVALID_HANDLE);
  *event = {stream, state.capture, state.clock, std::chrono::steady_clock::now()};
};
DEFINE(cuEventSynchronize)(CUevent) { immediate(); };
DEFINE(cuEventElapsedTime)(float* elapsed, CUevent start, CUevent end) {
  current();
  *elapsed = std::chrono::duration<float, std::milli>(end->time - start->time).count();
};

// Graphs.

DEFINE(cuStreamBeginCapture)(CUstream stream, CUstreamCaptureMode mode) {
  require(stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
  require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  stream->capture.reset(new Capture{mode, std::this_thread::get_id(), {}, {stream}});
  captures.insert(stream->capture);
};
DEFINE(cuStreamEndCapture)(CUstream stream, CUgraph* graph) {
  require(stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
  const auto capture = stream->capture;
  require(captures.erase(capture), CUDA_ERROR_ILLEGAL_STATE);
  size_t joined = 0;
  for (const auto& [other, count] : stream->clock) joined += count;
  for (const CUstream member : capture->streams) *member = {member->context, nullptr, {}};
  *graph = nullptr;
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(joined == capture->operations.size(), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  *graph = new CUgraph_st{capture->operations};
};
DEFINE(cuGraphInstantiateWithFlags)(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  current();
  *executable = new CUgraphExec_st{*graph};
};
DEFINE(cuGraphLaunch)(CUgraphExec executable, CUstream stream) {
  immediate(stream);
  require(stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
  for (const Operation& operation : executable->operations) operation();
};
DEFINE(cuGraphDestroy)(CUgraph graph) { delete graph; };
DEFINE(cuGraphExecDestroy)(CUgraphExec executable) {
  current();
  delete executable;
};

}  // namespace

// cuda.bindings finds every other function through this one.
extern "C" CUresult cuGetProcAddress_v2(const char* symbol, void** function, int, cuuint64_t,
                                        CUdriverProcAddressQueryResult* status) {
  const auto found = entry_points.find(symbol);
  *function = found == entry_points.end() ? nullptr : found->second;
  if (status) {
    *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

// Later versions of cuda.bindings ask the library for its version directly.
extern "C" CUresult cuDriverGetVersion(int* version) {
  *version = setting("VERSION");
  return CUDA_SUCCESS;
}
