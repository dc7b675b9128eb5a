#include "sampling.h"

#include "fault.h"
#include "numbers.h"

namespace cubinkit {
namespace {

constexpr int kWeightBits = 8, kWhole = 1 << kWeightBits;
using Sums = std::array<double, 4>;

// For each face of a cube, the axes of a direction that give s and t, and their signs.
constexpr struct {
  int axis[2], sign[2];
} kFaceAxes[kFaces] = {{{2, 1}, {-1, -1}}, {{2, 1}, {1, -1}}, {{0, 2}, {1, 1}},
                       {{0, 2}, {1, -1}},  {{0, 1}, {1, -1}}, {{0, 1}, {-1, -1}}};

int face_of(const Point& direction) {
  float x = std::fabs(direction[0]), y = std::fabs(direction[1]), z = std::fabs(direction[2]);
  int axis = z >= std::max(x, y) ? 2 : y >= x;
  return 2 * axis + (direction[axis] < 0);
}

// From 0 to 1 across the face.
Point on_face(int face, const Point& direction) {
  auto& [axis, sign] = kFaceAxes[face];
  float major = std::fabs(direction[face / 2]);
  return {(sign[0] * direction[axis[0]] / major + 1) / 2,
          (sign[1] * direction[axis[1]] / major + 1) / 2, 0};
}

// The texels of one level that a lookup reads, and their weights.
class Footprint {
 public:
  Footprint(const Texture& texture, const Lookup& lookup, int level, bool blends)
      : it_(texture), image_(texture.levels[level]) {
    Point at = lookup.at;
    layer_ = std::min(lookup.layer, it_.layers - 1);
    if (lookup.in_cube) {
      int face = face_of(at);
      at = on_face(face, at);
      layer_ = std::min(lookup.layer, it_.layers / kFaces - 1) * kFaces + face;
      layer_ = std::max<int64_t>(layer_, 0);
      crosses_faces_ = blends && it_.is_seamless;
    }
    for (; axes_ < 3 && image_.extent[axes_]; axes_++) {
      double place = at[axes_];
      if (it_.normalized || lookup.in_cube) place *= image_.extent[axes_];
      place = std::isnan(place) ? 0 : std::clamp(place, -0x1p50, 0x1p50);
      int64_t fixed = std::floor(place * kWhole + (blends ? 0.5 - kWhole / 2 : 0));
      first_[axes_] = (fixed >> kWeightBits) + lookup.offset[axes_];
      weight_[axes_] = (fixed & (kWhole - 1)) / double(kWhole);
    }
  }

  // Each bit of the index is a step along one axis.
  Texel corner(int index) const {
    TexelPlace place = {first_[0] + (index & 1), first_[1] + (index >> 1 & 1),
                        first_[2] + (index >> 2)};
    if (is_inside(image_, place)) return fetch(it_, image_, layer_, place);
    return crosses_faces_ ? past_edge(place, index) : addressed(place);
  }

  void add_to(Sums& sums, double factor) const {
    // In a plane the far corner's weight is rounded like the others, which make up for that.
    double far = weight_[0] * weight_[1] * kWhole;
    double excess = axes_ == 2 ? (std::round(far) - far) / kWhole : 0;
    for (int index = 0; index < 1 << axes_; index++) {
      double share = 1;
      for (int axis = 0; axis < axes_; axis++)
        share *= index >> axis & 1 ? weight_[axis] : 1 - weight_[axis];
      share += index % 3 ? -excess : excess;
      if (share) add(sums, corner(index), share * factor);
    }
  }

  static void add(Sums& sums, const Texel& texel, double share) {
    for (int i = 0; i < 4; i++) sums[i] += share * std::bit_cast<float>(texel[i]);
  }
  static Texel rounded(const Sums& sums) {
    return std::bit_cast<Texel>(
        std::array{float(sums[0]), float(sums[1]), float(sums[2]), float(sums[3])});
  }

 private:
  Texel addressed(TexelPlace place) const {
    for (int axis = 0; axis < axes_; axis++) {
      int64_t size = image_.extent[axis], &at = place[axis];
      if (at >= 0 && at < size) continue;
      int64_t twice = (at % (2 * size) + 2 * size) % (2 * size);
      switch (it_.addressing[axis]) {
        case Texture::kWrap: at = twice % size; break;
        case Texture::kClamp: at = at < 0 ? 0 : size - 1; break;
        case Texture::kMirror: at = std::min(twice, 2 * size - 1 - twice); break;
        case Texture::kBorder: return std::bit_cast<Texel>(it_.border);
      }
    }
    return fetch(it_, image_, layer_, place);
  }

