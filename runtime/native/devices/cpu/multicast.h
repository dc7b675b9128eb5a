// Accesses to multicast addresses, each of which stands for a place on several devices.
#pragma once
#include "rows.h"

namespace cubinkit {

// `rows` has the addresses, and from the third on the words to write. Carries out the writes of
// the lanes whose address is a multicast one, and returns those lanes.
uint32_t write_multicast(const Row* rows, Update operation, uint32_t size, uint32_t lanes);

}  // namespace cubinkit
