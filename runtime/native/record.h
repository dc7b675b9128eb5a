// The contract's messages as bytes. `translate/record.py` is the translator's side.
#pragma once
#include <cstring>
#include <string_view>

#include "base.h"
#include "contract.h"

namespace cubinkit {

template <class T>
concept Integer = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept Record = requires(T it) { T::fields(it); };

class RecordWriter {
 public:
  void write(Integer auto value) {
    auto number = uint64_t(value);
    data.append(reinterpret_cast<char*>(&number), sizeof number);
  }
  void write(const std::string& bytes) { write(bytes.size()), data += bytes; }
  void write(const Dim3& shape) {
    for (uint32_t extent : shape) write(extent);
  }
  template <class T>
  void write(const std::vector<T>& items) {
    write(items.size());
    for (const T& item : items) write(item);
  }
  template <class T>
  void write(const std::optional<T>& item) {
    write(item.has_value());
    if (item) write(*item);
  }
  template <Record T>
  void write(const T& record) {
    std::apply([&](auto&... fields) { (write(fields), ...); }, T::fields(record));
  }

  std::string data;
};

class RecordReader {
 public:
  explicit RecordReader(std::string_view data) : rest_(data) {}

  template <Integer T>
  void read(T& value) {
    value = T(number());
  }
  void read(std::string& bytes) { bytes = take(number()); }
  void read(Dim3& shape) {
    for (uint32_t& extent : shape) read(extent);
  }
  template <class T>
  void read(std::vector<T>& items) {
    for (uint64_t count = number(); count; count--) read(items.emplace_back());
  }
  template <class T>
  void read(std::optional<T>& item) {
    if (number()) read(item.emplace());
  }
  template <Record T>
  void read(T& record) {
    std::apply([&](auto&... fields) { (read(fields), ...); }, T::fields(record));
  }

 private:
  uint64_t number() {
    uint64_t value;
    memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view take(size_t size) {
    if (size > rest_.size())
      throw Failure{CUDA_ERROR_UNKNOWN, "the translator's answer is cut short"};
    std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::string_view rest_;
};

std::string encode(const Record auto& record) {
  RecordWriter writer;
  writer.write(record);
  return std::move(writer.data);
}

template <Record T>
T decode(std::string_view data) {
  T record;
  RecordReader(data).read(record);
  return record;
}

}  // namespace cubinkit
