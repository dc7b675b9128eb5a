// The undocumented tables that the CUDA runtime and libraries get from cuGetExportTable.
//
// The first six, and the handshake, are described by ZLUDA (github.com/vosen/ZLUDA), and the
// others by Lupine (github.com/lupinemachines/lupine). docs/internals/core.md lists them.
#include <pthread.h>
#include <unistd.h>

#include <cstring>

#include "../driver/modules.h"
#include "../driver/streams.h"
#include "md2.h"

namespace cubinkit {
namespace {

constexpr size_t kMaxSlots = 100;
constexpr std::string_view kRuntimeId = "6bd5fb6c5bf4e74a8987d93912fd9df9";
constexpr std::string_view kHandshakeId = "d4082055bde6704b8d34ba123c66e1f2";
constexpr std::string_view kHandshakeKey = "146addae53a9a752aa0841360bf55a9f";
// A runtime asks three times, with its version plus 0, 1 and 2. The first two answers never change.
constexpr std::string_view kFixedAnswers[] = {"5c67cb031c184133e8d14c1faa83d38e",
                                              "5c67cb031c184118e8d14c1faa83d38e"};

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2)
    bytes += char(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16));
  return bytes;
}

template <size_t Index>
Result not_supported() {
  if (is_verbose())
    report("slot " + std::to_string(Index) + " of a private table is not supported");
  return CUDA_ERROR_NOT_SUPPORTED;
}

template <size_t... Indices>
std::vector<void*> empty_table(std::index_sequence<Indices...>) {
  return {reinterpret_cast<void*>(not_supported<Indices>)...};
}

Result acknowledge() { return CUDA_SUCCESS; }

Result get_primary_context(Context** context, int device) {
  return on_device(device, [&] { out(context) = primary_context(device); });
}

Result load_fatbin(const void* image, Module** module) { return load_lazily(module, image); }

Result get_current_context(Context** context) {
  return guarded([&] { out(context) = current_context_or_null(); });
}
Result get_context_id(Context* context, uint64_t* id) {
  return guarded([&] { out(id) = resolve(context).id; });
}
Result get_stream_id(Context*, Stream* stream, uint64_t* id) {
  return in_stream(stream, [&](Stream& it) { out(id) = it.id; });
}
Result get_stream_by_id(Context* context, uint64_t id, Stream** stream) {
  return guarded([&] { out(stream) = stream_with_id(resolve(context), id); });
}
Result check_context(Context*, uint32_t* problem, void**) {
  return guarded([&] { out(problem) = 0; });
}

// Flags that say which profiling callbacks are on: none.
template <size_t Count>
Result get_tool_flags(void** flags, size_t* count) {
  static uint64_t zeros[2048];
  return guarded([&] { out(flags) = zeros, out(count) = Count; });
}

template <class F>
Result with_attachments(Context* given, F use) {
  return guarded([&] {
    Context& context = resolve(given);
    std::lock_guard hold(context.lock);
    use(context.attachments);
  });
}

Result attach(Context* context, void* key, void* value,
              void (*destructor)(Context*, void*, void*)) {
  return with_attachments(context, [&](auto& all) { all[key] = {value, destructor}; });
}

Result detach(Context* context, void* key) {
  return with_attachments(context, [&](auto& all) { all.erase(key); });
}

Result get_attachment(void** value, Context* context, void* key) {
  return with_attachments(context, [&](auto& all) {
    auto found = all.find(key);
    require(found != all.end(), CUDA_ERROR_INVALID_HANDLE);
    out(value) = found->second.value;
  });
}

// Unlike the rest, this returns a count.
int visit_kernels(Context*, Module* module, void (*visit)(void*, Kernel*, Module*), void* user) {
  int count = 0;
  guarded([&] {
    for (auto& [name, kernel] : find_module(module).on_device(current_device()).kernels())
      visit(user, &kernel, module), count++;
  });
  return count;
}

Result handshake(uint32_t code, uint64_t time, char* answer);

struct Slot {
  template <class F>
  Slot(size_t index, F* function) : index(index), function(reinterpret_cast<void*>(function)) {}
  size_t index;
  void* function;
};

class Tables {
 public:
  Tables() {
    add(kRuntimeId, 13,
        {{1, load_lazily},
         {2, get_primary_context},
         {6, load_lazily},
         {7, acknowledge},
         {8, load_fatbin},
         {12, acknowledge}});
    add("a094798c2e742e7493f20800200c0a66", 7,
        {{2, get_tool_flags<1024>}, {6, get_tool_flags<14>}});
    add("42d85a8123f6cb478298f6e78a3aecdc", 4, {{2, get_current_context}});
    add("c693336e1121df11a8c368f355d89593", 4, {{0, attach}, {1, detach}, {2, get_attachment}});
    add("263e88607cd2614392f6bbd5006dfa7e", 4, {{2, check_context}, {3, acknowledge}});
    add(kHandshakeId, 3, {{1, handshake}});
    add("21318c60971432488ca641ff7324c8f2", 100,
        {{4, get_context_id}, {39, get_stream_by_id}, {51, get_stream_id}});
    add("6e163fbeb958444d835ce182aff1991e", 100, {{7, visit_kernels}});
    add("1734dc26800d47458726c0f1e7dd8bca", 100, {});
  }

  void** find(const std::string& uuid) {
    auto found = tables_.find(uuid);
    return found == tables_.end() ? nullptr : found->second.data();
  }

 private:
  // Slot 0 holds the table's size in bytes, unless it is given a function.
  void add(std::string_view id, size_t size, std::initializer_list<Slot> slots) {
    auto& table = tables_[from_hex(id)] = empty_table(std::make_index_sequence<kMaxSlots>());
    table.resize(size);
    table[0] = reinterpret_cast<void*>(size * sizeof(void*));
    for (const Slot& slot : slots) table[slot.index] = slot.function;
  }
  std::map<std::string, std::vector<void*>> tables_;
};

Result handshake(uint32_t code, uint64_t time, char* answer) {
  return guarded([&] {
    if (code % 10 < std::size(kFixedAnswers))
      return void(from_hex(kFixedAnswers[code % 10]).copy(&out(answer), 16));
    std::string message;
    auto append = [&](const auto&... fields) {
      (message.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
    };
    void** own = immortal<Tables>().find(from_hex(kHandshakeId));
    append(kDriverVersion, code, uint32_t(getpid()), uint32_t(pthread_self()));
    append(immortal<Tables>().find(from_hex(kRuntimeId)), own, own[1], time);
    for (int device = 0; device < device_count(); device++)
      append(uuid_of(machine_index(device)), 0, device_attribute(kPciBus, device), 0);
    hmac_md2(from_hex(kHandshakeKey), message).copy(&out(answer), 16);
  });
}

}  // namespace

ENTRY(cuGetExportTable, 3000, void*** table, const char* uuid) {
  if (!table || !uuid) return CUDA_ERROR_INVALID_VALUE;
  *table = immortal<Tables>().find(std::string(uuid, 16));
  return *table ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace cubinkit
