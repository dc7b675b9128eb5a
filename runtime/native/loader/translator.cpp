#include "translator.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "../base.h"
#include "digest.h"

namespace cubinkit {
namespace {

// Forking first leaves the host program no child to wait for, or to be signalled about.
constexpr const char* kStartUp =
    "import os, sys\n"
    "if os.fork(): os._exit(0)\n"
    "sys.path[:] = sys.argv[1].split(os.pathsep)\n"
    "from cubinkit.translate.server import serve\n"
    "serve()";

class Connection {
 public:
  std::string exchange(std::initializer_list<std::string_view> request) {
    std::lock_guard hold(lock_);
    if (owner_ != getpid()) start();
    for (std::string_view field : request) {
      uint64_t size = field.size();
      send_all({reinterpret_cast<char*>(&size), sizeof size});
      send_all(field);
    }
    uint64_t size;
    receive_all(reinterpret_cast<char*>(&size), sizeof size);
    std::string answer(size, '\0');
    receive_all(answer.data(), size);
    return answer;
  }

 private:
  void start() {
    std::string python = setting("CUBINKIT_PYTHON"), path = setting("CUBINKIT_PYTHON_PATH");
    if (python.empty())
      throw Failure{CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                    "this libcuda.so.1 works only under cubin-run"};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) cannot_start(python, errno);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    const char* argv[] = {python.c_str(), "-E", "-P", "-c", kStartUp, path.c_str(), nullptr};
    pid_t child;
    int error = posix_spawn(&child, argv[0], &actions, nullptr, const_cast<char**>(argv), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) close(ends[0]), cannot_start(python, error);
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    socket_ = ends[0];
    owner_ = getpid();
  }

  [[noreturn]] static void cannot_start(const std::string& python, int error) {
    throw Failure{CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                  "cannot start the translator, " + python + ": " + strerror(error)};
  }

  size_t transferred(ssize_t count) {
    if (count > 0) return count;
    if (count < 0 && errno == EINTR) return 0;
    close(socket_);
    owner_ = 0;
    throw Failure{CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                  "the translator process ended without an answer"};
  }

  void send_all(std::string_view data) {
    while (!data.empty())
      data.remove_prefix(transferred(send(socket_, data.data(), data.size(), MSG_NOSIGNAL)));
  }

  void receive_all(char* data, size_t size) {
    for (size_t done = 0; done < size;)
      done += transferred(recv(socket_, data + done, size - done, 0));
  }

  std::mutex lock_;
  pid_t owner_ = 0;
  int socket_ = -1;
};

// An entry is its content's digest, then the content.
std::optional<std::string> read_cache(const std::string& path) {
  std::optional<std::string> entry = read_file(path);
  if (!entry || entry->size() < kDigestLength) return {};
  std::string content = entry->substr(kDigestLength);
  return entry->starts_with(digest(content)) ? std::optional(content) : std::nullopt;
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

std::string ask_translator(std::string_view image, const std::string& image_digest,
                           const std::string& arch, const std::string& question) {
  std::string source = setting("CUBINKIT_SOURCE");
  std::string path = setting("CUBINKIT_CACHE_PATH");
  if (!path.empty()) {
    path += "/" + digest(image_digest + " " + arch + " " + source + " " + question);
    if (auto cached = read_cache(path)) return *cached;
  }
  return immortal<Connection>().exchange({image, arch, source, question, path});
}

}  // namespace cubinkit
