// Answers about device code: from the disk cache, or else from the translator process.
#pragma once
#include <memory>
#include <optional>
#include <string>

#include "../base.h"

namespace cubinkit {

// A reply, and what it took to get it.
struct Answer {
  Reply reply;
  bool is_cached;
  Clock::time_point begun;
};

Failure failure_of(const Problem& problem, const std::string& prefix = "");

// A question about an image. It is asked with the user's choice of source.
class Inquiry {
 public:
  // Each has a translator process of its own, so that a launch never waits behind the second.
  enum Urgency { kAtOnce, kInBackground };

  Inquiry(std::shared_ptr<const std::string> image, const std::string& image_digest,
          Question question);

  std::optional<Answer> recall() const;
  Answer ask(Urgency urgency = kAtOnce) const;

  // Whether a program has ended while this was being answered in the background.
  bool is_marked() const;

 private:
  void mark() const;
  std::string path(const std::string& name) const;

  std::shared_ptr<const std::string> image_;
  std::string image_digest_;
  Question question_;
  std::string name_, mark_name_;
};

std::optional<std::string> read_file(const std::string& path);

}  // namespace cubinkit
