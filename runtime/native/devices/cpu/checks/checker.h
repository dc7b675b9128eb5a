// Joins the checks to a running grid, and to the calls that the translator has put into its code.
#pragma once
#include <memory>

#include "../observer.h"
#include "subject.h"

namespace cubinkit {

std::unique_ptr<Observer> make_checker(const CheckedLaunch& launch, LaunchInfo& info,
                                       const char* shared);

// Null if the name is not one of those calls.
void* find_check_import(const std::string& name);

}  // namespace cubinkit
