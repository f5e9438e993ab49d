#pragma once

#include "walcat/pg/catalog/slot_list.hpp"
#include "walcat/slots/diagnosis.hpp"

// Each adds its findings and its figure, for the slot of the settings or else for all slots.
namespace walcat::slots {

void check_retention(const pg::SlotList& list, const CheckSettings& settings, Diagnosis& diagnosis);

/// For a server that does not know how long a slot has been inactive, it uses the state file.
void check_inactivity(const pg::SlotList& list, const CheckSettings& settings, Waiter& waiter,
                      Diagnosis& diagnosis);

}  // namespace walcat::slots
