// Answers about device code: from the disk cache, or else from the translator process.
#pragma once
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace cubinkit {

struct Answer {
  std::string record;
  bool is_cached;
  std::chrono::steady_clock::time_point begun;
};

// `translate/server.py` lists the questions.
class Question {
 public:
  // Each has a translator process of its own, so that a launch never waits behind the second.
  enum Urgency { kAtOnce, kInBackground };

  Question(std::shared_ptr<const std::string> image, const std::string& image_digest,
           std::string arch, std::string text);

  std::optional<Answer> recall() const;
  Answer ask(Urgency urgency = kAtOnce) const;

  // Whether a program has ended while this was being answered in the background.
  bool is_marked() const;

 private:
  void mark() const;
  std::string path(const std::string& name) const;

  std::shared_ptr<const std::string> image_;
  std::string arch_, text_, name_, mark_name_;
};

std::optional<std::string> read_file(const std::string& path);

}  // namespace cubinkit
