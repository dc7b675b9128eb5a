#include "translator.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "../base.h"
#include "../descriptor.h"
#include "../record.h"
#include "../watchdog.h"
#include "digest.h"
#include "progress.h"

namespace cubinkit {
namespace {

// Forking first leaves the host program no child to wait for, or to be signalled about.
constexpr const char* kStartUp =
    "import os, sys\n"
    "if os.fork(): os._exit(0)\n"
    "sys.path[:] = sys.argv[1].split(os.pathsep)\n"
    "from cubinkit.translate.service.process import serve\n"
    "serve()";

constexpr uint64_t kSignOfLife = -1;
constexpr int kPollMilliseconds = 100;
constexpr double kLongestSilence = 20, kDefaultLimit = 3600;

// What the program preloads, such as a sanitizer or a profiler, is not meant for the translator.
// Nor does that need a BLAS thread, with its buffers, for each core.
std::vector<const char*> translator_environment() {
  std::vector<const char*> entries = {"OPENBLAS_NUM_THREADS=1"};
  for (char** each = environ; each && *each; each++) {
    std::string_view name(*each, strcspn(*each, "="));
    if (name != "LD_PRELOAD" && name != "LD_AUDIT" && name != "OPENBLAS_NUM_THREADS")
      entries.push_back(*each);
  }
  entries.push_back(nullptr);
  return entries;
}

template <Inquiry::Urgency kUrgency>
class Connection {
 public:
  // Another thread may have held the lock. The parent's translator stays the parent's.
  Connection() {
    pthread_atfork(nullptr, nullptr, [] {
      Connection& it = immortal<Connection>();
      it.socket_ = {};
      new (&it.lock_) std::mutex;
    });
  }

  template <class F>
  Answer exchange(Request request, const std::string& image, const std::string& image_digest,
                  F when_its_turn_comes) {
    std::lock_guard hold(lock_);
    when_its_turn_comes();
    Clock::time_point begun = Clock::now();
    pollfd ended = {socket_.get(), POLLRDHUP, 0};
    if (ended.fd < 0 || poll(&ended, 1, 0) > 0) start();
    limit_ = seconds_setting("CUBINKIT_TRANSLATION_TIMEOUT"), stopped_ = std::nullopt;
    if (!limit_) limit_ = kDefaultLimit;
    // The host program runs meanwhile, and must find neither our child nor our signal handler.
    std::optional<Watched> watched;
    if (kUrgency == Inquiry::kInBackground) reap();
    else watched.emplace(Seconds(limit_), [this](Watched::Reason reason) { stopped_ = reason; });
    ProgressLine progress(request.question.kernel);
    progress_ = kUrgency == Inquiry::kAtOnce ? &progress : nullptr;
    if (std::exchange(last_digest_, image_digest) != image_digest) request.image = image;
    send_all(encode(request));
    uint64_t size = kSignOfLife;
    while (size == kSignOfLife) receive_all(reinterpret_cast<char*>(&size), sizeof size);
    std::string answer(size, '\0');
    receive_all(answer.data(), size);
    reap();
    return {decode<Reply>(answer), false, begun};
  }

 private:
  void start() {
    std::string python = setting("CUBINKIT_PYTHON"), path = setting("CUBINKIT_PYTHON_PATH");
    if (python.empty())
      throw Failure{CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                    "this libcuda.so.1 works only under cubin-run", true};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) cannot_start(python, errno);
    Descriptor ours(ends[0]), theirs(ends[1]);
    if (ours.get() < 0 || theirs.get() < 0) cannot_start(python, EMFILE);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    const char* argv[] = {python.c_str(), "-E", "-P", "-c", kStartUp, path.c_str(), nullptr};
    // Ctrl-C is for the host program; its end then ends the translator.
    posix_spawnattr_t apart;
    posix_spawnattr_init(&apart);
    posix_spawnattr_setflags(&apart, POSIX_SPAWN_SETSID);
    int error = posix_spawn(&group_, argv[0], &actions, &apart, const_cast<char**>(argv),
                            const_cast<char**>(translator_environment().data()));
    posix_spawnattr_destroy(&apart);
    posix_spawn_file_actions_destroy(&actions);
    if (error) cannot_start(python, error);
    socket_ = std::move(ours), is_reaped_ = false, last_digest_ = std::nullopt;
  }

  [[noreturn]] static void cannot_start(const std::string& python, int error) {
    throw Failure{CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                  "cannot start the translator, " + python + ": " + strerror(error), true};
  }

