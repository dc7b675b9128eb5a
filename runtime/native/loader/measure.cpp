// All that the core knows of NVIDIA's formats: how long an image is.
#include <elf.h>

#include <algorithm>
#include <cstring>

#include "module.h"

namespace cubinkit {
namespace {

constexpr uint32_t kWrapperMagic = 0x466243b1, kFatbinMagic = 0xba55ed50;
constexpr uint32_t kLinkedVersion = 2;
constexpr size_t kMaxImageSize = size_t(1) << 32;

template <class T>
T at(const char* data, size_t offset) {
  T value;
  memcpy(&value, data + offset, sizeof value);
  return value;
}

bool starts_with(const char* data, uint32_t magic) {
  return !strncmp(data, reinterpret_cast<const char*>(&magic), sizeof magic);
}

size_t elf_size(const char* data) {
  auto header = at<Elf64_Ehdr>(data, 0);
  require(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shoff < kMaxImageSize,
          CUDA_ERROR_INVALID_IMAGE);
  auto section = [&](size_t index) {
    return at<Elf64_Shdr>(data, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  size_t count = header.e_shnum ? header.e_shnum : section(0).sh_size;
  size_t end = std::max(header.e_shoff + count * sizeof(Elf64_Shdr),
                        header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
  // Sections that only reserve space have several types, but none of them follows the tables.
  for (size_t index = 0; index < count; index++)
    if (auto each = section(index); each.sh_offset > header.e_shoff && each.sh_type != SHT_NOBITS)
      end = std::max<size_t>(end, each.sh_offset + each.sh_size);
  return end;
}

std::string_view measure_image(const char* data) {
  if (starts_with(data, kWrapperMagic)) data = at<const char*>(data, 8);
  size_t size = starts_with(data, kFatbinMagic)   ? 16 + at<uint64_t>(data, 8)
                : !strncmp(data, ELFMAG, SELFMAG) ? elf_size(data)
                                                  : strlen(data);
  require(size < kMaxImageSize, CUDA_ERROR_INVALID_IMAGE);
  return {data, size};
}

}  // namespace

std::string copy_image(const void* pointer) {
  require(pointer);
  const char* data = static_cast<const char*>(pointer);
  std::string image(measure_image(data));
  if (starts_with(data, kWrapperMagic) && at<uint32_t>(data, 4) == kLinkedVersion)
    for (auto part = at<const char* const*>(data, 16); part && *part; part++)
      image += measure_image(*part);
  return image;
}

bool is_text(std::string_view image) { return image.find('\0') == image.npos; }

}  // namespace cubinkit
