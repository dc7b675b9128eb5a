// A texture or a surface: where its texels lie, what they hold, and how they are sampled.

// A compressed block has `kBlockEdge` texels in each of two directions.
enum { kFaces = 6, kBlockEdge = 4, kMaxLevels = 16, kMaxTextures = 1 << 20 };

typedef struct TexelFormat {
  enum Kind { kUnsigned, kSigned, kFloat } kind;
  int channel_size, channels;
  enum Compression { kNone, kBc1, kBc2, kBc3, kBc4, kBc5, kBc6, kBc7 } compression DEFAULT(kNone);
  Flag is_srgb DEFAULT(false);
  Flag as_integer DEFAULT(false);  // if not, integers stand for fractions
  int element_size DEFAULT(0);     // of a texel, or of a compressed block
} TexelFormat;

// One level of a mipmap. Extents count texels, and are 0 along an axis that it does not have.
// Strides are from one element to the next.
typedef struct Image {
  IN_MEMORY char* data;
  int64_t extent[3];
  size_t stride[3], layer_stride;
} Image;

typedef struct Texture {
  TexelFormat format;
  Image levels[kMaxLevels];
  uint32_t level_count DEFAULT(1);
  int64_t layers DEFAULT(1);  // each face of a cube is one
  Flag is_mipmapped DEFAULT(false), is_layered DEFAULT(false), is_cube DEFAULT(false);

  enum Addressing { kWrap, kClamp, kMirror, kBorder } addressing[3] DEFAULT({});
  Flag filtered DEFAULT(false), normalized DEFAULT(false), is_seamless DEFAULT(false);
  Flag is_anisotropic DEFAULT(false), blends_levels DEFAULT(false);
  uint32_t border[4] DEFAULT({});
  float bias DEFAULT(0), least_level DEFAULT(0), most_level DEFAULT(0);
} Texture;

// What the operations of one launch share. An operation that fails gives zeros.
typedef struct TextureUnit {
  IN_MEMORY const Texture* IN_MEMORY const* published;  // by their numbers
  enum Fault {
    kNoFault,
    kNullHandle,
    kUnknownHandle,
    kOutsideLevel,
    kAnisotropic,
    kCompressedSurface,
    kOutsideSurface,
  } fault DEFAULT(kNoFault);
  uint32_t unknown_handle DEFAULT(0);
  char sink[16] __attribute__((aligned(16))) DEFAULT({});  // for a surface access that has failed
} TextureUnit;