  void reap() {
    while (!std::exchange(is_reaped_, true) && waitpid(group_, nullptr, 0) < 0 && errno == EINTR)
      is_reaped_ = false;
  }

  [[noreturn]] void give_up(const std::string& why) {
    kill(-group_, SIGKILL), reap();
    socket_ = {};
    throw Failure{CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "the translator process " + why, true};
  }

  // Turns are counted, and not time, which also passes while the whole job is suspended.
  void await(short event) {
    for (int turns = 0, count = 0; count <= 0; turns += !count) {
      pollfd ready = {socket_.get(), event, 0};
      if (ready.fd < 0) give_up("was cut off, as the program closed its socket");
      if (stopped_.load() == Watched::kInterrupt) give_up("was interrupted");
      if (stopped_.load())
        give_up("has not answered in " + std::to_string(std::lround(limit_)) +
                " s; CUBINKIT_TRANSLATION_TIMEOUT sets that limit");
      if (turns * kPollMilliseconds > kLongestSilence * 1000) give_up("hangs");
      if (progress_) progress_->update();
      count = poll(&ready, 1, kPollMilliseconds);
    }
  }

  size_t transferred(ssize_t count) {
    if (count > 0) return count;
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) return 0;
    give_up("ended without an answer");
  }

  void send_all(std::string_view data) {
    while (!data.empty()) {
      await(POLLOUT);
      ssize_t count = send(socket_.get(), data.data(), data.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      data.remove_prefix(transferred(count));
    }
  }

  void receive_all(char* data, size_t size) {
    for (size_t done = 0; done < size;) {
      await(POLLIN);
      done += transferred(recv(socket_.get(), data + done, size - done, MSG_DONTWAIT));
    }
  }

  std::mutex lock_;
  Descriptor socket_;
  std::optional<std::string> last_digest_;  // of the image that the translator has
  pid_t group_ = 0;
  bool is_reaped_ = true;
  double limit_ = 0;
  ProgressLine* progress_ = nullptr;  // during an exchange
  std::atomic<std::optional<Watched::Reason>> stopped_;
};

// An entry is a digest of its name and its content, then the content.
std::optional<std::string> read_cache(const std::string& path, const std::string& name) {
  std::optional<std::string> entry = read_file(path);
  if (!entry || entry->size() < kDigestLength) return {};
  std::string content = entry->substr(kDigestLength);
  return entry->starts_with(digest(name + content)) ? std::optional(content) : std::nullopt;
}

}  // namespace

std::optional<std::string> read_file(const std::string& path) {
  FILE* file = fopen(path.c_str(), "rbe");
  if (!file) return {};
  std::string content;
  char piece[16384];
  while (size_t count = fread(piece, 1, sizeof piece, file)) content.append(piece, count);
  fclose(file);
  return content;
}

Failure failure_of(const Problem& problem, const std::string& prefix) {
  return {Result(problem.status), prefix + problem.message, problem.is_ours};
}

Inquiry::Inquiry(std::shared_ptr<const std::string> image, const std::string& image_digest,
                 Question question)
    : image_(std::move(image)), image_digest_(image_digest), question_(std::move(question)) {
  question_.source = setting("CUBINKIT_SOURCE");
  if (question_.source.empty()) question_.source = "auto";
  name_ = digest(image_digest + encode(question_)), mark_name_ = digest(name_);
}

// With no cache it is empty, and so names no file.
std::string Inquiry::path(const std::string& name) const {
  std::string folder = setting("CUBINKIT_CACHE_PATH");
  return folder.empty() ? "" : folder + "/" + name;
}

std::optional<Answer> Inquiry::recall() const {
  Clock::time_point begun = Clock::now();
  std::optional<std::string> record = read_cache(path(name_), name_);
  return record ? std::optional(Answer{decode<Reply>(*record), true, begun}) : std::nullopt;
}

Answer Inquiry::ask(Urgency urgency) const {
  std::optional<Answer> answer = recall();
  auto exchange = [&](auto& connection) {
    return connection.exchange({{}, question_, path(name_)}, *image_, image_digest_, [&] {
      if (urgency == kInBackground) mark();
    });
  };
  if (!answer)
    answer = urgency == kAtOnce ? exchange(immortal<Connection<kAtOnce>>())
                                : exchange(immortal<Connection<kInBackground>>());
  unlink(path(mark_name_).c_str());
  return *answer;
}

void Inquiry::mark() const {
  if (int file = open(path(mark_name_).c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600); file >= 0)
    close(file);
}

bool Inquiry::is_marked() const { return !access(path(mark_name_).c_str(), F_OK); }

}  // namespace cubinkit
