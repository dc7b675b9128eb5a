#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <numeric>

#include "check.h"

int main() {
  auto host = tabulate(6000, [](int i) { return mix(i) % 1000; });
  thrust::device_vector<uint32_t> device(host.begin(), host.end());
  auto same = [&](const char* what) {
    std::vector<uint32_t> got(host.size());
    thrust::copy(device.begin(), device.end(), got.begin());
    require_same(what, got, host);
  };
  REQUIRE(thrust::reduce(device.begin(), device.end()) == std::reduce(host.begin(), host.end()),
          "reduce");
  thrust::sort(device.begin(), device.end());
  std::sort(host.begin(), host.end());
  same("sort");
  thrust::inclusive_scan(device.begin(), device.end(), device.begin());
  std::partial_sum(host.begin(), host.end(), host.begin());
  same("scan");
  return ok();
}
