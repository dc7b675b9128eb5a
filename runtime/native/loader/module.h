// Loaded device code: its data, its kernels and their native code.
#pragma once
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "code.h"
#include "translator.h"

namespace cubinkit {

class Module;

// With what the program has set.
struct Kernel : KernelInfo {
  Module* module;
  bool is_cluster_fixed, allows_large_clusters = false;
  int cluster_policy = 0;
  size_t max_dynamic_shared_size;
  int carveout = -1;
  std::list<Code> code;
  std::map<Variant, Versions> versions;
  const Code* first_tier = nullptr;
  std::map<Dim3, Accelerated> accelerated;  // by the block's shape
};

struct Variable {
  char* address;
  size_t size;
  bool managed;
};

class Module : public std::enable_shared_from_this<Module> {
 public:
  // A library has no `owner`, which is a context. `arch` is the GPU whose code is taken.
  Module(std::string image, const void* owner, int device,
         std::string arch = setting("CUBINKIT_DEVICE_ARCH"))
      : owner(owner),
        device_(device),
        image_(std::make_shared<std::string>(std::move(image))),
        arch_(std::move(arch)) {}
  Module(Module& library, int device)
      : owner(nullptr),
        device_(device),
        library_(&library),
        image_(library.image_),
        arch_(library.arch_) {}
  ~Module();

  // A library has a copy on each device, with variables of its own, except for the managed ones.
  Module& on_device(int device);
  Module& library() { return library_ ? *library_ : *this; }

  // These ask for the module's description on first use, and throw if it cannot be used.
  std::map<std::string, Kernel>& kernels();
  Kernel& kernel(const char* name);
  const Variable& variable(const char* name);

  // Translates the kernel if this is its first launch. `optimized` is set only if that code
  // was in the cache, or if the user has asked for it.
  Versions& versions(Kernel& kernel, Variant variant);

  // The accelerator's code, which is built if this is the first such launch. Throws `Declined`.
  const Code& accelerated(Kernel& kernel, Dim3 block);

  // Counts a launch of the optimised code, and may get special code for the next one like it.
  void charge(Kernel& kernel, Variant variant, Versions& versions, const Known& known,
              Clock::duration time);

  // Gives a library's variables on a device their initial values.
  void reset_data(int device);

  const void* const owner;
  std::atomic<bool> was_launched = false;
  std::vector<ReferenceInfo> references;  // once it has been described

 private:
  struct Relocation {
    size_t offset;
    uint64_t value;
  };
  struct Section {
    char* address;
    size_t size;
    std::string content;
    std::vector<Relocation> relocations = {};
    void write() const;
  };

  void describe();
  void add_data(ModuleData& data);
  char* address_of(const Place& place);
  char* managed_place(const std::string& section, size_t offset);
  void add_description(Description description);
  Inquiry about(const Kernel& kernel, const char* backend, Variant variant = {},
                const Known& known = {}, std::optional<Callee> callee = {}) const;
  std::vector<uint64_t> link(Translation& translation);
  Code load_accelerated(const Kernel& kernel, Dim3 block);
  void load(Code& code, const Kernel& kernel, const Reply& reply);
  const Code& add_code(Kernel& kernel, const Answer& answer);
  const Code& add_announced(Kernel& kernel, const Answer& answer);
  const Code& first_tier(Kernel& kernel);
  const DeviceCode& load_function(Kernel& kernel, Callee callee);
  using Receiver = std::function<void(const Code&)>;
  void optimize_in_background(Kernel& kernel, const Inquiry& inquiry, Receiver receive);

  std::mutex lock_;
  int device_;
  Module* library_ = nullptr;
  std::shared_ptr<const std::string> image_;
  std::string arch_, digest_;
  std::map<int, std::unique_ptr<Module>> copies_;
  bool described_ = false;
  std::optional<Failure> unusable_;
  std::map<std::string, Section> sections_;
  std::map<std::string, Variable> variables_;
  std::map<std::string, Kernel> kernels_;
};

// The driver API passes an image with no length. This finds the image and measures it. A program
// that was linked from parts has those after it.
std::string copy_image(const void* pointer);
bool is_text(std::string_view image);

// Whether the pointer is to a kernel of a module that is still loaded.
bool is_kernel(const void* handle);

}  // namespace cubinkit