  // The texel of the next face. At a corner of the cube there is none, and the other three of the
  // footprint stand in for it.
  Texel past_edge(const TexelPlace& place, int index) const {
    int64_t size = image_.extent[0];
    auto is_past = [&](int axis) { return place[axis] < 0 || place[axis] >= size; };
    if (is_past(0) && is_past(1)) {
      if (it_.format.as_integer) return addressed(place);
      Sums sums = {};
      for (int other = 1; other < 4; other++) add(sums, corner(index ^ other), 1 / 3.0);
      return rounded(sums);
    }
    // Fold the texel's centre over the edge. These are half texels from the middle of the cube.
    int face = layer_ % kFaces;
    Point direction;
    direction[face / 2] = face % 2 ? 1 - size : size - 1;
    for (int i = 0; i < 2; i++)
      direction[kFaceAxes[face].axis[i]] =
          kFaceAxes[face].sign[i] * std::clamp(2 * place[i] + 1 - size, -size, size);
    int next = face_of(direction);
    Point at = on_face(next, direction);
    return fetch(it_, image_, layer_ - face + next, {int64_t(at[0] * size), int64_t(at[1] * size)});
  }

  const Texture& it_;
  const Image& image_;
  int64_t layer_;
  bool crosses_faces_ = false;
  int axes_ = 0;
  TexelPlace first_ = {};
  double weight_[3] = {};
};

// In 256ths.
int chosen_level(const Texture& it, float level) {
  if (it.levels.size() == 1) return 0;
  level = std::fmin(std::fmax(level + it.bias, it.least_level), it.most_level);
  int fixed = std::lround(std::fmin(std::fmax(level, 0), it.levels.size() - 1) * kWhole);
  return it.blends_levels ? fixed : (fixed + kWhole / 2) & -kWhole;
}

}  // namespace

float level_for(const Texture& it, const Lookup& lookup, const Point (&gradients)[2]) {
  const Image& image = it.levels[0];
  double steps[2][3], squares[2] = {}, product = 0;
  for (int i = 0; i < 2; i++) {
    Point step = gradients[i];
    // A GPU reads at the gradient's far end too, and takes the difference on the face.
    if (lookup.in_cube) {
      int face = face_of(lookup.at);
      for (int axis = 0; axis < 3; axis++) step[axis] += lookup.at[axis];
      Point from = on_face(face, lookup.at), to = on_face(face, step);
      step = {to[0] - from[0], to[1] - from[1], 0};
    }
    for (int axis = 0; axis < 3; axis++) {
      double scale = it.normalized || lookup.in_cube ? image.extent[axis] : 1;
      steps[i][axis] = image.extent[axis] ? step[axis] * scale : 0;
      squares[i] += steps[i][axis] * steps[i][axis];
    }
  }
  for (int axis = 0; axis < 3; axis++) product += steps[0][axis] * steps[1][axis];
  double longer = std::fmax(squares[0], squares[1]);
  if (it.is_anisotropic && longer > 1 && (squares[0] != squares[1] || product))
    abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "anisotropic filtering is not supported");
  return std::log2(longer) / 2;
}

Texel sample(const Texture& it, const Lookup& lookup, float level) {
  int fixed = chosen_level(it, level), first = fixed >> kWeightBits;
  double share = (fixed & (kWhole - 1)) / double(kWhole);
  if (!it.filtered && !share) return Footprint(it, lookup, first, false).corner(0);
  Sums sums = {};
  for (int next = 0; next <= (share > 0); next++) {
    Footprint footprint(it, lookup, first + next, it.filtered);
    double factor = next ? share : 1 - share;
    if (it.filtered) footprint.add_to(sums, factor);
    else Footprint::add(sums, footprint.corner(0), factor);
  }
  return Footprint::rounded(sums);
}

Texel gather(const Texture& it, const Lookup& lookup, int channel) {
  Footprint footprint(it, lookup, 0, true);
  auto of = [&](int corner) { return footprint.corner(corner)[channel]; };
  return {of(2), of(3), of(1), of(0)};
}

bool is_inside(const Image& image, const TexelPlace& place) {
  for (int axis = 0; axis < 3 && image.extent[axis]; axis++)
    if (uint64_t(place[axis]) >= uint64_t(image.extent[axis])) return false;
  return true;
}

Texel fetch(const Texture& it, const Image& image, int64_t layer, TexelPlace place) {
  int index = 0;
  if (it.format.compression) {
    if (!image.extent[1]) place[1] = 0;
    index = place[1] % kBlockEdge * kBlockEdge + place[0] % kBlockEdge;
    place[0] /= kBlockEdge, place[1] /= kBlockEdge;
  }
  const char* element = image.data + layer * image.layer_stride;
  for (int axis = 0; axis < 3 && image.extent[axis]; axis++)
    element += place[axis] * image.stride[axis];
  return decode_texel(it.format, element, index);
}

}  // namespace cubinkit
