#pragma once

namespace cubinkit {

void forget_subscriber();

}  // namespace cubinkit
