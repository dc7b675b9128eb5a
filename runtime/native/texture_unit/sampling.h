// From coordinates to a level, to texels, and to their weighted sum.

enum { kWeightBits = 8, kWhole = 1 << kWeightBits };

typedef struct Point {
  float at[3];
} Point;

typedef struct TexelPlace {
  int64_t at[3];
} TexelPlace;

// In a cube, the `point` is a direction. The `offset` is in texels of the level that is read.
typedef struct Lookup {
  bool in_cube;
  int64_t layer;
  Point point;
  TexelPlace offset;
} Lookup;

static bool is_inside(IN_MEMORY const Image* image, TexelPlace place) {
  for (int axis = 0; axis < 3 && image->extent[axis]; axis++)
    if ((uint64_t)place.at[axis] >= (uint64_t)image->extent[axis]) return false;
  return true;
}

// For a place that is inside.
OUT_OF_LINE Texel fetch(IN_MEMORY const Texture* it, IN_MEMORY const Image* image, int64_t layer,
                        TexelPlace place) {
  int index = 0;
  if (it->format.compression) {
    if (!image->extent[1]) place.at[1] = 0;
    index = place.at[1] % kBlockEdge * kBlockEdge + place.at[0] % kBlockEdge;
    place.at[0] /= kBlockEdge, place.at[1] /= kBlockEdge;
  }
  IN_MEMORY const char* element = image->data + layer * image->layer_stride;
  for (int axis = 0; axis < 3 && image->extent[axis]; axis++)
    element += place.at[axis] * image->stride[axis];
  return decode_texel(it->format, element, index);
}

// For each face of a cube, the axes of a direction that give s and t, and their signs.
typedef struct FaceAxes {
  int axis[2], sign[2];
} FaceAxes;
TABLE FaceAxes kFaceAxes[kFaces] = {{{2, 1}, {-1, -1}}, {{2, 1}, {1, -1}}, {{0, 2}, {1, 1}},
                                    {{0, 2}, {1, -1}},  {{0, 1}, {1, -1}}, {{0, 1}, {-1, -1}}};

static int face_of(Point direction) {
  float x = fabs(direction.at[0]), y = fabs(direction.at[1]), z = fabs(direction.at[2]);
  int axis = z >= (x < y ? y : x) ? 2 : y >= x;
  return 2 * axis + (direction.at[axis] < 0);
}

// From 0 to 1 across the face.
static Point on_face(int face, Point direction) {
  float major = fabs(direction.at[face / 2]);
  Point found = {{0, 0, 0}};
  for (int i = 0; i < 2; i++)
    found.at[i] = (kFaceAxes[face].sign[i] * direction.at[kFaceAxes[face].axis[i]] / major + 1) / 2;
  return found;
}

typedef struct Sums {
  double channel[4];
} Sums;

static void add_texel(Sums* sums, Texel texel, double share) {
  for (int i = 0; i < 4; i++) sums->channel[i] += share * as_float(texel.word[i]);
}

static Texel rounded(Sums sums) {
  Texel found;
  for (int i = 0; i < 4; i++) found.word[i] = as_uint((float)sums.channel[i]);
  return found;
}

// The texels of one level that a lookup reads, and their weights.
typedef struct TexelBox {
  IN_MEMORY const Texture* texture;
  IN_MEMORY const Image* image;
  int64_t layer;
  bool crosses_faces;
  int axes;
  TexelPlace first;
  double weight[3];
} TexelBox;

static TexelBox box_for(IN_MEMORY const Texture* it, const Lookup* lookup, int level, bool blends) {
  TexelBox box = {it, &it->levels[level], 0, false, 0, {{0, 0, 0}}, {0, 0, 0}};
  Point point = lookup->point;
  box.layer = min(lookup->layer, it->layers - 1);
  if (lookup->in_cube) {
    int face = face_of(point);
    point = on_face(face, point);
    box.layer = max(min(lookup->layer, it->layers / kFaces - 1) * kFaces + face, (int64_t)0);
    box.crosses_faces = blends && it->is_seamless;
  }
  for (int axis = 0; axis < 3 && box.image->extent[axis]; box.axes = ++axis) {
    double place = point.at[axis];
    if (it->normalized || lookup->in_cube) place *= box.image->extent[axis];
    place = isnan(place) ? 0 : clamp(place, -0x1p50, 0x1p50);
    int64_t fixed = floor(place * (int)kWhole + (blends ? 0.5 - kWhole / 2 : 0));
    box.first.at[axis] = (fixed >> kWeightBits) + lookup->offset.at[axis];
    box.weight[axis] = (fixed & (kWhole - 1)) / (double)kWhole;
  }
  return box;
}

// Each bit of the index is a step along one axis.
static TexelPlace corner_place(const TexelBox* box, int index) {
  TexelPlace place = box->first;
  for (int axis = 0; axis < 3; axis++) place.at[axis] += index >> axis & 1;
  return place;
}

static Texel addressed(const TexelBox* box, TexelPlace place) {
  for (int axis = 0; axis < box->axes; axis++) {
    int64_t size = box->image->extent[axis], at = place.at[axis];
    if (at >= 0 && at < size) continue;
    int64_t twice = (at % (2 * size) + 2 * size) % (2 * size);
    switch (box->texture->addressing[axis]) {
      case kWrap: place.at[axis] = twice % size; break;
      case kClamp: place.at[axis] = at < 0 ? 0 : size - 1; break;
      case kMirror: place.at[axis] = min(twice, 2 * size - 1 - twice); break;
      case kBorder: {
        Texel border;
        for (int i = 0; i < 4; i++) border.word[i] = box->texture->border[i];
        return border;
      }
    }
  }
  return fetch(box->texture, box->image, box->layer, place);
}

