// The copy engine, for the copies that code for sm_120 asks of the driver.
#pragma once
#include <cstdint>

namespace cubinkit {

// `form` is that of the function's address, `words` are its 12 registers, and `offsets` are the
// three of im2col, from its stack.
void copy_to_other_block(uint32_t form, const uint32_t* words, const uint16_t* offsets);

}  // namespace cubinkit
