// Memory and events that two processes share.
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

struct Message {
  cudaIpcMemHandle_t memory;
  cudaIpcEventHandle_t event;
};

int main() {
  int there[2], back[2], status;
  Message message;
  REQUIRE(!pipe(there) && !pipe(back), "");
  if (!fork()) {
    int* number;
    cudaEvent_t event;
    REQUIRE(read(there[0], &message, sizeof message) == sizeof message, "");
    CUDA(cudaIpcOpenMemHandle((void**)&number, message.memory, cudaIpcMemLazyEnablePeerAccess));
    CUDA(cudaIpcOpenEventHandle(&event, message.event));
    GIVES(cudaEventQuery(event), cudaErrorNotReady);
    CUDA(cudaStreamWaitEvent(0, event));
    append<<<1, 1>>>(number, 3);
    REQUIRE(write(back[1], "", 1) == 1, "");
    CUDA(cudaIpcCloseMemHandle(number));
    message.memory.reserved[9]++;
    GIVES(cudaIpcOpenMemHandle((void**)&number, message.memory, 1), cudaErrorInvalidResourceHandle);
    return 0;
  }
  close(back[1]);
  Buffer<int> number(std::vector{1});
  auto event = new_event(cudaEventInterprocess | cudaEventDisableTiming);
  CUDA(cudaIpcGetMemHandle(&message.memory, number));
  CUDA(cudaIpcGetEventHandle(&message.event, event));
  Gate gate(0);
  append<<<1, 1>>>(number, 2);
  CUDA(cudaEventRecord(event));
  REQUIRE(write(there[1], &message, sizeof message) > 0, "");
  bool answered = read(back[0], &status, 1) == 1;
  gate.open(), wait(&status);
  REQUIRE(answered && !status && fetch(number) == 123, "");
  return ok();
}
