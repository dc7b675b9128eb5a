// Generated from translate/contract.py by tools/contract_header.py. Do not edit.
// clang-format off
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace cubinkit {

using Dim3 = std::array<uint32_t, 3>;

// A function that generated code calls.
template <class Signature>
struct Import {
  const char* name;
};

constexpr int kGridOffset = 1048576;
constexpr int kWarpSize = 32;
constexpr int kMaxWarps = 32;
constexpr int kMaxBlockThreads = 1024;
constexpr int kRankShift = 24;
constexpr uint64_t kLocalWindow = 0xfffe000000000000;
constexpr uint64_t kFirstHostFunction = 0xfffd000000000000;
constexpr int kFormShift = 16;
constexpr int kHostArguments = 7;
constexpr uint64_t kFirstRuntimeFunction = 0xfffd000000000100;
constexpr uint64_t kFirstKernelHandle = 0xfc00000000000000;
constexpr int kPadding = 2048;
constexpr int kFrameAlignment = 64;
constexpr int kFragmentSize = 2112;
constexpr int kTagBits = 3;
constexpr int kHoleBits = 8;
constexpr int kFarCells = 2048;
constexpr int kFarTargetCell = 2048;
constexpr int kFarReturnCell = 2049;
constexpr int kFarPointCell = 2050;
constexpr int kSequenceLocks = 1024;

// A question asks for a module's `Description`, a kernel's `Translation`, whether an input can be
// linked, the image that some `LinkInputs` link to, or the `SelfTest` for OpenCL. The answer to
// `KEEP` is what stands in place of its image, which so gets into the cache.
enum class Topic : int32_t {
  kModule = 0,
  kKernel = 1,
  kInput = 2,
  kLink = 3,
  kSelfTest = 4,
  kKeep = 5,
};

// What `cubin-run --check` looks for.
constexpr uint32_t kMemoryCheck = 1;
constexpr uint32_t kRaceCheck = 2;

// What a kernel's code is made for. The first tier's is for any launch. `in_clusters` if a cluster
// has several blocks, and `exact` if nothing may be assumed of the parameters. With `multicast`,
// any write may be to a multicast address.
struct Variant {
  Dim3 block = {};
  bool in_clusters = {};
  bool exact = {};
  bool multicast = {};
  static auto fields(auto& it) { return std::tie(it.block, it.in_clusters, it.exact, it.multicast); }
  auto operator<=>(const Variant&) const = default;
};

// A word of a launch's arguments.
struct KnownWord {
  uint32_t offset = {};
  uint32_t value = {};
  static auto fields(auto& it) { return std::tie(it.offset, it.value); }
  auto operator<=>(const KnownWord&) const = default;
};

// A function that a far call reaches, in the image at that offset of its module.
struct Callee {
  uint64_t image = {};
  uint32_t address = {};
  static auto fields(auto& it) { return std::tie(it.image, it.address); }
  auto operator<=>(const Callee&) const = default;
};

// `arch` is the GPU that is presented, and `backend` is to make the code. That code need only be
// right for arguments that are as `known`. If it is `tracked`, it says where it is running. With a
// `callee`, the code is that function's, and not the kernel's own.  A cache entry is named by the
// digests of an image and of a question.
struct Question {
  Topic topic = {};
  std::string arch = {};
  std::string source = {};
  std::string backend = {};
  std::string kernel = {};
  Variant variant = {};
  uint32_t checks = {};
  std::vector<KnownWord> known = {};
  bool tracked = {};
  std::optional<Callee> callee = {};
  static auto fields(auto& it) { return std::tie(it.topic, it.arch, it.source, it.backend, it.kernel, it.variant, it.checks, it.known, it.tracked, it.callee); }
  auto operator<=>(const Question&) const = default;
};

// The translator stores its reply at `cache_path`, unless that is empty. With no `image`, it is
// that of the request before.
struct Request {
  std::optional<std::string> image = {};
  Question question = {};
  std::string cache_path = {};
  static auto fields(auto& it) { return std::tie(it.image, it.question, it.cache_path); }
  auto operator<=>(const Request&) const = default;
};

// What a request to link has in place of an image.
struct LinkInputs {
  std::vector<std::string> inputs = {};
  static auto fields(auto& it) { return std::tie(it.inputs); }
  auto operator<=>(const LinkInputs&) const = default;
};

// Why a question has no answer. `status` is the driver's error code. It `is_ours` unless a GPU
// would fail too, and it `lasts` if asking again is of no use. An address of -1 is none.
struct Problem {
  uint32_t status = {};
  std::string message = {};
  bool is_ours = {};
  bool lasts = {};
  std::string reason = {};
  std::string instruction = {};
  std::string advice = {};
  int64_t address = {};
  static auto fields(auto& it) { return std::tie(it.status, it.message, it.is_ours, it.lasts, it.reason, it.instruction, it.advice, it.address); }
  auto operator<=>(const Problem&) const = default;
};

// Unless there is a problem, `answer` is the encoded record that the topic calls for.
struct Reply {
  std::optional<Problem> problem = {};
  std::string answer = {};
  static auto fields(auto& it) { return std::tie(it.problem, it.answer); }
  auto operator<=>(const Reply&) const = default;
};

// A place in a module's data. The translator has checked every one that it gives.
struct Place {
  std::string section = {};
  uint64_t offset = {};
  static auto fields(auto& it) { return std::tie(it.section, it.offset); }
  auto operator<=>(const Place&) const = default;
};

// Zeros follow its content.
struct DataSection {
  std::string name = {};
  uint64_t size = {};
  std::string content = {};
  static auto fields(auto& it) { return std::tie(it.name, it.size, it.content); }
  auto operator<=>(const DataSection&) const = default;
};

struct DataPointer {
  Place place = {};
  Place target = {};
  static auto fields(auto& it) { return std::tie(it.place, it.target); }
  auto operator<=>(const DataPointer&) const = default;
};

// A pointer to a function that the driver supplies.
struct DataImport {
  Place place = {};
  uint64_t address = {};
  static auto fields(auto& it) { return std::tie(it.place, it.address); }
  auto operator<=>(const DataImport&) const = default;
};

struct ModuleData {
  std::vector<DataSection> sections = {};
  std::vector<DataPointer> pointers = {};
  std::vector<DataImport> imports = {};
  static auto fields(auto& it) { return std::tie(it.sections, it.pointers, it.imports); }
  auto operator<=>(const ModuleData&) const = default;
};

struct VariableInfo {
  std::string name = {};
  Place place = {};
  uint64_t size = {};
  bool managed = {};
  static auto fields(auto& it) { return std::tie(it.name, it.place, it.size, it.managed); }
  auto operator<=>(const VariableInfo&) const = default;
};

struct ParameterInfo {
  uint64_t offset = {};
  uint64_t size = {};
  static auto fields(auto& it) { return std::tie(it.offset, it.size); }
  auto operator<=>(const ParameterInfo&) const = default;
};

// What is known of a kernel before it is translated. A bound or a shape of zeros is none. Other
// kernels launch it by its `handle`.
struct KernelInfo {
  std::string name = {};
  std::vector<ParameterInfo> parameters = {};
  uint64_t parameter_size = {};
  uint64_t shared_size = {};
  uint64_t stack_size = {};
  uint64_t constant_size = {};
  uint32_t registers = {};
  uint32_t max_threads = {};
  uint32_t sm = {};
  uint32_t ptx_sm = {};
  Dim3 required_block = {};
  Dim3 required_cluster = {};
  bool needs_cluster = {};
  uint32_t max_cluster_size = {};
  uint64_t handle = {};
  static auto fields(auto& it) { return std::tie(it.name, it.parameters, it.parameter_size, it.shared_size, it.stack_size, it.constant_size, it.registers, it.max_threads, it.sm, it.ptx_sm, it.required_block, it.required_cluster, it.needs_cluster, it.max_cluster_size, it.handle); }
  auto operator<=>(const KernelInfo&) const = default;
};

// A texture or surface reference. A launch has a word for each of its module's, in their order,
// from the first whole word after its parameters. That word is the handle of what is bound.
struct ReferenceInfo {
  std::string name = {};
  bool is_surface = {};
  static auto fields(auto& it) { return std::tie(it.name, it.is_surface); }
  auto operator<=>(const ReferenceInfo&) const = default;
};

struct Description {
  ModuleData data = {};
  std::vector<VariableInfo> variables = {};
  std::vector<KernelInfo> kernels = {};
  std::vector<ReferenceInfo> references = {};
  static auto fields(auto& it) { return std::tie(it.data, it.variables, it.kernels, it.references); }
  auto operator<=>(const Description&) const = default;
};

// The parameter at `offset` points to device memory, and plus `rest` it is aligned.
struct Assumption {
  uint64_t offset = {};
  uint64_t alignment = {};
  uint64_t rest = {};
  static auto fields(auto& it) { return std::tie(it.offset, it.alignment, it.rest); }
  auto operator<=>(const Assumption&) const = default;
};

// An argument that addresses or branches depend on, by its `bits`. The `inner` uses that follow it
// come about only if its word, less `low`, is at most `span`.
struct ArgumentUse {
  uint32_t offset = {};
  uint32_t size = {};
  uint32_t bits = {};
  uint32_t low = {};
  uint32_t span = {};
  uint32_t inner = {};
  static auto fields(auto& it) { return std::tie(it.offset, it.size, it.bits, it.low, it.span, it.inner); }
  auto operator<=>(const ArgumentUse&) const = default;
};

// `code` is an encoded record that only its device reads. It wants the addresses of `symbols`, and
// may bring `data` of its own. `shared_size` is without what a launch adds. `note` says which image
// was taken, and `is_note_urgent` if the translator has crashed on another. The kernel has so many
// `instructions`. Better code can be made by knowing the arguments that it `uses`. Code that has
// far calls says which image they lead into. Code that `needs_plain_memory` writes through pointers
// that no assumption covers, and so may not meet a multicast address.
struct Translation {
  std::string code = {};
  std::vector<Place> symbols = {};
  ModuleData data = {};
  std::vector<Assumption> assumptions = {};
  uint64_t shared_size = {};
  std::string note = {};
  bool is_note_urgent = {};
  bool from_ptx = {};
  uint64_t instructions = {};
  bool is_bytecode = {};
  std::vector<ArgumentUse> uses = {};
  std::optional<uint64_t> far_image = {};
  bool needs_plain_memory = {};
  static auto fields(auto& it) { return std::tie(it.code, it.symbols, it.data, it.assumptions, it.shared_size, it.note, it.is_note_urgent, it.from_ptx, it.instructions, it.is_bytecode, it.uses, it.far_image, it.needs_plain_memory); }
  auto operator<=>(const Translation&) const = default;
};

// How the core drives a block. A sweep is one call of the kernel, and visits every warp.  Straight
// code needs one sweep, and its warps keep no state. With barriers, whole warps wait for everyone,
// and there are sweeps until none is left. For scheduled code, the core picks the lanes of each
// warp that run in the next sweep.
enum class Mode : int32_t {
  kStraight = 0,
  kBarriers = 1,
  kScheduled = 2,
};

enum class Wait : int32_t {
  kBarrier = 0,
  kArrive = 1,
  kWarpSync = 2,
  kReconverge = 3,
  kYield = 4,
  kExchange = 5,
  kClusterArrive = 6,
  kClusterWait = 7,
  kFarCall = 8,
};

// A barrier `is_aligned` if all threads must reach that very one, as with `__syncthreads()`.
struct Site {
  std::string instruction = {};
  std::string source = {};
  bool is_aligned = {};
  static auto fields(auto& it) { return std::tie(it.instruction, it.source, it.is_aligned); }
  auto operator<=>(const Site&) const = default;
};

// Where the memory of a kernel with checks ends, and what each of its sites is.
struct CheckPlan {
  uint64_t shared_start = {};
  uint64_t shared_end = {};
  bool uses_system_memory = {};
  uint64_t stack_start = {};
  uint64_t stack_end = {};
  std::vector<Site> sites = {};
  static auto fields(auto& it) { return std::tie(it.shared_start, it.shared_end, it.uses_system_memory, it.stack_start, it.stack_end, it.sites); }
  auto operator<=>(const CheckPlan&) const = default;
};

// A part of tracked code: where in the source it starts, and how it is carried out.
struct Spot {
  uint64_t address = {};
  std::string how = {};
  static auto fields(auto& it) { return std::tie(it.address, it.how); }
  auto operator<=>(const Spot&) const = default;
};

// `image` is position-independent, and opens with a pointer for each of `imports`. A kernel is
// `placed` if it asks where it runs, so that only so many blocks can run at once.
struct CpuCode {
  std::string image = {};
  uint64_t entry = {};
  std::vector<std::string> imports = {};
  Mode mode = {};
  uint32_t width = {};
  uint64_t frame_size = {};
  uint32_t local_size = {};
  bool recursive = {};
  bool placed = {};
  uint64_t guard_sites = {};
  std::optional<CheckPlan> checks = {};
  std::vector<Spot> spots = {};
  static auto fields(auto& it) { return std::tie(it.image, it.entry, it.imports, it.mode, it.width, it.frame_size, it.local_size, it.recursive, it.placed, it.guard_sites, it.checks, it.spots); }
  auto operator<=>(const CpuCode&) const = default;
};

struct Range {
  uint64_t start = {};
  uint64_t size = {};
};
static_assert(sizeof(Range) == 16);
static_assert(offsetof(Range, start) == 0);
static_assert(offsetof(Range, size) == 8);

// The two lists of ranges say where an access need not ask the core, for each site of `--check
// memory` and for each guard. Tracked code keeps the number of its `spot` up to date.
struct LaunchInfo {
  uint32_t block_id[3] = {};
  uint32_t grid_dim[3] = {};
  uint32_t dynamic_shared_size = {};
  uint32_t local_size = {};
  const uint64_t* symbols = {};
  uint64_t local_stride = {};
  void* grid_workspace = {};
  uint32_t cluster_dim[3] = {};
  uint32_t cluster_rank = {};
  uint32_t clustered = {};
  uint32_t multiprocessor = {};
  uint32_t multiprocessors = {};
  uint32_t first_warp_slot = {};
  Range* safe_ranges = {};
  Range* guarded_ranges = {};
  uint32_t shared_limit = {};
  uint32_t* spot = {};
};
static_assert(sizeof(LaunchInfo) == 120);
static_assert(offsetof(LaunchInfo, block_id) == 0);
static_assert(offsetof(LaunchInfo, grid_dim) == 12);
static_assert(offsetof(LaunchInfo, dynamic_shared_size) == 24);
static_assert(offsetof(LaunchInfo, local_size) == 28);
static_assert(offsetof(LaunchInfo, symbols) == 32);
static_assert(offsetof(LaunchInfo, local_stride) == 40);
static_assert(offsetof(LaunchInfo, grid_workspace) == 48);
static_assert(offsetof(LaunchInfo, cluster_dim) == 56);
static_assert(offsetof(LaunchInfo, cluster_rank) == 68);
static_assert(offsetof(LaunchInfo, clustered) == 72);
static_assert(offsetof(LaunchInfo, multiprocessor) == 76);
static_assert(offsetof(LaunchInfo, multiprocessors) == 80);
static_assert(offsetof(LaunchInfo, first_warp_slot) == 84);
static_assert(offsetof(LaunchInfo, safe_ranges) == 88);
static_assert(offsetof(LaunchInfo, guarded_ranges) == 96);
static_assert(offsetof(LaunchInfo, shared_limit) == 104);
static_assert(offsetof(LaunchInfo, spot) == 112);

// It lies just before the parameters, for code that is not made for one shape.
struct BlockExtents {
  uint32_t block[3] = {};
  uint32_t threads = {};
};
static_assert(sizeof(BlockExtents) == 16);
static_assert(offsetof(BlockExtents, block) == 0);
static_assert(offsetof(BlockExtents, threads) == 12);

// `running` has the lanes of the next sweep, and `resume` the wait that they go on from, or 0 for
// the start. `votes` is the result of the last counting barrier.
struct WarpState {
  uint32_t running = {};
  uint32_t resume = {};
  uint32_t live = {};
  uint32_t waiting = {};
  uint32_t votes = {};
};
static_assert(sizeof(WarpState) == 20);
static_assert(offsetof(WarpState, running) == 0);
static_assert(offsetof(WarpState, resume) == 4);
static_assert(offsetof(WarpState, live) == 8);
static_assert(offsetof(WarpState, waiting) == 12);
static_assert(offsetof(WarpState, votes) == 16);

// Where each lane's data is, relative to the first lane's address and in a buffer.
struct Pattern {
  int64_t index_scale = {};
  int64_t index_is_signed = {};
  int64_t deltas[32] = {};
  int32_t index_deltas[32] = {};
  int32_t places[32] = {};
};
static_assert(sizeof(Pattern) == 528);
static_assert(offsetof(Pattern, index_scale) == 0);
static_assert(offsetof(Pattern, index_is_signed) == 8);
static_assert(offsetof(Pattern, deltas) == 16);
static_assert(offsetof(Pattern, index_deltas) == 272);
static_assert(offsetof(Pattern, places) == 400);

// An instruction is a word with its operation and its `Number` type, the rows that it writes, those
// that it reads, and then plain numbers. A row has a word for each lane. A value of 64 bits has two
// rows, the low one first, and a condition is a word of zeros or of ones.  From `LOAD` on, three
// counts come first: of the rows written, the rows read and the numbers.
enum class Opcode : int32_t {
  kMove = 0,
  kAdd = 1,
  kSub = 2,
  kMul = 3,
  kAnd = 4,
  kOr = 5,
  kXor = 6,
  kShl = 7,
  kLshr = 8,
  kAshr = 9,
  kSmin = 10,
  kSmax = 11,
  kUmin = 12,
  kUmax = 13,
  kUdiv = 14,
  kSdiv = 15,
  kUrem = 16,
  kSrem = 17,
  kPopcount = 18,
  kLeadingZeros = 19,
  kReverse = 20,
  kSelect = 21,
  kCarry = 22,
  kEq = 23,
  kNe = 24,
  kUlt = 25,
  kUle = 26,
  kSlt = 27,
  kSle = 28,
  kFadd = 29,
  kFmul = 30,
  kFfma = 31,
  kFdiv = 32,
  kFsqrt = 33,
  kFmin = 34,
  kFmax = 35,
  kFcmp = 36,
  kFlush = 37,
  kCanonical = 38,
  kRoundNearest = 39,
  kRoundZero = 40,
  kRoundDown = 41,
  kRoundUp = 42,
  kFromS32 = 43,
  kFromU32 = 44,
  kFromS64 = 45,
  kFromU64 = 46,
  kToS32 = 47,
  kToU32 = 48,
  kToS64 = 49,
  kToU64 = 50,
  kWiden = 51,
  kNarrow = 52,
  kFromHalf = 53,
  kToHalf = 54,
  kLaunchWord = 55,
  kParameter = 56,
  kSymbol = 57,
  kWindow = 58,
  kThreadId = 59,
  kLaneId = 60,
  kClock = 61,
  kBallot = 62,
  kLiveLanes = 63,
  kShuffle = 64,
  kFirst = 65,
  kFence = 66,
  kJump = 67,
  kBranch = 68,
  kRepeat = 69,
  kCall = 70,
  kReturn = 71,
  kExit = 72,
  kTrap = 73,
  kRarely = 74,
  kExchanged = 75,
  kVotes = 76,
  kLoad = 77,
  kStore = 78,
  kAtomic = 79,
  kService = 80,
  kHostCall = 81,
  kDirected = 82,
  kExchange = 83,
  kWait = 84,
  kFarCall = 85,
  kFarReturn = 86,
  kSwitch = 87,
};

enum class Number : int32_t {
  kI32 = 0,
  kI64 = 1,
  kF32 = 2,
  kF64 = 3,
};

// The code of a template.
struct Stencil {
  uint64_t number = {};
  uint32_t holes = {};
  std::string words = {};
  static auto fields(auto& it) { return std::tie(it.number, it.holes, it.words); }
  auto operator<=>(const Stencil&) const = default;
};

// Where lanes go on when a far call returns to this address.
struct ReturnSite {
  uint32_t address = {};
  uint32_t label = {};
  static auto fields(auto& it) { return std::tie(it.address, it.label); }
  auto operator<=>(const ReturnSite&) const = default;
};

// Each of its `words` has 64 bits, with a `Tag` in the lowest. The core replaces an instance by its
// stencil. There a hole is the instance's word that its lowest `HOLE_BITS` number, moved on by the
// rest. A label marks a place, and a target names one. A warp's frame has `cells` rows.
struct Bytecode {
  std::string words = {};
  std::vector<Stencil> stencils = {};
  uint32_t labels = {};
  uint32_t cells = {};
  uint32_t local_size = {};
  bool recursive = {};
  bool placed = {};
  std::vector<ReturnSite> return_sites = {};
  static auto fields(auto& it) { return std::tie(it.words, it.stencils, it.labels, it.cells, it.local_size, it.recursive, it.placed, it.return_sites); }
  auto operator<=>(const Bytecode&) const = default;
};

// Code is for one block shape, for those whose rows are whole warps, or for any.
enum class Size : int32_t {
  kFixed = 0,
  kWholeWarps = 1,
  kAny = 2,
};

struct ObjectCode {
  void* entry = {};
  const uint64_t* symbols = {};
  uint64_t size = {};
  uint64_t block[3] = {};
  uint64_t mode = {};
  uint64_t width = {};
  uint64_t frame_size = {};
};
static_assert(sizeof(ObjectCode) == 72);
static_assert(offsetof(ObjectCode, entry) == 0);
static_assert(offsetof(ObjectCode, symbols) == 8);
static_assert(offsetof(ObjectCode, size) == 16);
static_assert(offsetof(ObjectCode, block) == 24);
static_assert(offsetof(ObjectCode, mode) == 48);
static_assert(offsetof(ObjectCode, width) == 56);
static_assert(offsetof(ObjectCode, frame_size) == 64);

// A list of these ends with a null name.
struct ObjectVariable {
  const char* name = {};
  void* address = {};
  uint64_t size = {};
};
static_assert(sizeof(ObjectVariable) == 24);
static_assert(offsetof(ObjectVariable, name) == 0);
static_assert(offsetof(ObjectVariable, address) == 8);
static_assert(offsetof(ObjectVariable, size) == 16);

// A list of these ends with a null name.
struct ObjectImport {
  const char* name = {};
  void** slot = {};
};
static_assert(sizeof(ObjectImport) == 16);
static_assert(offsetof(ObjectImport, name) == 0);
static_assert(offsetof(ObjectImport, slot) == 8);

struct ObjectKernel {
  const char* name = {};
  const ObjectVariable* variables = {};
  const ObjectCode* code = {};
  uint64_t code_count = {};
  const ParameterInfo* parameters = {};
  uint64_t parameter_count = {};
  uint64_t parameter_size = {};
  uint64_t shared_size = {};
  uint64_t local_size = {};
  uint64_t max_threads = {};
  uint64_t cluster[3] = {};
  uint64_t recursive = {};
  uint64_t placed = {};
  uint64_t from_ptx = {};
};
static_assert(sizeof(ObjectKernel) == 128);
static_assert(offsetof(ObjectKernel, name) == 0);
static_assert(offsetof(ObjectKernel, variables) == 8);
static_assert(offsetof(ObjectKernel, code) == 16);
static_assert(offsetof(ObjectKernel, code_count) == 24);
static_assert(offsetof(ObjectKernel, parameters) == 32);
static_assert(offsetof(ObjectKernel, parameter_count) == 40);
static_assert(offsetof(ObjectKernel, parameter_size) == 48);
static_assert(offsetof(ObjectKernel, shared_size) == 56);
static_assert(offsetof(ObjectKernel, local_size) == 64);
static_assert(offsetof(ObjectKernel, max_threads) == 72);
static_assert(offsetof(ObjectKernel, cluster) == 80);
static_assert(offsetof(ObjectKernel, recursive) == 104);
static_assert(offsetof(ObjectKernel, placed) == 112);
static_assert(offsetof(ObjectKernel, from_ptx) == 120);

// As in an export's manifest.
enum class ArgumentKind : int32_t {
  kParameter = 0,
  kSection = 1,
  kDynamicSharedSize = 2,
  kShared = 3,
  kStatus = 4,
  kPrintBuffer = 5,
  kAssertion = 6,
  kParameters = 7,
  kTicket = 8,
  kRound = 9,
  kLocks = 10,
  kTextures = 11,
};

// `place` is an offset into the parameters, the number of a symbol, the unit in which dynamic
// shared memory is added to the `size`, or for a round the bytes of each thread in a frame.
struct OpenClArgument {
  ArgumentKind kind = {};
  uint64_t place = {};
  uint64_t size = {};
  static auto fields(auto& it) { return std::tie(it.kind, it.place, it.size); }
  auto operator<=>(const OpenClArgument&) const = default;
};

struct OpenClSource {
  std::string text = {};
  std::string options = {};
  static auto fields(auto& it) { return std::tie(it.text, it.options); }
  auto operator<=>(const OpenClSource&) const = default;
};

// With an `obstacle` it has nothing else. If it `is_row`, a work-group is all of a block's threads
// along x, in sub-groups. A status counts the `faults` from 1.
struct OpenClCode {
  std::string obstacle = {};
  OpenClSource source = {};
  std::string entry = {};
  std::vector<std::string> extensions = {};
  std::vector<OpenClArgument> arguments = {};
  bool is_row = {};
  std::vector<std::string> faults = {};
  static auto fields(auto& it) { return std::tie(it.obstacle, it.source, it.entry, it.extensions, it.arguments, it.is_row, it.faults); }
  auto operator<=>(const OpenClCode&) const = default;
};

// A kernel that takes the addresses of the input and of zeros, and local memory. It must turn the
// zeros into what is `expected`, on any device that has the `extension`.
struct Probe {
  std::string name = {};
  std::string entry = {};
  std::string extension = {};
  std::string expected = {};
  static auto fields(auto& it) { return std::tie(it.name, it.entry, it.extension, it.expected); }
  auto operator<=>(const Probe&) const = default;
};

// Each probe runs as so many `groups` of `threads`, with `local_size` bytes.
struct SelfTest {
  OpenClSource source = {};
  uint64_t groups = {};
  uint64_t threads = {};
  uint64_t local_size = {};
  std::string input = {};
  std::vector<Probe> probes = {};
  static auto fields(auto& it) { return std::tie(it.source, it.groups, it.threads, it.local_size, it.input, it.probes); }
  auto operator<=>(const SelfTest&) const = default;
};

enum class Rounding : int32_t {
  kNearest = 0,
  kZero = 1,
  kDown = 2,
  kUp = 3,
};
constexpr const char* kRoundingNames[] = {"nearest", "zero", "down", "up"};

enum class MatrixFormat : int32_t {
  kF16 = 0,
  kBf16 = 1,
  kTf32 = 2,
  kF32 = 3,
  kF64 = 4,
  kE4m3 = 5,
  kE5m2 = 6,
  kS32 = 7,
  kU32 = 8,
  kS8 = 9,
  kU8 = 10,
  kS4 = 11,
  kU4 = 12,
  kB1 = 13,
  kE3m2 = 14,
  kE2m3 = 15,
  kE2m1 = 16,
  kE2m1Packed = 17,
};
constexpr const char* kMatrixFormatNames[] = {"f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2", "s32", "u32", "s8", "u8", "s4", "u4", "b1", "e3m2", "e2m3", "e2m1", "e2m1_packed"};

enum class MatrixLayout : int32_t {
  kFragments = 0,
  kQuads = 1,
  kQuadsTransposed = 2,
  kShared = 3,
  kSharedTransposed = 4,
};
constexpr const char* kMatrixLayoutNames[] = {"fragments", "quads", "quads_transposed", "shared", "shared_transposed"};

enum class TextureMode : int32_t {
  kSample = 0,
  kFetch = 1,
  kGather = 2,
};
constexpr const char* kTextureModeNames[] = {"sample", "fetch", "gather"};

enum class TextureShape : int32_t {
  kLine = 0,
  kPlane = 1,
  kVolume = 2,
  kCube = 3,
};
constexpr const char* kTextureShapeNames[] = {"line", "plane", "volume", "cube"};

enum class TextureLevel : int32_t {
  kBase = 0,
  kGiven = 1,
  kGradients = 2,
};
constexpr const char* kTextureLevelNames[] = {"base", "given", "gradients"};

enum class TextureProperty : int32_t {
  kWidth = 0,
  kHeight = 1,
  kDepth = 2,
  kLevels = 3,
  kLayers = 4,
  kNormalized = 5,
  kFiltered = 6,
  kSigned = 7,
  kAddressingX = 8,
  kAddressingY = 9,
  kAddressingZ = 10,
};
constexpr const char* kTexturePropertyNames[] = {"width", "height", "depth", "levels", "layers", "normalized", "filtered", "signed", "addressing_x", "addressing_y", "addressing_z"};

enum class SurfaceBounds : int32_t {
  kIgnore = 0,
  kClamp = 1,
  kTrap = 2,
};
constexpr const char* kSurfaceBoundsNames[] = {"ignore", "clamp", "trap"};

enum class Update : int32_t {
  kAdd = 0,
  kAnd = 1,
  kOr = 2,
  kXor = 3,
  kSmin = 4,
  kSmax = 5,
  kUmin = 6,
  kUmax = 7,
  kSwap = 8,
  kIncrement = 9,
  kDecrement = 10,
  kFadd = 11,
  kFaddFlush = 12,
  kFaddF16x2 = 13,
  kFminF16x2 = 14,
  kFmaxF16x2 = 15,
  kFaddBf16x2 = 16,
  kFminBf16x2 = 17,
  kFmaxBf16x2 = 18,
  kCountArrival = 19,
  kCountTransaction = 20,
  kCopy = 21,
};
constexpr const char* kUpdateNames[] = {"add", "and", "or", "xor", "smin", "smax", "umin", "umax", "swap", "increment", "decrement", "fadd", "fadd_flush", "fadd_f16x2", "fmin_f16x2", "fmax_f16x2", "fadd_bf16x2", "fmin_bf16x2", "fmax_bf16x2", "count_arrival", "count_transaction", "copy"};

enum class TileOperation : int32_t {
  kLoad = 0,
  kStore = 1,
  kAdd = 2,
  kMin = 3,
  kMax = 4,
  kIncrement = 5,
  kDecrement = 6,
  kAnd = 7,
  kOr = 8,
  kXor = 9,
};
constexpr const char* kTileOperationNames[] = {"load", "store", "add", "min", "max", "increment", "decrement", "and", "or", "xor"};

enum class TileMode : int32_t {
  kBox = 0,
  kIm2col = 1,
  kFourRows = 2,
  kIm2colW = 3,
  kIm2colW128 = 4,
};
constexpr const char* kTileModeNames[] = {"box", "im2col", "four_rows", "im2col_w", "im2col_w128"};

enum class MulticastReduction : int32_t {
  kAdd = 0,
  kMin = 1,
  kMax = 2,
  kAnd = 3,
  kOr = 4,
  kXor = 5,
};
constexpr const char* kMulticastReductionNames[] = {"add", "min", "max", "and", "or", "xor"};

enum class MulticastElement : int32_t {
  kU32 = 0,
  kS32 = 1,
  kU64 = 2,
  kS64 = 3,
  kF64 = 4,
  kF32 = 5,
  kF16 = 6,
  kBf16 = 7,
  kE5m2 = 8,
  kE4m3 = 9,
};
constexpr const char* kMulticastElementNames[] = {"u32", "s32", "u64", "s64", "f64", "f32", "f16", "bf16", "e5m2", "e4m3"};

enum class ScaleFormat : int32_t {
  kNone = 0,
  kUe8m0 = 1,
  kUe4m3 = 2,
};
constexpr const char* kScaleFormatNames[] = {"none", "ue8m0", "ue4m3"};

enum class CellShape : int32_t {
  k32x32b = 0,
  k16x64b = 1,
  k16x128b = 2,
  k16x256b = 3,
  k16x32bLow = 4,
  k16x32bHigh = 5,
};
constexpr const char* kCellShapeNames[] = {"32x32b", "16x64b", "16x128b", "16x256b", "16x32b_low", "16x32b_high"};

enum class CopyShape : int32_t {
  k128x256b = 0,
  k128x128b = 1,
  k4x256b = 2,
  k64x128b0213 = 3,
  k64x128b0123 = 4,
  k32x128b = 5,
};
constexpr const char* kCopyShapeNames[] = {"128x256b", "128x128b", "4x256b", "64x128b_02_13", "64x128b_01_23", "32x128b"};

enum class ProductKind : int32_t {
  kF16 = 0,
  kI8 = 1,
  kF8f6f4 = 2,
  kMxf8f6f4 = 3,
  kMxf42x = 4,
  kMxf44x = 5,
};
constexpr const char* kProductKindNames[] = {"f16", "i8", "f8f6f4", "mxf8f6f4", "mxf4_2x", "mxf4_4x"};

enum class Space : int32_t {
  kShared = 0,
  kLocal = 1,
  kParam = 2,
  kGlobal = 3,
  kConst = 4,
  kGeneric = 5,
  kCluster = 6,
};
constexpr const char* kSpaceNames[] = {"shared", "local", "param", "global", "const", "generic", "cluster"};

enum class Order : int32_t {
  kWeak = 0,
  kRelaxed = 1,
  kAcquire = 2,
  kRelease = 3,
  kAcqRel = 4,
  kSeqCst = 5,
};
constexpr const char* kOrderNames[] = {"weak", "relaxed", "acquire", "release", "acq_rel", "seq_cst"};

enum class Scope : int32_t {
  kThread = 0,
  kBlock = 1,
  kCluster = 2,
  kDevice = 3,
  kSystem = 4,
};
constexpr const char* kScopeNames[] = {"thread", "block", "cluster", "device", "system"};

enum class Use : int32_t {
  kRead = 0,
  kWrite = 1,
  kStrongRead = 2,
  kStrongWrite = 3,
  kPoll = 4,
  kSignal = 5,
};
constexpr const char* kUseNames[] = {"read", "write", "strong_read", "strong_write", "poll", "signal"};

enum class CopyStep : int32_t {
  kIssue = 0,
  kCommit = 1,
  kWait = 2,
  kService = 3,
};
constexpr const char* kCopyStepNames[] = {"issue", "commit", "wait", "service"};

enum class Exchange : int32_t {
  kShuffle = 0,
  kBallot = 1,
  kMatch = 2,
  kAdd = 3,
  kAnd = 4,
  kOr = 5,
  kXor = 6,
  kSmin = 7,
  kSmax = 8,
  kUmin = 9,
  kUmax = 10,
};
constexpr const char* kExchangeNames[] = {"shuffle", "ballot", "match", "add", "and", "or", "xor", "smin", "smax", "umin", "umax"};

enum class Service : int32_t {
  kMatrixProduct = 0,
  kTexture = 1,
  kSurfaceAddress = 2,
  kBulkCopy = 3,
  kTileCopy = 4,
  kWideSwap = 5,
  kTextureQuery = 6,
  kSurfaceStore = 7,
  kGuardAccess = 8,
  kCheckAccess = 9,
  kNoteAccess = 10,
  kNoteBarrier = 11,
  kNoteCopy = 12,
  kNoteMask = 13,
  kCompressedProduct = 14,
  kBulkClear = 15,
  kMulticastArrive = 16,
  kTensorReset = 17,
  kTensorAllocate = 18,
  kTensorFree = 19,
  kTensorLoad = 20,
  kTensorStore = 21,
  kTensorCopy = 22,
  kTensorShift = 23,
  kTensorProduct = 24,
  kMulticastLoad = 25,
  kMulticastWrite = 26,
};
constexpr const char* kServiceNames[] = {"matrix_product", "texture", "surface_address", "bulk_copy", "tile_copy", "wide_swap", "texture_query", "surface_store", "guard_access", "check_access", "note_access", "note_barrier", "note_copy", "note_mask", "compressed_product", "bulk_clear", "multicast_arrive", "tensor_reset", "tensor_allocate", "tensor_free", "tensor_load", "tensor_store", "tensor_copy", "tensor_shift", "tensor_product", "multicast_load", "multicast_write"};

enum class Tag : int32_t {
  kCell = 0,
  kConstant = 1,
  kParameter = 2,
  kInstance = 3,
  kNumber = 4,
  kHole = 5,
  kLabel = 6,
  kTarget = 7,
};
constexpr const char* kTagNames[] = {"cell", "constant", "parameter", "instance", "number", "hole", "label", "target"};

enum class Trap : int32_t {
  kTrap = 0,
  kBadBranch = 1,
  kStackOverflow = 2,
};
constexpr const char* kTrapNames[] = {"trap", "bad_branch", "stack_overflow"};

enum class HostFunction : int32_t {
  kPrintf = 0,
  kAssert = 1,
  kMalloc = 2,
  kFree = 3,
  kRemoteBulkCopy = 4,
  kGridHandle = 5,
  kGridSync = 6,
  kSetCondition = 7,
};
constexpr const char* kHostFunctionNames[] = {"printf", "assert", "malloc", "free", "remote_bulk_copy", "grid_handle", "grid_sync", "set_condition"};

enum class RuntimeFunction : int32_t {
  kGetParameterBuffer = 0,
  kGetParameterBufferV2 = 1,
  kLaunchDevice = 2,
  kLaunchDeviceV2 = 3,
  kGetLastError = 4,
  kPeekAtLastError = 5,
  kGetErrorName = 6,
  kGetErrorString = 7,
  kStreamCreateWithFlags = 8,
  kStreamDestroy = 9,
  kStreamWaitEvent = 10,
  kEventCreateWithFlags = 11,
  kEventRecord = 12,
  kEventRecordWithFlags = 13,
  kEventDestroy = 14,
  kMalloc = 15,
  kFree = 16,
  kMemcpyAsync = 17,
  kMemcpy2DAsync = 18,
  kMemcpy3DAsync = 19,
  kMemsetAsync = 20,
  kMemset2DAsync = 21,
  kMemset3DAsync = 22,
  kGetDevice = 23,
  kGetDeviceCount = 24,
  kDeviceGetAttribute = 25,
  kDeviceGetLimit = 26,
  kDeviceGetCacheConfig = 27,
  kDeviceGetSharedMemConfig = 28,
  kFuncGetAttributes = 29,
  kOccupancyMaxActiveBlocksPerMultiprocessor = 30,
  kOccupancyMaxActiveBlocksPerMultiprocessorWithFlags = 31,
};
constexpr const char* kRuntimeFunctionNames[] = {"GetParameterBuffer", "GetParameterBufferV2", "LaunchDevice", "LaunchDeviceV2", "GetLastError", "PeekAtLastError", "GetErrorName", "GetErrorString", "StreamCreateWithFlags", "StreamDestroy", "StreamWaitEvent", "EventCreateWithFlags", "EventRecord", "EventRecordWithFlags", "EventDestroy", "Malloc", "Free", "MemcpyAsync", "Memcpy2DAsync", "Memcpy3DAsync", "MemsetAsync", "Memset2DAsync", "Memset3DAsync", "GetDevice", "GetDeviceCount", "DeviceGetAttribute", "DeviceGetLimit", "DeviceGetCacheConfig", "DeviceGetSharedMemConfig", "FuncGetAttributes", "OccupancyMaxActiveBlocksPerMultiprocessor", "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags"};

struct MatrixProductAttributes {
  static constexpr const char* kOperation = "matrix_product";
  int32_t m;
  int32_t n;
  int32_t k;
  MatrixFormat a;
  MatrixFormat b;
  MatrixFormat result;
  MatrixLayout a_layout;
  MatrixLayout b_layout;
  int32_t step;
  int32_t negate;
  int32_t differences;
  int32_t saturate;
  Rounding round;
  int32_t fused;
  int32_t kept_bits;
};

struct TextureAttributes {
  static constexpr const char* kOperation = "texture";
  TextureMode mode;
  TextureShape shape;
  TextureLevel level;
  int32_t offset;
  int32_t channel;
};

struct SurfaceAddressAttributes {
  static constexpr const char* kOperation = "surface_address";
  int32_t size;
  SurfaceBounds bounds;
};

struct BulkCopyAttributes {
  static constexpr const char* kOperation = "bulk_copy";
  Update operation;
  int32_t size;
};

struct TileCopyAttributes {
  static constexpr const char* kOperation = "tile_copy";
  TileOperation operation;
  int32_t dimensions;
  TileMode mode;
  int32_t paired;
};

struct WideSwapAttributes {
  static constexpr const char* kOperation = "wide_swap";
  int32_t always;
  Order order;
  Scope scope;
};

struct TextureQueryAttributes {
  static constexpr const char* kOperation = "texture_query";
  TextureProperty property;
};

struct SurfaceStoreAttributes {
  static constexpr const char* kOperation = "surface_store";
  SurfaceBounds bounds;
};

struct GuardAccessAttributes {
  static constexpr const char* kOperation = "guard_access";
  int32_t site;
  Space space;
  int32_t writes;
  int32_t size;
  int32_t alignment;
  int32_t exact;
};

struct CheckAccessAttributes {
  static constexpr const char* kOperation = "check_access";
  int32_t site;
  Space space;
  Use access;
  int32_t size;
  int32_t alignment;
};

struct NoteAccessAttributes {
  static constexpr const char* kOperation = "note_access";
  int32_t site;
  Space space;
  Use access;
  int32_t size;
};

struct NoteBarrierAttributes {
  static constexpr const char* kOperation = "note_barrier";
  int32_t site;
};

struct NoteCopyAttributes {
  static constexpr const char* kOperation = "note_copy";
  int32_t site;
  CopyStep step;
  int32_t count;
};

struct NoteMaskAttributes {
  static constexpr const char* kOperation = "note_mask";
  int32_t site;
};

struct CompressedProductAttributes {
  static constexpr const char* kOperation = "compressed_product";
  int32_t m;
  int32_t n;
  int32_t k;
  MatrixFormat a;
  MatrixFormat b;
  MatrixFormat result;
  MatrixLayout a_layout;
  MatrixLayout b_layout;
  int32_t negate;
  int32_t saturate;
  int32_t fused;
  int32_t kept_bits;
  int32_t sparse;
  int32_t selector;
  ScaleFormat scale;
  int32_t scales;
};

struct BulkClearAttributes {
  static constexpr const char* kOperation = "bulk_clear";
};

struct MulticastArriveAttributes {
  static constexpr const char* kOperation = "multicast_arrive";
};

struct TensorResetAttributes {
  static constexpr const char* kOperation = "tensor_reset";
  int32_t start;
  int32_t end;
  int32_t barrier;
  int32_t parity;
};

struct TensorAllocateAttributes {
  static constexpr const char* kOperation = "tensor_allocate";
  int32_t paired;
};

struct TensorFreeAttributes {
  static constexpr const char* kOperation = "tensor_free";
  int32_t paired;
};

struct TensorLoadAttributes {
  static constexpr const char* kOperation = "tensor_load";
  CellShape shape;
  int32_t count;
  int32_t packed;
};

struct TensorStoreAttributes {
  static constexpr const char* kOperation = "tensor_store";
  CellShape shape;
  int32_t count;
  int32_t packed;
};

struct TensorCopyAttributes {
  static constexpr const char* kOperation = "tensor_copy";
  CopyShape shape;
  int32_t bits;
  int32_t paired;
};

struct TensorShiftAttributes {
  static constexpr const char* kOperation = "tensor_shift";
  int32_t paired;
};

struct TensorProductAttributes {
  static constexpr const char* kOperation = "tensor_product";
  ProductKind family;
  int32_t a_in_cells;
  int32_t stationary;
  int32_t shrink;
  int32_t paired;
};

struct MulticastLoadAttributes {
  static constexpr const char* kOperation = "multicast_load";
  MulticastReduction operation;
  MulticastElement element;
  int32_t words;
  int32_t widened;
};

struct MulticastWriteAttributes {
  static constexpr const char* kOperation = "multicast_write";
  Update operation;
  int32_t size;
};

constexpr Import<void(uint64_t, uint64_t, uint32_t)> kGatherImport = {"gather"};
constexpr Import<void(uint64_t, uint64_t, uint32_t)> kScatterImport = {"scatter"};
constexpr Import<void(uint64_t, uint64_t, uint64_t, uint32_t, uint32_t)> kReadPatternImport = {"read_pattern"};
constexpr Import<void(uint64_t, uint64_t, uint64_t, uint32_t, uint32_t)> kWritePatternImport = {"write_pattern"};
constexpr Import<void(uint64_t, uint64_t, uint64_t, uint32_t)> kAtomicImport = {"atomic"};
constexpr Import<void(uint64_t, uint64_t)> kShuffleImport = {"shuffle"};
constexpr Import<void(uint64_t, uint32_t)> kMatchImport = {"match"};
constexpr Import<void(uint64_t, uint32_t)> kDirectedImport = {"directed"};
constexpr Import<uint64_t()> kClockImport = {"clock"};
constexpr Import<uint32_t(uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint64_t)> kWaitImport = {"wait"};
constexpr Import<void(uint64_t, uint64_t, uint32_t, uint32_t)> kHostCallImport = {"host_call"};
constexpr Import<void(uint64_t, uint32_t, uint32_t)> kExchangeImport = {"exchange"};
constexpr Import<uint64_t(uint32_t)> kExchangedImport = {"exchanged"};
constexpr Import<void(uint64_t, uint64_t, uint64_t, uint32_t, uint32_t)> kServiceImport = {"service"};
constexpr Import<void(uint64_t, uint32_t)> kTurnQuadsImport = {"turn_quads"};
constexpr Import<void(uint64_t, uint64_t, uint64_t, uint32_t, uint32_t)> kLoadMatricesImport = {"load_matrices"};
constexpr Import<void(uint64_t, uint64_t, uint64_t, uint64_t, uint32_t, uint32_t)> kCopyQuadsImport = {"copy_quads"};
constexpr Import<void(uint64_t, uint64_t, uint32_t)> kUnpackImport = {"unpack"};
constexpr Import<void(uint64_t, uint64_t, uint64_t, uint64_t)> kProductImport = {"product"};
constexpr Import<void(uint32_t, uint32_t, uint32_t)> kBadOffsetImport = {"bad_offset"};
constexpr Import<void(uint32_t, uint32_t)> kTrapImport = {"trap"};

}  // namespace cubinkit
