// cuRAND's own kernels against its host generators.
#include <curand.h>

#include "../programs/check.h"

#define CURAND(call) REQUIRE((call) == CURAND_STATUS_SUCCESS, "")

template <class T, class F>
std::pair<std::vector<T>, std::vector<T>> generate(curandRngType_t type, F fill) {
  const size_t n = 20002;
  curandGenerator_t device, host;
  CURAND(curandCreateGenerator(&device, type));
  CURAND(curandCreateGeneratorHost(&host, type));
  for (auto generator : {device, host}) {
    CURAND(curandSetPseudoRandomGeneratorSeed(generator, 0x123456789abcull));
    CURAND(curandSetGeneratorOffset(generator, 1000));
  }
  Buffer<T> got(2 * n);
  std::vector<T> want(2 * n);
  for (size_t at : {size_t(0), n}) {
    CURAND(fill(device, got + at, n));
    CURAND(fill(host, &want[at], n));
  }
  CURAND(curandDestroyGenerator(device));
  CURAND(curandDestroyGenerator(host));
  return {got.get(), want};
}

int main() {
  for (auto type :
       {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_PSEUDO_MRG32K3A}) {
    auto bits = generate<unsigned>(type, curandGenerate);
    require_same("bits", bits.first, bits.second);
    auto uniform = generate<float>(type, curandGenerateUniform);
    require_same("uniform", uniform.first, uniform.second);
    // The host computes these with another math library, so they are only close.
    auto normal = generate<double>(type, [](auto g, double* out, size_t n) {
      return curandGenerateNormalDouble(g, out, n, 0, 1);
    });
    for (size_t i = 0; i < normal.first.size(); i++)
      REQUIRE(fabs(normal.first[i] - normal.second[i]) < 1e-9, "normal[%zu] of generator %d", i,
              type);
  }
  return ok();
}