// A texel of this face or of the next.
static Texel on_cube(const TexelBox* box, TexelPlace place) {
  if (is_inside(box->image, place)) return fetch(box->texture, box->image, box->layer, place);
  // Fold the texel's centre over the edge. These are half texels from the middle of the cube.
  int64_t size = box->image->extent[0];
  int face = box->layer % kFaces;
  Point direction = {{0, 0, 0}};
  direction.at[face / 2] = face % 2 ? 1 - size : size - 1;
  for (int i = 0; i < 2; i++)
    direction.at[kFaceAxes[face].axis[i]] =
        kFaceAxes[face].sign[i] * clamp(2 * place.at[i] + 1 - size, -size, size);
  int next = face_of(direction);
  Point point = on_face(next, direction);
  TexelPlace folded = {{(int64_t)(point.at[0] * size), (int64_t)(point.at[1] * size), 0}};
  return fetch(box->texture, box->image, box->layer - face + next, folded);
}

// At a corner of a cube there is no next face, and the box's other three texels stand in.
OUT_OF_LINE Texel corner(const TexelBox* box, int index) {
  TexelPlace place = corner_place(box, index);
  if (!box->crosses_faces) return addressed(box, place);
  uint64_t size = box->image->extent[0];
  if ((uint64_t)place.at[0] < size || (uint64_t)place.at[1] < size) return on_cube(box, place);
  if (box->texture->format.as_integer) return addressed(box, place);
  Sums sums = {{0, 0, 0, 0}};
  for (int other = 1; other < 4; other++)
    add_texel(&sums, on_cube(box, corner_place(box, index ^ other)), 1 / 3.0);
  return rounded(sums);
}

static void add_box(Sums* sums, const TexelBox* box, double factor) {
  // In a plane the far corner's weight is rounded like the others, which make up for that.
  double far = box->weight[0] * box->weight[1] * (int)kWhole;
  double excess = box->axes == 2 ? (round(far) - far) / (int)kWhole : 0;
  for (int index = 0; index < 1 << box->axes; index++) {
    double share = 1;
    for (int axis = 0; axis < box->axes; axis++)
      share *= index >> axis & 1 ? box->weight[axis] : 1 - box->weight[axis];
    share += index % 3 ? -excess : excess;
    if (share != 0) add_texel(sums, corner(box, index), share * factor);
  }
}

// In 256ths.
static int chosen_level(IN_MEMORY const Texture* it, float level) {
  if (it->level_count == 1) return 0;
  level = fmin(fmax(level + it->bias, it->least_level), it->most_level);
  int fixed = round(fmin(fmax(level, 0.0f), (float)(it->level_count - 1)) * (int)kWhole);
  return it->blends_levels ? fixed : (fixed + kWhole / 2) & -kWhole;
}

// The level at which a step along the longer of two gradients is one texel.
static float level_for(IN_MEMORY TextureUnit* unit, IN_MEMORY const Texture* it,
                       const Lookup* lookup, const Point* gradients) {
  double steps[2][3], squares[2] = {0, 0}, product = 0;
  for (int i = 0; i < 2; i++) {
    Point step = gradients[i];
    // A GPU reads at the gradient's far end too, and takes the difference on the face.
    if (lookup->in_cube) {
      int face = face_of(lookup->point);
      for (int axis = 0; axis < 3; axis++) step.at[axis] += lookup->point.at[axis];
      Point from = on_face(face, lookup->point), to = on_face(face, step);
      for (int axis = 0; axis < 3; axis++) step.at[axis] = to.at[axis] - from.at[axis];
    }
    for (int axis = 0; axis < 3; axis++) {
      int64_t extent = it->levels[0].extent[axis];
      double scale = it->normalized || lookup->in_cube ? extent : 1;
      steps[i][axis] = extent ? step.at[axis] * scale : 0;
      squares[i] += steps[i][axis] * steps[i][axis];
    }
  }
  for (int axis = 0; axis < 3; axis++) product += steps[0][axis] * steps[1][axis];
  double longer = fmax(squares[0], squares[1]);
  if (it->is_anisotropic && longer > 1 && (squares[0] != squares[1] || product != 0))
    unit->fault = kAnisotropic;
  return log2(longer) / 2;
}

// The texture's bias and clamps apply to the level.
static Texel sample(IN_MEMORY const Texture* it, const Lookup* lookup, float level) {
  int fixed = chosen_level(it, level), first = fixed >> kWeightBits;
  double share = (fixed & (kWhole - 1)) / (double)kWhole;
  Sums sums = {{0, 0, 0, 0}};
  for (int next = 0; next <= (share > 0); next++) {
    TexelBox box = box_for(it, lookup, first + next, it->filtered);
    double factor = next ? share : 1 - share;
    if (it->filtered) add_box(&sums, &box, factor);
    else if (share > 0) add_texel(&sums, corner(&box, 0), factor);
    else return corner(&box, 0);
  }
  return rounded(sums);
}

// One channel of the four texels that a bilinear filter would blend.
static Texel gather(IN_MEMORY const Texture* it, const Lookup* lookup, int channel) {
  TexelBox box = box_for(it, lookup, 0, true);
  int corners[] = {2, 3, 1, 0};
  Texel found;
  for (int i = 0; i < 4; i++) found.word[i] = corner(&box, corners[i]).word[channel];
  return found;
}
