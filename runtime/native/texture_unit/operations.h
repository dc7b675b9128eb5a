// The IR's operations on textures and surfaces, for one thread. After the unit each takes the
// operation's attributes, and then its arguments as `words`. `ir/ops.py` has both, and the order
// of these names.

enum { kSampleMode, kFetchMode, kGatherMode };
enum { kLineShape, kPlaneShape, kVolumeShape, kCubeShape };
enum { kBaseLevel, kGivenLevel, kGradientsLevel };
enum { kIgnoreBounds, kClampBounds, kTrapBounds };
enum { kWidth, kHeight, kDepth, kLevels, kLayers, kNormalized, kFiltered, kIsSigned, kAddressingX };
// What ptxas passes for the base level. No bias reaches a further one from there.
enum { kLevelOfBase = -32 };

// The bits above a texture's number are for a sampler, which here is part of the texture.
static IN_MEMORY const Texture* texture_for(IN_MEMORY TextureUnit* unit, uint32_t handle) {
  uint32_t number = handle % kMaxTextures;
  IN_MEMORY const Texture* found = unit->published[number];
  if (!number) unit->fault = kNullHandle;
  else if (!found) unit->fault = kUnknownHandle, unit->unknown_handle = handle;
  return found;
}

static Point point_of(const uint32_t* words) {
  Point found = {{as_float(words[0]), as_float(words[1]), as_float(words[2])}};
  return found;
}

OUT_OF_LINE Texel texture(IN_MEMORY TextureUnit* unit, int mode, int shape, int level,
                          bool has_offset, int channel, const uint32_t* words) {
  IN_MEMORY const Texture* it = texture_for(unit, words[0]);
  Texel zeros = {{0, 0, 0, 0}};
  if (!it) return zeros;
  Lookup lookup = {shape == kCubeShape, words[1], point_of(words + 2), {{0, 0, 0}}};
  for (int axis = 0; has_offset && axis < 3; axis++)
    lookup.offset.at[axis] = (int8_t)(words[5] >> 8 * axis);
  const uint32_t* rest = words + 5 + has_offset;
  if (mode == kGatherMode) return gather(it, &lookup, channel);
  if (mode == kSampleMode) {
    float number = level == kGivenLevel ? as_float(*rest) : (float)kLevelOfBase;
    if (level == kGradientsLevel) {
      Point gradients[] = {point_of(rest), point_of(rest + 3)};
      number = level_for(unit, it, &lookup, gradients);
    }
    return sample(it, &lookup, number);
  }
  TexelPlace place = lookup.offset;
  for (int axis = 0; axis < 3; axis++) place.at[axis] += (int32_t)words[2 + axis];
  uint32_t number = level == kGivenLevel ? *rest : 0;
  if (number < it->level_count && lookup.layer < it->layers &&
      is_inside(&it->levels[number], place))
    return fetch(it, &it->levels[number], lookup.layer, place);
  // Machine code has a modifier for this case, whose meaning is not documented.
  if (level == kGivenLevel) unit->fault = kOutsideLevel;
  return zeros;
}

static uint32_t texture_query(IN_MEMORY TextureUnit* unit, int property, const uint32_t* words) {
  IN_MEMORY const Texture* it = texture_for(unit, words[0]);
  if (!it) return 0;
  uint32_t level = words[1], modes[] = {0, 3, 1, 4};  // the PTX ISA's numbers for `Addressing`
  switch (property) {
    case kWidth:
    case kHeight:
    case kDepth:
      return level < it->level_count ? max(it->levels[level].extent[property], (int64_t)1) : 0;
    case kLevels: return it->is_mipmapped ? it->level_count : 0;
    case kLayers: return it->is_layered ? it->layers / (it->is_cube ? (int)kFaces : 1) : 0;
    case kNormalized: return it->normalized;
    case kFiltered: return it->filtered;
    case kIsSigned: return it->format.kind == kSigned;
    default: return modes[it->addressing[property - kAddressingX]];
  }
}

// Null for an access that is to be dropped. The coordinates have x in units of `scale` bytes.
static IN_MEMORY char* address_in(IN_MEMORY TextureUnit* unit, IN_MEMORY const Texture* it,
                                  const uint32_t* coordinates, int64_t scale, int64_t size,
                                  int bounds) {
  if (it->format.compression) return unit->fault = kCompressedSurface, &unit->sink[0];
  IN_MEMORY const Image* image = &it->levels[0];
  int64_t row_size = image->extent[0] * image->stride[0];
  int64_t last[] = {it->layers - 1, row_size / size * size - size, image->extent[1] - 1,
                    image->extent[2] - 1};
  size_t strides[] = {image->layer_stride, 1, image->stride[1], image->stride[2]};
  IN_MEMORY char* address = image->data;
  bool outside = false;
  for (int i = 0; i < 4; i++) {
    int64_t at = (int32_t)coordinates[i] * (i == 1 ? scale : 1);
    int64_t inside = clamp(at, (int64_t)0, max(last[i], (int64_t)0));
    outside |= at != inside;
    address += inside * strides[i];
  }
  if (outside && bounds == kTrapBounds) return unit->fault = kOutsideSurface, &unit->sink[0];
  return !outside || bounds == kClampBounds ? address : 0;
}

static uint64_t surface_address(IN_MEMORY TextureUnit* unit, int size, int bounds,
                                const uint32_t* words) {
  IN_MEMORY const Texture* it = texture_for(unit, words[0]);
  return (uint64_t)(it ? address_in(unit, it, words + 1, 1, size, bounds) : &unit->sink[0]);
}

static void surface_store(IN_MEMORY TextureUnit* unit, int bounds, const uint32_t* words) {
  IN_MEMORY const Texture* it = texture_for(unit, words[0]);
  if (!it) return;
  int64_t size = it->format.element_size;
  IN_MEMORY char* element = address_in(unit, it, words + 1, size, size, bounds);
  if (element) encode_texel(it->format, words + 5, element);
}
