// Memory and events between processes.
#include <unistd.h>

#include "allocation.h"
#include "events.h"

namespace cubinkit {
namespace {

struct OpenedMemory : Holder {
  explicit OpenedMemory(const Ticket& ticket) : pages(SharedFile(ticket)) {}
  SharedPages pages;
  int openings = 1;
};

// By context and file. A handle that is opened again gives the same address.
struct Imports {
  std::mutex lock;
  std::map<std::pair<const Context*, uint64_t>, std::weak_ptr<OpenedMemory>> open;
};

}  // namespace

MemoryHandle export_memory(const Allocation& it) {
  if (!it.file) finish_users_of(it);
  return {memory().share(it.start)->ticket(), it.size};
}

char* import_memory(const MemoryHandle& handle, int device, const Context* owner, void* pool) {
  auto& imports = immortal<Imports>();
  std::lock_guard hold(imports.lock);
  std::erase_if(imports.open, [](auto& each) { return each.second.expired(); });
  auto& known = imports.open[{owner, handle.ticket.inode}];
  if (auto import = known.lock(); import && owner) return import->openings++, import->pages.start;
  auto import = std::make_shared<OpenedMemory>(handle.ticket);
  require(handle.size && handle.size <= import->pages.size, CUDA_ERROR_INVALID_HANDLE);
  known = import;
  memory().adopt(
      {handle.size, MemoryKind::kImported, device, owner, 0, pool, import, import->pages.start});
  return import->pages.start;
}

ENTRY(cuIpcGetMemHandle, 4010, MemoryHandle* handle, char* address) {
  return in_context([&] {
    Allocation found = allocation_at(address);
    require(found.kind == MemoryKind::kDevice && !found.pool,
            "only memory from cuMemAlloc can be shared so"),
        out(handle) = export_memory(found);
  });
}

ENTRY(cuIpcOpenMemHandle_v2, 11000, char** address, MemoryHandle handle, unsigned flags) {
  return guarded([&] {
    Context& context = usable_context();
    require(address && flags <= 1, "the flags are unknown, or the address has no place"),
        require(handle.ticket.process != getpid(), CUDA_ERROR_INVALID_CONTEXT,
                "a process cannot open its own handle");
    *address = import_memory(handle, context.device, &context);
  });
}
SAME(cuIpcOpenMemHandle, 4010, cuIpcOpenMemHandle_v2);

ENTRY(cuIpcCloseMemHandle, 4010, char* address) {
  return in_context([&] {
    Allocation found = allocation_at(address);
    require(found.kind == MemoryKind::kImported && found.start == address,
            "the address is not one that cuIpcOpenMemHandle gave");
    finish_users_of(found);
    std::lock_guard hold(immortal<Imports>().lock);
    if (!--static_cast<OpenedMemory&>(*found.holder).openings)
      memory().release(address, found.kind);
  });
}

ENTRY(cuIpcGetEventHandle, 4010, MemoryHandle* handle, Event* event) {
  return in_context([&] {
    require(handles<Event>().get(event).file != nullptr, CUDA_ERROR_INVALID_HANDLE,
            "the event was not made for use between processes");
    out(handle) = {event->file->ticket(), 0};
  });
}

ENTRY(cuIpcOpenEventHandle, 4010, Event** opened, MemoryHandle handle) {
  return guarded([&] {
    auto event = std::make_shared<Event>(usable_context(), Event::kNoTiming | Event::kInterprocess);
    require(opened), require(handle.ticket.process != getpid(), CUDA_ERROR_INVALID_CONTEXT,
                             "a process cannot open its own handle");
    event->share(std::make_shared<SharedFile>(handle.ticket));
    require(event->file->size() == sizeof(Event::Counters), CUDA_ERROR_INVALID_HANDLE);
    *opened = handles<Event>().adopt(event);
  });
}

}  // namespace cubinkit
