// The formats of arrays and of resource views, by their numbers in the API.
#pragma once
#include "../texture.h"

namespace cubinkit {

// Of a CUarray_format. Its plain integers are `as_integer`.
TexelFormat array_format(unsigned format, unsigned channels);
// Of a CUresourceViewFormat other than 0.
TexelFormat view_format(unsigned format);

}  // namespace cubinkit
