#include "functions.h"

namespace cubinkit::interpreter {
namespace {

size_t function_of(Place place) { return place % kOneCall / kOneFunction; }

}  // namespace

const Program& Functions::at(Place place) {
  std::shared_lock hold(lock_);
  return *programs_[function_of(place)];
}

std::optional<Place> Functions::find(const Places& places, uint32_t address) {
  std::shared_lock hold(lock_);
  auto found = places.find(address);
  return found == places.end() ? std::nullopt : std::optional(found->second);
}

Place Functions::add(const Program& program) {
  Place start = programs_.size() * kOneFunction;
  if (start == kOneCall) throw Failure{CUDA_ERROR_NOT_SUPPORTED, "it calls too many functions"};
  for (auto [address, offset] : program.return_sites())
    if (return_sites_.contains(address))
      throw Failure{CUDA_ERROR_NOT_SUPPORTED,
                    "two functions share the call before " + hex(address)};
  for (auto [address, offset] : program.return_sites()) return_sites_[address] = start + offset;
  programs_.push_back(&program);
  return start;
}

Place Functions::entry(uint32_t address) {
  if (std::optional known = find(entries_, address)) return *known;
  std::lock_guard alone(loading_);
  if (std::optional known = find(entries_, address)) return *known;
  const Program& program = load_(address);
  std::lock_guard hold(lock_);
  return entries_[address] = add(program);
}

std::optional<Place> Functions::return_site(uint32_t address) {
  return find(return_sites_, address);
}

Run::Run(Functions& functions, const char* params, Entry native_kernel)
    : functions(functions),
      native_kernel(native_kernel),
      params_(params),
      kernel_(functions.at(0)),
      parameters_(kernel_.rows_of(params)) {}

const Words* Run::rows_of(const Program& callee) const {
  if (!callee.reads_parameters()) return nullptr;
  std::lock_guard hold(lock_);
  std::vector<Words>& rows = parameters_of_callees_[&callee];
  if (rows.empty()) rows = callee.rows_of(params_);
  return rows.data();
}

void Run::enter(Warp& warp, Place place) const {
  bool is_callee = function_of(place);
  const Program& it = is_callee ? functions.at(place) : kernel_;
  const Words* parameters = is_callee ? rows_of(it) : parameters_.data();
  warp.bases[int(Tag::kConstant)] = uintptr_t(it.constants()) - int(Tag::kConstant);
  warp.bases[int(Tag::kParameter)] = uintptr_t(parameters) - int(Tag::kParameter);
  warp.start = place - place % kOneFunction, warp.code = it.code(), warp.symbols = it.symbols();
}

}  // namespace cubinkit::interpreter
