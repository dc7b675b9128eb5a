// Answers about device code: from the disk cache, or else from the translator process.
#pragma once
#include <optional>
#include <string>
#include <string_view>

namespace cubinkit {

struct Answer {
  std::string record;
  bool is_cached;
};

// `translate/server.py` lists the questions.
Answer ask_translator(std::string_view image, const std::string& image_digest,
                      const std::string& arch, const std::string& question);

std::optional<std::string> read_file(const std::string& path);

}  // namespace cubinkit
