// What the other files here need in order to be OpenCL C. `../texture.h` and
// `../devices/cpu/textures.cpp` have the same for C++.

#define IN_MEMORY global
#define DEFAULT(...)
#define TABLE static constant
// Compilers would otherwise copy these for each use, which takes them minutes.
#define OUT_OF_LINE __attribute__((noinline)) static

typedef uchar Flag, uint8_t;
typedef char int8_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;
typedef ulong uint64_t;

static float decode_half(uint32_t bits) {
  const u16 copy = bits;
  const float number = vload_half(0, (const private half*)&copy);
  return isnan(number) ? as_float((bits & 0x8000) << 16 | 0x7fc00000) : number;
}

static uint32_t encode_half(float number) {
  u16 bits;
  vstore_half_rte(number, 0, (private half*)&bits);
  return isnan(number) ? 0x7fff : bits;
}
