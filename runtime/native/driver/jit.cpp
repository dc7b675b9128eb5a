// Linking, and the logs of all calls that compile or link.
#include "jit.h"

#include <cstring>

#include "../loader/digest.h"
#include "../loader/module.h"
#include "../loader/translator.h"
#include "../record.h"

namespace cubinkit {
namespace {

enum Option { kWallTime = 2, kInfoLog, kInfoLogSize, kErrorLog, kErrorLogSize };
enum Input { kCubin, kPtx, kFatbin, kObject, kLibrary };

struct Link {
  JitLogs logs;
  LinkInputs given = {};
  std::string output = {};
};

Link& get(Link* link) { return handles<Link>().get(link); }

std::string ask(const std::string& data, Topic topic, const std::string& failed) {
  Inquiry it(std::make_shared<std::string>(data), digest(data),
             {topic, setting("CUBINKIT_DEVICE_ARCH")});
  Reply reply = without_kernel([&] { return it.ask().reply; });
  if (reply.problem)
    throw Failure{Result(reply.problem->status), failed + ": " + reply.problem->message};
  return reply.answer;
}

void add(Link& link, int type, std::string data, const char* name) {
  link.logs.record([&] {
    std::string failed = std::string("cannot link ") + (name && *name ? name : "an input");
    if (type < kCubin || type > kLibrary)
      throw Failure{CUDA_ERROR_NOT_SUPPORTED, failed + ": only PTX and machine code are supported"};
    if (type == kPtx) data.resize(strlen(data.c_str()));
    ask(data, Topic::kInput, failed);
    link.given.inputs.push_back(std::move(data));
  });
}

}  // namespace

JitLogs::JitLogs(unsigned count, const int* options, void** values) {
  for (unsigned i = 0; options && values && i < count; i++) {
    Log& log = options[i] <= kInfoLogSize ? info_ : error_;
    if (options[i] == kWallTime) time_ = &values[i];
    if (options[i] == kInfoLog || options[i] == kErrorLog)
      log.buffer = static_cast<char*>(values[i]);
    if (options[i] == kInfoLogSize || options[i] == kErrorLogSize)
      log.size = &values[i], log.room = reinterpret_cast<uintptr_t>(values[i]);
  }
}

void JitLogs::write(std::chrono::steady_clock::time_point start) {
  for (Log* log : {&info_, &error_}) {
    if (!log->buffer || !log->room) continue;
    snprintf(log->buffer, log->room, "%s", log->text.c_str());
    *log->size = reinterpret_cast<void*>(strlen(log->buffer));
  }
  std::chrono::duration<float, std::milli> spent = std::chrono::steady_clock::now() - start;
  if (float count = spent.count(); time_) memcpy(time_, &count, sizeof count);
}

std::string file_content(const char* path) {
  auto content = read_file(&out(path));
  if (!content) reject(std::string("cannot read ") + path, CUDA_ERROR_FILE_NOT_FOUND);
  return *content;
}

ENTRY(cuLinkCreate_v2, 6050, unsigned count, int* options, void** values, Link** link) {
  return in_context([&] {
    require(link);
    *link = handles<Link>().create(Link{JitLogs(count, options, values)});
  });
}

ENTRY(cuLinkAddData_v2, 6050, Link* link, int type, const char* data, size_t size,
      const char* name) {
  return guarded([&] {
    require(data && size);
    add(get(link), type, {data, size}, name);
  });
}

ENTRY(cuLinkAddFile_v2, 6050, Link* link, int type, const char* path) {
  return guarded([&] { add(get(link), type, file_content(path), path); });
}

SAME(cuLinkCreate, 5050, cuLinkCreate_v2);
SAME(cuLinkAddData, 5050, cuLinkAddData_v2);
SAME(cuLinkAddFile, 5050, cuLinkAddFile_v2);

ENTRY(cuLinkComplete, 5050, Link* link, const void** image, size_t* size) {
  return guarded([&] {
    get(link).logs.record([&] {
      link->output = ask(encode(link->given), Topic::kLink, "cannot link");
      out(image) = link->output.data(), out_if_given(size, link->output.size());
    });
  });
}

ENTRY(cuLinkDestroy, 5050, Link* link) {
  return guarded([&] { handles<Link>().destroy(link); });
}

}  // namespace cubinkit
