#include "capture.h"

#include <algorithm>

#include "graphs.h"

namespace cubinkit {

struct Capture {
  enum Mode { kGlobal, kThreadLocal, kRelaxed } mode;
  std::shared_ptr<Graph> graph;
  bool owns_graph;
  std::vector<Stream*> streams;  // the first is the one where it began
  std::thread::id thread = std::this_thread::get_id();
  uint64_t id = unique_id();
  bool spoilt = false;
  // What cuStreamGetCaptureInfo last gave for each stream.
  std::map<Stream*, std::pair<std::vector<Node*>, std::vector<uint64_t>>> answers = {};
};

namespace {

enum Status { kNotCapturing, kActive, kInvalidated };
constexpr unsigned kReplaceDependencies = 1;

struct Captures : std::set<std::shared_ptr<Capture>> {};
std::atomic<int> capture_count = 0;  // spares other programs the lock
thread_local Capture::Mode thread_mode = Capture::kGlobal;

template <class F>
void fail_captures_if(Result code, F is_affected) {
  if (!capture_count) return;
  std::lock_guard hold(graph_lock());
  bool any = false;
  for (auto& each : immortal<Captures>())
    if (is_affected(*each)) any = each->spoilt = true;
  require(!any, code);
}

bool blocks_legacy(const Capture& capture, const Stream& legacy) {
  return legacy.order == Timeline::kLegacy && std::ranges::any_of(capture.streams, [&](Stream* it) {
           return &it->home == &legacy.home && it->order == Timeline::kBlocking;
         });
}

// Calls `record` if the stream is capturing.
template <class F>
bool if_capturing(Stream& stream, F record) {
  if (!capture_count) return false;
  std::lock_guard hold(graph_lock());
  fail_captures_if(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                   [&](Capture& it) { return blocks_legacy(it, stream); });
  if (!stream.capture) return false;
  require(!stream.capture->spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  record(*stream.capture);
  return true;
}

void extend(std::vector<Edge>& frontier, const std::vector<Edge>& more) {
  for (const Edge& each : more)
    if (!std::ranges::count(frontier, each.node, &Edge::node)) frontier.push_back(each);
}

bool is_joined(const Capture& capture) {
  std::set<Node*> behind;
  for (std::vector<Edge> open = capture.streams[0]->frontier; !open.empty();) {
    Node* node = open.back().node;
    open.pop_back();
    if (behind.insert(node).second) open.insert(open.end(), node->after.begin(), node->after.end());
  }
  return std::ranges::all_of(capture.streams, [&](Stream* it) {
    return std::ranges::all_of(it->frontier, [&](Edge each) { return behind.contains(each.node); });
  });
}

void close(std::shared_ptr<Capture> capture, bool keep_graph) {
  for (Stream* each : std::exchange(capture->streams, {}))
    each->capture = nullptr, each->frontier.clear();
  auto graph = std::move(capture->graph);
  graph->capturing = false;
  if (!keep_graph && capture->owns_graph) handles<Graph>().destroy(graph.get());
  immortal<Captures>().erase(capture), capture_count--;
}

void begin(Stream& stream, Graph* graph, const std::vector<Edge>& frontier, Capture::Mode mode) {
  require(unsigned(mode) <= Capture::kRelaxed, "the mode of capture is unknown");
  require(stream.order != Timeline::kLegacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          "the legacy default stream cannot be captured");
  require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
  auto target = handles<Graph>().share(graph ? graph : handles<Graph>().create());
  target->capturing = true;
  stream.capture = std::make_shared<Capture>(Capture{mode, target, !graph, {&stream}});
  stream.frontier = frontier;
  immortal<Captures>().insert(stream.capture), capture_count++;
}

template <class F>
Result with_capture_of(Stream* stream, F body) {
  return in_stream(stream, [&](Stream& it) {
    std::lock_guard hold(graph_lock());
    body(it);
  });
}

}  // namespace

std::recursive_mutex& graph_lock() { return immortal<std::recursive_mutex>(); }

bool capture(Stream& stream, const TaskPtr& task) {
  return if_capturing(
      stream, [&](Capture& it) { stream.frontier = {{it.graph->add(task, stream.frontier)}}; });
}

bool capture_place(Stream& stream, std::shared_ptr<Capture>& capture, std::vector<Edge>& frontier) {
  return if_capturing(stream,
                      [&](Capture&) { capture = stream.capture, frontier = stream.frontier; });
}

bool capture_wait(Stream& stream, bool recorded) {
  return if_capturing(stream, [&](Capture& it) {
    if (recorded) fail_capture(it, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  });
}

bool is_capturing(Stream& stream) {
  return if_capturing(stream, [](Capture&) {});
}

void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture,
                  const std::vector<Edge>& frontier) {
  std::lock_guard hold(graph_lock());
  require(capture->graph != nullptr, "the event was recorded in a capture that has ended");
  require(!capture->spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (stream.order == Timeline::kLegacy) fail_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (stream.capture && stream.capture != capture)
    stream.capture->spoilt = true, fail_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  if (!stream.capture) stream.capture = capture, capture->streams.push_back(&stream);
  extend(stream.frontier, frontier);
}

void leave_capture(Stream& stream) {
  std::lock_guard hold(graph_lock());
  if (!stream.capture) return;
  if (stream.capture->streams[0] == &stream) return close(stream.capture, false);
  std::erase(stream.capture->streams, &stream);
}

void invalidate_captures(Stream* stream) {
  std::lock_guard hold(graph_lock());
  for (auto& each : immortal<Captures>())
    each->spoilt |= stream ? each == stream->capture : each->thread == std::this_thread::get_id();
}

void abandon_captures(Context& context) {
  for (auto& each : Captures(immortal<Captures>()))
    if (std::ranges::any_of(each->streams, [&](Stream* it) { return it->belongs_to(context); }))
      close(each, false);
}

void fail_capture(Capture& capture, Result code) {
  std::lock_guard hold(graph_lock());
  capture.spoilt = true;
  throw Failure{code};
}

void require_not_capturing(Stream& stream) {
  if_capturing(stream,
               [](Capture& it) { fail_capture(it, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); });
}

void require_no_capture(Context& context) {
  fail_captures_if(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                   [&](Capture& it) { return it.streams[0]->belongs_to(context); });
}

void require_safe_mode() {
  fail_captures_if(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [](Capture& it) {
    auto laxest =
        it.thread == std::this_thread::get_id() ? Capture::kThreadLocal : Capture::kGlobal;
    return std::max(it.mode, thread_mode) <= laxest;
  });
}

ENTRY(cuThreadExchangeStreamCaptureMode, 10010, Capture::Mode* mode) {
  return guarded([&] {
    require(unsigned(out(mode)) <= Capture::kRelaxed, "the mode of capture is unknown"),
        std::swap(*mode, thread_mode);
  });
}

STREAM_ENTRY(cuStreamBeginCapture_v2, 10010, Stream* stream, Capture::Mode mode) {
  return with_capture_of(stream, [&](Stream& it) { begin(it, nullptr, {}, mode); });
}
STREAM_ENTRY(cuStreamBeginCapture, 10000, Stream* stream) {
  return cuStreamBeginCapture_v2(stream, Capture::kGlobal);
}

STREAM_ENTRY(cuStreamBeginCaptureToGraph, 12030, Stream* stream, Graph* graph, Node* const* nodes,
             const uint64_t* data, size_t count, Capture::Mode mode) {
  return with_capture_of(stream, [&](Stream& it) {
    require(!handles<Graph>().get(graph).capturing, CUDA_ERROR_ILLEGAL_STATE,
            "a stream is capturing into that graph already");
    begin(it, graph, graph->edges_from(nodes, data, count), mode);
  });
}

STREAM_ENTRY(cuStreamEndCapture, 10000, Stream* stream, Graph** graph) {
  return with_capture_of(stream, [&](Stream& it) {
    auto capture = it.capture;
    out_if_given(graph, nullptr);
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->streams[0] != &it) fail_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    require(capture->mode == Capture::kRelaxed || capture->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    Result result = capture->spoilt       ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                    : is_joined(*capture) ? CUDA_SUCCESS
                                          : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (!result) out_if_given(graph, capture->graph.get());
    close(capture, graph && !result), require(!result, result);
  });
}

STREAM_ENTRY(cuStreamGetCaptureInfo_v3, 12030, Stream* stream, int* status, uint64_t* id,
             Graph** graph, Node*** nodes, uint64_t** data, size_t* count) {
  return with_capture_of(stream, [&](Stream& it) {
    for (auto& each : immortal<Captures>())
      require(!blocks_legacy(*each, it), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    out(status) = !it.capture ? kNotCapturing : it.capture->spoilt ? kInvalidated : kActive;
    if (*status != kActive) return;
    out_if_given(id, it.capture->id), out_if_given(graph, it.capture->graph.get());
    out_if_given(count, it.frontier.size());
    if (!nodes) return;
    auto& [listed, details] = it.capture->answers[&it];
    listed.clear(), details.clear();
    for (auto [node, detail] : it.frontier)
      require(data || !detail, CUDA_ERROR_LOSSY_QUERY), listed.push_back(node),
          details.push_back(detail);
    *nodes = listed.data(), out_if_given(data, details.data());
  });
}
STREAM_ENTRY(cuStreamGetCaptureInfo_v2, 11030, Stream* stream, int* status, uint64_t* id,
             Graph** graph, Node*** nodes, size_t* count) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}
STREAM_ENTRY(cuStreamGetCaptureInfo, 10010, Stream* stream, int* status, uint64_t* id) {
  return cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}
STREAM_ENTRY(cuStreamIsCapturing, 10000, Stream* stream, int* status) {
  return cuStreamGetCaptureInfo(stream, status, nullptr);
}

STREAM_ENTRY(cuStreamUpdateCaptureDependencies_v2, 12030, Stream* stream, Node* const* nodes,
             const uint64_t* data, size_t count, unsigned flags) {
  return with_capture_of(stream, [&](Stream& it) {
    require(flags <= kReplaceDependencies, "the flags are unknown"),
        require(is_capturing(it), CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    auto edges = it.capture->graph->edges_from(nodes, data, count);
    if (flags) it.frontier.clear();
    extend(it.frontier, edges);
  });
}
STREAM_ENTRY(cuStreamUpdateCaptureDependencies, 11030, Stream* stream, Node* const* nodes,
             size_t count, unsigned flags) {
  return cuStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}

}  // namespace cubinkit
